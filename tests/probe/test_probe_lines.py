"""--lines gives the visits that gcov gives."""

import json
import re

import pytest

from probing import dismiss, line_visits, obedient, order, patched_modules
from recording import attach, interrupt, launch
from support import build, marked_line, need, run, source_of

pytestmark = pytest.mark.safety


def gcov_visits():
    need("gcc", "gcov")
    run("gcc", "-O0", "--coverage", source_of("flow.c"), "-o", "flow")
    output = run("./flow").stdout
    (file,) = json.loads(run("gcov", "--json-format", "--stdout", "flow.gcda").stdout)["files"]
    return output, {line["line_number"]: line["count"] for line in file["lines"]}


def lines_with_code(program):
    """gcov also counts lines that have none, such as labels and declarations."""
    need("readelf")
    table = run("readelf", "--debug-dump=decodedline", program).stdout
    return set(map(int, re.findall(r"^flow\.c +(\d+) +0x", table, re.M)))


def test_visits_equal_gcovs():
    program = build("flow.c", "-O0")
    output, expected = gcov_visits()
    assert launch("--lines", "flow:*", "--", program).stdout == output
    found = line_visits("flow.c")
    compared = expected.keys() & lines_with_code(program)
    assert len(compared) > 45 and expected[marked_line("flow.c", "never")] == 0
    assert {n: found.get(n, 0) for n in compared} == {n: expected[n] for n in compared}


def test_only_the_chosen_function_has_visits():
    launch("--lines", "fibonacci", "--", build("flow.c", "-O0"))
    found = line_visits("flow.c")
    test = marked_line("flow.c", "if (n < 2)")
    assert [found[test + n] for n in range(3)] == [465, 233, 232]
    assert all(test - 2 <= line <= test + 3 for line in found)


def test_visits_of_eight_threads_attached(start):
    target = obedient(start)
    recorder = attach(start, target.pid, "--lines", "counted")
    order(target, "threads 100000")
    interrupt(recorder)
    assert line_visits("obedient.c")[marked_line("obedient.c", "return n * 1000003")] == 800000
    assert not patched_modules(target.pid)
    dismiss(target)
