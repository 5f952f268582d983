"""Code that a program has moved onto other memory keeps its names, and no other code gets them."""

import os
import shutil
from pathlib import Path

import pytest

from moving import launch_mover, mover, start_mover
from probing import order
from recording import attach, interrupt, launch, rows, stacks, whole_percent
from support import build, marked_line, need, report

LLD = "-fuse-ld=lld"
ONE_SEGMENT = "-Wl,-z,noseparate-code"  # so the ELF header moves with the code
LOADER = "/lib64/ld-linux-x86-64.so.2"


def record_orders(start, target, *orders, options=()):
    recorder = attach(start, target.pid, *options)
    order(target, *orders)
    interrupt(recorder)


def assert_crunch_is_known(module):
    """Nearly all of the time is in `crunch`, which has its module, its line and its callers."""
    found = stacks()
    known = sum(cost for stack, cost in found.items()
                if stack.startswith("_start;") and ";main;" in stack
                and ";run;drive;crunch" in stack)
    assert known > 0.8 * sum(found.values()), found
    assert not [stack for stack in found if "[jit]" in stack]
    assert sum(cost for stack, cost in found.items() if "[incomplete]" in stack) < 0.03 * known
    assert rows()["crunch"]["module"] == module
    lines = {row["line"] for row in report("--view", "lines")["rows"]
             if row["function"] == "crunch"}
    assert marked_line("moved_text.c", "crunch's line") in lines


@pytest.mark.parametrize("extent, memory, flags, library", [
    ("page", "refilled", [], False),
    ("text", "anonymous", ["-no-pie"], False),
    ("text", "shared", [LLD], False),
    ("text", "memfd", [ONE_SEGMENT], False),
    ("all", "anonymous", [], False),
    ("all", "deleted", ["-static"], False),
    ("text", "refilled", [LLD], True),
    ("text", "memfd", [ONE_SEGMENT], True),
    ("all", "anonymous", [], True),
    ("all", "memfd", [LLD], True),
])
def test_attach_after_the_move(start, extent, memory, flags, library):
    target = start_mover(start, [mover(*flags, library=library), extent, memory], "move")
    record_orders(start, target, "run 200")
    assert_crunch_is_known("moved_text.so" if library else "moved_text")


@pytest.mark.parametrize("extent, memory", [("text", "memfd"), ("all", "anonymous")])
def test_ordinary_user(start, ordinary_user, extent, memory):
    target = start_mover(start, [mover(ONE_SEGMENT), extent, memory], "move")
    record_orders(start, target, "run 200")
    assert_crunch_is_known("moved_text")


def test_program_that_its_loader_ran(start):
    target = start_mover(start, [LOADER, mover(), "text", "anonymous"], "move")
    record_orders(start, target, "run 200")
    assert_crunch_is_known("moved_text")


@pytest.mark.parametrize("extent, memory, library", [
    ("page", "refilled", False), ("all", "anonymous", False), ("text", "shared", True)])
def test_move_during_the_recording(extent, memory, library):
    launch_mover([mover(library=library), extent, memory], "run 100", "move", "run 200")
    assert_crunch_is_known("moved_text.so" if library else "moved_text")


def test_copy_that_was_seen_before_it_was_filled(start):
    target = start_mover(start, [mover(), "page", "refilled"], "copy", "clear")
    record_orders(start, target, "linger 50", "fill", "run 400")
    assert rows()["crunch"]["total_pct"] > 70
    assert not [stack for stack in stacks() if "[jit]" in stack or "[incomplete]" in stack]


def test_callers_whose_code_is_blank_for_the_moment():
    launch_mover([mover(), "page", "refilled"], "copy", "blank-caller 300")
    found = stacks("--focus", "linger")
    assert sum(found.values()) > 200
    assert all(";main;" in stack and ";blank_caller;call_from_page;" in stack for stack in found)


def test_forked_child():
    launch_mover([mover(), "all", "anonymous"], "move", "run 50", "child-run 300",
                 options=["--children"])
    assert rows()["in_child"]["total_pct"] > 70
    assert_crunch_is_known("moved_text")


@pytest.mark.parametrize("how", ["rewrite", "displace"])
@pytest.mark.parametrize("is_early", [True, False], ids=["before", "during"])
def test_generated_code_in_a_module_keeps_its_own_name(start, how, is_early):
    target = start_mover(start, [mover(), "text", "anonymous"], "move", *[f"{how} 0"] * is_early)
    try:
        record_orders(start, target, "run 100", f"{how} 300")
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink()
    found = rows()
    assert found["countdown"]["total_pct"] > 40 and found["crunch"]["total_pct"] > 10
    assert "spare" not in found


def test_second_copy_of_moved_code(start):
    target = start_mover(start, [mover(), "text", "anonymous"], "move")
    record_orders(start, target, "duplicate 200")
    found = stacks()
    assert sum(cost for stack, cost in found.items()
               if ";duplicate;spare" in stack) > 0.7 * sum(found.values())


def test_rebuilt_library_lends_no_names(start):
    """The new build has the same code under other names, and the old one is nowhere to be had."""
    library = ["moved_text.c", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,hot.so"]
    shutil.copy(build(*library), "hot.so")
    program = build("moved_text.c", "-DUSES_LIBRARY", build(*library), "-Wl,-rpath,.")
    target = start_mover(start, [program, "all", "anonymous"], "move")
    os.rename(shutil.copy(build(*library, "-Dcrunch=munchy"), "new"), "hot.so")
    record_orders(start, target, "run 100")
    assert rows()["[jit]"]["self_pct"] > 80 and "munchy" not in rows()


def test_node_on_large_pages():
    """Where the kernel has no transparent huge pages, node leaves its code as it is."""
    need("node")
    script = ("while (process.cpuUsage().user < 1e6)"
              "  for (let i = 0; i < 10000; i++) JSON.parse(JSON.stringify({ i }))")
    launch("--", "node", "--use-largepages=silent", "-e", script)
    found = rows()
    assert whole_percent() >= 99
    for name in ("node::Start(int, char**)", "Builtins_JSEntry"):
        assert found[name]["total_pct"] > 50 and found[name]["module"] == "node"


def test_renamed_program_stays_one_module(start):
    target = start_mover(start, [shutil.copy(mover(), "./app"), "page", "anonymous"])
    recorder = attach(start, target.pid)
    order(target, "run 100")
    os.rename("app", "renamed")
    order(target, "move", "run 100")
    interrupt(recorder)
    assert_crunch_is_known("app")
    assert "renamed" not in rows("--view", "modules", key="module")
