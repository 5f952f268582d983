"""Profiles that releases wrote still open, whole. NAME.json.xz has what the release reported of
NAME.cgp.xz, by the options that it was given."""

import json
import lzma
from pathlib import Path

import pytest

from recording import rows
from support import TESTS, cgattach, report

RELEASED = TESTS / "released"
NAMES = sorted(path.name.removesuffix(".cgp.xz") for path in RELEASED.glob("*.cgp.xz"))


def unpack(name):
    Path("cgattach.cgp").write_bytes(lzma.open(RELEASED / f"{name}.cgp.xz").read())


def kept_of(found, former):
    """A later release may add fields, and word its notes and findings anew."""
    return {name: found[name] for name in former if name not in ("notes", "findings")}


@pytest.mark.parametrize("name", NAMES)
def test_reports_keep_their_fields_and_values(name):
    unpack(name)
    for options, former in json.load(lzma.open(RELEASED / f"{name}.json.xz")).items():
        found = report(*options.split())
        for new, old in zip([found["summary"], *found["rows"]],
                            [former["summary"], *former["rows"]], strict=True):
            assert kept_of(new, old) == kept_of(old, old), options


@pytest.mark.parametrize("name, runs", [("0.1.0-recording", 1), ("0.1.0-merged", 2)])
def test_known_answers(name, runs):
    """They are of calls.c, whose source the profile holds."""
    unpack(name)
    assert rows("--view", "calls")["tiny"]["calls"] == runs * 4000000
    assert rows("--metric", "live-bytes")["leak"]["self"] == runs * 40000
    source = cgattach("report", "--view", "source", "--function", "allocate").stdout
    assert "kept = malloc(64);" in source


def test_known_answers_of_twins():
    """They are of twins.c, in which cold_twin never runs."""
    unpack("after-0.1.0-twins")
    assert "hot_twin" in rows() and "cold_twin" not in rows()
    assert rows("--view", "calls")["[shared] cold_twin | hot_twin"]["calls"] == 80


def test_known_answers_of_runtimes():
    """They are of a Python script, a D program and a Go program, without their machine code."""
    unpack("after-0.1.0-runtimes")
    assert "fight" in rows() and "fight" not in rows("--native")
    assert "fighter" in rows("--view", "threads", key="name")
    assert {"gil", "channel"} <= set(rows("--view", "wait-objects", key="kind"))
    assert "chain.Node" in rows("--view", "types", key="type")
