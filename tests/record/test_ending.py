"""cgattach ends promptly, and tells the truth, whatever the target does."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from peer import cgattach_command
from recording import (CPUS, as_root, attach, finish, read_line, ready, record, rows, summary,
                       two_cpus, unless_starved, wait_for_work)
from support import CGATTACH, SANITIZED, build, run, wait_until

PROMPTLY_S = 10 if SANITIZED else 2


@pytest.mark.parametrize("threads, options", [(3000, []), (5000, ["--leaks"])])
@unless_starved
def test_thousands_of_threads_that_die_at_once(start, threads, options):
    began = time.monotonic()
    recorder = start(CGATTACH, "-q", *options, "--", build("pool_exit.c"), threads)
    assert read_line(recorder.stdout) == "exiting"
    exited = time.monotonic()
    finish(recorder)
    assert time.monotonic() - exited < PROMPTLY_S
    assert summary()["duration_s"] < exited - began + PROMPTLY_S / 2


@unless_starved
def test_sigterm_is_obeyed_while_threads_die(start):
    target = start(build("pool_exit.c"), 3000)
    recorder = attach(start, target.pid)
    assert read_line(target.stdout) == "exiting"
    exited = time.monotonic()
    finish(recorder, signal.SIGTERM)
    finish(target)
    assert time.monotonic() - exited < PROMPTLY_S


@as_root
@two_cpus
@pytest.mark.parametrize("cpu", CPUS[:2])
@unless_starved
def test_real_time_target_does_not_prolong_the_recording(start, cpu):
    """It becomes real-time during the recording, so perhaps on the tracer's CPU."""
    target = start(build("skid.c"), 5, 20)
    recorder = start(*cgattach_command("--no-tui", "-d", 1, "-p", target.pid))
    assert "attached" in read_line(recorder.stderr)
    began = time.monotonic()
    wait_for_work(target.pid, 0.1)
    os.sched_setaffinity(target.pid, {cpu})
    os.sched_setscheduler(target.pid, os.SCHED_FIFO, os.sched_param(50))
    finish(recorder)
    assert time.monotonic() - began < (3 if SANITIZED else 1.5)
    assert summary()["duration_s"] == pytest.approx(1, abs=0.05)
    assert summary()["samples"] > 250


@contextlib.contextmanager
def frozen(pid, version):
    """Freezes a process in a new cgroup."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [path for _, path, kind, options, *_ in mounts
             if (kind == "cgroup2" if version == 2 else "freezer" in options.split(","))]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip(f"no freezer of cgroup version {version} is mounted for writing")
    group = Path(roots[0]) / f"cgattach-test-{pid}"
    control, on, off, status, done = {
        1: ("freezer.state", "FROZEN", "THAWED", "freezer.state", "FROZEN"),
        2: ("cgroup.freeze", "1", "0", "cgroup.events", "frozen 1")}[version]
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(pid))
        (group / control).write_text(on)
        wait_until(lambda: done in (group / status).read_text(), "the cgroup to freeze")
        yield
    finally:
        (group / control).write_text(off)
        (Path(roots[0]) / "cgroup.procs").write_text(str(pid))
        group.rmdir()


@as_root
@pytest.mark.parametrize("version", [1, 2])
def test_frozen_cgroup_is_no_page_fault(start, version):
    target = ready(start(build("threads.c"), "mix", 1, 1))
    wait_for_work(target.pid)
    with frozen(target.pid, version):
        record(target.pid, 0.3)
    waits = rows("--view", "waits", "--metric", "wait", key="call")
    assert set(waits) == {"(frozen)", "pause", "read"}
    assert waits["(frozen)"]["total"] == pytest.approx(0.3, rel=0.2)
    wait_for_work(target.pid)


def test_warnings_accumulate():
    """Both are given within one batch."""
    said = run(CGATTACH, "--no-tui", "--event", "context-switches", "--children", "--", "sh", "-c",
               build("nap32.s", "-m32", "-nostdlib", "-static")).stderr
    assert "32-bit" in said and "Context switches that cgattach caused" in said
