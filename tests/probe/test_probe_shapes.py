"""Code of every shape, from every compiler, runs the same with all of it probed. Each function is
counted exactly, or skipped with a reason."""

import pytest

from probing import call_rows, each, known_answers, line_visits
from recording import launch, summary
from support import build, marked_line, run

pytestmark = pytest.mark.safety
BUILDS = {"gcc": ("shapes.c", "gcc"),
          "O0": ("shapes.c", "gcc", "-O0"),
          "static": ("shapes.c", "gcc", "-static"),
          "no-pie-cet": ("shapes.c", "gcc", "-no-pie", "-fno-pie", "-fcf-protection"),
          "clang": ("shapes.c", "clang"),
          "exceptions": ("throws.cpp", "g++"),
          "exceptions-clang": ("throws.cpp", "clang++")}
# Others may go untimed: they change stacks, recurse very deeply, or leave by a jump.
ALWAYS_TIMED = {"fibonacci", "passes_values", "sum_of", "in_two_registers", "with_cold_part",
                "by_switch", "may_jump", "jumped_over", "jumped_to", "may_throw", "cleans",
                "catches", "clean_up"}
every_build = pytest.mark.parametrize("kind", BUILDS)


def probe_all(kind, option, pattern=None):
    """Checks that the output is unchanged, and returns the answers in it."""
    source, compiler, *flags = BUILDS[kind]
    program = build(source, *flags, compiler=compiler)
    bare = run(program).stdout
    assert launch(option, pattern or f"{program.name}:*", "--", program).stdout == bare
    assert (answers := known_answers(bare))
    return answers


def assert_counted(answers, found):
    for name, (calls, _, plain) in answers.items():
        if found[name]["calls"] is None:
            assert found[name]["reason"] and not plain, found[name]
        else:
            assert found[name]["calls"] == calls, name


@every_build
def test_count(kind):
    answers = probe_all(kind, "--count")
    found = call_rows()
    assert_counted(answers, found)
    assert found["main"]["calls"] == 1
    assert not [name for name, row in found.items() if ".cold" in name and row["calls"]]
    assert summary()["probes_skipped"] >= sum(found[name]["calls"] is None for name in answers)


@every_build
def test_time(kind):
    answers = probe_all(kind, "--time")
    found = call_rows()
    assert_counted(answers, found)
    for name, (_, returns, _) in answers.items():
        row = found[name]
        timed = row.get("timed_calls") or 0
        assert timed == returns if name in ALWAYS_TIMED else timed <= returns, row
        if timed:
            assert 0 <= row["min_s"] <= row["mean_s"] <= row["max_s"] < 60, row


@every_build
def test_lines(kind):
    probe_all(kind, "--lines")
    source = BUILDS[kind][0]
    mark, visits = (("sink = sink + 7", 120) if source == "throws.cpp"
                    else ("sink += number", 240))
    assert line_visits(source)[marked_line(source, mark)] == visits


def test_exceptions_with_the_unwinder_and_libc_probed_too():
    answers = probe_all("exceptions", "--count", "*")
    found = call_rows()
    assert_counted(answers, found)
    assert (found["__cxa_throw"]["calls"], found["__cxa_rethrow"]["calls"]) == (40, 20)


def test_ifunc_is_skipped_and_inlined_copies_are_reported():
    probe_all("gcc", "--count")
    found = call_rows()
    assert found["by_ifunc"]["calls"] is None and found["by_ifunc"]["reason"]
    assert found["also_inlined"]["inlined"] and not found["fibonacci"]["inlined"]


@pytest.mark.parametrize("option", ["--count", "--time"])
def test_faults_that_throw(option):
    program = build("faults.cpp", "-fnon-call-exceptions")
    assert launch(option, "faults:*", "--", program).stdout == "20\n"
    found = call_rows()
    assert (found["divides_later"]["calls"], found["cannot_fault"]["calls"]) == (10, 20)
    assert found["loads_at_once"]["calls"] is None
    assert "may throw" in found["loads_at_once"]["reason"] and not found["cannot_fault"]["reason"]


@pytest.mark.parametrize("options", [("--count", "handwritten:*"), ("--time", "handwritten:*"),
                                     each("--count", "takes_carry", "takes_zero", "restartable")],
                         ids=["glob", "timed", "named"])
def test_restartable_sequences_and_flags_as_arguments(options):
    launch(*options, "--", build("handwritten.c"))
    found = call_rows()
    assert (found["takes_carry"]["calls"], found["takes_zero"]["calls"]) == (10, 10)
    assert found["restartable"]["calls"] in (0, 10)  # 0 where the kernel has no rseq
    assert ("rseq" in (found["restartable"]["reason"] or "")) == ("--time" in options)
