"""The wait for a module's probes is shown, and is in no figure. slow_symbols.c makes it long."""

import time
from pathlib import Path

import pytest

from probing import call_rows, counts
from recording import finish, launch, read_line, ready, record, rows, summary
from support import CGATTACH, build, cgattach, report, wait_until
from terminal import Terminal

DURATION_S = 0.6
WAIT_S = 1.5
READING = "placing probes: reading plugin.so"


def program():
    return [build("late_plugin.c"), build("plugin.c", "-shared", "-fPIC")]


def slow_cgattach():
    return ["env", f"LD_PRELOAD={build('slow_symbols.c', '-shared', '-fPIC')}",
            "ASAN_OPTIONS=verify_asan_link_order=0", CGATTACH]


def let_symbols_be_read_after(seconds):
    wait_until(Path("reading").exists, "the library to be read")
    time.sleep(seconds)
    Path("gate").unlink()


def assert_wait_is_left_out():
    assert counts()["plugin_run"] > 0
    assert summary()["duration_s"] == pytest.approx(DURATION_S, abs=0.01)
    for thread in rows("--metric", "wall", "--view", "threads", key="tid").values():
        assert DURATION_S / 2 < thread["total"] < DURATION_S * 1.1
    for stall in report("--view", "stalls")["rows"]:
        assert stall["duration_s"] < DURATION_S


@pytest.mark.parametrize("options", [[], ["--stop-all"]], ids=str)
def test_library_that_a_command_loads(start, options):
    Path("gate").touch()
    recorder = start(*slow_cgattach(), "-q", "-d", DURATION_S, *options, "--time", "plugin_run",
                     "--", *program())
    let_symbols_be_read_after(WAIT_S)
    wait_until(lambda: "waiting for" in read_line(recorder.stderr), "the end of the recording")
    assert_wait_is_left_out()


def test_attach_leaves_the_wait_out(start):
    Path("gate").touch()
    target = ready(start(*program()))
    recorder = start(*slow_cgattach(), "-q", "-d", DURATION_S, "--time", "plugin_run",
                     "-p", target.pid)
    let_symbols_be_read_after(WAIT_S)
    finish(recorder)
    assert_wait_is_left_out()


@pytest.mark.parametrize("options", [["--start-at", "plugin_run"], ["--paused"]], ids=str)
def test_duration_that_runs_before_sampling_does(start, options):
    Path("gate").touch()
    target = ready(start(*program()))
    recorder = start(*slow_cgattach(), "--no-tui", "-d", WAIT_S, *options, "--time", "plugin_run",
                     "-p", target.pid)
    if "--paused" in options:
        assert "paused" in read_line(recorder.stderr)
        start(CGATTACH, "ctl", target.pid, "resume")
    let_symbols_be_read_after(WAIT_S)
    finish(recorder)
    assert counts()["plugin_run"] > 0 and summary()["duration_s"] > WAIT_S / 3


@pytest.mark.parametrize("options, sign", [(["--no-tui"], "CPU samples"), ([], "RECORDING")],
                         ids=["line", "browser"])
def test_attach_shows_the_wait(terminal, start, options, sign):
    Path("gate").touch()
    target = ready(start(*program()))
    terminal.start(*slow_cgattach(), *options, "--time", "plugin_run", "-p", target.pid)
    terminal.wait_for(f"^cgattach: {READING}$")
    let_symbols_be_read_after(0)
    assert READING not in terminal.wait_for(sign)


def test_launch_shows_the_wait_in_the_title(terminal):
    Path("gate").touch()
    terminal.start(*slow_cgattach(), "--no-tui", "--time", "plugin_run", "--", *program())
    wait_until(lambda: READING in terminal.query("pane_title"), "the wait in the title")
    let_symbols_be_read_after(0)
    wait_until(lambda: "CPU samples" in terminal.query("pane_title"), "the tally in the title")


def test_live_launch_shows_the_wait():
    Path("gate").touch()
    with Terminal(100, 30) as terminal:
        terminal.start(*slow_cgattach(), "--live", "--time", "plugin_run", "--", *program())
        assert "RECORDING" in terminal.wait_for(READING)
        let_symbols_be_read_after(0)
        terminal.wait_for(READING, present=False)


def test_probe_from_the_browser_shows_the_wait(terminal, start):
    target = ready(start(*program()))
    terminal.start(*slow_cgattach(), "-p", target.pid)
    terminal.wait_for("RECORDING")
    terminal.expect("2", "plugin_one")
    Path("gate").touch()
    terminal.type("/plugin_one\r")
    terminal.expect("P", READING)
    let_symbols_be_read_after(0)
    terminal.wait_for("Counting and timing plugin_one")


def test_cpp_names_are_found_and_suggested_though_few_are_demangled():
    launch("--count", "Catalog::price_basket", "--count", "*:record_s*", "--",
           build("store.cpp"), 0.2)
    assert {name.split("(")[0] for name in counts()} == {"Catalog::price_basket", "record_sale"}
    refusal = launch("--count", "price_bakset", "--", build("store.cpp"), 0.2, status=125)
    assert "did you mean 'Catalog::price_basket'" in refusal.stderr


def test_gap_is_in_no_figure_of_calls_frames_or_stops(start):
    Path("gate").touch()
    recorder = start(*slow_cgattach(), "-q", "--lines", "works_on:task", "--count", "plugin_run",
                     "--frame", "works_on:tick", "--time", "works_on:tick", "--",
                     build("works_on.c"), program()[1])
    let_symbols_be_read_after(WAIT_S)
    calls, per_call_s = map(float, finish(recorder)[0].split())
    assert counts()["task"] == calls
    cgattach("merge", "cgattach.cgp", "-o", "merged")
    for name in ["cgattach.cgp", "merged"]:
        assert per_call_s / 2 < call_rows(name)["task"]["per_call_s"] < per_call_s * 2
        lines = [row for row in report(name, "--view", "lines")["rows"]
                 if row["function"] == "task" and row["per_visit_s"]]
        assert sum(row["per_visit_s"] * row["visits"] for row in lines) > per_call_s * calls / 2
    frames = report("--view", "frames")["rows"]
    assert len(frames) == 59 and max(frame["duration_s"] for frame in frames) < WAIT_S / 2
    assert call_rows()["tick"]["max_s"] < WAIT_S / 2 and summary()["held_s"] < WAIT_S / 2


def test_first_call_after_a_gap_has_its_time():
    launch("--count", "main", "--", build("shares.c"), 0.2)
    assert call_rows()["main"]["per_call_s"] > 0


def test_second_mapping_of_other_code_leaves_counts_whole(start):
    record(ready(start(build("maps_itself.c"))).pid, 0.2, "--count", "counted")
    assert counts()["counted"] > 0 and not call_rows()["counted"]["partial"]
