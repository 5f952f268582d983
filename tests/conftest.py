"""Fixtures shared by all tests."""

import pytest

import support


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Every test runs in an empty directory of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start():
    """Starts processes, each in its own group, and kills those groups when the test ends."""
    with support.Processes() as processes:
        yield processes.start
