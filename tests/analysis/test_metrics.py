"""Allocations, events and memory in reports, exports, comparisons and merges."""

import json
import sqlite3

import pytest

import export_readers as readers
from profiles import Builder, shop, store
from support import build, cgattach, marked_line, report

MIB = 1 << 20
SELF = {
    "alloc-bytes": dict(load=4_096_000, log=MIB, parse=640_000),
    "allocs": dict(parse=10_000, load=1000, log=1),
    "live-bytes": dict(load=409_600),
    "peak-bytes": dict(load=4_096_000, log=MIB),
    "short-lived": dict(parse=10_000),
    "page-faults": dict(load=1000),
    "cycles": dict(parse=3 * 10 ** 9, load=10 ** 9),
}


def costs(*args):
    return {row["function"]: (row["self"], row["total"]) for row in report(*args)["rows"]}


def own(*args):
    return {name: cost for name, (cost, _) in costs(*args).items() if cost}


def text(*args):
    return cgattach("report", *args).stdout


def refusal(*args):
    return cgattach(*args, status=125).stderr


def test_every_metric_in_its_unit():
    store().write()
    for metric, expected in SELF.items():
        assert own("--metric", metric) == expected
        summary = report("--metric", metric)["summary"]
        unit = ("bytes" if "bytes" in metric else
                "allocations" if metric in ("allocs", "short-lived") else "events")
        assert (summary["unit"], summary["total"]) == (unit, sum(expected.values()))
        assert summary["exact"] == (metric != "cycles")
    for view in ["tree", "bottom-up", "callers", "lines", "files", "modules", "threads"]:
        assert "3.91 MiB" in text("--metric", "peak-bytes", "--view", view, "--focus", "load")
    for view, line in [("source", "page[0] = 1"), ("asm", "movb")]:
        (row,) = [row for row in text("--metric", "page-faults", "--view", view, "--function",
                                      "load").splitlines() if row.startswith("100.0%")]
        assert "1,000" in row and line in row


def test_flat_has_the_other_metrics_and_the_figures():
    store().write()
    (main,) = [row for row in report()["rows"] if row["function"] == "main"]
    assert (main["self_allocs"], main["total_allocs"], main["total_live_bytes"],
            main["total_page_faults"]) == (0, 11_000, 409_600, 1000)
    for line in ["Allocated 5.52 MiB in 11,001 allocations (exact)",
                 "Still live 400 KiB in 100 blocks; peak 4.91 MiB at 495 ms (exact)",
                 "Freed 10,901 blocks, 10,000 short-lived; 3 frees of earlier blocks ignored",
                 "Page faults 1,000 (exact)", "Faults (exact), Cycles (estimated)."]:
        assert line + "\n" in text()


def test_estimates_are_marked_and_scaled_to_the_exact_total():
    store(every=10, lost_stacks=7, lost_events=5).write()
    whole = text("--metric", "allocs")
    assert "Allocations 11,001, exact; rows estimated from 1100 samples" in whole
    assert "7 of the allocations' stacks" in whole and "5 of the events' samples" in whole
    assert "Page faults 1,000 (estimated)" in whole
    assert own("--metric", "allocs") == dict(parse=10_001, load=1000)
    assert "Allocations 1,000, estimated from 100 samples" in text("--metric=allocs", "--to=500ms")
    assert "estimated" in cgattach("export", "--format=folded", "--metric=allocs").stderr


def test_nothing_is_called_exact_once_allocations_were_missed():
    store(heap_gaps=1).write()
    whole = text("--metric", "allocs")
    assert "Allocations 11,001, incomplete" in whole and "11,001 allocations (incomplete)" in whole
    assert "exact" not in whole.replace("aults 1,000 (exact)", "").replace("Faults (exact)", "")
    assert "incomplete" in text("--view", "sizes")


def test_margins_follow_the_weights():
    """Half of the bytes are in 100 samples, and half in large blocks, which are never missed."""
    profile = Builder(alloc_interval=32768)
    profile.allocate(["small"], 0, 32, 102_400, every=1024)
    profile.allocate(["large"], 0, 1 << 20, 3)
    profile.write()
    margins = [row["self_margin_pct"] for row in report("--metric=alloc-bytes")["rows"]]
    assert margins == pytest.approx([5.2, 5.2], abs=0.1)


def test_an_unfinished_recording_has_one_total():
    profile = store(finished=0)
    profile.allocate(["main"], 0, 8, 999, every=1000)
    profile.write()
    whole = text("--metric", "allocs")
    assert "Allocations 12,000, exact" in whole and "12,000 allocations (exact)" in whole


def test_missing_stacks_never_pass_for_exact():
    profile = store()
    profile.allocate(["main"], 0, 8, 999, every=1000)
    profile.write()
    summary = report("--metric", "allocs")["summary"]
    assert (summary["total"], summary["exact"]) == (12_000, False)


def test_filters():
    store().write()
    assert own("--metric=allocs", "--from=250ms", "--to=750ms") == dict(load=500, parse=5000)
    assert own("--metric=peak-bytes", "--thread=logger") == dict(log=MIB)
    assert own("--metric=cycles", "--ignore=parse") == dict(load=10 ** 9)
    assert "use alloc-bytes" in refusal("report", "--metric=live-bytes", "--from=1ms")
    assert "total_live_bytes" not in report("--from=1ms")["rows"][0]


def test_sizes_and_memory():
    store().write()

    def sizes(*args):
        return [(row["min_bytes"], row["max_bytes"], row["allocations"], row["bytes"])
                for row in report("--view=sizes", *args)["rows"]]
    assert sizes() == [(64, 127, 10_000, 640_000), (4096, 8191, 1000, 4_096_000),
                       (MIB, 2 * MIB - 1, 1, MIB)]
    assert sizes("--focus=load") == sizes()[1:2]
    rows = report("--view=memory")["rows"]
    assert sum(row["allocs_per_s"] * row["duration_s"] for row in rows) == pytest.approx(11_001)
    assert (rows[0]["resident_bytes"], rows[-1]["resident_bytes"], rows[-1]["live_bytes"]) == (
        2 * MIB + 409_600, 2 * MIB + 4_096_000, 409_600)


def test_what_was_not_recorded_names_its_option():
    shop().write()
    store().write("store.cgp")
    for words, option in [(["report", "--metric=allocs"], "--alloc"),
                          (["report", "--view=sizes"], "--alloc"),
                          (["view", "--metric=peak-bytes"], "--leaks"),
                          (["export", "--format=pprof", "--metric=cycles"], "--event cycles")]:
        assert refusal(*words).endswith(f"was not recorded; record with {option}\n")
    assert "cgattach.cgp: allocs was not" in refusal("compare", "store.cgp", "cgattach.cgp",
                                                     "--metric=allocs")


def test_profile_without_counters_of_zero_or_readings_of_memory():
    shop().write()
    expected = report()
    with sqlite3.connect("cgattach.cgp") as db:
        db.execute("DELETE FROM counters WHERE value = 0")
    assert report() == expected
    assert "no readings of memory" in text("--view=memory")


@pytest.mark.parametrize("every", [1, 7])
def test_exports_agree_with_the_report(every):
    store(every=every).write()
    one_pprof = readers.export("pprof")
    one_callgrind = readers.export("callgrind")
    for metric in ["live-bytes", "cycles"] if every == 1 else ["alloc-bytes", "allocs"]:
        rows, in_bytes = costs("--metric", metric), "bytes" in metric
        expected = sum(cost for cost, _ in rows.values()), rows
        event = metric.replace("-", "_")
        assert readers.read_pprof(one_pprof, f"-sample_index={metric}",
                                  unit="B" if in_bytes else "count") == expected
        assert readers.read_callgrind(one_callgrind, f"--show={event}",
                                      f"--sort={event}") == expected
        assert readers.read_speedscope(readers.export("speedscope", "--metric", metric),
                                       "bytes" if in_bytes else "none") == expected
        folded = readers.export("folded", "--metric", metric).read_text().splitlines()
        assert {line.split(";")[-1].split()[0]: int(line.split()[-1])
                for line in folded} == own("--metric", metric)


def test_pictures_have_the_unit():
    store().write()
    for kind in ["dot", "svg"]:
        picture = readers.export(kind, "--metric=alloc-bytes").read_text()
        assert "70.8% (3.91 MiB)" in picture and "Allocated bytes 5.52 MiB, exact" in picture


def runs(name, count=3, **options):
    paths = [f"{name}{n}.cgp" for n in range(count)]
    for n, path in enumerate(paths):
        store(started_us=n + 1, ending="exited with status 0", command=name, **options).write(path)
    return paths


def compare(*args, **options):
    return json.loads(cgattach("compare", "--format=json", *args, **options).stdout)


def test_compare_runs_without_any_variance():
    sides = [*runs("old"), "--vs", *runs("new", parsed=10_100, leaked=101)]
    found = compare(*sides, "--metric=allocs")
    summary, first = found["summary"], found["rows"][0]
    assert (summary["unit"], summary["before"], summary["after"], summary["verdict"],
            summary["exact"]) == ("allocations", 11_001, 11_101, "more", True)
    assert summary["elapsed"]["before"] == 1
    assert (first["function"], first["cause"], first["effect"]) == ("parse", True, 100)
    assert [row["function"] for row in found["rows"] if row["self_significant"]] == ["parse"]
    leak = cgattach("compare", *sides, "--metric=live-bytes", "--fail-above=0.5", status=1)
    assert "Live bytes 400 KiB -> 404 KiB, +1.0%" in leak.stdout
    assert "Cause: load has more (+1.0%) and accounts for +4.00 KiB." in leak.stdout
    assert "Elapsed  1.00 s -> 1.00 s" in leak.stdout
    assert compare(*sides, "--metric=page-faults")["summary"]["verdict"] == "within noise"
    for kind in ["dot", "svg"]:
        picture = cgattach("compare", *sides, "--metric=live-bytes", "--format", kind).stdout
        assert "400 KiB → 404 KiB" in picture and "Red is more" in picture


def test_leak_gate():
    tight, leaky = runs("tight", 6, leaked=0), runs("leaky", leaked=1)
    gate = ["compare", "--metric=live-bytes", "--fail-above=0", *tight[:3], "--vs"]
    for kind in ["text", "csv", "dot", "svg"]:
        result = cgattach(*gate, *tight[3:], "--format", kind)
        assert "0 B -> 0 B" in result.stdout + result.stderr and "nan" not in result.stdout
    assert "New: load (4.00 KiB)" in cgattach(*gate, *leaky, status=1).stdout


def test_compare_records_what_it_needs():
    calls = build("calls.c")
    commands = ["--runs=2", "--cmd", f"{calls} 1000", "--cmd", f"{calls} 50000"]
    found = compare(*commands, "--metric=allocs", "--alloc-interval=0")
    (row,) = [row for row in found["rows"] if row["function"] == "allocate"]
    assert (row["before"], row["after"], row["cause"]) == (40, 2000, True)
    assert "is not a size" in refusal("compare", *commands, "--alloc-interval=x")
    assert "--leaks and other" in refusal("compare", "a.cgp", "b.cgp", "--leaks")


def test_merge():
    cgattach("merge", *runs("run"), "-o", "cgattach.cgp")
    for metric, expected in SELF.items():
        assert own("--metric", metric) == {name: 3 * cost for name, cost in expected.items()}
    assert "11,001" not in text() and "the peaks add up to 14.7 MiB (exact)" in text()
    assert "no time order" in refusal("report", "--view=memory")

    store(every=10, started_us=9).write("sampled.cgp")
    said = cgattach("merge", "run0.cgp", "sampled.cgp", "-o", "mixed.cgp").stderr
    assert "sampled.cgp differs" in said
    assert own("mixed.cgp", "--metric=allocs") == dict(parse=20_001, load=2000, log=1)
    assert not report("mixed.cgp", "--metric=allocs")["summary"]["exact"]
    assert "record with --leaks" in refusal("report", "mixed.cgp", "--metric=live-bytes")


def test_summary_of_a_recording():
    def place(mark):
        return f"calls.c:{marked_line('calls.c', mark)}"
    summary = cgattach("--no-tui", "--leaks", "--", build("calls.c"), 100_000).stderr
    allocated, live = summary.split("by your own lines (exact; --metric ")[1:]
    assert " allocations (exact)\nStill live " in summary and " of earlier blocks" in summary
    assert allocated.splitlines()[2].split()[1:] == ["250", "KiB", place("malloc(64)"), "allocate"]
    assert live.splitlines()[2].split()[1:] == ["39.1", "KiB", place("malloc(1000)"), "leak"]
