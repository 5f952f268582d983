"""--time, --frame, --start-at and --stop-at, against the target's own clock."""

from collections import defaultdict

import pytest

from probing import call_rows, each
from recording import cost_if_any, launch, rows, share, summary
from support import build, report

NAMES = ["uneven", "sleeps", "outer", "inner", "recursive", "tail_caller", "may_jump", "jumped_to"]


def assert_between(value, least, most, calls=1, tolerance=0.01):
    """The slack is for the clocks' rates, and for the probes' cost, which is subtracted."""
    slack = 20e-6 + 2e-6 * calls
    assert least * (1 - tolerance) - slack <= value <= most * (1 + tolerance) + slack


def timed_calls(*names):
    """For each function, the times inside its calls and those around them, both sorted."""
    notes = defaultdict(list)
    output = launch(*each("--time", *names), "--", build("timed.c"), "calls").stdout
    for line in output.splitlines():
        name, inside, around = line.split()
        notes[name].append((float(inside), float(around)))
    return {name: [sorted(column) for column in zip(*pairs)] for name, pairs in notes.items()}


def test_times_agree_with_the_targets_clock():
    truth = timed_calls(*NAMES)
    found = call_rows()
    for name in NAMES:
        inside, around = truth[name]
        assert_between(found[name]["inclusive_s"], sum(inside), sum(around), len(inside))
        assert_between(found[name]["max_s"], inside[-1], around[-1])
        if name != "recursive":
            assert found[name]["timed_calls"] == len(inside), name
            assert_between(found[name]["min_s"], inside[0], around[0])
            assert_between(found[name]["mean_s"], sum(inside) / len(inside),
                           sum(around) / len(around))

    inside, around = truth["uneven"]  # p99 comes from a histogram, and is about the third longest
    assert_between(found["uneven"]["p99_s"], inside[-3], around[-2], tolerance=0.25)
    assert [found[name]["calls"] for name in NAMES] == [200, 4, 4, 8, 20, 4, 4, 4]
    assert found["may_jump"]["timed_calls"] == 2

    for name in ["uneven", "sleeps", "inner", "recursive", "tail_caller"]:
        assert_between(found[name]["exclusive_s"], *map(sum, truth[name]), found[name]["calls"])
    (outer_inside, outer_around), (inside, around) = truth["outer"], truth["inner"]
    assert_between(found["outer"]["exclusive_s"], sum(outer_inside) - sum(around),
                   sum(outer_around) - sum(inside), 12, tolerance=0.02)


def test_counted_function_has_no_measured_time():
    launch("--count", "tiny", "--time", "leak", "--", build("calls.c"), 100)
    found = call_rows()
    assert found["tiny"].get("mean_s") is None and not found["tiny"].get("timed_calls")
    assert found["leak"]["timed_calls"] == 40
    assert found["leak"]["max_s"] >= found["leak"]["mean_s"] > 0


def test_frames_find_a_rare_lag():
    output = launch("--frame", "next_frame", "--", build("timed.c"), "frames").stdout
    clock = [tuple(map(float, line.split())) for line in output.splitlines()]
    frames = sorted(report("--view", "frames")["rows"], key=lambda row: row["index"])
    assert len(frames) == len(clock) - 1 == 59
    for frame, (before, after), (next_before, next_after) in zip(frames, clock, clock[1:]):
        assert_between(frame["duration_s"], next_before - after, next_after - before)
    for frame, following in zip(frames, frames[1:]):
        assert following["start_s"] == pytest.approx(frame["start_s"] + frame["duration_s"],
                                                     abs=1e-5)
    began, taken = frames[37]["start_s"], frames[37]["duration_s"]
    assert share("lag", "--from", f"{began:.6f}", "--to", f"{began + taken:.6f}") > 80
    assert cost_if_any("lag", "--to", f"{began:.6f}", beside="usual_work") < 20


def test_spans_of_threads_that_follow_one_another():
    output = launch("--frame", "next_frame", "--time", "usual_work", "--", build("timed.c"),
                    "relay").stdout
    tids = [int(line) for line in output.split()]
    for view, others in ("frames", 0), ("slow-calls", 1):
        spans = sorted(report("--view", view)["rows"], key=lambda row: row["start_s"])
        assert tids and len(spans) == len(tids) + others
        # A thread that no tick has seen is not in the profile.
        assert all(span["tid"] in (tid, None) for span, tid in zip(spans, tids))
        assert any(span["tid"] for span in spans)


def test_only_the_phase_is_sampled():
    output = launch("--start-at", "begin", "--stop-at", "end", "--", build("timed.c"),
                    "phases").stdout
    found = rows("--metric", "wall")
    assert "usual_work" in found and "lag" not in found
    assert summary("--metric", "wall")["total"] < float(output) + 0.03
