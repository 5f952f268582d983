"""What is made of probes' counts, times, visits and spans, on profiles known in advance."""

import contextlib
import csv
import json
import re
import sqlite3

import pytest

from export_readers import annotate
from profiles import BLOCKED, COUNTS, NO_THREAD, SLOW_CALL, TIMES, Builder, game, shop
from support import CGATTACH, ROOT, cgattach, report


def by_function(*words):
    return {row["function"]: row for row in report(*words)["rows"]}


def text(*words):
    return re.sub(" +", " ", cgattach("report", *words).stdout)


def has(row, **expected):
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def edit(script):
    with contextlib.closing(sqlite3.connect("cgattach.cgp")) as db:
        db.executescript(script)


def test_calls():
    game().write()
    has(report()["summary"], probes_placed=9, probes_skipped=1, probe_cost_ns=12.5, lost_spans=0)
    rows = by_function("--view", "calls")
    assert [(name, row["calls"]) for name, row in rows.items()] == [
        ("step", 5000), ("update", 100), ("draw", 100), ("tiny", 12), ("step.part.0", 7),
        ("reset", 2), ("collect", 1), ("give_up", 0), ("main", None)]
    # Of step's 0.6 s, 0.1 is in an inlined copy and 0.1 in its probe.
    has(rows["step"], total=0.6, per_call_s=0.4 / 5000, inlined=True, mean_s=None, histogram=None)
    has(rows["update"], timed_calls=100, inclusive_s=0.49, exclusive_s=0.4, min_s=0.004,
        mean_s=0.0049, p99_s=2 ** 22 / 1e9, max_s=0.094, inlined=False, reason=None)
    assert [part["count"] for part in rows["update"]["histogram"]] == [99, 1]
    has(rows["tiny"], inclusive_s=0, exclusive_s=0, min_s=0, mean_s=0, max_s=2e-9, timed_calls=10,
        untimed_calls=2, tail_calls=4, per_call_s=None)
    has(rows["draw"], timed_calls=None, reason="an exit is too short")
    has(rows["main"], total=1.09, per_call_s=None, reason="a jump leads into its first bytes")
    page = (ROOT / "docs" / "reports.md").read_text()
    assert [name for name in rows["step"] if f"`{name}`" not in page] == []
    assert list(by_function("--view", "calls", "--function", "step*")) == ["step", "step.part.0"]
    table = list(csv.DictReader(text("--view", "calls", "--format", "csv").splitlines()))
    assert [table[0]["calls"], table[0]["mean_s"], table[-1]["calls"]] == ["5000", "", ""]


def test_calls_in_text():
    game().write()
    page = text("--view", "calls")
    for part in ["5,000 0.500 s 0.600 s 600 80.0 us step inlined copies are uncounted\n",
                 "draw not timed: an exit is too short\n",
                 "tiny 2 not timed; 4 timed only up to a tail call\n",
                 "1 probed function was never called", "cost of 12.5 ns a call",
                 " 100 490 ms 400 ms 4.00 ms 4.90 ms 4.19 ms 94.0 ms update\n",
                 " 4.19 ms to 67.1 ms 0\n", "main app a jump leads into its first bytes\n"]:
        assert part in page


def test_p99_is_interpolated_and_bounded():
    b = Builder().sample(["main"])
    b.probe("even", 1025, b.function("even"), COUNTS | TIMES, times=range(1024, 2049))
    b.probe("alike", 3, b.function("alike"), COUNTS | TIMES, times=[1500] * 3)
    b.write()
    rows = by_function("--view", "calls")
    assert rows["even"]["p99_s"] == pytest.approx(2038e-9, abs=1e-9)
    has(rows["alike"], min_s=1500e-9, p99_s=1500e-9, max_s=1500e-9)


def test_time_is_divided_only_by_a_count_of_the_same_calls():
    b = Builder()
    for name in ["whole", "late", "cloned"]:
        b.sample(["main", name, name], 10)
        b.probe(name, 5, b.function(name), partial=name == "late")
    b.probe("cloned.isra.0", done=0, reason="too short")
    b.write()
    rows = by_function("--view", "calls")
    has(rows["whole"], per_call_s=0.002, partial=False)
    has(rows["late"], calls=5, per_call_s=None, partial=True)
    has(rows["cloned"], calls=5, per_call_s=None, partial=True, reason="too short")
    for option in ["--to=5ms", "--thread=app", "--focus=whole", "--ignore=late", "--module=app"]:
        result = report(option)
        has(result["rows"][0], calls=5, per_call_s=None)
        assert "whole recording" in result["summary"]["notes"][0]


def test_visits():
    game().write()
    rows = {row["line"]: row for row in report("--view", "lines")["rows"] if row["line"]}
    assert {line: row["visits"] for line, row in rows.items()} == {
        1: 100, 3: 5100, 4: 5000, 5: 100, 6: 0, 7: 100, 8: 1, 11: 2, 13: 2}
    has(rows[4], total=0.5, per_visit_s=0.4 / 5000)
    has(rows[3], total=0, per_visit_s=None)
    assert " 5,100 game.c:3 update" in text("--view", "lines")
    assert "game.c:3" not in text("--view", "lines", "--min-percent", "1")
    assert " 0 6 give_up();" in text("--view", "source", "--function", "update")
    unsampled = report("--view", "source", "--function", "reset")["rows"]
    assert [row["visits"] for row in unsampled] == [2, None, 2, None]


def test_frames_and_slow_calls():
    game(lost_spans=3).write()
    result = report("--view", "frames")
    assert [row["index"] for row in result["rows"]] == list(range(100))
    has(result["rows"][60], start_s=0.6, duration_s=0.1, tid=100, function="update",
        mostly_in="collect", mostly_pct=90)
    assert result["summary"]["notes"][0].startswith("3 of the frames")
    assert re.search(r"100 frames: min 10.0 ms, median 10.0 ms, p99 10.0 ms, max 100 ms\n.*\n.*\n"
                     r" 60 100 ms 0.600 s app 90% collect", text("--view", "frames"))
    for frame in ["60", "slowest"]:
        has(by_function("--frame", frame)["collect"], self=0.09, self_pct=90)
    assert [row["index"] for row in report("--view", "frames", "--frame", 61)["rows"]] == [61]
    (pause,) = report("--view", "slow-calls")["rows"]
    has(pause, function="collect", start_s=0.605, duration_s=0.09)
    for words, message in [(["100"], "from 0 to 99"), (["x"], "not a frame's index"),
                           (["1", "--to", "1"], "leave out --from and --to")]:
        assert message in cgattach("report", "--frame", *words, status=125).stderr


def test_a_frame_of_one_thread_among_several():
    b = Builder()
    other, probe = b.thread(101, "other"), b.probe("serve", 3, b.function("serve"))
    b.sample(["serve", "parse"], 10).sample(["serve", "fsync"], 10, BLOCKED, other)
    for thread in [0, other, NO_THREAD]:
        b.span(probe, 0, 10, thread=thread)
    b.write()
    assert [(row["tid"], row["mostly_in"]) for row in report("--view", "frames")["rows"]] == [
        (100, "parse"), (101, "fsync"), (None, None)]
    assert list(by_function("--frame", 1, "--metric", "wall")) == ["fsync", "serve"]


def test_samples_that_overlap_fill_a_frame_only_once():
    b = Builder().sample(["main"], 8)
    b.clocks[0] //= 2
    b.sample(["main"], 8).span(b.probe("main"), 0, 10)
    b.write()
    assert report("--view", "frames")["rows"][0]["mostly_pct"] == 100


def test_a_profile_without_probes():
    shop().write()
    assert "calls" not in report()["rows"][0] and "visits" not in text("--view", "lines").lower()
    assert "Record with --count" in text("--view", "calls")
    assert "Record with --frame" in text("--view", "frames")


@pytest.mark.parametrize("damage", [
    "UPDATE probes SET location = 999", "UPDATE probes SET calls = -1",
    "UPDATE probes SET bins = zeroblob(25)", "UPDATE probes SET bins = zeroblob(24)",
    "UPDATE visits SET probe = 10", "UPDATE spans SET thread = 1", "UPDATE spans SET kind = 2",
])
def test_damage(damage):
    game().write()
    edit(damage)
    assert "is damaged" in cgattach("report", status=125).stderr


def test_merge():
    game(started_us=1).write("a.cgp")
    game(7000, started_us=2).write("b.cgp")
    cgattach("merge", "a.cgp", "b.cgp", "-o", "cgattach.cgp")
    rows = by_function("--view", "calls")
    has(rows["step"], calls=12000, per_call_s=0.8 / 12000, partial=False)
    has(rows["update"], timed_calls=200, inclusive_s=0.98, mean_s=0.0049, max_s=0.094)
    assert [part["count"] for part in rows["update"]["histogram"]] == [198, 2]
    has(report()["summary"], probes_placed=9, probes_skipped=1, probe_cost_ns=12.5)
    assert " 10,200 game.c:3 " in text("--view", "lines")
    assert "no time order" in cgattach("report", "--view", "frames", status=125).stderr
    Builder().sample(["main", "step"], 500).write("unprobed.cgp")
    cgattach("merge", "unprobed.cgp", "a.cgp", "-o", "cgattach.cgp")
    has(by_function("--view", "calls")["step"], calls=5000, partial=True, per_call_s=None)


def test_callgrind():
    game().write()
    cgattach("export", "--format", "callgrind", "-o", "out")
    page = re.sub(" +", " ", annotate("out", "--show=cpu_samples,calls,visits", "--tree=caller",
                                      "--auto=no"))
    callers = next(part for part in page.split("\n\n") if "* ???:step " in part)
    assert sorted(re.findall(r"\(([\d,]+)x\)", callers)) == ["1", "1", "4,998"]
    assert "500 5,000 0 * ???:step " in page and " 100 10,401 * /src/game.c:update " in page
    filtered = cgattach("export", "--format", "callgrind", "--to", "0.5").stdout
    assert "visits" not in filtered and "Counts cannot follow the filters" in filtered


def write_runs():
    for n in range(2):
        game().write(f"old{n}.cgp")
        b = game(10000)
        b.probe("fresh", 3 + n, b.function("fresh"))
        b.write(f"new{n}.cgp")
    return ["old0.cgp", "old1.cgp", "--vs", "new0.cgp", "new1.cgp"]


def test_compare():
    runs = write_runs()

    def compare(*words):
        rows = json.loads(cgattach("compare", "--format", "json", *runs, *words).stdout)["rows"]
        return {row["function"]: row for row in rows}
    rows = compare()
    has(rows["step"], calls_before=5000, calls_after=10000, per_call_before_s=80e-6,
        per_call_after_s=40e-6, mean_before_s=None)
    has(rows["update"], mean_before_s=0.0049, mean_after_s=0.0049)
    has(rows["fresh"], calls_before=None, calls_after=3.5, before=0)
    has(compare("--ops", "10,100")["step"], calls_before=500, calls_after=100)
    assert "calls_before" not in compare("--focus", "step")["step"]
    page = re.sub(" +", " ", cgattach("compare", *runs).stdout)
    assert "5,000 10,000 +100.0% 80.0 us 40.0 us -50.0% sampled step\n" in page
    assert " 100 100 same 4.90 ms 4.90 ms same measured update\n" in page


def test_compare_with_a_function_that_is_no_longer_called():
    for name, calls in [("old", 9), ("new", 0)]:
        b = Builder().sample(["main"], 100)
        b.probe("rehash", calls, b.function("rehash") if calls else None)
        b.write(name)
    assert re.search(r"9 +0 +-100.0% +rehash", cgattach("compare", "old", "--vs", "new").stdout)


def test_browsing_a_comparison(terminal):
    terminal.start(CGATTACH, "compare", *write_runs())
    terminal.wait_for("4 Calls")
    terminal.select("4", "5,000 +10,000 +80.0 us +40.0 us +sampled +step")


def test_browsing_calls(terminal):
    game().write()
    terminal.view().select("2", "≥5,000 +80.0 us +step")
    terminal.expect("5 s s", r"by calls, counted\n>1 step .*\n ≥5,000 ")
    assert "main  (skipped: a jump" in terminal.select("8 j", "100 .* 4.90 ms 94.0 ms +update")
    screen = terminal.select("Enter", r"5,000 +80.0 us +4 +sum \+= step\(i\);")
    assert "mean 4.90 ms, p99 4.19 ms" in screen and "4.00 ms to 4.19 ms  99 ■" in screen
    terminal.select("Escape j j j", "step.part.0")
    terminal.expect("Enter", "only the name")
    terminal.expect("j Enter", r"2 calls counted(.*\n)+ +2 +13 +sum = 0;")


def test_browsing_frames(terminal):
    b = game()
    b.span(0, 100, 200, SLOW_CALL, NO_THREAD)
    b.write()
    terminal.view().expect("6 j > > > > l", r"slow calls +┣━+\n.*other slow calls +┣━+\n"
                           r"(.*\n)+ 90.0 ms from 0.605 s: collect")
    assert "100 frames" in terminal.select("9", "60 +100 ms .* 90% collect ← update ← main")
    terminal.select("h", "58 10.0 ms .*")
    terminal.select("l Enter", "90.0% .* collect")
    assert "whole recording" in terminal.expect("2", "--from 0.6s --to 0.7s\n.*\n.*Calls")
    assert "100 frames" in terminal.expect("9", "show only frame 60")
    terminal.expect("u", "1090 samples")
    terminal.resize(12, 6)
    terminal.expect("8 9", r"^> *60\b")
