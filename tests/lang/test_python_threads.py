"""Python's threads: their names, their waits, and the GIL."""

import json
import re
import signal
from pathlib import Path

import pytest

from profiles import BLOCKED, MS, Builder
from recording import attach, finish, launch, read_line, ready, states, tell, wait_for_samples
from runtimes import PYTHONS, python, python_without_dwarf
from starvation import judges_accuracy, unless_starved
from support import build, cgattach, marked_line, report, source_of, wait_until

DEBIANS = "/usr/bin/python3"
SLEEPER = "a sleeper with a name of over 15 bytes"


def stuck(start, program):
    """Returns once the main thread reads stdin, with the GIL."""
    target = ready(start(program, source_of("stuck.py")))
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 0x0 "),
               "the GIL to be taken")
    return target


def headings(pid):
    """By thread id, its name and what it does."""
    text = cgattach("dump", "-p", pid).stdout
    return {int(tid): (name, rest)
            for tid, name, rest in re.findall(r"^Thread (\d+) \((.*)\): (.*)$", text, re.M)}


def view(name, *options):
    return report("--view", name, "--min-percent", 0, *options)["rows"]


def findings(*options):
    return [finding["text"] for finding in report(*options)["summary"]["findings"]
            if finding["kind"] == "gil"]


@pytest.mark.parametrize("version", [*PYTHONS, "stripped"])
def test_a_dump_has_names_waits_and_the_holder(start, version):
    target = stuck(start, python_without_dwarf(version))
    found = dict(headings(target.pid).values())
    assert re.fullmatch(r"blocked in read on pipe:\S+, holding the GIL", found.pop("MainThread"))
    # It wakes every 5 ms to ask again, and a dump can find it doing that.
    assert re.fullmatch(r"blocked in futex on GIL|runn(ing|able)[^,]*", found.pop("starved"))
    assert found.pop(SLEEPER) in ("blocked in pselect6", "blocked in clock_nanosleep")
    assert {name: what.removeprefix("blocked in futex on ") for name, what in found.items()} == {
        "subclass": "Queue.get", "Größe 大小 🐍": "Python lock", "renamed": "Event.wait",
        "joiner": "Thread.join", "pool_0": "ThreadPoolExecutor", "mapper": "Future.result",
        "busy_0": "Python lock"}


def test_musl_has_its_waiters_futexes_on_their_stacks(start):
    target = ready(start(build("musl_gil.c", "-static", compiler="musl-gcc")))
    wait_until(lambda: states(target.pid) == {"S"}, "all to wait")
    waits = [what for _, what in headings(target.pid).values()]
    assert [what.endswith("on GIL") for what in waits] == [False, True, True, True, False]


def record_stuck(start, program, *options):
    target = stuck(start, program)
    recorder = attach(start, target.pid, *options)
    wait_for_samples(200, "--metric", "wait", "--thread", "starved")
    finish(recorder, signal.SIGINT)
    tell(target)
    finish(target)


@pytest.mark.parametrize("version", ["3.9", "3.14", "stripped"])
def test_the_gil_is_one_row_with_its_holder(start, version):
    record_stuck(start, python_without_dwarf(version))
    (site,) = [row for row in view("wait-sites") if row["kind"] == "gil"]
    assert (site["object"], site["function"]) == ("GIL", None)
    assert "futex" not in {row["kind"] for row in view("wait-objects")}
    assert [row["name"] for row in view("threads") if "gil" in {
        wait["kind"] for wait in view("wait-objects", "--thread", row["tid"])}] == ["starved"]

    gil, holder, *others = view("holders")
    line = marked_line("stuck.py", "# HOG")
    assert (gil["mutex"], gil["total"]) == ("GIL", site["total"])
    assert (holder["function"], holder["line"], holder["call"]) == ("hog", line, "read")
    assert {row["function"] for row in others} <= {None}
    (text,) = findings()
    assert re.match(rf"Threads waited .* the GIL, .* stuck.py:{line} held it, in hog\.", text)
    assert text.index(" held it") <= 78  # what the first screen shows at 80 columns
    assert not findings("--thread", "joiner")


def test_holders_that_overlap_fill_the_next_gap():
    """Only one thread can hold the GIL. These have it for 90 ms in all, of a wait of 100 ms."""
    gil, b = ("futex", "0x1000", "GIL", 100, 3), Builder()
    b.sample(["main", "wait"], 100, BLOCKED, wait=gil)
    b.sample(["main", "first"], 40, thread=b.thread(101, "one"), holds=[gil])
    b.sample(["main", "second"], 50, thread=b.thread(102, "two"), holds=[gil], at_ns=20 * MS)
    b.write()
    assert {row["function"]: row["total"] for row in view("holders")[1:]} == {
        "first": 0.03, "second": 0.06, None: 0.01}


def test_the_browser_and_merged_profiles_have_the_gil(start, terminal):
    record_stuck(start, DEBIANS)
    terminal.resize(100, 40)
    terminal.view().wait_for("for the GIL")
    terminal.expect("7", "By object")
    terminal.type("/GIL")
    terminal.select("Enter", "GIL")
    terminal.expect("Enter", r"(?s)Who waited.*spin \(stuck.py.*holder.*hog \(stuck.py:\d+\): read")

    cgattach("merge", "-o", "merged.cgp", "cgattach.cgp")
    kinds = {row["object"]: row["kind"] for row in view("wait-objects", "merged.cgp")}
    assert (kinds["GIL"], kinds["Queue.get"]) == ("gil", "sync")
    assert len(findings("merged.cgp")) == 1


def test_a_filter_takes_either_name(start):
    record_stuck(start, DEBIANS, "--thread", "starved", "--thread", "*sleeper*")
    assert {row["name"] for row in view("threads")} == {"starved", SLEEPER}
    assert [row["name"] for row in view("threads", "--thread", "*over 15*")] == [SLEEPER]
    assert len(view("threads", "--thread", "python3")) == 2


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_each_of_many_threads_has_its_own_name(start, version):
    """The table of threads has two-byte indices, collisions, and entries that were deleted."""
    target = start(python(version), source_of("named.py"), "crowd")
    names = json.loads(read_line(target.stdout))
    assert {str(tid): name for tid, (name, _) in headings(target.pid).items()} == names


def test_a_sleeper_can_be_renamed_by_another_thread(start):
    target = ready(start(DEBIANS, source_of("named.py"), "rename"))
    recorder = attach(start, target.pid)
    wait_for_samples(0, "--metric", "wait", "--thread", "before")
    tell(target)
    ready(target)
    finish(recorder, signal.SIGINT)
    assert {row["name"] for row in view("threads")} == {"MainThread", "after"}


@pytest.mark.parametrize("options", [[], ["--thread", "brief*"]])
@unless_starved
def test_short_lived_threads_of_a_launch_are_named(options):
    output = launch(*options, "--", python("3.12"), source_of("named.py"), "brief").stdout
    names = json.loads(output.splitlines()[0])
    found = {str(row["tid"]): row["name"] for row in view("threads")}
    assert {tid: name for tid, name in found.items() if name != "MainThread"} == names


@judges_accuracy
def test_the_wait_is_as_long_as_the_kernel_counts():
    output = launch("--", python("3.12"), source_of("fighters.py"), 1.5, rate=500).stdout
    fighters = json.loads(output.splitlines()[0]).values()
    asleep_s, queued_s = (sum(times[what] for times in fighters) for what in ("asleep", "queued"))
    gil, *holders = view("holders", "--thread", "fighter*")
    # The stopwatch takes the time for which a sample stops a running thread for sleep too.
    stolen_s = sum(row["running_s"] - row["total"] for row in view("threads"))
    # The queue has the waiters as they wake, but also the holder.
    assert 0.95 * asleep_s < gil["total"] + stolen_s < 1.05 * (asleep_s + queued_s)
    assert sum(row["total"] for row in holders if row["function"] == "compute") > 0.8 * gil["total"]
