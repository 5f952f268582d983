"""Recording to an output that is not a plain file."""

import os

import pytest

from recording import launch
from support import build


@pytest.mark.parametrize("options", [[], ["--rotate", "1h"]])
def test_null_device_gives_a_summary_and_keeps_nothing(options):
    os.symlink("/dev/null", "nothing")
    words = launch("-o", "nothing", *options, "--", build("shares.c"), 0.1).stderr
    assert "churn" in words and "saved" not in words
    assert os.listdir() == ["nothing"]


@pytest.mark.parametrize("name, cause", [("./", "is a directory"), ("", "name is empty")])
def test_rotation_needs_a_name_to_number(name, cause):
    assert cause in launch("--rotate", 1, "-o", name, "--", "true", status=125).stderr
    assert not os.listdir()
