"""Probes take little address space, and more as they need it."""

import random
import resource
import signal
import time

import pytest

from heap_probing import EVERY_STACK, amounts, totals
from probing import call_rows, each, footprint, mappings, reads_filters
from recording import as_root, attach, finish, interrupt, launch, ready, summary, tell
from support import CGATTACH, build, report, run

pytestmark = pytest.mark.safety
TIMED = each("--time", "hungry:leaf", "hungry:descend")
MIB = 1 << 20
every_kind = pytest.mark.parametrize(
    "options", [["--count", "hungry:*"], TIMED, ["--alloc"], ["--leaks", *TIMED]],
    ids=["count", "time", "alloc", "leaks"])


@pytest.fixture
def usual_memlock():
    """Sets RLIMIT_MEMLOCK to the usual 8 MiB. Under a higher limit any mlockall would pass."""
    soft, hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    if 0 <= hard < 8 * MIB:
        pytest.skip("the hard RLIMIT_MEMLOCK is below the usual 8 MiB")
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (8 * MIB, hard))
    yield
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (soft, hard))


def run_words(words, *options, **others):
    output = launch(*options, "--", build("hungry.c"), *words.split(), **others).stdout
    assert output.endswith("done\n")
    return output


def calls_and_timed(name):
    row = call_rows()[name]
    return row["calls"], row.get("timed_calls") or 0


def peaks(output):
    return [int(word) * 1024 for word in output.split()[:2]]


def shared_mappings(pid):
    return [mapping for mapping in mappings(pid) if "memfd:cgattach" in mapping[3]]


@every_kind
def test_probes_start_with_little_address_space(options):
    bare, _ = peaks(run(build("hungry.c"), "peak").stdout)
    probed, _ = peaks(run_words("peak", *options))
    assert probed - bare < 0.6 * MIB


@every_kind
@pytest.mark.parametrize("words", ["lock calls deep", "calls deep lock"])
def test_mlockall_within_the_usual_limit(options, words, ordinary_user, usual_memlock):
    run_words(words, *options)
    if "--time" in options:
        assert calls_and_timed("leaf") == (50000, 50000)
    elif "--alloc" in options:
        assert 50000 <= totals()["allocations"] < 50010


@as_root
def test_mlockall_makes_little_resident():
    _, bare = peaks(run(build("hungry.c"), "lock", "calls", "peak").stdout)
    _, probed = peaks(run_words("lock calls peak", *TIMED))
    assert probed - bare < MIB


@every_kind
def test_lowered_address_space_limit(options):
    run_words("limit calls deep", *options)
    if "--time" in options:
        assert calls_and_timed("descend") == (2000, 2000)


@pytest.mark.parametrize("before", ["stacks", "stacks sandbox"])
def test_growth_loses_nothing(before, either_user):
    """With its stacks the program is too large for mlockall, so no room is kept for that."""
    run_words(f"{before} threads deep calls", *TIMED, *EVERY_STACK)
    assert calls_and_timed("leaf") == (53000, 53000)
    assert calls_and_timed("descend") == (2000, 2000)
    assert amounts("allocs")["leaf"] == 53000 and totals()["lost_stacks"] == 0


def test_ring_of_slow_calls_grows():
    run_words("calls", "--frame", "hungry:leaf")
    assert len(report("--view", "frames")["rows"]) == 49999


def test_parent_and_child_grow_apart():
    run_words("deep threads fork threads", "--children", *TIMED)
    assert calls_and_timed("leaf") == (9000, 9000)


@pytest.mark.parametrize("option", ["--count", "--time"])
def test_counts_stay_exact_without_room(option):
    run_words("full threads", option, "hungry:leaf")
    calls, timed = calls_and_timed("leaf")
    assert calls == 3000 and timed < 3000
    notes = summary("--view", "calls")["notes"]
    assert any("no more memory" in note for note in notes) == (option == "--time")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_all_shared_memory_is_unmapped(start, ending):
    target = ready(start(build("hungry.c"), "threads", "wait", "threads", "wait", "threads"))
    recorder = attach(start, target.pid, "--time", "hungry:*")
    tell(target)
    ready(target)
    assert len(shared_mappings(target.pid)) > 2
    finish(recorder, ending, 0 if ending == signal.SIGINT else -ending)
    if ending == signal.SIGKILL:
        interrupt(attach(start, target.pid, "--count", "hungry:leaf"))
    assert not shared_mappings(target.pid) and not footprint(target.pid)[0]
    assert finish(target)[0] == "done\n"


def test_killed_while_it_grows(start):
    chance = random.Random(1)
    for _ in range(10):
        target = ready(start(build("hungry.c"), "wait", "deep", "threads", "calls"))
        recorder = attach(start, target.pid, *TIMED, *EVERY_STACK)
        tell(target)
        time.sleep(chance.uniform(0, 0.03))
        finish(recorder, signal.SIGKILL, -signal.SIGKILL)
        assert finish(target)[0] == "done\n"


def test_growth_under_a_filter_that_we_share(ordinary_user):
    """As in a container. The calls that enlarge the mapping then get a seccomp dry run."""
    run(build("policed.c"), "kill:acct", "--", CGATTACH, "--no-tui", *TIMED, "--",
        build("hungry.c"), "threads")
    assert calls_and_timed("leaf") == (3000, 3000)


def added_address_space(words, *options):
    bare, _ = peaks(run(build("hungry.c"), *words.split(), "peak").stdout)
    return peaks(run_words(f"{words} peak", *options))[0] - bare


@as_root
@reads_filters
def test_filter_that_allows_growth_gets_no_reserve():
    assert added_address_space("lenient", *TIMED) < 0.6 * MIB
    run_words("lenient threads", *TIMED)
    assert calls_and_timed("leaf") == (3000, 3000)


@pytest.mark.parametrize("words", ["sandbox", "lenient"])
def test_reserve_for_a_sandbox_is_small(words, either_user):
    assert added_address_space(f"stacks {words}", *TIMED) < 9 * MIB


def test_counts_need_no_reserve():
    """For the browser, which may ask for times later, the hooks that see a sandbox are in."""
    assert added_address_space("sandbox", "--count", "hungry:leaf", "-o", "/dev/null") < 0.6 * MIB


def test_mlockall_under_a_filter_that_forbids_growth_from_the_start(ordinary_user, usual_memlock):
    run(build("policed.c"), "errno:mremap", "--", CGATTACH, "--no-tui", *TIMED, "--",
        build("hungry.c"), "lock", "calls")
    assert calls_and_timed("leaf") == (50000, 50000)


def test_growth_goes_on_after_a_child_of_vfork_ran_out_of_room():
    run_words("vfork threads", *TIMED, *EVERY_STACK)
    assert calls_and_timed("descend") == (2000, 2000)
    assert calls_and_timed("leaf") == (53000, 53000)
    assert amounts("allocs")["leaf"] == 53000 and totals()["lost_stacks"] == 0


def test_children_that_have_ended_do_not_use_up_the_threads():
    run_words("forks", "--children", *TIMED)
    assert calls_and_timed("leaf") == (1200, 1200)
