"""compare, on profiles with contents known in advance."""

import csv
import io
import json
import shutil

import pytest

from profiles import Builder
from support import CGATTACH, cgattach

ENDED = "exited with status 0"
JITTER = [0, 4, -4, 2, -2]  # a standard deviation of 3.16
FIVE_A_SIDE = [*(f"old{n}.cgp" for n in range(5)), "--vs", *(f"new{n}.cgp" for n in range(5))]


def write_side(side, stacks, count=5, lines=0, **fields):
    """STACKS maps 'main;leaf' to its mean samples. A name may end in @FILE."""
    for run in range(count):
        b = Builder(**{"ending": ENDED, **fields})
        for n, (stack, samples) in enumerate(stacks.items()):
            frames = [(*name.split("@"), "app.c")[:2] for name in stack.split(";")]
            b.sample([b.at((b.function(name, b.file(f"/{side}/{file}"), 10 + lines), 0))
                      for name, file in frames],
                     samples + (JITTER[(run + n) % 5] if samples > 9 else 0))
        b.write(f"{side}{run}.cgp")
    return [f"{side}{run}.cgp" for run in range(count)]


def sides(before, after, count=5, **after_fields):
    return [*write_side("old", before, count), "--vs",
            *write_side("new", after, count, **after_fields)]


def compare(*words):
    result = json.loads(cgattach("compare", "--format", "json", *words).stdout)
    return result["summary"], result["rows"]


def causes(rows):
    return [row["function"] for row in rows if row["cause"]]


def named(rows, name):
    (row,) = [row for row in rows if row["function"] == name]
    return row


SHOP = {"main;serve;parse": 300, "main;serve;render": 500, "main;log": 200}
SLOWER = {**SHOP, "main;serve;parse": 390}


def test_figures_of_a_change():
    summary, rows = compare(*sides(SHOP, SLOWER))
    assert [row["function"] for row in rows[:3]] == ["parse", "serve", "main"]
    assert causes(rows) == ["parse"]
    # The error is 2 ms, with 8 degrees of freedom: t is 45, and 2.306 bounds the interval.
    for prefix in ("", "self_"):
        assert [rows[0][prefix + name] for name in ("before", "after", "change_pct", "ci_low_pct",
                                                    "ci_high_pct")] == pytest.approx(
            [0.3, 0.39, 30, (90 - 4.612) / 3, (90 + 4.612) / 3], abs=1e-4)
        assert rows[0][prefix + "p_value"] == pytest.approx(6.566e-11, rel=1e-3)
    assert rows[0]["effect"] == pytest.approx(0.09)
    assert {row["function"]: row["verdict"] for row in rows} == dict(
        parse="slower", serve="slower", main="slower", render="within noise", log="within noise")
    assert all(row["p_value"] <= row["p_adjusted"] and
               row["significant"] == (row["p_adjusted"] < 0.05) for row in rows)
    assert (summary["before"], summary["after"], summary["verdict"]) == (1, 1.09, "slower")
    assert summary["elapsed"]["change_pct"] == 9 and summary["notes"] == []


def test_text():
    text = cgattach("compare", *sides(SLOWER, SHOP)).stdout
    assert "\nCPU time 1.09 s -> 1.00 s, -8.3% (-8.6 to -7.9%, p <0.001): faster\n" in text
    assert "\nCause: parse is faster (-23.1%) and accounts for -90.0 ms.\n" in text
    rows = [line.split() for line in text.splitlines() if line.endswith(" parse")]
    assert rows == 2 * ["390 ms 300 ms -90.0 ms -23.1% -24.3 to -21.9% <0.001 faster * parse"
                        .split()]


def test_an_outlier_counts():
    files = sides(SHOP, SHOP)
    write_side("new", {**SHOP, "main;log": 1200}, 1)
    summary, rows = compare(*files)
    assert named(rows, "log")["after"] == pytest.approx(0.4, abs=0.002)
    assert summary["verdict"] == "within noise" and summary["runs_needed"] > 300
    assert f"About {summary['runs_needed']} runs a side would do" in summary["notes"][0]


SHARED = {"main;a;wrap;mix": 400, "main;b;wrap;mix": 300, "main;c;mix": 300}


@pytest.mark.parametrize("changed, blamed", [
    ({"main;a;wrap;mix": 520}, ["a"]),
    ({"main;a;wrap;mix": 520, "main;c;mix": 390}, ["a", "c"]),
    ({"main;a;wrap;mix": 520, "main;c;mix": 210}, ["a", "c"]),
    ({"main;a;wrap;mix": 520, "main;b;wrap;mix": 390}, ["wrap"]),
    ({stack: samples * 13 // 10 for stack, samples in SHARED.items()}, ["mix"]),
    ({"main;d;mix": 100}, ["d"]),
    ({"main;a": 50, "main;c;mix": 400}, ["c", "a"]),
])
def test_blame_through_a_shared_helper(changed, blamed):
    assert causes(compare(*sides(SHARED, {**SHARED, **changed}))[1]) == blamed


def test_main_is_not_blamed_for_want_of_runs():
    for side, extra in (("old", 0), ("new", 90)):
        for run, jitter in enumerate(JITTER):
            b = Builder(ending=ENDED).sample(["main", "parse"], 300 + extra + 18 * jitter)
            b.sample(["main", "render"], 700 - 17 * jitter).write(f"{side}{run}.cgp")
    text = cgattach("compare", *FIVE_A_SIDE).stdout
    assert "Suspect: parse (+30.0%) is within noise, but accounts for +90.0 ms.\n" in text
    assert "Cause" not in text


def test_a_trifle_is_no_suspect_beside_a_large_cause():
    for side, extra in (("old", 0), ("new", 1)):
        for run, jitter in enumerate(JITTER):
            b = Builder(ending=ENDED).sample(["main", "load"], 300 + 3000 * extra + jitter)
            b.sample(["main", "log", "format"], 300 + 90 * extra + 18 * jitter)
            b.sample(["main", "log", "flush"], 700 - 17 * jitter).write(f"{side}{run}.cgp")
    rows = compare(*FIVE_A_SIDE)[1]
    assert [row["function"] for row in rows if row["effect"]] == ["load"]


def test_a_library_is_not_blamed_for_its_only_caller():
    for side, samples in (("old", 300), ("new", 400)):
        for run, jitter in enumerate(JITTER):
            b = Builder(ending=ENDED)
            memcpy = b.at((b.function("memcpy", module=b.module("/lib/libc.so.6")), 0))
            b.sample(["main", "load", memcpy], samples + jitter).write(f"{side}{run}.cgp")
    rows = compare(*FIVE_A_SIDE)[1]
    assert causes(rows) == ["load"] and rows[0]["spent_in"] == "memcpy"


def test_functions_are_matched_across_a_rebuild():
    before = {"main;init@a.c": 100, "main;init@b.c": 200, "main;moved@a.c": 50, "main;f(int)": 70,
              "main;gone": 60, "main;rare": 1, "main;app+0x10;app+0x20": 40}
    after = {"main;init@b.c": 200, "main;init@a.c": 100, "main;moved@c.c": 50, "main;f(long)": 70,
             "main;fresh": 90, "main;app2+0x30": 40}
    files = sides(before, after, program="/opt/app2", build_id="02", lines=7)
    rows = compare(*files)[1]
    assert {(row["function"], row["file"], row["before"], row["after"], row["status"])
            for row in rows if row["function"] != "main"} == {
        ("init", "/new/a.c", 0.1, 0.1, None), ("init", "/new/b.c", 0.2, 0.2, None),
        ("moved", "/new/c.c", 0.05, 0.05, None), ("f(long)", "/new/app.c", 0.07, 0.07, None),
        ("[unnamed code]", "/new/app.c", 0.04, 0.04, None),
        ("gone", "/old/app.c", 0.06, 0, "vanished"), ("fresh", "/new/app.c", 0, 0.09, "new"),
        ("rare", "/old/app.c", 0.001, 0, None)}
    assert causes(rows) == ["fresh", "gone"] and named(rows, "rare")["verdict"] is None
    text = cgattach("compare", *files).stdout
    assert "\nNew: fresh (90.0 ms).\nVanished: gone (60.0 ms).\n" in text
    assert "Code without names in app2 cannot be matched" in text


def compare_lambdas(before, after, build_id="02"):
    """Each side maps a lambda's line to its samples, and to what it calls."""
    for side, lambdas, build in (("old", before, "01"), ("new", after, build_id)):
        for run, jitter in enumerate(JITTER):
            b = Builder(build, ending=ENDED)
            for line, (samples, *callees) in lambdas.items():
                closure = b.at((b.function("main::{lambda}", b.file("/app.cpp"), line), line))
                b.sample(["main", closure, *callees], samples + jitter * (samples > 9))
            b.write(f"{side}{run}.cgp")
    return {row["line"]: (round(1000 * row["before"]), round(1000 * row["after"]))
            for row in compare(*FIVE_A_SIDE)[1] if "lambda" in row["function"]}


@pytest.mark.parametrize("after, expected", [
    ({41: [100], 42: [900], 45: [300]}, [100, 200, 300]),  # an edit above them
    ({12: [100], 13: [260], 16: [300]}, [100, 200, 300]),  # onto one another's lines
    ({11: [300], 12: [200], 15: [100]}, [100, 200, 300]),  # unmoved, with their costs swapped
    ({20: [100], 30: [260], 31: [300]}, [100, 200, 300]),  # edits between them
    ({11: [2], 12: [100], 13: [260], 16: [300]}, [0, 100, 200, 300]),
    ({11: [100], 12: [200, "fresh"], 13: [200], 16: [300]}, [100, 0, 200, 300]),
])
def test_lambdas_are_told_apart_when_their_lines_move(after, expected):
    found = compare_lambdas({11: [100], 12: [200], 15: [300]}, after)
    assert found == {line: (cost, after[line][0]) for line, cost in zip(after, expected)}


def test_two_functions_of_one_build_are_not_joined_across_the_sides():
    assert compare_lambdas({11: [100]}, {12: [200]}, "01") == {11: (100, 0), 12: (0, 200)}


def test_a_few_samples_make_no_function_new():
    files = sides(SHOP, SHOP)
    write_side("new", {**SHOP, "main;burst": 8}, 1)
    assert named(compare(*files)[1], "burst")["status"] is None


def test_runs_that_agree_exactly_are_not_free_of_noise():
    rows = compare(*sides({**SHOP, "main;tiny": 5}, {**SHOP, "main;tiny": 6}, 2))[1]
    assert named(rows, "tiny")["verdict"] == "within noise"


@pytest.mark.parametrize("words", [["old0.cgp", "new0.cgp"],
                                   ["old0.cgp", "--vs", "new0.cgp", "new1.cgp"]])
def test_one_run_gives_no_verdict(words):
    sides(SHOP, SLOWER, 2)
    summary, rows = compare(*words)
    assert named(rows, "parse")["change_pct"] == pytest.approx(30, abs=1)
    assert {(row["verdict"], row["p_value"], row["ci_low_pct"], row["significant"])
            for row in [summary, *rows]} == {(None, None, None, False)}
    gated = cgattach("compare", *words, "--fail-above", 1, status=125)
    assert "cannot show run-to-run noise" in gated.stdout and "two runs" in gated.stderr
    assert "parse" in gated.stdout
    assert not any(word in gated.stdout for word in ("slower", "faster", "within noise"))


def test_a_copy_is_not_another_run():
    files = sides(SHOP, SLOWER, 1, started_us=7)
    shutil.copy("new0.cgp", "copy.cgp")
    summary, _ = compare(*files, "copy.cgp")
    assert summary["runs_after"] == 1 and "copy.cgp repeats" in summary["notes"][0]


def test_a_pattern_that_takes_both_sides_is_noticed():
    (old,) = write_side("old", SHOP, 1, started_us=7)
    (new,) = write_side("new", SLOWER, 1, started_us=8, command="./new")
    summary, _ = compare(old, new, "--vs", new)
    assert summary["command_before"] == "./app (and others)"
    assert "new0.cgp is a recording that both sides have" in summary["notes"][0]


def test_merged_recordings_of_fixed_duration_stay_so():
    cgattach("merge", *write_side("old", SHOP, 2, ending=""), "-o", "two.cgp")
    cgattach("merge", *write_side("old", SHOP, 4, ending=""), "-o", "four.cgp")
    summary, _ = compare("two.cgp", "four.cgp")
    assert "load, not speed" in summary["notes"][1] and summary["elapsed"] is None
    cgattach("merge", *write_side("new", {"main": 2000}, 2, ending=""), "-o", "long.cgp")
    assert "differ in duration" in cgattach("compare", "two.cgp", "long.cgp", status=125).stderr


def test_a_merged_profile_is_the_mean_of_its_runs():
    files = sides(SHOP, SLOWER)
    cgattach("merge", *files[:5], "-o", "all.cgp")
    summary, _ = compare("all.cgp", *files[5:])
    assert (summary["before"], summary["runs_before"]) == (1, 1)
    assert "all.cgp is merged" in summary["notes"][0] and summary["elapsed"]["before"] == 1


def test_gate():
    slower = sides(SHOP, SLOWER)
    assert "more than 8.5%" in cgattach("compare", *slower, "--fail-above", "8.5%", status=1).stderr
    cgattach("compare", *slower, "--fail-above", 10)
    cgattach("compare", *reversed(slower), "--fail-above", 0)
    cgattach("compare", *slower, "--ignore", "parse", "--fail-above", 0)
    moved = sides(SHOP, {**SLOWER, "main;log": 110})
    cgattach("compare", *moved, "--fail-above", 1)
    cgattach("compare", *moved, "--fail-above", 1, "--share", status=1)


def test_the_elapsed_time_alone_does_not_open_the_gate():
    files = sides({"main": 1}, {"main": 2}, ticks=500, duration_ns=500_000_000)
    result = cgattach("compare", *files, "--fail-above", 5, status=125)
    assert "so few samples" in result.stderr and "too few samples for a verdict" in result.stdout


def test_fixed_duration():
    files = [*write_side("old", SHOP, ending=""), "--vs",
             *write_side("new", {stack: 2 * n for stack, n in SLOWER.items()}, ending="")]
    refusal = cgattach("compare", *files, status=125).stderr
    assert "differ in duration" in refusal and "covers 2.18 s" in refusal and "--share" in refusal

    summary, rows = compare(*files, "--share")
    assert (summary["unit"], summary["verdict"]) == ("%", None)
    assert [rows[0][name] for name in ("function", "before", "after")] == [
        "parse", pytest.approx(30, abs=0.01), pytest.approx(39 / 1.09, abs=0.01)]
    for counts in (["1000,2e3"], ["1000", "--ops", "2000"], [5 * "1000\n" + 5 * "2000\n"]):
        summary, rows = compare(*files, "--ops", *counts)
        assert (summary["before"], summary["after"]) == (0.001, 0.00109)
        assert causes(rows) == ["parse"]
    assert "load, not speed" in compare(*files, "--to", 0.5)[0]["notes"][0]


def test_differences_between_the_recordings_are_named():
    notes = "\n".join(compare(*sides(SHOP, {"main;other": 900}, 2, interval_ns=2_000_000,
                                     mode="live", ending="exited with status 3",
                                     command="./other"))[0]["notes"])
    for words in ("1000 Hz in old0.cgp, 500 Hz in new0.cgp", "live in new0.cgp",
                  "new0.cgp exited with status 3", "different programs: './app' and './other'"):
        assert words in notes


def test_names_stay_text():
    name = "=1+2,\"<script>\n\x1b[31m\udcff"
    shown = "=1+2,\"<script>\\x0a\\x1b[31m\\xff"
    files = sides({name: 100}, {name: 200})
    assert causes(compare(*files)[1]) == [shown]
    result = cgattach("compare", *files, "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert (row["function"], float(row["after"]), row["status"]) == ("'" + shown, 0.2, "")
    assert ": slower\n" in result.stderr
    assert "\x1b" not in cgattach("compare", *files).stdout


@pytest.mark.parametrize("words, message", [
    ("", "needs BEFORE... --vs AFTER..."),
    ("old0.cgp --vs", "no profile after --vs"),
    ("--vs old0.cgp", "no profile before --vs"),
    ("old0.cgp --vs new0.cgp --vs new0.cgp", "two sides"),
    ("old0.cgp --vs absent.cgp", "absent.cgp"),
    ("old0.cgp new0.cgp -o new0.cgp", "it is a profile"),
    ("old0.cgp new0.cgp --format pdf", "'pdf'. The formats are text, csv, json, dot and svg."),
    ("old0.cgp new0.cgp --focus absent", "No samples pass the filters"),
    ("old0.cgp new0.cgp --ops 5", "a count for each side"),
    ("old0.cgp new0.cgp --ops 1,000", "'000' is not a count"),
    ("old0.cgp new0.cgp --ops 1,2 --share", "not both"),
    ("old0.cgp new0.cgp --fail-above much", "not a percentage"),
    ("old0.cgp new0.cgp --runs 3", "go with --cmd"),
    ("--cmd true", "--cmd twice"),
    ("--cmd sleep 1 --cmd true", "needs quotes"),
    ("--cmd true --cmd true --runs 0", "from 1 to"),
    ("--cmd true --cmd true --rate fast", "'fast' is not a rate"),
    ("--cmd true --cmd true -o absent/out", "cannot write absent/out"),
])
def test_bad_input(words, message):
    sides(SHOP, SHOP, 1)
    result = cgattach("compare", *words.split(), status=125)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_browser(terminal):
    terminal.start(CGATTACH, "compare", *sides(SHOP, {**SLOWER, "main;log;flush": 30}))
    assert "+12.0% (+11.6 to +12.4%, p <0.001): slower" in terminal.wait_for("q quit")
    terminal.wait_for(r"^> *300 ms +\+90.0 ms +\+30.0% +slower \* +parse$")
    terminal.select("j", r"new +slower \* +flush")
    terminal.select("Enter", "      flush")
    terminal.expect("Escape v", r"Function \(self\)")
    terminal.expect("w", "not for comparisons")
    terminal.select("2", "      parse")
    terminal.press("h", "h")
    terminal.wait_for("parse", present=False)
    terminal.select("/ r e n Enter", "within noise +render")
    terminal.expect("3", r"Cause: parse is slower")
    terminal.expect("? f", r"Looking\n +e +Open")
    terminal.expect("?", r"Cause: parse is slower")
    terminal.press("q")
    terminal.wait_for("marks a cause")
    assert terminal.exit_status() == 0
