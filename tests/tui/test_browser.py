"""The browser's views and keys on fixed profiles, in a real terminal."""

import re
from pathlib import Path

import pytest

from profiles import BLOCKED, Builder, contention, machine_code, server, shop
from support import ROOT


@pytest.fixture
def browser(terminal):
    shop().write()
    return terminal.view()


def test_overview(browser):
    screen = browser.wait_for(r"^>50.0% 0.500 s  recurse\n 30.0% 0.300 s  memcpy$")
    assert "Running 50% (1.00 s), runnable 5% (100 ms), blocked 45% (900 ms)" in screen
    assert "1000 Hz reached of 1000 Hz" in screen and "Cache<…>::scan" in screen
    browser.select("c j", r"30.0% 0.300 s  app.c:82  light: +memcpy\(to, from, size\);")
    browser.select("Enter", r"30.0% +82 +memcpy\(to, from, size\);")
    browser.select("Escape c", "90.0% 0.900 s .*read on /run/queue")
    browser.expect("Enter", "Esc back")
    browser.press("q")
    assert browser.exit_status() == 0


def test_flat_groups(browser):
    browser.select("Tab", "50.0% ±3.1 0.500 s  60.0% 0.600 s  recurse")
    browser.select("v", "45.0% ±3.1 0.450 s  55.0% 0.550 s  app.c:64  recurse")
    browser.select("v", "60.0% .* 100.0% 1.000 s  ▸ /src/my app/app.c")
    browser.select("v j", "30.0% .*▸ libc.so.6")
    browser.select("Space j", "30.0% .* memcpy")
    assert "memcpy" not in browser.expect("g Enter", r"^>.* recurse\n.* mix$")


def test_flat_sorts(browser):
    assert "Total%▼" in browser.select("2 s", "100.0% 1.000 s  main")
    assert "Total%▲" in browser.select("S", "10.0% 0.100 s  mix")
    assert "Function▲" in browser.select("s", "Cache<…>::scan")
    assert "Self%▼" in browser.select("s", "recurse")


def test_function_detail(browser):
    screen = browser.select("Enter", r"45.0% +450 +55.0% +64 {6}sum \+= mix\(n\); /\* hot \*/")
    assert "recurse: self 50.0% (0.500 s), total 60.0% (0.600 s)" in screen
    assert re.search(r"60.0% 0.600 s  heavy.*\n.*10.0% 0.100 s  mix$", screen, re.M), screen
    assert 'puts("日本語"); /* wide */\n' in screen and r'puts("\x1b[31m\xff");' in screen
    browser.select("Enter", r" 90  int mix.*")
    browser.select("Escape", r"hot \*/")
    browser.select("Right", r" 64  \); /\* hot \*/")
    browser.expect("c", r"^> *60.0% 0.600 s  (heavy|recurse)")
    browser.select("Escape", "recurse")
    browser.expect("Down Enter", "No source lines: install libc6-dbg")
    browser.select("1 j j", "scan")
    browser.wait_for(r"^ Cache<int, std::vector.*::scan\(int\) const")
    assert "text was not found" in browser.select("Enter", r"\(cache.h:7\)")


def test_disassembly(terminal):
    machine_code().write()
    terminal.view().select("2 j", "sum")
    screen = terminal.select("a", "50.0% +500 +50.0% +imull +%eax, %edi")
    assert "sum.c:9  total += square(n);" in screen and "sum.cold" in screen
    terminal.select("/ r e p o r t > Enter", "20.0% +callq .*<report>")
    terminal.expect("Enter", "report: self 20.0%")


def test_tree(browser):
    screen = browser.select("3", "50.0% +▾ recurse")
    assert "mix" in screen and "▸ light" in screen and "memcpy" not in screen
    browser.select("j j Right Right", "memcpy")
    browser.select("Left", "▾ light")
    assert "memcpy" not in browser.select("h", "▸ light")
    browser.select("H", "memcpy")
    assert "heavy" not in browser.select("g Space", "▸ main")
    browser.select("/ m e m Enter", "memcpy")
    browser.select("Left Enter", r"82 +memcpy\(to, from, size\);")


def test_tree_collapses_zooms_and_inverts(browser):
    browser.expect("3 r", r"▾ heavy\n> 60.0% 0.600 s 50.0% +▾ recurse\n.* mix$")
    assert "light" not in browser.expect("z", "zoomed .*: main > heavy > recurse")
    browser.expect("Escape", "light")
    browser.expect("v", r"Bottom-up(.*\n)+> 50.0% 0.500 s 50.0%  ▸ recurse")
    browser.expect("j H", r"▾ memcpy\n.*▾ light\n +30.0% 0.300 s .* main$")


def test_flame_graph(browser):
    screen = browser.expect("4", "^>main 100.0%")
    assert re.search(r"^▏heavy 60.0% {36}▏light 30.0% {12}▏…::scan$", screen, re.M), screen
    browser.expect("Down Right Down", ">memcpy 30.0%")
    assert "heavy" not in browser.expect("Up z", r"^>light 30.0%\n▏memcpy 30.0%$")
    browser.expect("Escape / m i x Enter", r"^>mix")
    browser.select("Enter", r" 90  int mix.*")


def test_heat_map(browser):
    browser.expect("5", r"^>1 recurse +2 memcpy +3 mix .*\n 50.0%  ■{7} +30.0%  ■{4} +10.0%  ■ ")
    browser.expect("Right", r">2 memcpy(.*\n)+.*> 30.0%  2 memcpy$")
    assert len(set(re.findall(r"\x1b\[(?:48;5;\d+|4[0-7])m", browser.screen(colors=True)))) >= 2
    browser.expect("s", r"by total cost\n.1 main ")
    browser.expect("v", r"^.1 app +.2 libc.so.6")


def test_timeline(terminal):
    server().write()
    screen = terminal.view().expect("6", r"^> 100 +app +█{28}!·{4}.█{22}\n  ▸ 3 idle threads$")
    assert "0.200 s 1.000 s  app     fsync on /var/db in fsync ← checkpoint ← main" in screen
    terminal.expect("j Space", r"103 +spare2 +·{56}$")
    terminal.expect("k Space > > > > Enter", "900 samples, 4 threads   --to 1.18s")
    assert "render" not in terminal.select("2", "100.0% 0.900 s  parse")
    terminal.expect("u", "render")
    terminal.expect("6 c Enter", r"200 ms from 1.000 s(.*\n)+> +fsync\n +checkpoint\n +main$")
    terminal.expect("z", "--from 1s --to 1.2s")


def test_dragging_selects_a_range(terminal):
    server().write()
    terminal.type("export TERM=xterm\r")
    terminal.view().expect("6", "idle threads")
    terminal.type("\x1b[<0;60;5M\x1b[<0;80;5m")
    terminal.wait_for("--from 1.25s")
    assert "parse" not in terminal.select("2", "render")


def test_waits(terminal):
    contention().write()
    screen = terminal.view().select("7", "50.0% 0.200 s  mutex   cache_lock")
    assert "25.0% 0.100 s  socket  tcp 127.0.0.1:80" in screen
    assert "17.5% 0.070 s  serve (cache.c:51): read on tcp 127.0.0.1:80" in screen
    terminal.expect("Enter", "What its holder was doing")
    terminal.select("c", r"30.0% 0.120 s  rebuild \(cache.c:31\): running")
    terminal.select("Enter", r" 31  /\* line 31 \*/")


def test_filters_by_key(browser):
    browser.expect("2 x", "400 samples.*--ignore recurse")
    browser.select("u", "50.0% .* recurse")
    browser.expect("j o", "300 samples.*--focus memcpy")
    browser.expect("Escape", "1000 samples")
    browser.select("I g", "60.0% .* 60.0% .* recurse")
    browser.expect("I w w t", "Wall time 2.00 s")
    browser.select("/ w o r k Enter", "worker")
    assert "recurse" not in browser.expect("Enter", r"Wall time 1.00 s.*--thread (.*\n)+.* read$")


def test_header_keeps_every_filter_and_the_ending(terminal):
    name = "Table<" + ", ".join(["std::allocator<int>"] * 20) + ">::get"
    b = Builder(ending="was killed by signal 11 (SIGSEGV)")
    b.sample(["main", name + "(int)"], 90).sample(["main", name + "(long)"], 10)
    b.sample(["main"], 1, thread=b.thread(101, "minor")).write()
    terminal.view("--min-percent", 5).expect("t", "minor")
    terminal.expect("t 2 o m", r"--focus '….*>::get\(int\)' --min-percent 5\n --mine$")
    assert "--focus" in terminal.expect("u", r"--min-percent 5\n Self%")
    terminal.expect("u", r"2 threads.*--min-percent 5\n was killed by signal 11")


def test_filters_at_the_prompt(browser):
    browser.type("2:--focus 'light' --wrong\r")
    browser.wait_for("unknown option --wrong")
    browser.press(*["BSpace"] * len("--wrong"))
    browser.type("--module libc*\r")
    assert "--module 'libc*'" in browser.select("", "100.0% 0.300 s  memcpy")
    browser.expect(": C-u Enter", "1000 samples, 2 threads$")


@pytest.mark.parametrize("kind", ["screen", "xterm-256color"])
def test_mouse(terminal, kind):
    many_steps()
    terminal.type(f"export TERM={kind}\r")
    terminal.view().click(15, 1)
    terminal.wait_for(r"\[2 Flat\]")
    terminal.click(40, 6)
    terminal.wait_for("^>.*step002$")
    terminal.click(40, 6)
    terminal.wait_for("step002: self")
    terminal.expect("Escape", r"Self%▼")
    terminal.click(3, 3)
    terminal.wait_for(r"Self%▲(.*\n)+.*step003\n>.*step002")
    terminal.click(40, 10, 64)
    terminal.wait_for("step000", present=False)


def many_steps():
    b = Builder()
    for n in range(200):
        b.sample([f"step{n:03}"], 1000 - n)
    b.write()


def test_paging_and_search(terminal):
    many_steps()
    assert "step000" not in terminal.view().select("2 NPage", "step019")
    terminal.select("End", "step199")
    terminal.select("PPage k", "step179")
    terminal.select("Home / 1", "step001")
    terminal.select("5", "step015")
    terminal.select("BSpace", "step001")
    terminal.select("7 Enter n n", "step170")
    terminal.select("N N N", "step179")
    terminal.select("/ 0 3", "step003")
    terminal.expect("x", "no match")
    terminal.expect("Escape", "q quit")
    terminal.wait_for("^>.*step179$")


def test_a_screen_is_written_at_once(terminal):
    def writes():
        counts = Path(f"/proc/{terminal.job_pid()}/io").read_text()
        return int(re.search(r"syscw: (\d+)", counts)[1])
    many_steps()
    terminal.view().select("2", "step000")
    before = writes()
    terminal.select("NPage", "step019")
    assert writes() - before <= 3


def test_warnings_and_help(terminal):
    b = Builder(throttled_ticks=900, short_transfers=2)
    b.sample(["main", "nap"], 5, BLOCKED).write()
    screen = terminal.view("--focus", "nap").wait_for("No samples of CPU time")
    assert "--focus nap" in screen and "The rate was lowered" in screen
    assert "Wait time 5.00 ms" in terminal.select("2 w", "nap")
    terminal.resize(100, 80)
    screen = terminal.expect("?", "Self is the time")
    assert "2 short transfers" in screen
    page = (ROOT / "docs" / "browser.md").read_text()
    keys = re.findall(r"^ {3,4}(\S+)", screen, re.M)
    assert len(keys) > 40 and [key for key in keys if f"`{key}`" not in page] == []
    terminal.select("q", "nap")


def test_long_names_and_deep_stacks(terminal):
    name = "::".join(["a_long_namespace"] * 8) + "::Table<int>::the_method(int)"
    Builder().sample(["main"] + ["descend"] * 5000 + [name], 9).write()
    terminal.view().wait_for(r"^>.*….*::the_method$")
    terminal.select("3", "::the_method")
    terminal.select("g", "▾ main")
    terminal.resize(250, 60)
    terminal.select("2", r" (a_long_namespace::){8}Table<…>::the_method")


def test_control_characters_stay_text_in_every_view(terminal):
    b = Builder(command="./app \x1b[2J")
    thread = b.thread(101, "t\x1b[5m")
    b.sample(["f\x1b]0;x\x07"], 50, thread=thread)
    b.sample(["f\x1b]0;x\x07"], 50, BLOCKED, thread, ("read", "/a\nb\x1b[H")).write()
    terminal.resize(120, 30)
    terminal.view()
    for number in "1234567":
        assert r"f\x1b]0;x\x07" in terminal.expect(number, rf"\[{number} .*\\x1b\[2J")
    terminal.expect("t", re.escape(r"t\x1b[5m"))
    assert terminal.query("pane_title") != "x"
