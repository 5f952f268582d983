"""Sources that have moved or changed, in real recordings."""

import os
import re
import time
from pathlib import Path

import pytest

from recording import launch
from support import CGATTACH, cgattach, need, report, run
from terminal import Terminal

TEXT = ("\ufeffint main(void)\r\n{\r\n"
        "\tfor (volatile int i = 0; i < 100000000; i++);\t/* 日本é */\r\n}\r\n")
SOURCE = Path("new plåce/hot loop.c")


def build_and_move(compiled_as):
    """Builds ./a.out, whose debug information puts the source under COMPILED_AS, and moves that."""
    need("gcc")
    old = Path("old").resolve()
    old.mkdir()
    (old / SOURCE.name).write_bytes(TEXT.encode())
    run("gcc", "-g", f"-fdebug-prefix-map={old}={compiled_as}", SOURCE.name, "-o", "../a.out",
        cwd=old)
    old.rename(SOURCE.parent)


def source_screen(*options):
    with Terminal(width=110) as terminal:
        terminal.start(CGATTACH, "view", *options)
        terminal.wait_for("q quit")
        terminal.press("Enter")
        return terminal.wait_for("Esc back.*\n*\\Z")


def assert_shows_text(screen):
    assert re.search(r" 1  int main\(void\)$", screen, re.M), screen
    assert re.search(r"^>.* 3 {6}for .*\); {3}/\* 日本é \*/$", screen, re.M), screen


def hottest(*options):
    return report("--view", "lines", *options)["rows"][0]


@pytest.mark.parametrize("compiled_as, old", [
    ("/build/the app", "/build/the app/"), ("./malloc", "./malloc"), (".", ".")])
def test_map_when_recording(compiled_as, old):
    build_and_move(compiled_as)
    launch("--source-map=/other=/none", "--source-map", f"{old}={SOURCE.parent}", "--", "./a.out")
    SOURCE.unlink()
    assert_shows_text(source_screen())
    assert not hottest()["stale"]


def test_map_when_viewing():
    build_and_move("/build/app")
    launch("--", "./a.out")
    option = f"--source-map=/build/app={SOURCE.parent}"
    assert "try --source-map" in source_screen()
    assert "Cannot read /none/hot loop.c" in source_screen("--source-map=/build/app=/none")
    assert_shows_text(source_screen(option))
    assert (hottest(option)["file"], hottest(option)["stale"]) == (str(SOURCE.resolve()), 0)
    assert hottest("--source-map=/build/ap=/x")["file"] == "/build/app/hot loop.c"
    assert "matches no source file" in cgattach("export", "--format=folded",
                                                "--source-map=/build/ap=/x").stderr
    os.utime(SOURCE, (time.time() + 5,) * 2)
    assert hottest(option)["stale"]
    assert "newer than the program" in source_screen(option)


def test_source_newer_than_the_program():
    build_and_move(SOURCE.parent.resolve())
    os.utime(SOURCE, ns=(os.stat("a.out").st_mtime_ns + 1_000_000,) * 2)
    launch("--", "./a.out")
    text = cgattach("report", "--view", "lines").stdout
    assert "hot loop.c:3 (newer)" in text and "hot loop.c is newer than the program" in text
    assert "newer than the program" in source_screen()


@pytest.mark.parametrize("rule", ["a", "=b", "a="])
def test_bad_rule(rule):
    for words in ["report", "--source-map", rule], ["--source-map", rule, "--", "true"]:
        assert "is not OLD=NEW" in cgattach(*words, status=125).stderr
