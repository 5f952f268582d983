"""Shares come from time, however unequal the samples, and whatever shape their rows have."""

import re
from collections import Counter
from pathlib import Path

import pytest

import export_readers as readers
from profiles import BLOCKED, COUNTS, FRAMES, INCOMPLETE, MS, MUTEX, RUNNABLE, RUNNING, Builder
from recording import rows, stacks
from support import cgattach, report

LOCK = ("futex", "0x4040", "lock", 100, MUTEX)
SECONDS = dict(cpu=dict(light=0.1, heavy=0.3), wait=dict(queued=0.15, napping=0.05))
SECONDS["wall"] = SECONDS["cpu"] | SECONDS["wait"]


def uneven(**fields):
    """SECONDS has its self times. Nearly all samples are in light, and the waits have none."""
    b = Builder(**fields)
    for _ in range(100):
        b.sample(["main", "light"]).sample(["main", "weightless"], wall_ns=0)
    for _ in range(2):
        b.sample(["main", "heavy"], wall_ns=150 * MS)
    b.sample(["main", "queued"], 0, RUNNABLE, wall_ns=150 * MS)
    return b.sample(["main", "napping"], 0, BLOCKED, wait=LOCK, wall_ns=50 * MS)


def self_times(*args):
    return {name: row["self"] for name, row in rows(*args).items() if row["self"]}


@pytest.mark.parametrize("metric", SECONDS)
def test_reports_folded_stacks_and_graphs(metric):
    uneven().write()
    expected = SECONDS[metric]
    assert self_times("--metric", metric) == expected
    assert stacks("--metric", metric) == {f"main;{name}": round(seconds * 1000)
                                          for name, seconds in expected.items()}
    for kind in ("svg", "dot"):
        graph = cgattach("export", "--format", kind, "--metric", metric).stdout
        for name, seconds in expected.items():
            percent = 100 * seconds / sum(expected.values())
            assert re.search(rf"{name}(\ntotal .*\n|\\napp\\n)self {percent:.1f}%", graph)


@pytest.mark.parametrize("kind", readers.READERS)
def test_exports(kind):
    uneven().write()
    whole, functions = readers.read(kind, "--metric", "wall")
    assert whole == 600 * MS
    assert {name: own / 1e9 for name, (own, _) in functions.items() if own} == SECONDS["wall"]


def test_waits_without_samples():
    uneven().write()
    summary = report()["summary"]
    assert (summary["runnable_s"], summary["blocked_s"], summary["samples"]) == (0.15, 0.05, 202)
    for view in ("wait-objects", "wait-sites"):
        assert [row["total_pct"] for row in report("--view", view)["rows"]] == [75, 25]
    assert [row["total"] for row in report("--view", "holders")["rows"]] == [0.05, 0.05]
    shown = cgattach("report", "--metric", "wait").stdout
    assert re.search(r"75\.0%.* queued", shown) and "No samples" not in shown
    shown = cgattach("report", "--metric", "wait", "--focus", "light").stdout
    assert "No samples pass the filters (--focus light). Try" in shown


def test_ranges_add_up():
    uneven().write()
    parts = [report("--metric", "wall", *bounds.split())["summary"]
             for bounds in ("--to 50ms", "--from 50ms --to 450ms", "--from 450ms")]
    assert [part["total"] for part in parts] == [0.05, 0.4, 0.15]
    assert sum(part["samples"] for part in parts) == 202


def test_merge_and_compare():
    for run in (1, 2):
        uneven(started_us=run, ending="exited with status 0").write(f"{run}.cgp")
    cgattach("merge", "1.cgp", "2.cgp", "-o", "cgattach.cgp")
    assert self_times("--metric", "wall") == {name: 2 * s for name, s in SECONDS["wall"].items()}
    compared = cgattach("compare", "1.cgp", "2.cgp", "--metric", "wall", "--share").stdout
    assert re.search(r"50\.0+%.* heavy", compared) and re.search(r"25\.0+%.* queued", compared)


def test_samples_that_all_weigh_nothing():
    Builder().sample(["main"], wall_ns=0).write()
    assert cgattach("export", "--format", "folded").stdout == ""
    assert rows()["main"]["self_samples"] == 1
    for kind in ("svg", "dot"):
        assert not re.search(r"\b(nan|inf)\b", cgattach("export", "--format", kind).stdout)


@pytest.mark.parametrize("tenths", [(5, 5), (1, 3), (2, 17)])
def test_folded_shares_of_stacks_under_one_interval(tenths):
    """Two callees alternate under a thousand callers, which defeats a carry from line to line."""
    b = Builder()
    for n in range(1000):
        for name, weight in zip("ab", tenths):
            b.sample(["main", f"caller{n}", name, f"leaf{n % 4}"], wall_ns=weight * MS // 10)
    b.write()
    totals = Counter()
    for stack, count in stacks().items():
        totals.update(dict.fromkeys(stack.split(";"), count))
    assert totals["main"] == 100 * sum(tenths)
    for name, row in rows().items():
        assert abs(totals[name] - 1000 * row["total"]) < 3, name
    assert stacks() == stacks()


def test_folded_counts_are_in_intervals():
    Builder(interval_ns=4 * MS).sample(["a"], 3, wall_ns=40 * MS).sample(["b"], 8).write()
    assert stacks() == dict(a=10, b=2)


def test_incomplete_stacks_are_judged_by_their_cost():
    Builder().sample(["main"], 99).sample([INCOMPLETE, "deep"], wall_ns=99 * MS).write()
    assert "50.0% is in incomplete stacks" in cgattach("report").stdout
    b = Builder().sample(["main"], wall_ns=99 * MS)
    b.sample([INCOMPLETE, "deep"], 9, wall_ns=MS).write()
    assert "Note" not in cgattach("report").stdout


def test_a_frame_is_explained_by_time():
    b = Builder()
    probe = b.probe("update", 2, b.function("update"), COUNTS | FRAMES)
    b.sample(["light"], 10).sample(["heavy"], wall_ns=30 * MS)
    b.sample(["weightless"], wall_ns=0, at_ns=11 * MS)
    b.sample(["queued"], 0, RUNNABLE, wall_ns=60 * MS, at_ns=40 * MS)
    for start, length in [(0, 40), (20, 25), (0, 100)]:
        b.span(probe, start, length)
    b.write()
    frames = report("--view", "frames")["rows"]
    assert [(row["mostly_in"], row["mostly_pct"]) for row in frames] == [
        ("heavy", 75), ("heavy", 80), ("queued", 60)]


def test_stalls_have_the_time_that_the_kernel_counted():
    b = Builder().sample(["main", "work"], 1000)
    b.sample(["main", "fsync"], 1, BLOCKED, wait=("fsync", "/db"))
    b.sample(["main", "fsync"], 0, BLOCKED, wait=("fsync", "/db"), woke=False, wall_ns=79 * MS)
    b.sample(["main", "work"], 100).sample(["main", "work"], 0, RUNNABLE, wall_ns=60 * MS)
    b.sample(["main", "step"], 100).sample(["main", "step"], 0, BLOCKED, wall_ns=50 * MS)
    for state in (RUNNABLE, BLOCKED):
        b.sample(["main", "rare"], 10).sample(["main", "rare"], 0, state, wall_ns=5 * MS)
    b.sample(["main", "work"], 100).write()
    assert [(row["function"], row["state"], row["duration_s"])
            for row in report("--view", "stalls")["rows"]] == [
        ("fsync", "blocked", 0.08), ("work", "runnable", 0.06), ("rare", "running", 0.03)]


def test_a_sleep_whose_rows_do_not_meet_is_saved_as_one():
    sizes = []
    for jitter_ns in (0, MS // 10):
        b = Builder()
        for n in range(5000):
            b.sample(["nap"], 1, BLOCKED, woke=False, at_ns=n * MS + n % 3 * jitter_ns)
        b.write()
        assert report()["summary"]["blocked_s"] == 5
        sizes.append(Path("cgattach.cgp").stat().st_size)
    assert sizes[0] == sizes[1]


def test_heat(terminal):
    uneven().write()
    assert "weightless" not in terminal.view().expect("5", r"1 heavy.*2 light.*\n +75.0%.* 25.0%")


def test_timeline_has_holes_only_for_pauses(terminal):
    """Its 56 columns are 0.25 ms each. Rows leave gaps of 0.8 ms, overlap, and pause for 5 ms."""
    b = Builder()
    for at_us, wall_us, state in [(0, 200, RUNNING), (1000, 0, RUNNING), (2000, 1900, RUNNING),
                                  (3000, 1000, RUNNING), (4000, 200, BLOCKED),
                                  (5000, 1000, BLOCKED), (11000, 3000, RUNNING)]:
        b.sample(["main", f"at{at_us}"], 1 + wall_us // 2000, state, wall_ns=wall_us * 1000,
                 at_ns=at_us * 1000)
    b.write()
    terminal.view().expect("6", r"^> 100 +app +█{16}·{8} {20}█{12}$")
    terminal.expect("Right Right Enter", r"^> +at0\n +main$")
