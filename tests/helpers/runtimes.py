"""The language runtimes that scripts/install-runtimes.sh installs."""

import contextlib
import os
from pathlib import Path

import pytest

from support import CACHE, run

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


def python_without_dwarf(version):
    """A copy, which is much quicker to symbolize. The version "stripped" is Debian's. Its copy also
    loses the links to the symbols that python3-dbg installs."""
    program = Path("/usr/bin/python3" if version == "stripped" else python(version)).resolve()
    prefix = CACHE / "targets" / f"{program.name}-{program.stat().st_mtime_ns}"
    copy = prefix / "bin" / program.name
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (prefix / "lib").symlink_to(program.parent.parent / "lib")
        partial = copy.with_name(f"partial{os.getpid()}")  # another test may want it too
        run("objcopy", "--strip-debug", "-R", ".gnu_debuglink", "-R", ".note.gnu.build-id",
            program, partial)
        with contextlib.suppress(FileExistsError):
            os.link(partial, copy)
        partial.unlink()
    return str(copy)


def julia(version):
    return installed(f"julia-{version}", "julia")


def go(version):
    return installed(f"go-{version}", "go")
