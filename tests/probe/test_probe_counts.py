"""--count gives exact calls, in any thread, library or child, and between any two calls."""

import signal

import pytest

from probing import (call_rows, counts, dismiss, each, library, obedient, order, patched_modules,
                     script)
from recording import (assert_runs_free, attach, children, finish, interrupt, launch, stacks,
                       states, summary, whole_percent)
from support import build, cgattach, need, run, source_of, wait_until

pytestmark = pytest.mark.safety
THREE = ["tiny", "allocate", "leak"]


def known_calls(rounds):
    return {"tiny": 4 * rounds, "allocate": 4 * rounds // 100, "leak": 40}


def launch_obedient(options, *orders, **others):
    launch(*options, "--", build("obedient.c"), library(), input=script(*orders), **others)


def test_four_threads_launched(either_user):
    launch(*each("--count", *THREE), "--", build("calls.c"), 1000000)
    assert counts() == known_calls(1000000)
    assert call_rows()["tiny"]["module"] == "calls"
    assert (summary()["probes_placed"], summary()["probes_skipped"]) == (3, 0)


@pytest.mark.parametrize("option", ["--count", "--time"])
def test_four_threads_attached_while_stopped(start, option):
    target = start(build("calls.c"), 100000, "stop")
    wait_until(lambda: states(target.pid) == {"T"}, "the target to stop")
    recorder = attach(start, target.pid, *each(option, *THREE))
    assert states(target.pid) <= {"T", "t"} and "calls" in patched_modules(target.pid)
    target.send_signal(signal.SIGCONT)
    finish(target)
    finish(recorder)
    assert counts() == known_calls(100000)


@pytest.mark.parametrize("option", ["--count", "--time"])
def test_eight_threads_on_one_function(start, option):
    target = obedient(start, "call 99")
    recorder = attach(start, target.pid, option, "counted")
    order(target, "threads 50000", *["threads 1"] * 40)
    interrupt(recorder)
    dismiss(target)
    assert counts() == {"counted": 8 * 50040}


@pytest.mark.parametrize("option, rounds", [("--count", 10000000), ("--time", 500000)])
def test_samples_in_a_probe_have_whole_stacks(option, rounds):
    launch(option, "tiny", "--", build("calls.c"), rounds, rate=4000)
    in_probes = [stack for stack in stacks() if "[probe]" in stack]
    assert any(stack.endswith(";worker;tiny;[probe]") for stack in in_probes)
    assert all(stack.endswith(";[probe]") for stack in in_probes)
    assert whole_percent("--focus", "tiny") == 100 and whole_percent() > 98


def test_function_that_is_never_called():
    launch_obedient(["--count", "counted"])
    assert call_rows()["counted"]["calls"] == 0


def test_patterns_that_overlap_count_once():
    launch_obedient(["--count", "counte?", "--count", "obedient:counted", "--time", "counted",
                     "--lines", "counted"], "call 5")
    assert counts() == {"counted": 5}


def test_counts_outlive_a_killed_target():
    launch_obedient(["--count", "counted"], "call 123", "crash", status=128 + signal.SIGKILL)
    assert counts() == {"counted": 123}


def test_counting_goes_on_after_exec():
    launch_obedient(["--count", "counted"], "call 1", "exec", "call 20", "exec", "call 300")
    assert counts() == {"counted": 321}


def test_linked_library_from_its_constructor_on():
    program = build("obedient.c", "-Wl,--no-as-needed", library())
    launch("--count", "in_library", "--count", "on_*load", "--", program, input=script("use 100"))
    assert counts() == {"in_library": 110, "on_load": 1, "on_unload": 1}
    assert call_rows()["in_library"]["module"] == "library.so"


def test_library_has_the_name_of_one_of_libcs_internal_functions():
    namesake = build("library.c", "-shared", "-fPIC", "-Din_library=_int_malloc")
    launch("--count", "_int_malloc", "--", build("calls.c", "-Wl,--no-as-needed", namesake), 100)
    assert counts() == {"_int_malloc": 10}


def test_loaders_strlen_does_not_pass_for_libcs():
    text = launch("--count", "strlen", "--", build("calls.c"), 100).stderr
    assert "ifunc" in text and ("ld-linux" in text or not counts())


@pytest.mark.parametrize("option", ["--count", "--time"])
def test_library_opened_closed_and_opened_again(option):
    launch_obedient([option, "library.so:*"], "open", "use 100", "close", "open", "use 1000")
    found = counts()
    assert [found[name] for name in ("in_library", "on_load", "on_unload")] == [1120, 2, 2]


def test_library_reopened_while_attached(start):
    target = obedient(start, "open")
    recorder = attach(start, target.pid, "--count", "in_library")
    order(target, "use 100", "close", "open", "use 1000")
    interrupt(recorder)
    assert counts() == {"in_library": 1110}
    assert not patched_modules(target.pid)
    order(target, "use 1", "close", "open")
    dismiss(target)


def test_detach_after_the_library_has_gone(start):
    target = obedient(start, "open")
    recorder = attach(start, target.pid, "--count", "in_library")
    order(target, "close", "threads 1")
    interrupt(recorder)
    assert counts() == {"in_library": 3}
    dismiss(target)


@pytest.mark.parametrize("option", ["--count", "--time"])
@pytest.mark.parametrize("follow", [[], ["--children"]], ids=["alone", "children"])
def test_fork_inside_a_probed_function(start, option, follow):
    target = obedient(start)
    recorder = attach(start, target.pid, *follow, *each(option, "counted", "makes_fork"))
    order(target, "call 1", "fork", "call 20")
    (child,) = children(target.pid)
    assert ("obedient" in patched_modules(child)) if follow else not patched_modules(child)
    order(target, "exit", "call 300")
    interrupt(recorder)
    dismiss(target)
    assert counts() == {"counted": 321 if follow else 301, "makes_fork": 1}


def test_detach_restores_a_followed_child(start):
    target = obedient(start)
    recorder = attach(start, target.pid, "--children", "--time", "obedient:*")
    order(target, "fork")
    assert "obedient" in patched_modules(*children(target.pid))
    interrupt(recorder)
    assert not patched_modules(target.pid) and not patched_modules(*children(target.pid))
    order(target, "call 10", "exit")
    dismiss(target)


@pytest.mark.parametrize("option", ["--count", "--time"])
def test_vfork_and_spawn_inside_probed_functions(option):
    launch_obedient(each(option, "counted", "makes_*"), "call 1", "vfork 20", "spawn", "call 300")
    assert counts() == {"counted": 321, "makes_vfork": 1, "makes_spawn": 1}


def test_pausing_takes_the_probes_out(start):
    target = obedient(start)
    recorder = attach(start, target.pid, "--count", "counted")
    order(target, "call 1")
    cgattach("ctl", target.pid, "pause")
    assert not patched_modules(target.pid)
    order(target, "call 20")
    cgattach("ctl", target.pid, "resume")
    order(target, "call 300")
    interrupt(recorder)
    assert counts() == {"counted": 301}


@pytest.mark.parametrize("options, expected", [
    (["--start-at", "begin"], {"counted": 4322, "begin": 1, "end": 1}),
    (["--stop-at", "end"], {"counted": 50301, "begin": 1}),
    (["--start-at", "begin", "--stop-at", "end"], {"counted": 301, "begin": 1})])
def test_start_and_stop(options, expected):
    launch_obedient([*options, *each("--count", "counted", "obedient:begin", "obedient:end")],
                    "call 50000", "begin", "call 300", "end", "call 4020")
    assert counts() == expected


def test_start_that_never_comes():
    launch_obedient(["--start-at", "begin", "--count", "counted"], "call 1000")
    assert counts() == {} and summary("--metric", "wall")["samples"] == 0


@pytest.mark.parametrize("option", ["--count", "--time", "--lines", "--frame", "--start-at",
                                    "--stop-at"])
def test_misspelt_name_attached(start, option):
    target = obedient(start)
    words = cgattach(option, "countde", "-p", target.pid, status=125).stderr
    assert "countde" in words and "counted" in words
    assert not patched_modules(target.pid)
    dismiss(target)


def test_misspelt_name_launched():
    words = launch("--count", "alocate", "--", build("calls.c"), 1, status=125).stderr
    assert "alocate" in words and "allocate" in words and "stripped" not in words


def test_stripped_program_is_said_to_be():
    assert "stripped" in launch("--count", "main", "--", build("calls.c", "-s"), 1,
                                status=125).stderr


def test_go_is_refused(start):
    need("go")
    run("go", "build", "-o", "app", source_of("busy.go"))
    target = start("./app", 100)
    assert "Go" in cgattach("--count", "main.fib", "-p", target.pid, status=125).stderr
    assert not patched_modules(target.pid)
    assert_runs_free(target.pid)
