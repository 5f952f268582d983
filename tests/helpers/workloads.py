"""Workloads for unmodified programs, as a distribution ships them."""

import contextlib
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from support import NOBODY, TIMEOUT_S, Processes, need, run, wait_until

PYTHON_SCRIPT = """
import json, re, sys, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    fib(17)
    text = json.dumps([{"key": str(i), "value": i * 0.5} for i in range(500)])
    sorted(re.findall(r"\\d+", text), key=len)
    json.loads(text)
"""

SQL = """
create table t(a integer primary key, b text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)
insert into t select i, hex(i * 2654435761 % 1000003) from n;
create index by_b on t(b);
select count(*), count(distinct b) from t;
"""

NGINX_CONFIGURATION = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} reuseport;
        root site;
    }}
}}
"""


def python_command(seconds):
    need("python3.11d")
    Path("script.py").write_text(PYTHON_SCRIPT)
    return ["python3.11d", "script.py", seconds]


def xz_command():
    need("xz")
    chance = random.Random(1)
    words = [chance.randbytes(4).hex() for _ in range(5000)]
    Path("words").write_text(" ".join(chance.choices(words, k=600000)))
    return ["xz", "-T2", "--block-size=500k", "--keep", "--force", "words"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Redis:
    """A server on a free loopback port, which keeps nothing on disk."""

    def __init__(self, start):
        need("redis-server", "redis-benchmark", "redis-cli")
        port = free_port()
        self.address = ["-h", "127.0.0.1", "-p", port]
        self.pid = start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                         "--logfile", "/dev/null").pid
        wait_until(lambda: self.ask("ping", status=None) == "PONG", "redis to answer")

    def ask(self, *words, **options):
        return run("redis-cli", *self.address, *words, **options).stdout.strip()

    def load_command(self, requests):
        return ["redis-benchmark", *self.address, "-q", "-c", 20, "-n", requests, "-t", "incr"]


class Daemon(Processes):
    """A server that lasts for a `with` block, on a free loopback port and in a directory of its
    own. If we are root, it runs as nobody."""

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.port = free_port()
            self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
            self.as_owner = dict(cwd=self.directory, **(NOBODY if os.geteuid() == 0 else {}))
            self.hand_over(self.directory)
            self.set_up()
            on_failure.pop_all()
        return self

    def hand_over(self, path):
        os.chown(path, self.as_owner.get("user", -1), self.as_owner.get("group", -1))

    def write_file(self, name, text):
        path = self.directory / name
        path.touch(0o600)
        path.write_text(text)
        self.hand_over(path)
        return path

    def serve(self, command, stop_signal, answers):
        """Starts the server, and returns once answers() is true."""
        def stop():
            server.send_signal(stop_signal)
            server.wait(TIMEOUT_S)

        def is_up():
            assert server.poll() is None, log.read_text()
            return answers()

        log = self.directory / "log"
        with log.open("w") as stream:
            server = self.start(*command, stdout=stream, stderr=subprocess.STDOUT, **self.as_owner)
        self.callback(stop)
        self.pid = server.pid
        wait_until(is_up, f"{command[0]} to answer")


def postgres_programs():
    """The directory of PostgreSQL's programs, which Debian keeps off the PATH."""
    places = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):  # it can be that of a client library alone
        places.insert(0, Path(run("pg_config", "--bindir", status=None).stdout.strip()))
    found = next((place for place in places if (place / "initdb").exists()), Path())
    need(*(str(found / name) for name in ["initdb", "postgres", "pg_isready", "pgbench"]))
    return found


class Postgres(Daemon):
    """It has pgbench's tables at scale 1, which fit in its buffers."""

    # Without autovacuum, only a client makes a process come or go.
    SETTINGS = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "autovacuum=off",
                "fsync=off", "dynamic_shared_memory_type=mmap"]

    def set_up(self):
        self.programs = postgres_programs()
        password = secrets.token_hex()
        passfile = self.write_file("passfile", f"*:*:*:*:{password}\n")
        self.database = f"host=127.0.0.1 port={self.port} user=postgres passfile={passfile}"
        run(self.programs / "initdb", "-D", "data", "-U", "postgres", "--no-sync", "--no-locale",
            "--auth=scram-sha-256", "--pwfile", self.write_file("password", password),
            **self.as_owner)
        # Its children leave its process group, and its shared memory would outlive a SIGKILL.
        self.serve([self.programs / "postgres", "-D", "data", "-p", self.port,
                    *(f"--{setting}" for setting in self.SETTINGS)], signal.SIGQUIT, self.answers)
        run(self.programs / "pgbench", "-i", "-s", 1, self.database, **self.as_owner)

    def answers(self):
        return run(self.programs / "pg_isready", "-d", self.database, status=None).returncode == 0

    def load_command(self, clients, seconds, *options):
        return [self.programs / "pgbench", "-S", "-n", "-c", clients, "-T", seconds, *options,
                self.database]


class Nginx(Daemon):
    """A master and two workers, which serve one small file."""

    def set_up(self):
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        need(program, "wrk")
        (self.directory / "site").mkdir()
        self.hand_over(self.directory / "site")
        self.write_file("site/index.html", "<p>A line of a static page.</p>\n" * 32)
        configuration = self.write_file("nginx.conf", NGINX_CONFIGURATION.format(port=self.port))
        self.serve([program, "-p", self.directory, "-c", configuration, "-e", "stderr"],
                   signal.SIGTERM, self.answers)

    def answers(self):
        with (contextlib.suppress(ConnectionRefusedError),
              socket.create_connection(("127.0.0.1", self.port), TIMEOUT_S) as client):
            client.sendall(b"GET /index.html HTTP/1.0\r\n\r\n")
            return client.recv(100).startswith(b"HTTP/1.1 200")
        return False

    def load_command(self, seconds):
        return ["wrk", "-t", 1, "-c", 32, "-d", seconds, f"http://127.0.0.1:{self.port}/index.html"]
