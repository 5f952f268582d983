"""The browser's live keys, on a profile that the test feeds."""

import os

import pytest

from support import BUILD


@pytest.fixture
def feed(terminal):
    """Takes the lines that tests/tools/live_browser.c describes."""
    os.mkfifo("orders")
    with open("orders", "r+b", buffering=0) as orders:
        terminal.start(BUILD / "tests" / "tools" / "live_browser", "orders")
        assert "RECORDING" in terminal.wait_for("No samples yet")
        yield orders.write
        orders.write(b"quit\n")
        assert terminal.exit_status() == 0


def test_selection_stays_as_rows_move(terminal, feed):
    feed(b"a/first 30\nb/second 20\n")
    terminal.wait_for("50 samples")
    terminal.select("2 j", "second")
    terminal.select("3 k j", "first")
    feed(b"b/second 100\nc/third 50\n")
    terminal.wait_for(r"second\n(.*\n)+>.* first$")
    terminal.expect("2", r"^> *60.0% .* second\n.* third\n.* first$")
    terminal.expect("Enter", "No source lines")
    feed(b"rotate\nfresh 7\nend\n")
    assert "RECORDING" not in terminal.wait_for("^>100.0% .* fresh$")
    terminal.expect("p", "for a recording in progress")


def test_pause_freeze_clear_and_recent(terminal, feed):
    feed(b"old 6000\n")
    terminal.select("2", "old")
    terminal.expect("p", "PAUSED")
    terminal.expect("p F", "FROZEN RECORDING")
    feed(b"new 5000\n")
    assert "6000 samples" in terminal.expect("3", r"\[3 Tree\]")
    terminal.expect("2 F", "11000 samples")
    assert "old" not in terminal.expect("L", "5000 samples.*last 5 s")
    terminal.expect("L L", "11000 samples, 1 thread$")
    terminal.expect("C", " 0 samples.*--from 11s")
    feed(b"newest 10\n")
    terminal.wait_for("^>100.0% .* newest$")
    terminal.expect("u", "11010 samples")


def test_probing_the_selected_function(terminal, feed):
    feed(b"hot 40\nshort 30\ninlined 20\njitted 10\n")
    terminal.select("2", "hot")
    terminal.expect("P", "cannot place probes")
    feed(b"probes\nhot 1\n")
    assert "Calls" not in terminal.wait_for("101 samples")
    terminal.expect("P", r"^>.* ≥1,234 +hot\n(.*\n)+ Counting and timing hot")
    terminal.expect("P", "Stopped counting and timing hot")
    terminal.expect("j P", "Skipped short: it is too short")
    terminal.expect("j P", "inlined was only seen inlined")
    terminal.expect("j P", "jitted is generated code")
    terminal.expect("j P", "Cannot probe main: the target forbids it")
    terminal.expect("8", r"\[8 Calls\](.*\n)+> *≥1,234 .* hot +\(probed for part of the time")
    terminal.expect("P", "^> *≥2,468 ")
    feed(b"rotate\nfresh 7\nend\n")
    assert "8 Calls" not in terminal.wait_for("7 samples")
    terminal.expect("P", "for a recording in progress")
