"""A program built with a sanitizer gives its own output, leak report and exit status."""

import os
import re

import pytest

from recording import attach, finish, launch, ready, rows, summary, tell
from support import build, run

pytestmark = pytest.mark.safety
ENVIRONMENT = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" not in name}
BUILDS = {"gcc": ["gcc", "-fsanitize=address"],
          "gcc-leak": ["gcc", "-fsanitize=leak"],
          "gcc-static": ["gcc", "-fsanitize=address", "-static-libasan"],
          "clang-stripped": ["clang", "-fsanitize=address", "-s"]}


def leaky(kind="gcc"):
    compiler, *flags = BUILDS[kind]
    return build("leaky.c", *flags, compiler=compiler)


def outcome(status, output, errors):
    return status, output, re.findall(r"SUMMARY: .*|.*fatal error.*|.*not suspended.*", errors)


def assert_same(command, *options, **settings):
    settings = dict(input="", status=None, env=ENVIRONMENT) | settings
    bare, traced = run(*command, **settings), launch("-q", *options, "--", *command, **settings)
    expected = outcome(bare.returncode, bare.stdout, bare.stderr)
    assert outcome(traced.returncode, traced.stdout, traced.stderr) == expected
    return expected


@pytest.mark.parametrize("kind", BUILDS)
def test_leak_is_reported(kind):
    (line,) = assert_same([leaky(kind), "brief"])[2]
    assert "123 byte(s) leaked in 1 allocation" in line


@pytest.mark.parametrize("kind", ["gcc", "clang-stripped"])
def test_program_started_through_its_loader(kind):
    (line,) = assert_same(["/lib64/ld-linux-x86-64.so.2", leaky(kind), "brief"])[2]
    assert "123 byte(s) leaked in 1 allocation" in line


@pytest.mark.parametrize("options", [[], ["--stop-all"], ["--count", "*_check"]],
                         ids=["default", "stop-all", "probed"])
def test_sampling_goes_on_after_a_check(options, either_user):
    assert assert_same([leaky(), "tidy"], *options) == (7, "leaks so far: 0\ndone\n", [])
    flat = rows("--metric", "cpu")
    assert flat["before_check"]["total"] > 0.05 and flat["after_check"]["total"] > 0.05
    assert summary()["ending"] == "exited with status 7"


@pytest.mark.parametrize("options", [[], ["--children"]], ids=["alone", "children"])
def test_forked_child_is_checked(options):
    status, output, (line,) = assert_same([leaky(), "fork"], *options)
    assert status == 7 and "the child's status is 1" in output and "123 byte(s)" in line


def test_preloaded_sanitizer():
    library = run("gcc", "-print-file-name=liblsan.so").stdout.strip()
    assert os.path.exists(library)  # the loader would only warn
    status, _, lines = assert_same(["env", f"LD_PRELOAD={library}", build("shares.c"), 0.01])
    assert (status, lines) == (0, [])


def test_attached(start):
    target = ready(start(leaky(), "attach", env=ENVIRONMENT))
    recorder = attach(start, target.pid)
    tell(target)
    assert "123 byte(s) leaked in 1 allocation" in finish(target, status=1)[1]
    assert "exited with status 1" in finish(recorder)[1]
