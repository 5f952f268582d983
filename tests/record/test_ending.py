"""cgattach ends promptly, and tells the truth, whatever the target does."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from kernel_features import PERF_EVENT_OPEN
from recording import (CPUS, as_root, attach, children, is_traced, ready, record, rows, summary,
                       tell, tracer_of, two_cpus, wait_for_work)
from starvation import Ending
from support import CGATTACH, SANITIZED, build, run, wait_until

pytestmark = pytest.mark.safety
PROMPTLY_S = 10 if SANITIZED else 2


@pytest.mark.parametrize("threads, options", [(3000, []), (5000, ["--leaks"])])
@pytest.mark.alone
def test_thousands_of_threads_that_die_at_once(start, threads, options):
    began = time.monotonic()
    recorder = ready(start(CGATTACH, "-q", *options, "--", build("pool_exit.c"), threads))
    (command,) = filter(is_traced, children(recorder.pid))
    ending = Ending(recorder, tracer_of(command), command)
    lifetime_s = time.monotonic() - began
    tell(recorder)
    ending.wait()
    ending.assert_within(PROMPTLY_S)
    assert 0.4 < summary()["duration_s"] < lifetime_s + PROMPTLY_S / 2 + ending.withheld_s


@pytest.mark.alone
def test_sigterm_is_obeyed_while_threads_die(start):
    target = start(build("pool_exit.c"), 3000)
    recorder = attach(start, target.pid)
    ending = Ending(recorder, tracer_of(ready(target).pid), target.pid)
    tell(target)
    recorder.send_signal(signal.SIGTERM)
    ending.wait(target)
    ending.assert_within(PROMPTLY_S)


@as_root
@two_cpus
@pytest.mark.parametrize("cpu", CPUS[:2])
@pytest.mark.alone
def test_real_time_target_does_not_prolong_the_recording(start, cpu):
    """The target becomes real-time during the recording, so perhaps on the tracer's CPU."""
    target = start(build("skid.c"), 5, 100)
    recorder = attach(start, target.pid, "-d", 1, prefix=[build("without.c"), PERF_EVENT_OPEN],
                      rate=500)
    ending = Ending(recorder, tracer_of(target.pid), target.pid)
    wait_for_work(target.pid, 0.1)
    os.sched_setaffinity(target.pid, {cpu})
    os.sched_setscheduler(target.pid, os.SCHED_FIFO, os.sched_param(50))
    ending.wait()
    target.kill()
    ending.assert_within(3 if SANITIZED else 1.5)
    assert 0.95 < summary()["duration_s"] < 1.05 + ending.withheld_s
    assert summary()["samples"] > 250 * max(1 - ending.withheld_s, 0)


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
    """Both warnings arise within one batch of samples."""
    said = run(CGATTACH, "--no-tui", "--event", "context-switches", "--children", "--", "sh", "-c",
               build("nap32.s", "-m32", "-nostdlib", "-static")).stderr
    assert "32-bit" in said and "Context switches that cgattach caused" in said
