"""The browser in a real terminal, by keys and screen contents."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from profiles import BLOCKED, Builder, shop
from support import BUILD, CGATTACH, ROOT, wait_until
from terminal import Terminal


@pytest.fixture
def terminal():
    with Terminal() as opened:
        yield opened


@pytest.fixture
def browser(terminal):
    shop().write()
    return view(terminal)


def view(terminal, *options):
    terminal.start(CGATTACH, "view", *options)
    terminal.wait_for("q quit")
    return terminal


def select(terminal, keys, row):
    """Presses keys, and waits for the selection to be on a row that ends with the pattern."""
    terminal.press(*keys.split())
    return terminal.wait_for(rf"^>.*{row}$")


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def test_flat_and_source(browser):
    screen = browser.wait_for(r"^>50.0% 0.500 s +500 +60.0% +app +recurse\n 30.0% .* memcpy$")
    assert "1000 Hz reached of 1000 Hz" in screen and "Cache<…>::scan" in screen
    screen = select(browser, "Enter", r"45.0% +450 +55.0% +64 {6}sum \+= mix\(n\); /\* hot \*/")
    assert 'puts("日本語"); /* wide */\n' in screen and r'puts("\x1b[31m\xff");' in screen
    select(browser, "Enter", r" 90  int mix.*")
    select(browser, "Escape", r"hot \*/")
    select(browser, "Right", r" 64  \); /\* hot \*/")
    select(browser, "Escape", "recurse")
    select(browser, "Down", "memcpy")
    browser.press("Enter")
    browser.wait_for("memcpy has no source lines: install libc6-dbg")
    select(browser, "1 j j", "scan")
    browser.wait_for(r"^ Cache<int, std::vector.*::scan\(int\) const")
    assert "text was not found" in select(browser, "Enter", r"\(cache.h:7\)")
    browser.press("q")
    assert browser.exit_status() == 0


def test_tree(browser):
    screen = select(browser, "Tab", "50.0% +▾ recurse")
    assert "mix" in screen and "▸ light" in screen and "memcpy" not in screen
    select(browser, "j j Right Right", "memcpy")
    select(browser, "Left", "▾ light")
    assert "memcpy" not in select(browser, "h", "▸ light")
    assert "heavy" not in select(browser, "g Space", "▸ main")
    select(browser, "/ m e m Enter", "memcpy")
    select(browser, "Left Enter", r"82 +memcpy\(to, from, size\);")


def test_paging_and_search(terminal):
    b = Builder()
    for n in range(200):
        b.sample([f"step{n:03}"], 1000 - n)
    b.write()
    view(terminal)
    assert "step000" not in select(terminal, "NPage", "step017")
    select(terminal, "End", "step199")
    select(terminal, "PPage k", "step181")
    select(terminal, "Home / 1", "step001")
    select(terminal, "5", "step015")
    select(terminal, "BSpace", "step001")
    select(terminal, "7 Enter n n", "step170")
    select(terminal, "N N N", "step179")
    select(terminal, "/ 0 3", "step003")
    terminal.press("x")
    terminal.wait_for("no match")
    terminal.press("Escape")
    terminal.wait_for("q quit")
    terminal.wait_for("^>.*step179$")


def test_metric_filters_and_help(terminal):
    b = Builder(throttled_ticks=9, short_transfers=2)
    b.sample(["main", "nap"], 5, BLOCKED).write()
    screen = view(terminal, "--focus", "nap").wait_for("No samples of CPU time")
    assert "--focus nap" in screen and "The rate was lowered" in screen
    assert "Wait time 5.00 ms" in select(terminal, "w", "nap")
    terminal.resize(100, 50)
    terminal.press("?")
    screen = terminal.wait_for("Self is the time")
    assert "2 short transfers" in screen
    page = (ROOT / "docs" / "browser.md").read_text()
    keys = re.findall(r"^  (\S+)", screen[screen.index("  Up "):].split("\n\n")[0], re.M)
    assert len(keys) > 15 and [key for key in keys if f"`{key}`" not in page] == []
    select(terminal, "q", "nap")


def test_long_names_and_deep_stacks(terminal):
    name = "::".join(["a_long_namespace"] * 8) + "::Table<int>::the_method(int)"
    Builder().sample(["main"] + ["descend"] * 5000 + [name], 9).write()
    view(terminal).wait_for(r"^>.*….*::the_method$")
    select(terminal, "2", "::the_method")
    select(terminal, "g", "▾ main")
    terminal.resize(250, 60)
    select(terminal, "1", r" (a_long_namespace::){8}Table<…>::the_method")


@pytest.mark.parametrize("environment, colored, ascii_only", [
    ({}, True, False), ({"NO_COLOR": "1"}, False, False), ({"LC_ALL": "C"}, True, True),
    ({"TERM": "vt100"}, False, False),
])
def test_colors_and_character_set(environment, colored, ascii_only):
    shop().write()
    with Terminal(**environment) as terminal:
        select(view(terminal), "2", "[-▾] recurse")
        assert bool(re.search(r"\x1b\[3[0-7]m", terminal.screen(colors=True))) == colored
        assert terminal.screen().isascii() == ascii_only
        assert select(terminal, "Enter", r"hot \*/").isascii() == ascii_only


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGABRT", "SIGSEGV", "SIGUSR1"])
def test_signals_restore_the_terminal(name):
    shop().write()
    with Terminal(ASAN_OPTIONS="handle_segv=0") as terminal:
        os.kill(view(terminal).job_pid(), signal.Signals[name])
        assert terminal.exit_status() == 128 + signal.Signals[name]


def test_suspend_background_and_foreground(browser):
    pid = browser.job_pid()
    select(browser, "j", "memcpy")
    browser.press("C-z")
    browser.wait_for("Stopped")
    browser.wait_until_restored()
    browser.type("bg; echo $((6 * 7))\r")
    browser.wait_for("^42$")
    wait_until(lambda: process_state(pid) == "S", "the browser to wait in the background")
    browser.wait_until_restored()
    browser.type("fg\r")
    browser.wait_for("^>.*memcpy$")
    select(browser, "Up", "recurse")
    os.kill(pid, signal.SIGSTOP)
    browser.wait_for("Stopped")
    browser.type("fg\n")
    browser.wait_for("Stopped", present=False)
    select(browser, "Down", "memcpy")
    browser.press("C-c")
    assert browser.exit_status() == 130


def test_started_in_the_background(terminal):
    shop().write()
    terminal.start(CGATTACH, "view", then=" & echo $((6 * 7))")
    terminal.wait_for("^42$")
    terminal.wait_until_restored()
    terminal.type("fg\r")
    terminal.wait_for("^>.*recurse$")


@pytest.mark.parametrize("prefix", [[], ["env", "--ignore-signal=HUP"]])
def test_it_ends_when_the_terminal_goes(terminal, prefix):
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


def test_live(terminal):
    os.mkfifo("orders")
    with open("orders", "r+b", buffering=0) as orders:
        terminal.start(BUILD / "tests" / "tools" / "live_browser", "orders")
        assert "RECORDING" in terminal.wait_for("No samples yet")
        orders.write(b"a/first 30\nb/second 20\n")
        terminal.wait_for("50 samples")
        select(terminal, "j", "second")
        select(terminal, "2 k j", "first")
        orders.write(b"b/second 100\nc/third 50\n")
        terminal.wait_for(r"second\n(.*\n)+>.* first$")
        terminal.press("1")
        terminal.wait_for(r"^>60.0% .* second\n.* third\n.* first$")
        terminal.press("Enter")
        terminal.wait_for("no source lines")
        orders.write(b"rotate\nfresh 7\nend\n")
        assert "RECORDING" not in terminal.wait_for("^>100.0% .* fresh$")
        orders.write(b"quit\n")
        assert terminal.exit_status() == 0


def test_random_keys_and_sizes(terminal):
    chance = random.Random(5)
    b = shop(finished=0)
    for _ in range(200):
        b.sample([f"名前::f{chance.randrange(40)}<int>()" for _ in range(chance.randint(1, 60))])
    b.write()
    keys = ("Up Down Left Right Enter Enter Space Tab BTab NPage PPage Home End BSpace Escape "
            "C-l C-u / n N w ? 1 2 9 j j f r e é 名 F5").split()
    view(terminal)
    for _ in range(120):
        terminal.resize(chance.choice([1, 2, 5, 13, 41, 80, 133, 250]),
                        chance.choice([1, 2, 3, 5, 8, 10, 15, 24, 70]))
        terminal.press(*chance.choices(keys, k=12))
    terminal.resize(80, 24)
    terminal.press("Enter", "1", "/", *"the_end")
    terminal.wait_for("/the_end_ +no match")
    terminal.press("Enter", "q")
    assert terminal.exit_status() == 0
