"""--mine and the closing summary, on real recordings."""

import os
import re
from pathlib import Path

import pytest

from profiles import Builder
from recording import launch, rows, stacks
from support import CACHE, CGATTACH, build, cgattach, marked_line, need, report, run, source_of
from terminal import Terminal


def assert_find_wins(source):
    whole, mine = report("--view", "lines"), report("--view", "lines", "--mine")
    assert Path(whole["rows"][0]["file"]).name != source
    top = mine["rows"][0]
    assert (Path(top["file"]).name, top["line"]) == (source, marked_line(source, "FIND"))
    assert top["self_pct"] > 50
    assert mine["summary"]["total"] == whole["summary"]["total"]
    assert sum(row["self_samples"] for row in mine["rows"]) == whole["summary"]["samples"]
    intervals = whole["summary"]["total"] * whole["summary"]["rate_requested_hz"]
    assert sum(stacks("--mine").values()) == pytest.approx(intervals, abs=0.5)


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O0"), ("clang++", "-O2"), ("g++", "-O0 -static")])
def test_map_find(compiler, flags):
    launch("--", build("lookups.cpp", *flags.split(), compiler=compiler))
    assert_find_wins("lookups.cpp")
    folded = stacks("--mine")
    assert max(folded, key=folded.get).startswith("main;(anonymous namespace)::search")


def test_without_debug_information():
    launch("--", build("lookups.cpp", "-O0", "-g0"))
    folded = stacks("--mine")
    assert re.fullmatch(r"main;[^;]*::search[^;]*", max(folded, key=folded.get))


@pytest.mark.parametrize("source, command, short_name", [
    ("lookups.rs", "rustc -O -g", "lookups::search::{"),
    ("lookups.d", "gdc -O1 -g -shared-libphobos", "lookups.search!(…)\n"),
    ("lookups.go", "go build", "main.(*table[…]).search\n")])
def test_other_languages(source, command, short_name):
    need(command.split()[0])
    environment = {**os.environ, "GOCACHE": str(CACHE / "go-cache"), "LC_ALL": "C.UTF-8"}
    run(*command.split(), "-o", "lookups", source_of(source), env=environment)
    launch("--", "./lookups")
    assert short_name in cgattach("report", env=environment).stdout
    assert_find_wins(source)


def test_key_and_full_name():
    launch("--", build("lookups.cpp", "-O0", compiler="clang++"))
    with Terminal() as terminal:
        terminal.start(CGATTACH, "view")
        terminal.wait_for(r"^>.*std::")
        terminal.press("m")
        assert "--mine" in terminal.wait_for(r"^>.* search$")
        terminal.press("Enter")
        terminal.wait_for(r"^>.*table.find")
        terminal.press("i")
        terminal.wait_for(r"search\(std::map<int, int,.*\n.* const&, int\)$")
        terminal.press("Escape")
        terminal.wait_for(r"^>.*table.find")
        terminal.press("m")
        terminal.wait_for("--mine", present=False)


def test_stacks_without_own_code_stay_whole():
    b = Builder()
    libc = b.module("/lib/libc.so.6")
    start, copy = (b.at((b.function(name, module=libc), 0)) for name in ("start_thread", "memcpy"))
    b.sample([start, "work", copy], 70).sample([start, copy], 30).write()
    assert stacks("--mine") == {"work": 70, "start_thread;memcpy": 30}
    assert "30.0% is in stacks with none of your code" in cgattach("report", "--mine").stdout
    modules = rows("--mine", "--module", "libc*", "--view", "modules", key="module")
    assert {name: row["self_pct"] for name, row in modules.items()} == {"app": 70, "libc.so.6": 30}


def test_closing_summary_lists_callers():
    Path("one.c").write_text("""
        static inline void helper(void) { for (volatile int i = 0; i < 100000000; i++); }
        __attribute__((noinline)) int outer(void) { helper(); return 0; }
        int main(void) { return outer() * 2; }""")
    need("gcc")
    run("gcc", "-O1", "-g", "one.c")
    names = [line.split()[-1] for line in launch("--", "./a.out").stderr.splitlines() if line]
    assert {"helper", "outer", "main"} <= set(names)
    assert not {"_start", "__libc_start_main", "__libc_start_call_main"} & set(names)
