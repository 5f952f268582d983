"""What the browser does to its terminal, and how it stands up to any keys and sizes."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from profiles import contention, machine_code, server, shop, store
from support import CGATTACH, wait_until
from terminal import Terminal


@pytest.fixture
def browser(terminal):
    shop().write()
    return terminal.view()


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


@pytest.mark.parametrize("environment, colored, ascii_only", [
    ({}, True, False), ({"NO_COLOR": "1"}, False, False), ({"LC_ALL": "C"}, True, True),
    ({"TERM": "vt100"}, False, False),
])
def test_colors_and_character_set(environment, colored, ascii_only):
    shop().write()
    with Terminal(**environment) as terminal:
        terminal.view().select("3", "[-▾] recurse")
        assert bool(re.search(r"\x1b\[3[0-7]m", terminal.screen(colors=True))) == colored
        assert terminal.screen().isascii() == ascii_only
        assert terminal.select("Enter", r"hot \*/").isascii() == ascii_only


@pytest.mark.safety
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGABRT", "SIGSEGV", "SIGUSR1"])
def test_signals_restore_the_terminal(name):
    shop().write()
    with Terminal(ASAN_OPTIONS="handle_segv=0") as terminal:
        os.kill(terminal.view().job_pid(), signal.Signals[name])
        assert terminal.exit_status() == 128 + signal.Signals[name]


def test_suspend_background_and_foreground(browser):
    pid = browser.job_pid()
    browser.select("j", "memcpy")
    browser.press("C-z")
    browser.wait_for("Stopped")
    browser.wait_until_restored()
    browser.type("bg; echo $((6 * 7))\r")
    browser.wait_for("^42$")
    wait_until(lambda: process_state(pid) == "S", "the browser to wait in the background")
    browser.wait_until_restored()
    browser.type("fg\r")
    browser.wait_for("^>.*memcpy$")
    browser.select("Up", "recurse")
    os.kill(pid, signal.SIGSTOP)
    browser.wait_for("Stopped")
    browser.type("fg\n")
    browser.wait_for("Stopped", present=False)
    browser.select("C-l Down", "memcpy")
    browser.press("C-c")
    assert browser.exit_status() == 130


def test_started_in_the_background(terminal):
    shop().write()
    terminal.start(CGATTACH, "view", then=" & echo $((6 * 7))")
    terminal.wait_for("^42$")
    terminal.wait_until_restored()
    terminal.type("fg\r")
    terminal.wait_for("^>.*recurse$")


@pytest.mark.safety
@pytest.mark.parametrize("prefix", [[], ["env", "--ignore-signal=HUP"]])
def test_browser_ends_when_the_terminal_goes(doomed_terminal, prefix):
    terminal = doomed_terminal
    shop().write()
    terminal.start(*prefix, CGATTACH, "view")
    terminal.wait_for("q quit")
    pid = terminal.job_pid()
    terminal.hang_up()
    wait_until(lambda: process_state(pid) == "Z", "the browser to end")


def test_unusable_terminals(terminal):
    shop().write()
    for kind, cause in [("dumb", "cannot move the cursor"), ("nonesuch", "does not know")]:
        terminal.start("env", f"TERM={kind}", CGATTACH, "view")
        terminal.wait_for(cause)
        assert terminal.exit_status() == 125


def test_every_view_is_ascii_outside_utf8():
    contention().write()
    with Terminal(LC_ALL="C") as terminal:
        terminal.view()
        for number in "1234567":
            assert terminal.expect(number, rf"\[{number} ").isascii()


def test_editor_gets_the_terminal_and_the_line():
    shop().write()
    Path("my app").mkdir()
    Path("my app/app.c").touch()
    Path("edit").write_text('printf "<%s>" "$@"; read word')
    with Terminal(200, VISUAL="", EDITOR="sh edit --wait") as terminal:
        terminal.view().expect("e", "Not on this machine .*/src/my app/app.c")
        terminal.press("q")
        assert terminal.exit_status() == 0
        terminal.view("--source-map", f"/src={os.getcwd()}")
        terminal.expect("e", re.escape(f"<--wait><+64><{os.getcwd()}/my app/app.c>"))
        terminal.wait_until_restored()
        terminal.expect("Enter", "^>50.0% 0.500 s  recurse")


@pytest.mark.parametrize("seed, make", enumerate([shop, contention, machine_code, server, store]))
def test_random_keys_and_sizes(terminal, seed, make):
    chance = random.Random(seed)
    b = make(finished=0)
    for _ in range(100):
        b.sample([f"名前::f{chance.randrange(40)}<int>()" for _ in range(chance.randint(1, 60))])
    b.write()
    keys = ("Up Down Left Right Enter Enter Enter Space Tab BTab NPage PPage Home End BSpace "
            "Escape C-u / n N w W m I ? 1 2 3 4 5 6 7 8 9 j j c c v s S z H r a e i t o x : u u "
            "< > p F C L é 名 F5").split()
    terminal.view()
    for _ in range(100):
        width, height = (chance.choice([1, 2, 5, 13, 41, 80, 80, 133, 250]),
                         chance.choice([1, 2, 3, 5, 8, 10, 15, 24, 24, 70]))
        terminal.resize(width, height)
        terminal.press("Escape", "F5", *chance.choices(keys, k=12))
        terminal.click(chance.randint(1, width), chance.randint(1, height),
                       chance.choice([0, 0, 64, 65]))
    terminal.resize(80, 24)
    terminal.press("Escape", "F5", "2", "/", *"the_end")
    terminal.wait_for("/the_end_ +no match")
    terminal.press("Enter", "q")
    assert terminal.exit_status() == 0
