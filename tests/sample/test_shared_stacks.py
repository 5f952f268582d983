"""Threads whose stacks share a mapping, as all do from glibc 2.42 on."""

from pathlib import Path

import pytest

from heap_probing import amounts
from recording import (attach, interrupt, of_each_thread, read_line, ready, rows, stacks, summary,
                       tell, wait_for_samples)
from support import build, cgattach, report, wait_until

LAYOUTS = ["library", "unguarded", "arena", "advised", "fenced", "heap", "inside"]
JOBS = ["epoll", "mutex", "condition", "rwlock", "semaphore", "barrier", "join", "lookalike",
        "spinner", "reader1", "reader2"]
DESCENT = ";run_job" + ";descend" * 24


def settled(start, library, layout):
    """A target in which only the spinner still runs."""
    program = (build("shared_stacks.c", "-static", compiler="musl-gcc") if library == "musl"
               else build("shared_stacks.c"))
    target = ready(start(program, layout))

    def states():
        return of_each_thread(target.pid, lambda tid: Path(f"/proc/{tid}/syscall").read_text())
    wait_until(lambda: states().count("running\n") == 1, "the threads to sleep")
    return target


def record_all_threads(start, target):
    recorder = attach(start, target.pid)
    wait_for_samples(20, "--metric", "cpu")
    interrupt(recorder)


@pytest.mark.parametrize("library", ["glibc", "musl"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_deep_stacks_are_whole(start, library, layout):
    record_all_threads(start, settled(start, library, layout))
    assert summary("--metric", "wall")["incomplete_stacks"] == 0
    found = stacks("--metric", "wall")
    for job in JOBS:
        assert any(f"{DESCENT};in_{job.rstrip('12')}" in stack for stack in found), job


def test_dump_is_whole(start):
    text = cgattach("dump", "-p", settled(start, "glibc", "advised").pid).stdout
    assert text.count("run_job") == len(JOBS) and "incomplete" not in text


@pytest.mark.parametrize("library", ["glibc", "musl"])
def test_kinds_of_wait(start, library):
    record_all_threads(start, settled(start, library, "advised"))
    sites = rows("--view", "wait-sites", "--focus", "run_job", key="stack")
    kinds = {stack.split(";in_")[1].split(";")[0]: row["kind"]
             for stack, row in sites.items() if row["kind"] != "cpu"}
    assert kinds == dict(epoll="other", mutex="mutex", condition="futex", rwlock="futex",
                         semaphore="futex", barrier="futex", join="join", lookalike="futex",
                         reader="pipe")
    mutex, *holders = report("--view", "holders")["rows"]
    assert mutex["mutex"].startswith("held_mutex") and "main" in holders[0]["stack"].split(";")


@pytest.mark.parametrize("library", ["glibc", "musl"])
@pytest.mark.parametrize("layout", ["arena", "advised", "inside"])
def test_leaks_have_their_own_threads_and_whole_stacks(start, library, layout):
    target = settled(start, library, layout)
    recorder = attach(start, target.pid, "--leaks")
    tell(target)
    assert read_line(target.stdout) == "done"
    interrupt(recorder)
    for thread in "reader1", "reader2":
        assert amounts("live-bytes", "--thread", thread) == {"in_reader": 1000}
    (stack,) = stacks("--metric", "live-bytes")
    assert stack.endswith(f"{DESCENT};in_reader") and "incomplete" not in stack
