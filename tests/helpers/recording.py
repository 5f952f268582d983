"""Recording targets, and watching what that does to them."""

import contextlib
import functools
import os
import re
import select
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from support import CGATTACH, SANITIZED, TIMEOUT_S, build, cgattach, report, run, wait_until

CPUS = sorted(os.sched_getaffinity(0))
ONE_CPU = ["taskset", "-c", CPUS[0]]
STAT_COLUMNS = "user nice system idle iowait irq softirq steal".split()
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def launch(*args, rate=1000, **options):
    return cgattach("--no-tui", "-F", rate, *args, **options)


def record(pid, seconds, *args, rate=1000, **options):
    return cgattach("--no-tui", "-F", rate, "-d", seconds, "-p", pid, *args, **options)


def read_line(stream):
    """Reads byte by byte, so that nothing is left in a buffer where select cannot see it."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], TIMEOUT_S)[0], "timed out waiting for a line"
        byte = os.read(stream.fileno(), 1)
        assert byte, f"the stream ended after {line!r}"
        line += byte
    return line.decode().strip()


def ready(process):
    assert read_line(process.stdout) == "ready"
    return process


def tell(process):
    process.stdin.write("\n")
    process.stdin.flush()


def attach(start, pid, *args, rate=1000, prefix=()):
    """Starts a recorder, and returns it once it has attached."""
    recorder = start(*prefix, CGATTACH, "--no-tui", "-F", rate, "-p", pid, *args)
    assert "attached to process" in read_line(recorder.stderr)
    return recorder


def finish(process, number=None, status=0):
    """Waits for a process, after sending it a signal if one is given. Returns its two outputs."""
    if number:
        process.send_signal(number)
    outputs = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode == status, outputs
    return outputs


def interrupt(recorder):
    return finish(recorder, signal.SIGINT)[1]


def stop_recorder(recorder):
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: states(recorder.pid) == {"T"}, "the recorder to stop")
    time.sleep(0.05)  # its tracer looks every few milliseconds


def tids(pid):
    return sorted(map(int, os.listdir(f"/proc/{pid}/task")))


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def status_field(tid, name):
    return re.search(rf"^{name}:\s*(\S+)", Path(f"/proc/{tid}/status").read_text(), re.M)[1]


def of_each_thread(pid, read):
    """Leaves out the threads that end meanwhile."""
    found = []
    for tid in tids(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found.append(read(tid))
    return found


def states(pid):
    return set(of_each_thread(pid, lambda tid: status_field(tid, "State")))


def is_traced(pid):
    return any(of_each_thread(pid, lambda tid: status_field(tid, "TracerPid") != "0"))


def tracer_of(pid):
    """The process in which cgattach's tracer runs."""
    return int(status_field(status_field(pid, "TracerPid"), "Tgid"))


def cpu_seconds(pid):
    counts = of_each_thread(pid, lambda tid: Path(f"/proc/{tid}/schedstat").read_text())
    return sum(int(text.split()[0]) for text in counts) / 1e9


def wait_for_work(pid, seconds=0.02):
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, "the target to get on with its work")


def assert_runs_free(pid):
    assert not is_traced(pid)
    assert not states(pid) & {"T", "t"}
    wait_for_work(pid, 0.001)


def assert_on_time(output, least_ms, most_ms, count=13):
    """For lines of a call's name, its verdict and the milliseconds that it took."""
    results = [line.split() for line in output.splitlines() if line != "ready"]
    assert len(results) >= count
    for name, verdict, taken_ms in results:
        assert verdict == "right", name
        assert least_ms <= int(taken_ms) < most_ms, name


def summary(*args):
    return report(*args)["summary"]


def rows(*args, key="function"):
    return {row[key]: row for row in report(*args)["rows"]}


def share(name, *args):
    return rows(*args).get(name, {}).get("total_pct", 0)


def stacks(*args):
    """Maps each stack, as root;...;leaf, to its cost in sampling intervals."""
    lines = cgattach("export", "--format", "folded", *args).stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def whole_percent(*args):
    numbers = summary("--metric", "wall", *args)
    return 100 - 100 * numbers["incomplete_stacks"] / numbers["samples"]


def skid_shares(function, period_us, prefix=(), seconds=1.5):
    """The percentage of skid.c's time in ask_kernel or touch_page: as sampled, and in truth."""
    command = [build("skid.c"), period_us, seconds, *["fault"] * (function == "touch_page")]
    truth = float(run(*prefix, CGATTACH, "-F", 1000, "--", *command).stdout)
    return share(function, "--from", "60ms", "--to", seconds), truth


def processor_meter(*uses):
    """Returns a function for the fraction of our processors' time that went to USES since now."""
    def ticks():
        lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
        ours = [map(int, words[1:]) for words in lines if words[0] in {f"cpu{n}" for n in CPUS}]
        return Counter(dict(zip(STAT_COLUMNS, map(sum, zip(*ours)))))

    def fraction():
        spent = ticks() - began
        return sum(spent[use] for use in uses) / max(spent.total(), 1)
    began = ticks()
    return fraction


def starvation_meter():
    """Returns a function that tells who took the processors from us since now, if anyone did.
    A process of ours counts as such only once it has been waited for."""
    def reason():
        now = os.times()
        ours = (sum(now[:4]) - sum(began[:4])) / max(now.elapsed - began.elapsed, 0.01) / len(CPUS)
        if (fraction := withheld()) >= 0.03:
            return f"the hypervisor withheld {fraction:.0%} of the processors"
        if (fraction := busy() - ours) >= 0.1:
            return f"other programs took {fraction:.0%} of the processors"
    began, withheld = os.times(), processor_meter("steal")
    busy = processor_meter("user", "nice", "system")
    return reason


def unless_starved(test):
    """For a test whose right answer assumes that the machine gets its processors.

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
    return pytest.mark.alone(attempt)


def judges_accuracy(test):
    """As unless_starved, for a test of the sampler's figures."""
    reason = "sanitizers slow the tracer, which blurs its figures; the plain build judges them"
    return pytest.mark.skipif(SANITIZED, reason=reason)(unless_starved(test))
