"""Stacks through code that has no unwind table, or a wrong one."""

import os
import random
import re
from pathlib import Path

import pytest

from recording import launch, rows, stacks, whole_percent
from support import BUILD, build, need, report, run

SPINNING_FUNCTIONS = ["old_sp_in_register", "old_sp_on_stack", "subroutine", "inner_subroutine",
                      "jump_table", "jump_by_register", "far_return", "table_misses_a_push"]
ONE_THREAD = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
PRODUCTS = """
import numpy
for size in [70, 300] * 10**6:
    matrix = numpy.ones((size, size))
    matrix @ matrix, matrix @ matrix[0]
"""
ENCODE = "ffmpeg -nostdin -loglevel error -filter_threads 1 -f lavfi -i testsrc2=s=320x240"


def single_step(bursts, steps, *command, env=None):
    """How many instructions were checked, how many of those have no unwind table, and the ones
    whose stacks were incomplete or wrong."""
    need(str(command[0]))
    *faults, total = run(BUILD / "tests/tools/check_stacks", bursts, steps, *command,
                         env=env).stdout.splitlines()
    return *map(int, total.split()[1:]), faults


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_every_instruction_has_its_true_callers(compiler):
    checked, tableless, faults = single_step(10, 600, build("tableless.c", compiler=compiler))
    assert checked == 6000 and tableless > 2000 and faults == []


@pytest.mark.parametrize("unwind", ["snapshot", "live"])
def test_recorded_stacks(unwind):
    launch("--unwind", unwind, "--", build("tableless.c"), 100000, 1500)
    found = stacks("--focus", "drive")
    assert {*SPINNING_FUNCTIONS, "old_sp_in_scratch_register"} <= set(rows("--focus", "drive"))
    for stack in found:
        assert re.fullmatch(r"_start;(__libc_start\w+;)+main;drive(;\w+)?(;subroutine)?"
                            r"(;inner_subroutine)?", stack), stack
    assert whole_percent() > 99


def test_stripped_functions_are_told_apart():
    program = build("tableless.c")
    run("strip", "-o", "bare", program)
    starts = {name: int(address, 16) for address, _, name in
              (line.split() for line in run("nm", "--defined-only", program).stdout.splitlines())}
    launch("--", "./bare", 100000, 1500)
    names = {row["function"] for row in report()["rows"] if row["self_pct"] > 3}
    assert {f"bare+{starts[name]:#x}" for name in SPINNING_FUNCTIONS} == names


@pytest.mark.parametrize("unwind", ["snapshot", "live"])
def test_calls_and_returns_by_other_means(unwind):
    launch("--unwind", unwind, "--", build("odd_returns.c"))
    main = "_start;__libc_start_main;__libc_start_call_main;main"
    assert set(stacks("--focus", "spin")) == {
        f"{main};{caller};spin" for caller in ["patched", "pushes_and_jumps", "begins_fiber"]}
    assert set(stacks("--focus", "returns_by_jump")) == {f"{main};returns_by_jump"}


@pytest.mark.parametrize("compiler, flags", [
    ("clang", "-mretpoline"),
    ("gcc", "-mindirect-branch=thunk -mfunction-return=thunk"),
    ("gcc", "-mindirect-branch=thunk-inline -mfunction-return=thunk-inline")])
def test_retpolines(compiler, flags):
    program = build("retpolines.c", "-fcf-protection=none", *flags.split(), compiler=compiler)
    checked, _, faults = single_step(10, 60, program)
    assert checked == 600 and faults == []
    launch("-F", 2000, "--", program, 10_000_000)
    for stack in stacks("--focus", "leaf", "--focus", "passes_on", "--focus", "__llvm_*"):
        assert stack.startswith("_start;"), stack
    assert whole_percent() > 99


REAL_PROGRAMS = {
    "openblas": ["/usr/bin/python3", "-c", PRODUCTS],
    "openssl": "openssl speed -seconds 30 rsa2048".split(),
    "zstd": "zstd -b3 -i30 -T1 input".split(),
    "x264": f"{ENCODE} -c:v libx264 -threads 1 -f null -".split(),
    "x265": f"{ENCODE} -c:v libx265 -x265-params pools=none:frame-threads=1 -f null -".split(),
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_programs_have_no_invented_frame(name):
    words = random.Random(1).choices(re.findall(r"\w+", Path(__file__).read_text()), k=200000)
    Path("input").write_text(" ".join(words))
    checked, tableless, faults = single_step(200, 40, *REAL_PROGRAMS[name], env=ONE_THREAD)
    assert checked > 3000 and len(faults) < checked / 100
    assert tableless > 200 or name in ["openssl", "zstd"]  # which have tables for nearly all
    assert [fault for fault in faults if fault.startswith("wrong")] == []


def test_matrix_product_is_under_its_caller():
    launch("-d", 3, "--", "/usr/bin/python3", "-c", PRODUCTS.replace("10**6", "200"),
           env=ONE_THREAD)
    found = stacks("--native", "--focus", "dgemm_kernel*")
    assert sum(found.values()) > 20
    for stack in found:
        assert re.match(r"_start;.*;cblas_dgemm;", stack), stack


@pytest.mark.parametrize("unwind", ["snapshot", "live"])
def test_fibers_start_at_their_entry(unwind):
    launch("--unwind", unwind, "--leaks", "--time", "step*", "--",
           build("fibers.cpp", "-lboost_context"))
    for metric in ["cpu", "wall", "live-bytes"]:
        found = stacks("--metric", metric, "--focus", "step()")
        assert found
        for stack in found:
            assert re.match(r"make_fcontext;[^;]*fiber_entry<", stack), stack
    assert rows("--view", "calls")["step()"]["calls"] == 2000
