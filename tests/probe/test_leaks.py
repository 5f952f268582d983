"""--leaks pairs frees with allocations: what is live, what made the peak, what was short-lived."""

import re
import signal
from pathlib import Path

import pytest

from heap_probing import amounts, assert_totals, heap, record_orders, totals
from probing import order, script
from recording import attach, interrupt, launch, read_line, stop_recorder
from support import build, cgattach, need, run, wait_until

pytestmark = pytest.mark.safety
# The bytes that each function of the fixtures asks for and keeps.
C_FORMS = {"by_malloc": 101, "by_calloc": 102, "by_realloc_of_null": 103, "by_growing": 300000,
           "by_shrinking": 104, "by_reallocarray": 2105, "by_memalign": 106, "by_valloc": 108,
           "by_aligned_alloc": 256, "by_posix_memalign": 107, "by_strdup": 12}
NEW_FORMS = {"by_new": 201, "by_array": 202, "by_nothrow": 203, "by_nothrow_array": 204,
             "by_aligned": 64, "by_aligned_array": 128, "by_aligned_nothrow": 192,
             "by_aligned_nothrow_array": 256, "for_sized_delete": 734}
SQL = """
create table t(n integer primary key, word text);
with recursive c(n) as (select 1 union all select n + 1 from c where n < 1000)
insert into t select n, printf('%x-%d', n * 7919, n) from c;
create index words on t(word);
select count(*), length(group_concat(upper(word))) from t where word like '%a%';
"""


def twice(amounts_of_one_round):
    return {name: 2 * amount for name, amount in amounts_of_one_round.items()}


def c_amounts(metric):
    """strdup is no allocator but a caller of one, under whichever name its library gives it."""
    return {"by_strdup" if "strdup" in name else name: amount
            for name, amount in amounts(metric).items()}


@pytest.mark.parametrize("allocator", ["glibc", "static", "musl", "jemalloc"])
def test_every_form_in_c(start, allocator):
    record_orders(start, heap(start, allocator=allocator), ["--leaks"], "forms", "release", "forms")
    blocks = {**dict.fromkeys(C_FORMS, 1), "by_empty_malloc": 1, "to_be_resized": 5}
    if allocator == "musl":  # the others only free, and return NULL
        blocks["by_resizing_to_zero"] = 1
    sizes = {**C_FORMS, "to_be_resized": 5000}
    live = {**C_FORMS, "to_be_resized": 1000}  # the block that realloc failed on
    assert c_amounts("allocs") == twice(blocks)
    assert c_amounts("alloc-bytes") == twice(sizes)
    assert c_amounts("live-bytes") == live
    allocations = 2 * sum(blocks.values())
    assert_totals(allocations=allocations, allocated_bytes=2 * sum(sizes.values()),
                  live_blocks=13, live_bytes=sum(live.values()), frees=allocations - 13,
                  foreign_frees=0, lost_stacks=0)


@pytest.mark.parametrize("allocator", ["glibc", "static", "jemalloc"])
def test_every_form_of_new(start, allocator):
    """The two exceptions are allocated inside a new that fails, so they may count or not."""
    target = heap(start, source="heap_new.cpp", allocator=allocator)
    record_orders(start, target, ["--leaks"], "forms", "release", "fail", "forms")
    blocks = {**dict.fromkeys(NEW_FORMS, 1), "for_sized_delete": 4}
    assert amounts("allocs", "--ignore", "fail") == twice(blocks)
    assert amounts("alloc-bytes", "--ignore", "fail") == twice(NEW_FORMS)
    assert amounts("live-bytes") == NEW_FORMS
    found = totals()
    assert 24 <= found["allocations"] <= 26
    assert not found["heap_gaps"] or allocator == "static"  # its unwinder allocates too
    assert 0 <= found["allocated_bytes"] - 2 * sum(NEW_FORMS.values()) < 1000
    assert (found["live_blocks"], found["live_bytes"]) == (12, sum(NEW_FORMS.values()))


@pytest.mark.parametrize("new, delete", [("noinline", "noinline"), ("noinline", "always_inline"),
                                         ("always_inline", "noinline")])
def test_operators_that_add_a_header(start, new, delete):
    target = heap(start, source="heap_new.cpp",
                  flags=[f"-DNEW_IS={new}", f"-DDELETE_IS={delete}", "-w"])
    record_orders(start, target, ["--leaks"], "pair", "pair", last_order="pair")
    assert_totals(allocations=2, frees=2, short_lived=2, live_blocks=0, foreign_frees=0)


def test_four_threads():
    launch("--leaks", "--", build("calls.c"), 100000)
    live = amounts("live-bytes")
    assert live["leak"] == 40000 and "allocate" not in live
    assert amounts("short-lived") == {"allocate": 4000}
    assert_totals(live_bytes=sum(live.values()), short_lived=4000, lost_stacks=0)


CLIMB = dict(allocations=210, frees=160, peak_bytes=500000, live_bytes=360000, live_blocks=50,
             short_lived=52, foreign_frees=0)


def test_peak_and_short_lived(start):
    """The newest block of each run that is released is short-lived too."""
    record_orders(start, heap(start), ["--leaks"], "climb")
    assert amounts("peak-bytes") == {"slope": 300000, "summit": 200000}
    assert amounts("live-bytes") == {"slope": 300000, "valley": 60000}
    assert amounts("short-lived") == {"churn": 50, "foothill": 1, "summit": 1}
    assert_totals(**CLIMB)


def test_totals_are_exact_when_stacks_are_sampled(start):
    record_orders(start, heap(start), ["--leaks", "--alloc-interval", 100000], "climb")
    assert_totals(**CLIMB)


def test_stacks_of_a_long_run_come_to_be_sampled(start):
    """The 2,000 sampled stacks stand for equal blocks, so their sum has little sampling error."""
    record_orders(start, heap(start), ["--leaks"], "keep 1000", "churn 400000")
    assert_totals(allocations=401000, frees=400000, live_bytes=100000, lost_stacks=0)
    assert 100000 < totals()["samples"] < 200000
    assert amounts("live-bytes") == {"keep": 100000}
    assert amounts("allocs") == pytest.approx({"keep": 1000, "churn": 400000}, rel=0.05)


def test_blocks_freed_by_another_thread(start):
    record_orders(start, heap(start, "hire"), ["--leaks"], "keep 20000", "delegate 7")
    assert amounts("live-bytes") == {"keep": 700}
    assert_totals(frees=19993, foreign_frees=0, live_blocks=7, peak_bytes=2000000)


def test_blocks_from_before_the_attach(start):
    record_orders(start, heap(start, "keep 300"), ["--leaks"], "keep 20", "release 100", "keep 1")
    assert_totals(allocations=21, frees=20, foreign_frees=200, live_blocks=1, live_bytes=100,
                  peak_bytes=2000)


def test_recorder_stopped_for_a_flood(start):
    """Frees cannot be left out, so nothing more is counted until there is room again."""
    target = heap(start, "churn 1")
    recorder = attach(start, target.pid, "--leaks", rate=1)
    order(target, "keep 5")
    stop_recorder(recorder)
    order(target, "churn 500000")
    recorder.send_signal(signal.SIGCONT)
    interrupt(recorder)
    found = totals()
    assert found["heap_gaps"] and not found["exact"] and found["allocations"] < 500000


def test_recording_that_ends_with_a_full_ring(start):
    target = heap(start)
    recorder = attach(start, target.pid, "--leaks", "--alloc-interval", 0)
    order(target, "keep 5")
    target.stdin.write(script("flood 5000000"))
    target.stdin.flush()
    assert read_line(target.stdout) == "flooding"
    interrupt(recorder)
    assert amounts("live-bytes")["keep"] == 500
    assert_totals(heap_gaps=0, lost_stacks=0)


def test_pause_forgets_the_live_blocks(start):
    target = heap(start)
    recorder = attach(start, target.pid, "--leaks")
    order(target, "keep 300")
    cgattach("ctl", target.pid, "pause")
    order(target, "release 20", "churn 4000")
    cgattach("ctl", target.pid, "resume")
    order(target, "release", "keep 1")
    interrupt(recorder)
    assert amounts("live-bytes") == {"keep": 100}
    assert_totals(allocations=301, frees=0, foreign_frees=20, live_blocks=1, live_bytes=100)


def test_rotation_forgets_the_live_blocks(start):
    def parts():
        return sorted(Path().glob("cgattach.0*.cgp"))
    target = heap(start)
    recorder = attach(start, target.pid, "--leaks", "--rotate", "100ms")
    order(target, "keep 20")
    goal = len(parts()) + 2  # the next one may have been begun before the order
    wait_until(lambda: len(parts()) >= goal, "a rotation")
    order(target, "release")
    interrupt(recorder)
    found = [totals(part) for part in parts()]
    assert [sum(part[name] for part in found)
            for name in ("allocations", "frees", "foreign_frees")] == [20, 0, 20]
    assert found[-1]["live_bytes"] == 0


def test_sqlite_agrees_with_valgrind():
    need("sqlite3", "valgrind")
    command = ["sqlite3", "-batch", "-init", "/dev/null", ":memory:"]
    peer = run("valgrind", "--run-libc-freeres=no", "--undef-value-errors=no",
               "--read-inline-info=no", *command, input=SQL)
    figures = re.search(r"in use at exit: (\d+) bytes in (\d+) blocks.*?(\d+) allocs \d+ frees "
                        r"(\d+) bytes", peer.stderr.replace(",", ""), re.S).groups()
    assert launch("--leaks", "--", *command, input=SQL).stdout == peer.stdout
    names = ["live_bytes", "live_blocks", "allocations", "allocated_bytes"]
    assert_totals(**dict(zip(names, map(int, figures))), lost_stacks=0)
