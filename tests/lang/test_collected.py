"""--alloc counts what garbage collectors allocate, and names the heaps that it cannot count."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

import runtimes
from heap_probing import EVERY_STACK, amounts, heap, record_orders, totals
from probing import patched_modules
from recording import attach, finish, interrupt, launch, read_line, ready, stacks, tell
from support import cgattach, marked_line, need, report, run, source_of
from symbolizing import build_go

PYTHON_POOLS = "Python's pools of objects up to 512 bytes"


def counted_cases(target):
    """Has the target run its cases, and returns the bytes that its runtime counted for each."""
    tell(target)
    return {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", read_line(target.stdout))}


def types(*args, column="bytes"):
    return {row["type"]: row[column] for row in report("--view", "types", *args)["rows"]}


def collected_in(function):
    return sum(size for name, size in types("--focus", function).items() if name != "[malloc]")


def lines_of(source):
    found = Counter()
    for row in report("--view", "lines", "--metric", "alloc-bytes")["rows"]:
        if (row["file"] or "").endswith(source):
            found[row["line"]] += row["total"]
    return found


def d_program(*flags):
    need("gdc")
    run("gdc", "-O2", "-g", *flags, source_of("allocate.d"), "-o", "allocate")
    return "./allocate"


@pytest.mark.safety
@pytest.mark.parametrize("version", runtimes.JULIAS)
def test_julia(start, version):
    target = ready(start(runtimes.julia(version), "--startup-file=no", "--threads=3",
                         source_of("allocate.jl")))
    recorder = attach(start, target.pid, *EVERY_STACK, rate=50)
    counted = counted_cases(target)
    holders = read_line(target.stdout).split(";")
    interrupt(recorder)

    found = totals()
    assert found["exact"] and found["not_counted"] == []
    assert found["gc_allocated_bytes"] == pytest.approx(sum(counted.values()), rel=0.01)
    counted["task_body"] = counted.pop("tasks")
    assert {name: collected_in(name) for name in counted} == pytest.approx(counted, rel=0.02)
    assert lines_of("allocate.jl")[marked_line("allocate.jl", "line of the objects")] == 3000 * 16

    array = "Vector" if version == "1.10" else "Memory"
    blocks, sizes, boxes = types(column="allocations"), types(), types("--focus", "boxes")
    assert {name: blocks.get(name) for name in holders} == dict.fromkeys(holders, 1)
    assert boxes["Float64"] == boxes["Int64"] == 3000 * 16
    assert (blocks["Main.Store.Node{Int64}"], blocks["Large"]) == (3000, 100)
    assert (blocks["WeakRef"], blocks["Matrix{Int16}"] >= 250) == (500, True)
    assert [sizes[f"{array}{{{element}}}"] for element in ("UInt16", "UInt32", "Int32")] == (
        pytest.approx([counted["large_arrays"], 100 * 40000, counted["grown_arrays"]], rel=0.01))
    assert types("--focus", "strings", column="allocations")["String"] == 400

    deepest = [stack for stack in stacks("--metric", "allocs") if stack.count("descend") == 301]
    assert deepest and all("task_body" in stack and "[incomplete]" not in stack
                           for stack in deepest)

    # Probes come and go while threads allocate, collect and wait at safepoints.
    tell(target)
    ready(target)
    assert "has no probe" not in launch("--leaks", "-d", 0.3, "-p", target.pid, rate=50).stderr
    assert not patched_modules(target.pid)
    finish(target)
    found = totals()
    assert found["live_bytes"] <= found["allocated_bytes"] - found["gc_allocated_bytes"]


@pytest.mark.safety
@pytest.mark.parametrize("linking", ["-shared-libphobos", "-static-libphobos"])
def test_d(start, terminal, linking):
    target = ready(start(d_program(linking)))
    recorder = attach(start, target.pid, *EVERY_STACK)
    counted = counted_cases(target)
    text = interrupt(recorder)
    assert re.search(r"by type \(exact; --view types\):\n.*\n.* allocate.Point\[\]\n", text)
    assert re.search(r"\(exact\).*\nBlocks grew in place by another \d", text)
    assert not patched_modules(target.pid)
    finish(target)

    found = totals()
    assert found["exact"] and found["gc_grown_bytes"] == counted.pop("grown") > 0
    assert found["gc_allocated_bytes"] == pytest.approx(sum(counted.values()), rel=0.01)
    del counted["onFiber"]  # whose stacks may end before it
    assert {name: collected_in(name) for name in counted} == counted
    assert lines_of("allocate.d")[marked_line("allocate.d", "line of the objects")] == (
        counted["objects"])
    expected = {"allocate.Node": counted["objects"], "allocate.Point": counted["structs"],
                "allocate.Point[]": counted["arrays"], "int[]": counted["appends"]}
    assert expected.items() <= types().items()
    if linking == "-shared-libphobos":
        terminal.view().expect("8", r"[\d,]+ +\S+% +allocate\.Point\[\]")


def test_collected_blocks_are_in_no_figure_on_frees():
    text = launch("--leaks", "--", d_program(), input="").stderr
    found = totals()
    assert re.search(r"Allocated .* \(exact\)", text)
    assert found["gc_allocated_bytes"] > 2000000
    assert found["peak_bytes"] <= found["allocated_bytes"] - found["gc_allocated_bytes"]
    assert not any("allocate.d" in (row["file"] or "") and row["self"]
                   for row in report("--metric", "live-bytes")["rows"])
    assert not report("--metric", "live-bytes")["summary"]["exact"]
    assert re.search(r"Still live .*\(incomplete\)\n.*\nThe garbage collector's blocks", text)


def test_stripped_d_is_not_counted():
    program = Path(d_program("-static-libphobos", "-s"))
    whole = program.read_bytes()
    without_sections = whole[:40] + bytes(8) + whole[48:60] + bytes(4) + whole[64:]
    for image in (whole, without_sections):
        program.write_bytes(image)
        text = launch("--alloc", "--", program.resolve(), input="").stderr
        assert "(incomplete)\nNot counted: D's heap" in text and "(exact" not in text
        assert totals()["not_counted"] == ["D's heap"] and totals()["gc_allocations"] == 0


def test_uncounted_heap_is_named_in_reports_merges_and_comparisons(start, terminal):
    launch(*EVERY_STACK, "-o", "python.cgp", "--", runtimes.python("3.12"), "-ISc", "pass")
    record_orders(start, heap(start), [*EVERY_STACK, "-o", "c.cgp"], "keep 7")
    assert totals("c.cgp")["exact"] and totals("c.cgp")["not_counted"] == []
    cgattach("merge", "-o", "both.cgp", "c.cgp", "python.cgp")

    for path in ("python.cgp", "both.cgp"):
        assert not totals(path)["exact"] and totals(path)["not_counted"] == [PYTHON_POOLS]
        for view in ("flat", "sizes", "types"):
            text = cgattach("report", "--metric", "allocs", "--view", view, path).stdout
            assert f"(incomplete)\nNot counted: {PYTHON_POOLS}\n" in text and "exact" not in text
    compared = json.loads(cgattach("compare", "--metric", "allocs", "--share", "--format", "json",
                                   "c.cgp", "python.cgp").stdout)["summary"]
    assert not compared["exact"] and f"python.cgp: Not counted: {PYTHON_POOLS}." in (
        compared["notes"])
    terminal.view("python.cgp").expect("8", f"Not counted: {PYTHON_POOLS}")


def test_no_allocations_are_not_called_exact(start):
    record_orders(start, heap(start), EVERY_STACK)
    assert amounts("allocs") == {}
    assert "No allocations were seen; mmap" in cgattach("report").stdout


def test_go_behind_a_wrapper():
    build_go()
    text = launch("--alloc", "--", "env", "./names").stderr
    assert "Not counted: Go's heap" in text and "(exact" not in text
