"""Fixtures shared by all tests, and the rules on skipping."""

import fcntl
import os
import signal
import tempfile
from pathlib import Path

import pytest

import support
from terminal import Terminal


def pytest_configure():
    """Under nohup or as a background job, signals are ignored, and programs would inherit that.
    A handler that does nothing serves as well, and exec resets it."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN,
                   signal.SIGTTOU):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """Tests that run alone come last, so that none waits while the others could run in parallel."""
    items.sort(key=lambda item: item.get_closest_marker("alone") is not None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """With CI set, a safety test that skips has failed."""
    result = (yield).get_result()
    if result.skipped and item.get_closest_marker("safety") and os.environ.get("CI"):
        result.outcome = "failed"
        result.longrepr = f"a safety test may not skip in CI: {skip_reason(result)}"


def skip_reason(result):
    return result.longrepr[2].removeprefix("Skipped: ")


def pytest_terminal_summary(terminalreporter, config):
    """Adds the skipped tests to the file that .ci/run lists at its end."""
    path = os.environ.get("CGATTACH_SKIP_LOG")
    if path and not hasattr(config, "workerinput"):  # xdist's controller has the workers' results
        build = " (sanitized)" if support.SANITIZED else ""
        with open(path, "a") as log:
            for result in terminalreporter.stats.get("skipped", []):
                print(f"{result.nodeid}{build}: {skip_reason(result)}", file=log)


@pytest.fixture(autouse=True)
def safety_test_is_not_starvable(request):
    marks = {mark.name for mark in request.node.iter_markers()}
    assert not {"safety", "starvable"} <= marks, "a safety test may not repeat or skip for load"


@pytest.fixture(autouse=True)
def share_of_the_machine(request, tmp_path_factory):
    with open(tmp_path_factory.getbasetemp().parent / "machine.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("alone")
                    else fcntl.LOCK_SH)
        yield


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Every test runs in an empty directory of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start():
    """Starts processes, each in its own group, and kills those groups when the test ends."""
    with support.Processes() as processes:
        yield processes.start


@pytest.fixture
def terminal():
    with Terminal() as opened:
        yield opened


@pytest.fixture
def doomed_terminal():
    """For a test that hangs up. A program that gets the hang-up while LeakSanitizer checks it can
    spin for ever, and the check's report would have no reader."""
    with Terminal(ASAN_OPTIONS="detect_leaks=0") as opened:
        yield opened


@pytest.fixture
def ordinary_user(monkeypatch):
    """If the tests run as root, runs this one's commands as nobody, in a directory open to all."""
    with tempfile.TemporaryDirectory() as directory:
        if os.geteuid() == 0:
            os.chmod(directory, 0o777)
            monkeypatch.chdir(directory)
            monkeypatch.setattr(support.User, "options", support.NOBODY)
            monkeypatch.setattr(support.User, "directory", Path(directory))
        yield


@pytest.fixture(params=["root", "ordinary user"])
def either_user(request):
    if request.param != "root":
        request.getfixturevalue("ordinary_user")
    elif os.geteuid() != 0:
        pytest.skip("the tests do not run as root")
