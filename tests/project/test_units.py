"""Runs the C unit and property tests, each a NAME_test.c beside the tests of its folder."""

import pytest

from support import BUILD, TESTS, run


@pytest.mark.parametrize("name", sorted(str(path.relative_to(TESTS).with_suffix(""))
                                        for path in TESTS.glob("*/*_test.c")))
def test_unit(name):
    output = run(BUILD / "tests" / name).stdout
    assert "\nok 1 " in output and "# SKIP" not in output  # nothing would list that skip
