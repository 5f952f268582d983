"""Stacks through generated code that has no unwind table."""

import re

import pytest

from recording import launch, stacks
from support import build

FROM_START = r"_start;(__libc_start\w+;)+main"
JIT = r"\[jit\]"


def assert_only_under(function, callers, *args):
    found = stacks("--no-inline", "--focus", function, *args)
    assert sum(found.values()) >= 20
    for stack in found:
        assert re.match(f"{FROM_START};{callers};{function}(;|$)", stack), stack


@pytest.mark.parametrize("unwind", ["snapshot", "live"])
@pytest.mark.parametrize("frame_pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("shape", ["frameless", "framed", "replaced"])
def test_running_and_sleeping_until_the_exit(shape, frame_pointers, unwind):
    launch("--unwind", unwind, "--", build("trampolines.c", frame_pointers), shape, 0.2)
    callers = f"{shape};outer;{JIT};inner;{JIT}"
    assert_only_under("compute", callers)
    assert_only_under("rest", callers, "--metric", "wait")


def test_code_that_cannot_be_read_is_left_by_its_frame_pointer():
    launch("--", build("trampolines.c"), "unreadable", 0.2)
    assert_only_under("compute", f"unreadable;{JIT}")
