"""Python's frames on the stacks of allocations."""

import signal
from pathlib import Path

import pytest

from recording import attach, finish, launch, ready, stacks, tell
from runtimes import PYTHONS, python, python_without_dwarf
from support import build, marked_line, report, source_of

MIB = 1 << 20


def mebibytes(metric="alloc-bytes"):
    """By the file and line of the user's own code, for those that have 1 MiB or more."""
    rows = report("--metric", metric, "--view", "lines", "--mine", "--min-percent", 0)["rows"]
    return {(Path(row["file"]).name, row["line"]): round(row["self"] / MIB)
            for row in rows if row["self"] >= MIB}


def marked(mark, source="allocates.py"):
    return source, marked_line(source, f"# {mark}")


def check_lines(has_numpy):
    expected = {marked("BYTES"): 100, marked("GENERATOR"): 20, marked("KEPT"): 8,
                marked("DEEP"): 16, **{(f"made{count}.py", 1): count for count in range(10, 50)}}
    if has_numpy:
        expected |= {marked("ZEROS"): 32, marked("EMPTY"): 64}
    found = mebibytes()
    assert {place: found.get(place) for place in expected} == expected


@pytest.mark.parametrize("version", [*PYTHONS, "stripped"])
def test_blocks_are_charged_to_their_lines(start, version):
    program = python_without_dwarf(version)
    target = ready(start(program, source_of("allocates.py"), "wait"))
    recorder = attach(start, target.pid, "--leaks")
    tell(target)
    finish(target)
    finish(recorder)
    check_lines(has_numpy=version in ("3.12", "3.14"))
    assert mebibytes("live-bytes") == {marked("KEPT"): 8}

    deepest = max(stacks("--metric", "alloc-bytes", "--focus", "descend").items(),
                  key=lambda item: item[1])[0].split(";")
    assert deepest[-201:] == ["descend"] * 201 and deepest.count("descend") == 201
    assert report("--metric", "allocs")["summary"]["incomplete_stacks"] == 0


def test_a_launch_with_sampled_stacks():
    launch("--alloc", "--", python("3.13"), source_of("allocates.py"))
    check_lines(has_numpy=False)


def test_a_forked_child_describes_its_code_anew():
    launch("--alloc", "--children", "--", python("3.11"), source_of("hazards.py"), "fork")
    assert mebibytes()[marked("BLOCK", "hazards.py")] == 2 * 8


@pytest.mark.safety
@pytest.mark.parametrize("version", ["3.9", "3.12"])
def test_shutting_down_under_threads_that_allocate(version):
    result = launch("--leaks", "--", python(version), source_of("hazards.py"), "shut_down")
    assert "exited with status 0" in result.stdout + result.stderr


@pytest.mark.safety
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_shutdown_in_the_midst_of_a_copy_causes_no_fault(start, is_killed):
    prefix = Path(python("3.11")).parent.parent
    target = ready(start(build("shuts_down.c", "-rdynamic"), prefix / "lib/libpython3.11.so",
                         env={"PYTHONHOME": str(prefix), "PYTHONDONTWRITEBYTECODE": "1"}))
    recorder = attach(start, target.pid, "--alloc")
    tell(target)
    ready(target)
    if is_killed:
        finish(recorder, signal.SIGKILL, -signal.SIGKILL)
    tell(target)
    finish(target)


@pytest.mark.safety
def test_a_damaged_code_object_costs_only_its_frames(start):
    target = ready(start(python("3.11"), source_of("hazards.py"), "damage"))
    recorder = attach(start, target.pid, "--leaks")
    tell(target)
    ready(target)
    finish(recorder, signal.SIGINT)
    finish(target)
    assert mebibytes()[marked("BLOCK", "hazards.py")] == 8
    assert report("--metric", "alloc-bytes")["summary"]["total"] >= 16 * MIB


@pytest.mark.safety
def test_no_frame_is_read_once_cgattach_is_killed(start):
    target = ready(start(python("3.11"), source_of("hazards.py"), "damage"))
    finish(attach(start, target.pid, "--leaks"), signal.SIGKILL, -signal.SIGKILL)
    tell(target)
    ready(target)
    finish(target)
