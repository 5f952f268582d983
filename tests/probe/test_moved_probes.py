"""Probes in code that the program moves onto other memory, before or after they go in."""

import re

import pytest

from moving import launch_mover, mover, start_mover
from probing import call_rows, mappings, order
from recording import attach, finish, interrupt, record
from support import cgattach, run, wait_until

pytestmark = pytest.mark.safety

COUNT = ["--count", "crunch"]
MISSED = "replaced its code with a copy that had no probes"


def assert_exact(calls):
    row = call_rows()["crunch"]
    assert row["calls"] == calls and not row["partial"]


def has_probe_memory(pid):
    return any("memfd:cgattach" in mapping[3] for mapping in mappings(pid))


def code_of_crunch(pid):
    """As it is in memory. The program is not position-independent."""
    symbols = run("nm", f"/proc/{pid}/exe").stdout
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(re.search(r"(\w+) T crunch", symbols)[1], 16))
        return memory.read(32)


def started(start, extent, memory, *orders):
    target = start_mover(start, [mover("-no-pie"), extent, memory], *orders)
    return target, code_of_crunch(target.pid)


def assert_restored(target, code):
    assert code_of_crunch(target.pid) == code and not has_probe_memory(target.pid)
    order(target, "call 10")
    finish(target)


@pytest.mark.parametrize("extent, memory, library", [
    ("page", "refilled", False), ("all", "anonymous", False), ("text", "shared", False),
    ("text", "memfd", True)])
def test_launch(extent, memory, library):
    launch_mover([mover(library=library), extent, memory], "call 100", "move", "linger 50",
                 "call 200", "child-call 1000", options=COUNT)
    assert_exact(300)


@pytest.mark.parametrize("extent, memory", [("text", "memfd"), ("all", "anonymous")])
def test_attach_after_the_move(start, extent, memory):
    target, code = started(start, extent, memory, "move")
    before = mappings(target.pid)
    recorder = attach(start, target.pid, "--time", "crunch")
    order(target, "call 200")
    interrupt(recorder)
    assert_exact(200)
    assert mappings(target.pid) == before
    assert_restored(target, code)


@pytest.mark.parametrize("memory", ["anonymous", "deleted", "shared"])
def test_probes_come_out_of_the_copy(start, either_user, memory):
    target, code = started(start, "text", memory)
    recorder = attach(start, target.pid, *COUNT)
    order(target, "call 100", "move", "call 200")
    permissions = {extent: rest for extent, *rest in mappings(target.pid)}
    interrupt(recorder)
    assert_exact(300)
    assert all(permissions.get(extent, rest) == rest for extent, *rest in mappings(target.pid))
    assert_restored(target, code)


def test_children_are_counted_if_asked():
    launch_mover([mover(), "text", "anonymous"], "move", "call 100", "child-call 200",
                 options=[*COUNT, "--children"])
    assert_exact(300)


def test_shared_code_gets_no_probes(start):
    target, code = started(start, "text", "shared", "move")
    record(target.pid, 0.05, *COUNT)
    assert "memory that other processes may share" in cgattach("report", "--view", "calls").stdout
    assert_restored(target, code)


def test_shared_code_is_not_written_under_a_child(start):
    """The jumps stay, and the child's calls are never taken for its parent's."""
    target, code = started(start, "text", "shared")
    recorder = attach(start, target.pid, "--count", "moved_text:*")
    order(target, "move", "child-stay", "call 200")
    assert "could not be taken out" in interrupt(recorder)
    assert_exact(200)
    assert code_of_crunch(target.pid) != code
    order(target, "call 10")
    finish(target)


@pytest.mark.parametrize("extent", ["page", "text"])
def test_probes_are_put_back_into_a_copy_of_the_file(start, extent):
    target, code = started(start, extent, "reread")
    recorder = attach(start, target.pid, *COUNT, "--count", "drive")
    order(target, "call 100", "move")
    wait_until(lambda: order(target, "linger 10") or code_of_crunch(target.pid) != code,
               "the probe to come back")
    order(target, "call 200")
    assert MISSED in interrupt(recorder)
    found = call_rows()
    assert (found["crunch"]["calls"], found["crunch"]["partial"]) == (300, True)
    assert (found["drive"]["calls"], found["drive"]["partial"]) == (2, extent == "text")
    assert_restored(target, code)


def test_loss_just_before_the_exit_is_reported():
    assert MISSED in launch_mover([mover(), "page", "reread"], "call 100", "move", "call 200",
                                  options=COUNT)
    assert call_rows()["crunch"]["partial"]


def test_probes_are_put_back_into_discarded_pages(start):
    target, code = started(start, "page", "anonymous")
    recorder = attach(start, target.pid, *COUNT)
    order(target, "call 100", "discard")
    wait_until(lambda: code_of_crunch(target.pid) != code, "the probe to come back")
    order(target, "call 200")
    assert MISSED in interrupt(recorder)
    assert (call_rows()["crunch"]["calls"], call_rows()["crunch"]["partial"]) == (300, True)
    assert_restored(target, code)


def test_discarded_code_is_not_taken_for_a_reloaded_module():
    assert MISSED in launch_mover([mover(), "text", "anonymous"], "call 100", "discard", "call 200",
                                  "load", options=COUNT)
    assert call_rows()["crunch"]["partial"]


def test_attach_while_the_code_is_blank(start):
    target, code = started(start, "page", "refilled")
    order(target, "copy", "clear")
    recorder = attach(start, target.pid, *COUNT)
    order(target, "fill")
    wait_until(lambda: order(target, "linger 10") or code_of_crunch(target.pid) != code,
               "the probe to go in")
    order(target, "call 200")
    interrupt(recorder)
    assert call_rows()["crunch"]["calls"] == 200
    assert_restored(target, code)


@pytest.mark.parametrize("memory, begun, rest", [
    ("anonymous", ["copy"], "replace"), ("shared", ["copy"], "replace"),
    ("refilled", ["copy", "clear"], "fill"), ("heap", ["copy"], "replace"),
    ("variable", ["copy", "clear"], "fill"), ("written", ["copy"], "replace")])
def test_recording_ends_in_the_middle_of_the_move(start, memory, begun, rest):
    """The copy has the jumps, so what they lead to must stay until the next recording."""
    target, code = started(start, "page", memory)
    recorder = attach(start, target.pid, *COUNT)
    order(target, *begun)
    assert "could not be taken out" in interrupt(recorder)
    order(target, rest, "call 100")
    record(target.pid, 0.05, *COUNT)
    assert_restored(target, code)


def test_large_copy_is_found_in_a_large_process(start):
    target = start_mover(start, [mover("-DLARGE"), "text", "anonymous"])
    recorder = attach(start, target.pid, *COUNT)
    order(target, "copy", "grow 32")
    assert "could not be taken out" in interrupt(recorder)
    order(target, "replace", "call 100")
    finish(target)
