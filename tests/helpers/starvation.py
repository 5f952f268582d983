"""Telling what a busy machine did to a test from what cgattach did.

A safety test never skips or repeats for load. Where it has to bound a time, it takes off the time
that the kernel says was withheld. An accuracy test may be marked `unless_starved` instead.
"""

import contextlib
import functools
import os
import time
from collections import Counter
from pathlib import Path

import pytest

from recording import CPUS, finish, schedstat_seconds
from support import SANITIZED, TIMEOUT_S

STAT_COLUMNS = "user nice system idle iowait irq softirq steal".split()
BUSY = ("user", "nice", "system")


def processor_seconds(*uses):
    """The time that our processors have spent on USES, which are columns of /proc/stat."""
    lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    ours = [map(int, words[1:]) for words in lines if words[0] in {f"cpu{n}" for n in CPUS}]
    ticks = Counter(dict(zip(STAT_COLUMNS, map(sum, zip(*ours)))))
    return sum(ticks[use] for use in uses) / os.sysconf("SC_CLK_TCK")


def meter(read):
    """Returns a function for how much read() has grown since now."""
    began = read()
    return lambda: read() - began


def processor_meter(*uses):
    """Returns a function for the fraction of our processors' time that went to USES since now."""
    spent, whole = (meter(functools.partial(processor_seconds, *columns))
                    for columns in (uses, STAT_COLUMNS))
    return lambda: spent() / max(whole(), 0.01)


def withheld_meter(*pids):
    """Returns a function for the seconds since now that the threads of these processes have waited
    for a CPU, plus the hypervisor's steal time. Call it before the threads end."""
    return meter(lambda: processor_seconds("steal")
                 + sum(schedstat_seconds(pid, "run queue") for pid in pids))


def assert_on_time(output, wait_ms, count, slack_ms=100):
    """Judges the lines of stopwatch.h, which must be of at least COUNT different calls.

    No call may be wrong or early. One may be late by the slack, or by half of the slack and what
    was withheld from it, so the few milliseconds that an idle machine withholds excuse nothing.
    """
    results = [line.split() for line in output.splitlines() if line != "ready"]
    assert len({name for name, *_ in results}) >= count, output
    for name, verdict, taken_ms, withheld_ms in results:
        late_ms = int(taken_ms) - wait_ms
        assert verdict == "right", name
        assert -5 <= late_ms < max(slack_ms, slack_ms / 2 + int(withheld_ms)), name


class Ending:
    """Times a recorder from now to its exit.

    Threads take their run-queue times along when they end, so `withheld_s` here is the steal time
    and all CPU time of other programs. That cannot show an idle wait on a full machine, but
    `cpu_s`, which is cgattach's own, shows needless work under any load.
    """

    def __init__(self, recorder, tracer_pid, target_pid):
        self.recorder, self.cgattach_pids = recorder, {recorder.pid, tracer_pid}
        self.clocks = dict.fromkeys({*self.cgattach_pids, target_pid, os.getpid()}, 0)
        self.read_clocks()
        self.clocks_before = dict(self.clocks)
        self.elapsed = meter(time.monotonic)
        self.taken = meter(lambda: processor_seconds("steal", *BUSY))

    def read_clocks(self):
        """A process that is gone keeps its last reading."""
        for pid in self.clocks:
            with contextlib.suppress(OSError):
                self.clocks[pid] = time.clock_gettime(~pid << 3 | 2)  # clock_getcpuclockid(pid)

    def wait(self, *others):
        """For the recorder, and any other processes, to exit with status 0."""
        while None in [process.poll() for process in (self.recorder, *others)]:
            assert self.elapsed() < TIMEOUT_S, "timed out waiting for cgattach to end"
            time.sleep(0.02)
            self.read_clocks()
        used = {pid: self.clocks[pid] - self.clocks_before[pid] for pid in self.clocks}
        self.elapsed_s = self.elapsed()
        self.withheld_s = max(self.taken() - sum(used.values()), 0)
        self.cpu_s = sum(used[pid] for pid in self.cgattach_pids)
        for process in (self.recorder, *others):
            finish(process)

    def assert_within(self, seconds):
        assert self.elapsed_s - self.withheld_s < seconds and self.cpu_s < seconds, vars(self)


def starvation_meter():
    """Returns a function that tells who took the processors from us since now, if anyone did.
    A process of ours counts as such only once it has been waited for."""
    def reason():
        now = os.times()
        ours = (sum(now[:4]) - sum(began[:4])) / max(now.elapsed - began.elapsed, 0.01) / len(CPUS)
        if (fraction := stolen()) >= 0.03:
            return f"the hypervisor withheld {fraction:.0%} of the processors"
        if (fraction := busy() - ours) >= 0.1:
            return f"other programs took {fraction:.0%} of the processors"
    began, stolen, busy = os.times(), processor_meter("steal"), processor_meter(*BUSY)
    return reason


def unless_starved(test):
    """For an accuracy test whose right answer assumes that the machine gets its processors.

    It runs alone. If it fails in starvation it is run again, and after three such runs skipped.
    """
    @functools.wraps(test)
    def attempt(*args, **options):
        for _ in range(3):
            starvation = starvation_meter()
            try:
                return test(*args, **options)
            except AssertionError:
                if "start" in options:
                    options["start"].__self__.close()
                if not (reason := starvation()):
                    raise
        pytest.skip(reason)
    return pytest.mark.starvable(pytest.mark.alone(attempt))


def judges_accuracy(test):
    """As unless_starved, for a test of figures that a slower tracer would blur."""
    reason = "sanitizers slow the tracer, which blurs its figures; the plain build judges them"
    return pytest.mark.skipif(SANITIZED, reason=reason)(unless_starved(test))
