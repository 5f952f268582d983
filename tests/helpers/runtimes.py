"""The language runtimes that scripts/install-runtimes.sh installs."""

import os

import pytest

from support import CACHE

PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
JULIAS = ["1.10", "1.12"]
GOS = ["1.18", "1.26"]


def installed(folder, program):
    """The path of a program. If it is missing the test is skipped, which in CI is a failure."""
    path = CACHE / "runtimes" / folder / "bin" / program
    if not path.exists():
        reason = f"{folder} is not installed; run scripts/install-runtimes.sh"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return str(path)


def python(version):
    return installed(f"python-{version}", "python")


def julia(version):
    return installed(f"julia-{version}", "julia")


def go(version):
    return installed(f"go-{version}", "go")
