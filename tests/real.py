"""Workloads for real programs."""

import random
import socket
from pathlib import Path

from support import need, run, wait_until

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


class Redis:
    """A server on a free loopback port, which keeps nothing on disk."""

    def __init__(self, start):
        need("redis-server", "redis-benchmark", "redis-cli")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address = ["-h", "127.0.0.1", "-p", port]
        self.pid = start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                         "--logfile", "/dev/null").pid
        wait_until(lambda: self.ask("ping", status=None) == "PONG", "redis to answer")

    def ask(self, *words, **options):
        return run("redis-cli", *self.address, *words, **options).stdout.strip()

    def load_command(self, requests):
        return ["redis-benchmark", *self.address, "-q", "-c", 20, "-n", requests, "-t", "incr"]
