"""Where output goes, and what becomes of the files that were there."""

import os
import shutil
from pathlib import Path

import pytest

from recording import launch
from support import TARGETS, build, cgattach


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


def contents():
    return {name: Path(name).read_bytes() for name in os.listdir()}


@pytest.mark.parametrize("options", [[], ["--rotate", "100ms"]], ids=str)
def test_launch_that_probes_refuse_displaces_nothing(options):
    for _ in range(2):
        launch(*options, "--", "sleep", 0.25)
    before = contents()
    launch(*options, "--time", "alocate", "--", build("calls.c"), 1, status=125)
    assert contents() == before


def test_rotation_sets_all_of_an_earlier_recording_aside():
    launch("--", "sleep", 0.01)
    for name in ["run.0001.cgp", "run.0003.cgp", "run.12345.cgp", "run.7.cgp", "other.0002.cgp"]:
        shutil.copy("cgattach.cgp", name)
    Path("run.0004.cgp").write_text("notes")
    launch("--rotate", "1h", "-o", "run.cgp", "--", "true")
    assert set(os.listdir()) == {"cgattach.cgp", "other.0002.cgp", "run.0001.cgp", "run.0004.cgp",
                                 "run.7.cgp", "run.0001.cgp.old", "run.0003.cgp.old",
                                 "run.12345.cgp.old"}


def test_displacing_another_kind_of_file_is_said():
    Path("notes").write_text("mine")
    assert "renamed with .old" in launch("-q", "-o", "notes", "--", "true").stderr
    assert Path("notes.old").read_text() == "mine"
    assert launch("-q", "-o", "notes", "--", "true").stderr == ""


@pytest.mark.parametrize("command", ["report", "export --format svg", "compare a --vs b"])
def test_no_output_overwrites_a_profile(command):
    for name in ["cgattach.cgp", "a", "b", "kept"]:
        launch("-o", name, "--", "true")
    before = contents()
    assert "kept: it is a profile" in cgattach(*command.split(), "-o", "kept", status=125).stderr
    assert contents() == before


def test_tilde_after_an_equals_sign_is_the_home_directory(monkeypatch):
    home = Path("my home").resolve()
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    launch("--output=~/run", "--debug-dir=~", "--", build("shares.c"), 0.1)
    assert os.listdir(home) == ["run"]
    for words in [["--source-map", f"{TARGETS}=~/src"], [f"--source-map={TARGETS}=~/src"]]:
        assert f"{home}/src/shares.c" in cgattach("report", home / "run", "--format", "csv",
                                                  *words).stdout
