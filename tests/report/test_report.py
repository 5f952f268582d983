"""Reports and folded stacks, on profiles whose contents are known."""

import csv
import io
import os
import re
from pathlib import Path

import pytest

from profiles import BLOCKED, INCOMPLETE, MS, SCAN, Builder, contention, shop
from support import ROOT, cgattach, report

VIEWS = ["flat", "tree", "callers", "lines", "modules", "threads", "processes", "waits",
         "bottom-up", "files", "stalls", "wait-objects", "wait-sites", "holders"]


def table(*args, columns=("function", "self_samples", "total_samples")):
    return [tuple(row[name] for name in columns) for row in report(*args)["rows"]]


def text(*args, locale="C.UTF-8"):
    return cgattach("report", *args, env={**os.environ, "LC_ALL": locale}, encoding="utf-8").stdout


def folded(*args):
    return cgattach("export", "--format", "folded", *args, encoding="utf-8").stdout.splitlines()


def test_flat():
    shop().write()
    assert report()["rows"][0] == {
        "function": "recurse", "module": "app", "file": "/src/my app/app.c", "line": 60,
        "self": 0.5, "total": 0.6, "self_pct": 50, "total_pct": 60,
        "self_samples": 500, "total_samples": 600,
        "self_margin_pct": 3.0931, "total_margin_pct": 3.0308}
    assert table() == [("recurse", 500, 600), ("memcpy", 300, 300), ("mix", 100, 100),
                       (SCAN, 100, 100), ("main", 0, 1000), ("heavy", 0, 600), ("light", 0, 300)]


def test_other_views():
    shop().write()
    assert table("--view", "tree", columns=("depth", "function", "total_pct")) == [
        (0, "main", 100), (1, "heavy", 60), (2, "recurse", 60), (3, "recurse", 60),
        (4, "recurse", 60), (5, "mix", 10), (1, "light", 30), (2, "memcpy", 30), (1, SCAN, 10)]
    assert table("--view", "callers", "--function", "rec*", columns=("caller", "total")) == [
        (None, 0.6), ("heavy", 0.6), ("recurse", 0.6)]
    assert table("--view", "lines", columns=("line", "self", "total"))[0] == (64, 0.45, 0.55)
    assert table("--view", "modules", columns=("module", "self", "total", "advice")) == [
        ("app", 0.7, 1, ""), ("libc.so.6", 0.3, 0.3, "install libc6-dbg")]
    states = ("running_s", "runnable_s", "blocked_s")
    assert table("--view", "threads", columns=("pid", "process", "tid", "name", *states)) == [
        (100, "app", 100, "app", 1, 0, 0), (100, "app", 101, "worker", 0, 0.1, 0.9)]
    assert table("--view", "processes", columns=("pid", "threads", *states)) == [
        (100, 2, 1, 0.1, 0.9)]
    assert table("--view", "waits", columns=("call", "object", "state", "total")) == [
        ("read", "/run/queue", "blocked", 0.9), ("", "", "runnable", 0.1)]


def test_bottom_up():
    shop().write()
    assert table("--view", "bottom-up", "--ignore", "recurse",
                 columns=("depth", "function", "total_pct")) == [
        (0, "memcpy", 75), (1, "light", 75), (2, "main", 75), (0, SCAN, 25), (1, "main", 25)]


def test_files():
    shop().write()
    assert table("--view", "files", columns=("file", "self", "total")) == [
        ("/src/my app/app.c", 0.6, 1), ("", 0.3, 0.3), ("/src/cache.h", 0.1, 0.1)]
    assert "(no source)" in text("--view", "files")


def hiccups():
    """A loop that works and polls. Once it syncs a file, once it collects, and once it idles."""
    b = Builder()
    for turn in range(50):
        b.sample(["main", "work"], 20).sample(["main", "poll"], 4, BLOCKED, wait=("poll", ""))
        if turn == 10:
            b.sample(["main", "save"], 50, BLOCKED, wait=("fsync", "/data"))
        if turn == 20:
            b.sample([b.at((b.function("main"), 7)), "collect"], 30)
        if turn == 30:
            b.sample(["main", "poll"], 200, BLOCKED, wait=("poll", ""))
    return b


def test_usual_wait_by_an_unusual_path_is_no_stall():
    b = Builder()
    for path, length in [("warm", 10)] * 30 + [("cold", 10), ("odd", 80), ("warm", 10)]:
        b.sample(["main", "work"], 20)
        b.sample(["main", path, "nap"], length, BLOCKED, wait=("nanosleep", ""))
    b.write()
    assert [row["stack"] for row in report("--view", "stalls")["rows"]] == ["main;odd;nap"]


def test_stalls():
    hiccups().write()
    columns = ("start_s", "duration_s", "state", "object", "stack")
    sync, collection = (0.264, 0.05, "blocked", "/data", "main;save"), (
        0.554, 0.03, "running", "", "main;collect")
    assert table("--view", "stalls", columns=columns) == [sync, collection]
    assert table("--view", "stalls", "--from", "0.56", columns=columns) == [collection]
    shop().write()
    assert "No stalls were found." in text("--view", "stalls")


@pytest.mark.parametrize("view", VIEWS)
def test_formats_agree(view):
    {"holders": contention, "stalls": hiccups}.get(view, shop)().write()
    rows = report("--view", view)["rows"]
    records = list(csv.DictReader(io.StringIO(text("--view", view, "--format", "csv"))))
    assert len(rows) == len(records) == len(text("--view", view).split("\n\n")[1].splitlines()) - 1
    page = (ROOT / "docs" / "reports.md").read_text()
    assert rows
    for row, record in zip(rows, records, strict=True):
        assert list(row) == list(record)
        for name, value in row.items():
            assert f"`{name}`" in page
            assert record[name] == "" if value is None else type(value)(record[name]) == value


def test_metrics_weigh_time_not_samples():
    b = Builder()
    b.sample(["often"], 30, cpu_ns=10 * MS).sample(["seldom"], 10).sample(["nap"], 60, BLOCKED)
    b.sample(["seldom"], 0, cpu_ns=20 * MS).write()
    columns = ("function", "self", "self_pct", "self_samples")
    assert table(columns=columns) == [("seldom", 0.03, 75, 10), ("often", 0.01, 25, 30)]
    assert table("--metric", "wait", columns=columns) == [("nap", 0.06, 100, 60)]
    assert table("--metric", "wall", columns=columns) == [
        ("nap", 0.06, 60, 60), ("often", 0.03, 30, 30), ("seldom", 0.01, 10, 10)]


@pytest.mark.parametrize("options, samples, functions", [
    ("--no-inline --focus recurse", 600, "recurse main heavy"),
    ("--focus light --focus mix", 400, "memcpy mix main light heavy recurse"),
    ("--focus libc*:mem*", 300, "memcpy main light"),
    ("--ignore heavy --ignore Cache<*>::scan", 300, "memcpy main light"),
    ("--module libc*", 300, "memcpy"),
    ("--min-count 301", 1000, "recurse main heavy"),
    ("--min-percent 60", 1000, "recurse main heavy"),
    ("--metric wall --thread work*", 1000, "read serve"),
    ("--metric wall --thread 101 --to 250ms", 250, "read serve"),
    ("--from 0.7 --to 800ms", 100, "memcpy main light"),
])
def test_filters(options, samples, functions):
    shop().write()
    result = report(*options.split())
    assert result["summary"]["samples"] == samples
    assert result["summary"]["total"] == samples / 1000
    assert [row["function"] for row in result["rows"]] == functions.split()
    if "--min" not in options:
        assert sum(int(line.split()[-1]) for line in folded(*options.split())) == samples


def test_summary():
    b = shop(duration_ns=2000 * MS, ticks=1500, missed_ticks=500, throttled_ticks=400, stops=1000,
             held_ns=12 * MS, held_max_ns=50_000, skid_samples=110, unsampled_cpu_ns=250 * MS,
             unseen_cpu_ns=132 * MS, short_transfers=3, finished=0, ending="killed by SIGSEGV")
    b.add("note", "try --children")
    b.sample([INCOMPLETE, "lost"], 100).write()
    expected = dict(duration_s=2, rate_requested_hz=1000, rate_achieved_hz=750, missed_ticks=500,
                    samples=1100, incomplete_stacks=100, threads=2, metric="cpu", unit="s",
                    total=1.1, held_s=0.012, held_max_s=5e-5, skid_pct=10, unseen_cpu_pct=12,
                    finished=False)
    summary = report()["summary"]
    assert {name: summary[name] for name in expected} == expected
    page = (ROOT / "docs" / "reports.md").read_text()
    assert [name for name in summary if f"`{name}`" not in page] == []
    shown = text()
    for phrase in ["Duration 2.00 s", "750 Hz reached of 1000 Hz", "500 missed", "100 incomplete",
                   "stopped 12.0 ms", "rate was lowered", "10.0 points", "250 ms of CPU", "3 short",
                   "killed by SIGSEGV", "unfinished", "try --children"]:
        assert phrase in shown
    assert "unfinished" in cgattach("report", "--format", "csv").stderr
    shop().write()
    assert "Note" not in text()


def test_no_samples_says_what_to_try():
    Builder().write()
    for view in VIEWS:
        assert "No samples were recorded. Try a longer run" in text("--view", view)
        assert report("--view", view)["rows"] == []
    assert "No samples" in cgattach("export", "--format", "folded").stderr
    Builder().sample(["nap"], 5, BLOCKED).write()
    assert "Try --metric wait" in text()
    assert "filters (--focus nothing)" in text("--metric", "wait", "--focus", "nothing")
    Builder().sample(["work"], 5).sample(["nap"], 5, BLOCKED).write()
    assert "or --metric wall" in text("--focus", "nap")


def test_only_text_shortens_and_cuts():
    shop().sample(["rare"], 1).write()
    assert " Cache<…>::scan\n" in text() and " Cache<...>::scan\n" in text(locale="C")
    assert "rare" not in text() and "1 entry below --min-percent 0.1" in text()
    assert "rare" in text("--min-percent", "0") and "rare" in text("--format", "csv")
    assert folded() == ["main;heavy;recurse;recurse;recurse 500",
                        "main;heavy;recurse;recurse;recurse;mix 100",
                        "main;light;memcpy 300", f"main;{SCAN} 100", "rare 1"]


def test_names_stay_text():
    name = '=a;b\n\x1b[2J"c",\udcff é'
    shown = '=a;b\\x0a\\x1b[2J"c",\\xff é'
    b = Builder(command=name, ending=name)
    b.add("note", name)
    location = b.at((b.function(name, b.file(name), 1, b.module(name, name, name)), 1))
    b.sample([location], thread=b.thread(7, name, 7, name), wait=(name, name)).write()
    assert table() == [(shown, 1, 1)]
    assert folded() == [shown.replace(";", ":") + " 1"]
    assert list(csv.reader(io.StringIO(text("--format", "csv"))))[1][0] == "'" + shown
    for view in VIEWS:
        printed = text("--view", view, "--metric", "cpu")
        assert shown in printed and not re.search(r"[\x00-\x09\x0b-\x1f]", printed)


def test_the_deepest_stack():
    depth = 65536
    Builder().sample(["main"] + ["even", "odd"] * (depth // 2), 3).write()
    assert table() == [("odd", 3, 3), ("main", 0, 3), ("even", 0, 3)]
    lines = text("--view", "tree").splitlines()
    assert f"[{depth}] odd" in lines[-1] and max(map(len, lines)) < 150
    assert folded()[0].count(";") == depth


def test_a_location_that_was_never_named():
    b = Builder()
    b.sample([b.at((b.function("main"), 0)), b.intern("location", b.app)], 2).write()
    assert folded() == ["main;[unnamed] 2"]


def test_functions_of_one_name_stay_apart_except_when_folded():
    b = Builder()
    for path, count in [("/a.c", 2), ("/b.c", 1)]:
        b.sample(["main", b.at((b.function("init", b.file(path), 1), 2))], count)
    b.write()
    assert re.findall("init.*", text()) == ["init [a.c]", "init [b.c]"]
    assert folded() == ["main;init 3"]


def test_a_recording_that_mostly_waited_ends_with_its_waits():
    said = cgattach("--no-tui", "--", "sleep", "0.5").stderr
    assert "mostly waited" in said and "nanosleep" in said and "--metric wait" in said


def test_output_file():
    shop().write()
    assert cgattach("report", "--format", "csv", "-o", "out").stdout == ""
    assert Path("out").read_text() == text("--format", "csv")


@pytest.mark.parametrize("words, cause", [
    ("report --view pie", "there is no view 'pie'. The views are flat, tree"),
    ("report --format xml", "there is no format 'xml'. The formats are text, csv and json."),
    ("report --metric watts", "there is no metric 'watts'."),
    ("report --min-percent nan", "percentage"),
    ("report --min-count -1", "number of samples"), ("report --from 2 --to 1", "later"),
    ("report --to soon", "not a time"), ("report --function main", "--view callers"),
    ("report --bogus", "--bogus"), ("report a b", "one profile"), ("export", "folded"),
    ("report -o no/out", "No such file"), ("report -o /dev/full", "No space"),
    ("export --format folded -o cgattach.cgp", "it is a profile"), ("view", "terminal"),
])
def test_bad_usage(words, cause):
    shop().write()
    (line,) = cgattach(*words.split(), status=125).stderr.splitlines()
    assert cause in line


def test_tiny_rate():
    shop(interval_ns=3600 * 10**9).write()
    assert "of 0.00028 Hz asked" in cgattach("report").stdout
