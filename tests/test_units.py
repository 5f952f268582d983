"""Runs the C unit and property tests in tests/unit."""

import pytest

from support import BUILD, TESTS, run


@pytest.mark.parametrize("name", sorted(p.stem for p in (TESTS / "unit").glob("*.c")))
def test_unit(name):
    assert "\nok 1 " in run(BUILD / "tests" / "unit" / name).stdout
