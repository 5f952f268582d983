"""User and system time, what sampling took, and the notes that follow from them."""

import pytest

from profiles import BLOCKED, MS, Builder, shop
from support import cgattach, report

SPLIT = dict(user_ns=700 * MS, system_ns=300 * MS, taken_ns=250 * MS)


def figures(*args):
    summary = report(*args)["summary"]
    return summary["user_s"], summary["system_s"], summary["slowdown_pct"]


def test_figures_are_of_the_whole_recording():
    shop(**SPLIT).write()
    assert figures() == figures("--focus", "light", "--metric", "wall") == (0.7, 0.3, 20)
    assert "user 700 ms, system 300 ms (30% system)" in cgattach("report").stdout


def test_nothing_is_invented_for_an_older_profile():
    shop().write()
    assert figures() == (None, None, None)
    assert "system" not in cgattach("report").stdout


@pytest.mark.parametrize("merged", [0, 12])
def test_overview_fits_80_columns(terminal, merged):
    shop(user_ns=12_300_000, system_ns=45_600_000, interval_ns=MS // 10, duration_ns=78_900_000,
         ticks=788, merged=merged).write()
    rate = "9987 Hz" if merged else "9987 Hz reached of 10000 Hz"
    terminal.view().wait_for(rf"Running.*\n.* 78.9 ms, user 12.3 ms, system 45.6 ms, {rate}\n"
                             r".*incomplete.*\n.*Hottest functions")


@pytest.mark.parametrize("other, expected", [
    (shop(**SPLIT), (1.4, 0.6, 20)),
    (shop(), (None, None, None)),
    (Builder().sample(["nap"], 5, BLOCKED), (0.7, 0.3, 20)),
], ids=["alike", "older", "idle"])
def test_merge(other, expected):
    shop(started_us=1, **SPLIT).write("a.cgp")
    other.write("b.cgp")
    for order in (["a.cgp", "b.cgp"], ["b.cgp", "a.cgp"]):
        cgattach("merge", *order, "-o", "cgattach.cgp")
        assert figures() == expected


@pytest.mark.parametrize("cpu_ms, fields, note", [
    (900, dict(taken_ns=100 * MS),
     "Sampling slowed the target by about 10%. A lower --rate may help."),
    (950, dict(taken_ns=50 * MS), None),
    (20, dict(taken_ns=9 * MS), None),
    (100, dict(taken_ns=99 * MS, duration_ns=10_000 * MS), None),
    (400, dict(user_ns=100 * MS, system_ns=300 * MS),
     "75% of the CPU time is system time. Record with --kernel to see where."),
    (400, dict(user_ns=100 * MS, system_ns=300 * MS, mode="snapshot, kernel"), None),
    (400, dict(user_ns=200 * MS, system_ns=200 * MS), None),
    (99, dict(system_ns=99 * MS), None),
    (100, dict(unseen_cpu_ns=40 * MS), "cgattach could not sample during 40% of the CPU time; "
     "neighbouring samples carry that time."),
    (100, dict(unseen_cpu_ns=39 * MS), None),
])
def test_notes(cpu_ms, fields, note):
    Builder(**fields).sample(["main"], cpu_ms).write()
    assert report()["summary"]["notes"] == ([note] if note else [])
