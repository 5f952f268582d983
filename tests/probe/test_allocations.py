"""--alloc counts each allocation once, charges it to its caller, and leaves the target unharmed."""

import signal

import pytest

from heap_probing import EVERY_STACK, amounts, assert_totals, heap, record_orders, totals
from probing import counts, footprint, order, patched_modules, script
from recording import (attach, finish, interrupt, launch, read_line, ready, stacks, states,
                       stop_recorder)
from support import build, cgattach, marked_line, need, report, run, wait_until

pytestmark = pytest.mark.safety
FLOOD = 500000  # more stacks than a ring holds
MIB = 1 << 20


def assert_known_allocations(rounds):
    blocks, sizes = amounts("allocs"), amounts("alloc-bytes")
    assert (blocks["allocate"], sizes["allocate"]) == (rounds // 25, rounds // 25 * 64)
    assert (blocks["leak"], sizes["leak"]) == (40, 40000)
    assert sum(blocks.values()) == rounds // 25 + 40 + 4  # pthread_create makes one a thread
    assert_totals(allocations=sum(blocks.values()), allocated_bytes=sum(sizes.values()),
                  lost_stacks=0)


def test_four_threads_launched(ordinary_user):
    launch(*EVERY_STACK, "--", build("calls.c"), 1000000)
    assert_known_allocations(1000000)


def test_four_threads_attached(start):
    target = start(build("calls.c"), 100000, "stop")
    wait_until(lambda: states(target.pid) == {"T"}, "the target to stop")
    recorder = attach(start, target.pid, *EVERY_STACK)
    target.send_signal(signal.SIGCONT)
    finish(target)
    finish(recorder)
    assert_known_allocations(100000)


def test_sampled_estimates(start):
    """Some 16,000 stacks of each lesser size put 5% beyond four standard deviations."""
    record_orders(start, heap(start), ["--alloc", "--alloc-interval", 65536], "mix 1000")
    blocks = {"small": 4096000, "medium": 64000, "large": 1000}
    assert_totals(allocations=sum(blocks.values()), allocated_bytes=3000 * MIB)
    assert amounts("alloc-bytes") == pytest.approx(dict.fromkeys(blocks, 1000 * MIB), rel=0.05)
    assert amounts("allocs") == pytest.approx(blocks, rel=0.05)


def test_default_interval_has_exact_totals_and_sizes(start):
    record_orders(start, heap(start), ["--alloc"], "mix 10", "keep 7")
    assert_totals(allocations=41617, allocated_bytes=30 * MIB + 700)
    classes = [row for row in report("--view", "sizes")["rows"] if row["allocations"]]
    assert [(row["allocations"], row["bytes"]) for row in classes] == [
        (7, 700), (20480, 20480 * 192), (20480, 20480 * 320), (640, 10 * MIB), (10, 10 * MIB)]


def test_cost_is_on_the_line_of_the_call(start):
    record_orders(start, heap(start), EVERY_STACK, "churn 9")
    lines = report("--view", "lines", "--metric", "alloc-bytes")["rows"]
    assert [(row["function"], row["line"], row["self"]) for row in lines if row["self"]] == [
        ("churn", marked_line("heap.c", "the line that churns"), 9 * 48)]


def test_calloc_in_a_growing_heap(start):
    record_orders(start, heap(start), EVERY_STACK, "zeroed 100")
    assert_totals(allocations=100, allocated_bytes=1000000, notes=[])


def test_deep_stacks(start):
    """The second stack may be too deep to be copied whole, but its leaf must be right."""
    record_orders(start, heap(start), EVERY_STACK, "descend 30", "descend 10000")
    assert amounts("allocs") == {"keep": 2}
    assert any(";main;" in stack and stack.endswith(";keep") and stack.count(";descend") == 30
               for stack in stacks("--metric", "allocs"))
    assert_totals(allocations=2, allocated_bytes=200)


def test_stacks_of_a_coroutine_and_a_signal_handler(start):
    record_orders(start, heap(start), EVERY_STACK, "coroutine 1", "churn 20", "handler 300",
                  "churn 4000")
    assert_totals(allocations=4321, allocated_bytes=4321 * 48)
    assert amounts("allocs") == {"churn": 4321}


@pytest.mark.parametrize("allocator", ["glibc", "static"])
def test_guard_page_inside_a_stack(start, allocator):
    record_orders(start, heap(start, allocator=allocator), EVERY_STACK, "carve 0", "carve 1")
    assert amounts("allocs")["churn"] == 22
    assert any(";main;" in stack and stack.endswith(";keep")
               for stack in stacks("--metric", "allocs"))


@pytest.mark.parametrize("on_side_stack", [0, 1])
def test_handler_that_interrupts_the_allocator(start, on_side_stack):
    record_orders(start, heap(start), EVERY_STACK, f"interrupt {on_side_stack}")
    assert_totals(allocations=1, heap_gaps=1, exact=False)


def test_short_threads_keep_their_own_allocations(start):
    record_orders(start, heap(start), EVERY_STACK, "crews 30")
    rows = report("--metric", "allocs", "--view", "threads", "--focus", "churn_briefly",
                  "--min-percent", 0)["rows"]
    assert [row["self"] for row in rows if row["self"]] == [200] * 300


@pytest.mark.parametrize("follow, expected", [([], {"keep": 21}),
                                              (["--children"], {"keep": 21, "churn": 300})],
                         ids=["alone", "children"])
def test_forked_child(start, follow, expected):
    record_orders(start, heap(start), [*EVERY_STACK, *follow], "keep 1", "fork 300", "keep 20")
    assert amounts("allocs") == expected
    assert_totals(allocations=sum(expected.values()))


def test_with_a_timed_allocator_and_a_start():
    launch(*EVERY_STACK, "--time", "libc.so.6:malloc", "--start-at", "heap:begin", "--",
           build("heap.c"), input=script("churn 4000", "begin 1", "churn 20"))
    assert amounts("allocs") == {"keep": 1, "churn": 20}
    assert list(counts().values()) == [21]
    assert_totals(allocations=21, allocated_bytes=100 + 20 * 48)


def test_program_without_the_symbols_of_an_allocator():
    need("strip")
    run("strip", "-o", "stripped", build("heap.c", "-static"))
    assert "malloc" in launch("--alloc", "--", "./stripped", input="", status=125).stderr


@pytest.mark.parametrize("option", ["--alloc", "--leaks"])
def test_detach_leaves_no_trace(start, option):
    target = heap(start, "churn 1")
    before = footprint(target.pid)
    recorder = attach(start, target.pid, option)
    order(target, "churn 100")
    assert "libc.so.6" in patched_modules(target.pid)
    interrupt(recorder)
    assert footprint(target.pid) == before
    order(target, "forms", "release")
    finish(target)


def test_interval_must_be_a_size():
    words = cgattach("--alloc", "--alloc-interval", "often", "--", "true", status=125).stderr
    assert "often" in words


def begin_flood(target):
    target.stdin.write(script(f"flood {FLOOD}"))
    target.stdin.flush()
    assert read_line(target.stdout) == "flooding"


def test_recorder_killed_in_a_flood(start):
    target = heap(start)
    recorder = attach(start, target.pid, *EVERY_STACK)
    begin_flood(target)
    finish(recorder, signal.SIGKILL, -signal.SIGKILL)
    assert read_line(target.stdout) == "ok"
    record_orders(start, target, EVERY_STACK, "keep 7")
    assert_totals(allocations=7, lost_stacks=0)


def test_recorder_stopped_for_a_flood(start):
    target = heap(start)
    recorder = attach(start, target.pid, *EVERY_STACK, rate=1)
    stop_recorder(recorder)
    begin_flood(target)
    assert read_line(target.stdout) == "ok"
    recorder.send_signal(signal.SIGCONT)
    interrupt(recorder)
    finish(target)
    found = totals()
    assert (found["allocations"], found["allocated_bytes"]) == (FLOOD, FLOOD * 48)
    assert 0 < found["lost_stacks"] < FLOOD


def guards(start, *words):
    if run(build("guards.c"), "fibers", "madvise", input="", status=None).returncode == 77:
        pytest.skip("MADV_GUARD_INSTALL needs Linux 6.13")
    return ready(start(build("guards.c"), *words))


@pytest.mark.parametrize("layout", ["threads", "fibers", "inside"])
@pytest.mark.parametrize("way", ["madvise", "syscall", "inline", "madvise early"])
def test_guard_pages_that_no_mapping_shows(start, layout, way):
    target = guards(start, layout, *way.split())
    recorder = attach(start, target.pid, *EVERY_STACK)
    assert finish(target)[0] == "done\n"
    finish(recorder)
    assert amounts("allocs")["churn"] == 1000
    found = stacks("--metric", "allocs")
    assert any(stack.endswith(";in_thread;churn") for stack in found) == (layout == "threads")
    if way != "inline":  # or the guards' removal goes unseen too
        assert any(stack.endswith("__libc_start_call_main;main;afterwards;churn")
                   for stack in found)


def test_guard_pages_after_the_recorder_was_killed(start):
    target = guards(start, "inside", "inline")
    finish(attach(start, target.pid, *EVERY_STACK), signal.SIGKILL, -signal.SIGKILL)
    assert finish(target)[0] == "done\n"
