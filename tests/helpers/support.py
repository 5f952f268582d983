"""Building targets, running cgattach and reading its reports."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
TARGETS = TESTS / "targets"
TARGET_FLAGS = ["-D_GNU_SOURCE", f"-iquote{TARGETS}", f"-iquote{ROOT}/src"]
BUILD = Path(os.environ.get("CGATTACH_BUILD", ROOT / "build"))
CGATTACH = BUILD / "cgattach"
CACHE = ROOT / "build"  # for compiled targets, which every build of cgattach shares
SANITIZED = BUILD.name == "sanitized"  # and so a few times slower
TIMEOUT_S = 60
NOBODY = dict(user=65534, group=65534, extra_groups=[])


def need(*programs):
    """Skips the test if a program is missing. In CI that is a failure."""
    for program in programs:
        if not shutil.which(program):
            reason = f"{program} is not installed; run scripts/install-packages.sh"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def source_of(name):
    """The path of the one file called NAME in tests/targets or a folder of it."""
    (path,) = TARGETS.rglob(name)
    return path


def build(source, *flags, compiler=None):
    """Compiles the target SOURCE, once for each set of flags, and returns the program."""
    path = source_of(source)
    compiler = compiler or ("g++" if path.suffix == ".cpp" else "gcc")
    need(compiler)
    command = [compiler, "-O2", "-g", "-pthread", *TARGET_FLAGS, str(path), *map(str, flags)]
    headers = [*sorted(TARGETS.rglob("*.h")), *ROOT.glob("src/*/area_format.h")]
    inputs = b"".join(p.read_bytes() for p in [path, *headers])
    digest = hashlib.sha256(repr(command).encode() + inputs).hexdigest()[:12]
    program = CACHE / "targets" / digest / (path.stem + (".so" if "-shared" in flags else ""))
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_name(f"partial{os.getpid()}")  # another test may want it too
        subprocess.run([*command, "-o", partial], check=True)
        with contextlib.suppress(FileExistsError):
            os.link(partial, program)
        partial.unlink()
    return program


def made_once(tmp_path_factory, name, make):
    """A directory that MAKE has filled, once in a run of the tests. Each of xdist's workers has its
    own copy of a module's fixture, and with this they share the work."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with open(f"{directory}.lock", "a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.fstat(lock.fileno()).st_size == 0:
            shutil.rmtree(directory, ignore_errors=True)  # of a worker that failed
            directory.mkdir()
            make(directory)
            lock.write("made")
    return directory


def preloading(source, **variables):
    """The environment for a cgattach into which the target SOURCE is preloaded."""
    return {**os.environ, "LD_PRELOAD": str(build(source, "-shared", "-fPIC")),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            **{name: str(value) for name, value in variables.items()}}


def marked_line(source, mark):
    """The number of the one line of the target SOURCE that contains MARK."""
    lines = source_of(source).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if mark in line]
    return number


class User:
    """Whom run() and start() run their commands as. It starts as ourselves."""

    options = {}
    directory = None

    @classmethod
    def words(cls, command):
        """The build directory may be closed to another user, who therefore gets copies."""
        def reachable(word):
            if not (cls.options and isinstance(word, Path) and {BUILD, CACHE} & {*word.parents}):
                return word
            copy = cls.directory / word.relative_to("/")
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(word, copy)
            return copy
        return [str(reachable(word)) for word in command]


def run(*command, status=0, **options):
    """Runs a command to its end and checks its exit status, unless that is given as None."""
    result = subprocess.run(User.words(command), capture_output=True, text=True,
                            errors="backslashreplace", timeout=TIMEOUT_S,
                            **{**User.options, **options})
    assert status is None or result.returncode == status, result.stderr
    return result


def cgattach(*args, **options):
    return run(CGATTACH, *args, **options)


def report(*args):
    return json.loads(cgattach("report", "--format", "json", *args).stdout)


def wait_until(condition, what, timeout_s=20):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return value


class Processes(contextlib.ExitStack):
    def start(self, *command, **options):
        """Starts a command with pipes for its streams, in a process group of its own."""
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process = subprocess.Popen(User.words(command), text=True, process_group=0,
                                   **{**pipes, **User.options, **options})
        self.enter_context(process)
        self.callback(self._kill, process)
        return process

    @staticmethod
    def _kill(process):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
