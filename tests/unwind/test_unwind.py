"""Stacks of known shapes, unwound both ways."""

import re
import shutil

import pytest

from recording import launch, rows, share, stacks, summary, whole_percent
from starvation import unless_starved
from support import build

both_ways = pytest.mark.parametrize("unwind", ["snapshot", "live"])
NO_FRAME_POINTERS = "-fomit-frame-pointer"


def record_stacks(unwind, *args, program=None, **options):
    program = program or build("stacks.c", NO_FRAME_POINTERS)
    return launch("--unwind", unwind, "--", program, *args, **options)


def assert_always_under(function, callers, *args, least=20):
    """Every stack through FUNCTION gets there by the regular expression CALLERS."""
    found = {stack: count for stack, count in stacks("--no-inline", *args).items()
             if function in stack.split(";")}
    assert sum(found.values()) >= least
    for stack in found:
        assert re.match(f"{callers};{function}(;|$)", stack), stack


FROM_START = r"_start;(__libc_start\w+;)+main"


@both_ways
@pytest.mark.parametrize("depth", [3, 5000])
def test_deep_stacks(unwind, depth):
    record_stacks(unwind, "deep", 0.5, depth, rate=200)
    assert_always_under("leaf", f"{FROM_START};deep(;descend){{{depth}}}", least=5)


@both_ways
def test_through_a_shared_library(unwind):
    record_stacks(unwind, "callback", 0.2)
    assert_always_under("compare", rf"{FROM_START};callback(;\w*(qsort|msort)\w*)+")


@both_ways
def test_vdso(unwind):
    record_stacks(unwind, "vdso", 0.3)
    assert share("vdso") > 90
    assert summary("--module", "[[]vdso]")["samples"] > 20
    assert summary("--module", "[[]vdso]")["incomplete_stacks"] == 0


@both_ways
@pytest.mark.parametrize("seconds, rounds, least_whole", [(0.3, 2, 90), (0.01, 60, 70)])
@unless_starved
def test_library_loaded_where_another_was(unwind, seconds, rounds, least_whole):
    for name in ["one", "two"]:
        shutil.copy(build("plugin.c", "-shared", "-fPIC", f"-DNAME=plugin_{name}"), f"{name}.so")
    places = record_stacks(unwind, "plugins", seconds, rounds).stdout.split()
    assert places[-1] == places[-2]
    for name in ["one", "two"]:
        assert_always_under(f"plugin_{name}", f"{FROM_START};plugins;call_{name};plugin_run")
    assert whole_percent() > least_whole


@both_ways
@pytest.mark.parametrize("own_stack", [0, 1])
def test_signal_handler(unwind, own_stack):
    record_stacks(unwind, "handler", 0.2, own_stack)
    assert_always_under("leaf", rf"{FROM_START};handler;raise(;[^;]+)+;on_signal")


@both_ways
def test_coroutine(unwind):
    record_stacks(unwind, "coroutine", 0.2)
    assert_always_under("leaf", r"[^;\[]+;coroutine_body")


@both_ways
def test_stack_that_cannot_be_finished_is_marked_and_not_padded(unwind):
    record_stacks(unwind, "broken", 0.3)
    # At its first and last instructions the way out is plain.
    assert_always_under("untraceable", rf"(\[incomplete\]|{FROM_START};broken)")
    assert summary()["incomplete_stacks"] >= 0.9 * summary()["samples"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_sleeper_built_with_frame_pointers(compiler, level):
    program = build("stacks.c", level, "-fno-omit-frame-pointer", compiler=compiler)
    record_stacks("snapshot", "sleep-fixed", 0.2, program=program)
    assert_always_under("epoll_wait", f"{FROM_START};sleep_in_fixed_frame", "--metric", "wall")


def test_sleeper_whose_frame_varies_is_stopped_once():
    record_stacks("snapshot", "sleep-varying", 1, 100)
    assert share("main", "--metric", "wait") > 85
    (poll,) = {"poll", "__poll"} & set(rows("--metric", "wait"))  # by the C library's version
    assert share(poll, "--metric", "wait") > 95
    assert summary()["stops"] < 15
