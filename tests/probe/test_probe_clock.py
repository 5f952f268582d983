"""A target may turn off the time-stamp counter at any time. Its calls are then only counted."""

import signal

import pytest

from heap_probing import EVERY_STACK, amounts
from probing import call_rows, patched_modules
from recording import attach, finish, interrupt, launch, ready, status_field, summary, tell
from support import build

pytestmark = pytest.mark.safety
TIMED = ["--time", "timed", "--time", "clockless:emulate"]
unfiltered = pytest.mark.skipif(status_field("self", "Seccomp") != "0",
                                reason="there is no strict mode under a seccomp filter")
every_way = pytest.mark.parametrize("way", ["prctl", "syscall", "inline"])
every_loss = pytest.mark.parametrize("loss", ["tsc", pytest.param("strict", marks=unfiltered)])


def run_words(words, *options, flags=()):
    assert launch(*options, "--", build("clockless.c", *flags), *words.split()).stdout == "done\n"


def assert_calls(calls, timed_calls):
    row = call_rows()["timed"]
    assert (row["calls"], row.get("timed_calls") or 0) == (calls, timed_calls)
    notes = summary("--view", "calls")["notes"]
    assert any("turned off the processor's clock" in note for note in notes)


@every_way
@every_loss
def test_timed_calls(way, loss):
    run_words(f"work {way} {loss} work", *TIMED)
    assert_calls(2000, 1000)


@every_way
@every_loss
def test_allocations(way, loss):
    run_words(f"{way} {loss} work work work work", *EVERY_STACK, "--leaks")
    assert amounts("allocs")["timed"] == 4000


@every_way
def test_in_another_thread(way):
    run_words(f"work thread {way} tsc work join", *TIMED, "--frame", "timed")
    assert_calls(2000, 1000)


@pytest.mark.parametrize("words", ["block prctl tsc work", "block syscall tsc work",
                                   "emulate prctl tsc read read work",
                                   "emulate inline tsc work read read"])
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["shared", "static"])
def test_its_own_use_of_sigsegv_is_undisturbed(words, flags):
    run_words(words, *TIMED, flags=flags)
    assert_calls(1000, 0)


@pytest.mark.parametrize("words", ["block inline tsc wait work",
                                   "thread block inline tsc wait work join",
                                   "wait inline tsc work", "wait block tsc work"])
def test_attached(start, words, either_user):
    target = ready(start(build("clockless.c"), *words.split()))
    recorder = attach(start, target.pid, *TIMED)
    tell(target)
    assert finish(target)[0] == "done\n"
    finish(recorder)
    assert_calls(1000, 0)


@every_loss
def test_after_the_recorder_was_killed(start, loss):
    target = ready(start(build("clockless.c"), "wait", "block", "inline", loss, "work"))
    finish(attach(start, target.pid, *TIMED, *EVERY_STACK), signal.SIGKILL, -signal.SIGKILL)
    tell(target)
    assert finish(target)[0] == "done\n"


def test_a_fault_of_its_own_still_kills_it():
    launch(*TIMED, "--", build("clockless.c"), "tsc", "read", status=128 + signal.SIGSEGV)


@unfiltered
def test_detach_from_strict_mode(start):
    target = ready(start(build("clockless.c"), "wait", "work", "strict", "work", "wait", "work"))
    recorder = attach(start, target.pid, *TIMED)
    tell(target)
    ready(target)
    interrupt(recorder)
    assert not patched_modules(target.pid)
    assert finish(target)[0] == "done\n"
    assert_calls(2000, 1000)
