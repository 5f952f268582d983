"""Recording targets, and watching what that does to them."""

import contextlib
import json
import os
import re
import select
import signal
import time
from pathlib import Path

import pytest

from support import CGATTACH, TIMEOUT_S, build, cgattach, report, run, wait_until

CPUS = sorted(os.sched_getaffinity(0))
PF_EXITING = 4
ONE_CPU = ["taskset", "-c", CPUS[0]]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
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
    time.sleep(0.05)  # its tracer checks for that every few milliseconds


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
    tracers = of_each_thread(pid, lambda tid: status_field(tid, "TracerPid"))
    assert tracers, "the process is gone"
    return set(tracers) != {"0"}


def tracer_of(pid):
    """The process in which cgattach's tracer runs."""
    return int(status_field(status_field(pid, "TracerPid"), "Tgid"))


def schedstat_seconds(pid, column):
    """The time that a process's living threads have had a "cpu", or been in the "run queue"."""
    counts = of_each_thread(pid, lambda tid: Path(f"/proc/{tid}/schedstat").read_text().split())
    return sum(int(words[["cpu", "run queue"].index(column)]) for words in counts) / 1e9


def cpu_seconds(pid):
    return schedstat_seconds(pid, "cpu")


def wait_for_work(pid, seconds=0.02):
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, "the target to get on with its work")


def is_exiting(tid):
    """Whether a thread is past the point at which it can run any code of its own again."""
    try:
        flags = Path(f"/proc/{tid}/stat").read_text().rpartition(")")[2].split()[6]
    except (FileNotFoundError, ProcessLookupError):
        return True
    return bool(int(flags) & PF_EXITING)


def assert_runs_free(pid):
    """The kernel closes a dying tracer's files, which finish() waits for, before it detaches the
    tracees. So a tracer may still show here, but only one that is already exiting."""
    tracers = set(of_each_thread(pid, lambda tid: status_field(tid, "TracerPid"))) - {"0"}
    assert all(map(is_exiting, tracers)), "the target is still traced"
    wait_until(lambda: not is_traced(pid), "the kernel to detach the target")
    assert not states(pid) & {"T", "t"}
    wait_for_work(pid, 0.001)


def summary(*args):
    return report(*args)["summary"]


def rows(*args, key="function"):
    """A report's rows by the column KEY. There must be one."""
    found = {row[key]: row for row in report(*args)["rows"]}
    assert found, f"no rows for {args}"
    return found


def share(name, *args):
    """A function's total percentage. The function must be in the profile."""
    found = rows(*args)
    assert name in found, f"the profile has no {name}, only {sorted(found)}"
    return found[name]["total_pct"]


def cost_if_any(name, *args, beside, column="total_pct"):
    """For a function that should be absent or small: 0 if it is absent. The function BESIDE must
    have some cost, which shows that the profile and the filters hold what they should."""
    found = rows(*args)
    assert beside in found and found[beside]["total"] > 0, f"no {beside} in {sorted(found)}"
    return found[name][column] if name in found else 0


def stacks(*args):
    """Maps each stack, as root;...;leaf, to its cost in sampling intervals. There must be one."""
    lines = cgattach("export", "--format", "folded", *args).stdout.splitlines()
    assert lines, f"no stacks for {args}"
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def wait_for_samples(count, *args):
    """Waits until a recording that is under way has saved more than COUNT samples."""
    def saved():
        time.sleep(0.1)
        result = cgattach("report", "--format", "json", *args, status=None)
        return result.returncode == 0 and json.loads(result.stdout)["summary"]["samples"] > count
    wait_until(saved, f"{count} samples", TIMEOUT_S)


def record_samples(start, pid, count):
    """Records until there are COUNT samples, however long a busy machine takes for that."""
    recorder = attach(start, pid)
    wait_for_samples(count)
    interrupt(recorder)


def whole_percent(*args):
    numbers = summary("--metric", "wall", *args)
    return 100 - 100 * numbers["incomplete_stacks"] / numbers["samples"]


def skid_shares(function, period_us, prefix=(), seconds=1.5):
    """The percentage of skid.c's time in ask_kernel or touch_page: as sampled, and in truth."""
    command = [build("skid.c"), period_us, seconds, *["fault"] * (function == "touch_page")]
    truth = float(run(*prefix, CGATTACH, "-F", 1000, "--", *command).stdout)
    return share(function, "--from", "60ms", "--to", seconds), truth
