"""The first screen of a program whose time is all in its language's library."""

import os
import re

import pytest

import runtimes
from recording import attach, interrupt, ready, rows, wait_for_samples
from support import CACHE, build, marked_line, need, run, source_of


def go_program():
    need("go")
    run("go", "build", "-o", "delegates", source_of("delegates.go"),
        env={**os.environ, "GOCACHE": str(CACHE / "go-cache")})
    return ["./delegates"]


COMMANDS = {
    "py": lambda: [runtimes.python("3.12"), source_of("delegates.py")],
    "jl": lambda: [runtimes.julia("1.12"), "--startup-file=no", source_of("delegates.jl")],
    "go": go_program,
    "d": lambda: [build("delegates.d", compiler="gdc")],
}
OUTERMOST = {"py": "add_up", "jl": ".*closure.*", "go": r"main\.main", "d": "D main"}


@pytest.mark.parametrize("suffix", COMMANDS)
def test_the_marked_line_leads(suffix, start, terminal):
    source = f"delegates.{suffix}"
    place = f"{source}:{marked_line(source, 'HOT')}"
    recorder = attach(start, ready(start(*COMMANDS[suffix]())).pid)
    wait_for_samples(200)
    assert re.search(rf"lines of your code.*\n.*\n.* {place} ", interrupt(recorder))
    terminal.view().wait_for(rf"lines of your code.*\n.* {place} .*add_up")

    own = rows("--view", "lines", "--mine", "--focus", "*add_up*", key="file")
    assert set(map(os.path.basename, own)) == {source}
    assert re.fullmatch(OUTERMOST[suffix], next(iter(rows("--view", "tree"))))
