"""A signal may land on any instruction of a probe, and its handler may unwind the stack."""

import signal

import pytest

from probing import call_rows, counts, patched_modules
from recording import attach, finish, interrupt, launch, ready, tell, wait_for_work
from support import BUILD, build, run

pytestmark = pytest.mark.safety
STATIC_UNWINDER = ["-static-libgcc", "-static-libstdc++"]
every_option = pytest.mark.parametrize("option", ["--count", "--time"])


def stepped(*flags):
    return build("stepped.cpp", "-fnon-call-exceptions", *flags)


def divides(*flags):
    return build("divides.cpp", "-fnon-call-exceptions", *flags)


def assert_stepped_through_probes(output, mode):
    assert int(output) > int(run(stepped(), mode, 1).stdout) + 10


@every_option
@pytest.mark.parametrize("mode, flags", [("backtrace", []), ("throw", []), ("cancel", []),
                                         ("throw", STATIC_UNWINDER), ("throw", ["-static"]),
                                         ("shadow", [])])
def test_every_instruction(option, mode, flags):
    """Each throw starts the steps anew, and under a tracer each step is a stop."""
    stride = 2 if option == "--count" else 29
    output = launch(option, "stepped:walked", "--", stepped(*flags), mode, stride).stdout
    assert_stepped_through_probes(output, mode)
    assert not call_rows()["walked"]["reason"]


@pytest.mark.parametrize("mode", ["backtrace", "throw", "cancel", "shadow"])
def test_after_the_recorder_was_killed(start, mode):
    target = ready(start(stepped(), mode, 1, "wait"))
    finish(attach(start, target.pid, "--time", "walked"), signal.SIGKILL, -signal.SIGKILL)
    tell(target)
    assert_stepped_through_probes(finish(target)[0], mode)


@pytest.mark.parametrize("option", ["--count", "--time", "--lines"])
def test_division_that_throws(option):
    output = launch(option, "divide", "--", divides(), input="").stdout
    assert counts() == {"divide": int(output)}


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["shared", "static"])
def test_throwing_while_probes_go_in_and_out(start, flags):
    target = start(divides(*flags))
    wait_for_work(target.pid)
    recorder = attach(start, target.pid, "--time", "divides:divide")
    run(BUILD / "tests" / "tools" / "toggle", recorder.pid, 20)
    wait_for_work(target.pid)
    interrupt(recorder)
    assert not patched_modules(target.pid)
    finish(target)
    assert counts()["divide"] > 0
