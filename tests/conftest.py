"""Fixtures shared by all tests."""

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
