"""Probes go in and come out without harm, whatever the target does and however cgattach ends."""

import math
import os
import random
import resource
import signal
import time

import pytest

from probing import counts, dismiss, footprint, mappings, obedient, order, patched_modules, script
from recording import (assert_runs_free, attach, finish, interrupt, is_traced, launch, read_line,
                       ready, record, stacks, states, status_field, summary, tell, wait_for_work,
                       whole_percent)
from starvation import assert_on_time
from support import BUILD, CGATTACH, SANITIZED, build, cgattach, run, wait_until

pytestmark = pytest.mark.safety
OPTIONS = ["--count", "--time", "--lines"]
every_option = pytest.mark.parametrize("option", OPTIONS)
# Each is 25 rounds of putting probes in and taking them out. Set it higher for a soak test.
ATTACHES = int(os.environ.get("PROBE_ATTACHES", 3 if SANITIZED else 20))


def wait_for_sleep(target):
    wait_until(lambda: states(target.pid) == {"S"}, "all threads to sleep")


def test_nothing_is_written_without_a_probe_option(start):
    target = obedient(start)
    before = footprint(target.pid)
    recorder = attach(start, target.pid)
    assert footprint(target.pid) == before
    interrupt(recorder)


@every_option
def test_detach_leaves_no_trace(start, option, either_user):
    """The target checks too, at each order, that SIGTRAP is still blocked and has its handler."""
    target = obedient(start)
    before = footprint(target.pid)
    recorder = attach(start, target.pid, option, "obedient:*")
    order(target, "call 100")
    wait_for_sleep(target)
    patched, _, *descriptors_and_signals = footprint(target.pid)
    assert "obedient" in patched and descriptors_and_signals == list(before[2:])
    interrupt(recorder)
    assert footprint(target.pid) == before
    dismiss(target)


def test_stopped_target_stays_stopped(start):
    target = obedient(start)
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: states(target.pid) == {"T"}, "the target to stop")
    recorder = attach(start, target.pid, "--count", "counted")
    assert "obedient" in patched_modules(target.pid)
    interrupt(recorder)
    wait_until(lambda: states(target.pid) == {"T"}, "the target to be plainly stopped")
    assert not patched_modules(target.pid)
    target.send_signal(signal.SIGCONT)
    dismiss(target)


@every_option
def test_threads_parked_in_the_bytes_to_be_patched(start, option):
    target = obedient(start, "park")
    wait_for_sleep(target)
    recorder = attach(start, target.pid, option, "parks_in_*", "--count", "counted")
    order(target, "release", "call 5")
    interrupt(recorder)
    assert counts() == {"counted": 5}
    dismiss(target)


@every_option
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_threads_parked_in_a_probe(start, option, ending):
    """After SIGKILL, it is the next cgattach that must not pull the code from under them."""
    target = obedient(start)
    recorder = attach(start, target.pid, option, "parks_in_*", "--count", "counted")
    assert "obedient" in patched_modules(target.pid)
    order(target, "park")
    wait_for_sleep(target)
    finish(recorder, ending, 0 if ending == signal.SIGINT else -ending)
    if ending == signal.SIGKILL:
        interrupt(attach(start, target.pid, "--count", "counted"))
    assert not patched_modules(target.pid)
    order(target, "release")
    dismiss(target)


def test_five_hundred_rounds_under_load(start):
    target = obedient(start, "load", "laps 1")
    for index in range(ATTACHES):
        recorder = attach(start, target.pid, OPTIONS[index % 3], "busy_*", rate=2000)
        toggle(recorder, 24)
        assert "obedient" in patched_modules(target.pid)
        order(target, "laps 1")
        finish(recorder, [signal.SIGINT, signal.SIGTERM][index % 2])
        assert not patched_modules(target.pid)
    assert_runs_free(target.pid)
    order(target, "laps 1", "rest")
    dismiss(target)


def test_killed_at_any_moment(start):
    """A third each: while it attaches, while it records, and while it detaches."""
    target = obedient(start, "load", "laps 1")
    chance = random.Random(1)
    began = time.monotonic()
    recorder = attach(start, target.pid, "--count", "busy_*")
    attaching_s = time.monotonic() - began
    interrupt(recorder)
    for index in range(ATTACHES * 3 // 2):
        options = [chance.choice(OPTIONS), "busy_*"]
        if index % 3 == 0:
            recorder = start(CGATTACH, "--no-tui", "-p", target.pid, *options)
            while not is_traced(target.pid):  # wait_until polls too seldom
                assert recorder.poll() is None
            time.sleep(chance.uniform(0, attaching_s) * chance.random())
        else:
            recorder = attach(start, target.pid, *options)
            if index % 3 == 2:
                recorder.send_signal(signal.SIGINT)
            time.sleep(chance.uniform(0, 0.003))
        recorder.kill()
        recorder.wait()
        order(target, "laps 2")
    recorder = attach(start, target.pid, "--count", "counted")
    order(target, "call 77")
    interrupt(recorder)
    assert counts() == {"counted": 77} and not patched_modules(target.pid)
    order(target, "laps 1", "rest")
    dismiss(target)


@every_option
def test_probes_left_by_a_killed_recorder_are_harmless_and_removable(start, option):
    target = obedient(start)
    finish(attach(start, target.pid, option, "obedient:*"), signal.SIGKILL, -signal.SIGKILL)
    order(target, "threads 100000", "fork", "call 10", "exit", "vfork 10", "open", "close")
    order(target, "load", "laps 1")  # by now any buffer is full, and nobody will empty it
    left = patched_modules(target.pid)
    assert "obedient" in left

    recorder = attach(start, target.pid, rate=4000)
    wait_for_work(target.pid, 0.05)
    interrupt(recorder)
    assert patched_modules(target.pid) == left
    busy = [stack for stack in stacks() if "busy_" in stack or "[probe]" in stack]
    assert busy and all(";labour" in stack for stack in busy)
    assert whole_percent() > 99

    recorder = attach(start, target.pid, "--count", "counted")
    order(target, "call 77", "rest")
    interrupt(recorder)
    assert counts() == {"counted": 77} and not patched_modules(target.pid)
    dismiss(target)


@pytest.mark.alone
def test_blocking_calls_launched():
    output = launch("--time", "blocking:*", "--time", "libc.so.6:epoll_wait", "--",
                    build("blocking.c")).stdout
    assert_on_time(output, 200, count=8, slack_ms=60)
    assert (counts()["main"], counts()["epoll_wait"]) == (1, 2)


def test_blocking_calls_in_the_thread_that_makes_the_injected_calls(start):
    """A restarted timeout may be late, so only results and early returns count."""
    target = ready(start(build("blocking.c"), "repeat"))
    output = ""
    for later_calls in reversed(range(8)):
        record(target.pid, "60ms", "--count", "blocking:*")
        assert summary()["probes_placed"] > 0
        tell(target)
        if later_calls:
            output += script(*iter(lambda: read_line(target.stdout), "ready"))
    assert_on_time(output + finish(target)[0], 200, count=8, slack_ms=math.inf)


def test_queued_signals_arrive_while_probes_go_in_and_out(start):
    target = ready(start(build("signals.c"), "queued", 10000))
    recorder = attach(start, target.pid, "--time", "signals:*")
    assert "signals" in patched_modules(target.pid)
    tell(target)
    run(BUILD / "tests" / "tools" / "toggle", recorder.pid, 20, status=None)  # it may end first
    assert finish(target)[0] == "10000 in order\n"
    finish(recorder)


def toggle(recorder, rounds):
    run(BUILD / "tests" / "tools" / "toggle", recorder.pid, rounds)


def test_thread_leaves_the_probes_in_a_storm_of_signals(start):
    target = ready(start(build("restless.c"), "alarms"))
    recorder = attach(start, target.pid, "--time", "probed_sum")
    toggle(recorder, 8)
    # A storm can keep the thread in its handler until a placement gives up, as the report says.
    if "restless" not in patched_modules(target.pid):
        toggle(recorder, 1)
    assert "restless" in patched_modules(target.pid)
    interrupt(recorder)
    assert not [mapping for mapping in mappings(target.pid) if "cgattach" in mapping[3]]
    assert finish(target)[0] == "done\n"


def test_children_forked_as_the_probes_go_out(start):
    target = ready(start(build("restless.c"), "forks"))
    recorder = attach(start, target.pid, "--count", "probed_answer")
    toggle(recorder, 20)
    interrupt(recorder)
    assert finish(target)[0] == "done\n"


def test_followed_children_of_vfork_do_not_keep_their_parent_from_stopping(start):
    target = ready(start(build("restless.c"), "spawns"))
    recorder = attach(start, target.pid, "--children", "--count", "probed_answer")
    for _ in range(5):
        cgattach("ctl", recorder.pid, "pause")
        assert not patched_modules(target.pid)
        cgattach("ctl", recorder.pid, "resume")
        assert "restless" in patched_modules(target.pid)
    interrupt(recorder)
    assert finish(target)[0] == "done\n"


def test_function_that_the_target_has_patched_keeps_its_patch(start):
    target = ready(start(build("restless.c"), "patches"))
    recorder = attach(start, target.pid, "--count", "probed_*")
    assert finish(target)[0] == "done\n"
    finish(recorder)
    assert counts() == {"probed_jumper": 1}


def test_data_in_the_place_of_probed_code_is_left_alone(start):
    target = ready(start(build("restless.c"), "replaces"))
    recorder = attach(start, target.pid, "--time", "probed_loner")
    tell(target)
    ready(target)
    interrupt(recorder)
    assert finish(target)[0] == "done\n"


def assert_refused(target, words):
    before = footprint(target.pid)
    assert words in cgattach("--count", "counted", "-p", target.pid, status=125).stderr
    assert footprint(target.pid) == before
    assert finish(target)[0] == "done\n"


@pytest.mark.parametrize("rule", ["kill:memfd_create", "trap:exec", "errno:exec", "kill:any"])
def test_seccomp_filter_is_respected(start, rule, either_user):
    assert_refused(ready(start(build("policed.c"), rule)), "seccomp")


def test_tight_address_space_is_respected(start):
    target = ready(start(build("policed.c")))
    limit = int(status_field(target.pid, "VmSize")) * 1024 + 65536
    resource.prlimit(target.pid, resource.RLIMIT_AS, (limit, limit))
    assert_refused(target, "RLIMIT_AS")


def test_filter_that_we_share_and_that_allows_it():
    program = build("policed.c")
    run(program, "kill:acct", "--", CGATTACH, "--count", "counted", "--", program, input="")
    assert counts() == {"counted": 1000}


@every_option
def test_filter_installed_after_the_probes(start, option):
    """Neither the probes nor their removal may then make a system call."""
    target = start(build("policed.c"), "wait", "kill:any")
    assert read_line(target.stdout) == "waiting"
    recorder = attach(start, target.pid, option, "counted", "--count", "counted")
    tell(target)
    tell(ready(target))
    assert read_line(target.stdout) == "done"
    interrupt(recorder)
    assert counts() == {"counted": 1000} and summary()["probes_placed"] == 1
    assert not patched_modules(target.pid)
    finish(target)
