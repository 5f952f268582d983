"""Replays what the fuzzers have found, and the seeds that they start from."""

import os
from pathlib import Path

import pytest

from fuzz.seeds import SEEDS
from support import BUILD, TESTS, run

SLOW_SEEDS = {"elf", "dwarf", "profile"}


def replay(harness, *files):
    assert files, harness
    limit = os.environ.get("ASAN_OPTIONS", "") + ":max_allocation_size_mb=512"
    run(BUILD / "tests" / "fuzz" / "replay", *files,
        env={**os.environ, "CGATTACH_HARNESS": harness, "ASAN_OPTIONS": limit})


@pytest.mark.parametrize("harness", sorted(p.name for p in (TESTS / "fuzz/inputs").iterdir()))
def test_findings(harness):
    replay(harness, *sorted((TESTS / "fuzz/inputs" / harness).iterdir()))


def test_seeds():
    for harness in sorted(set(SEEDS) - SLOW_SEEDS):
        seeds = {Path(f"{harness}{n}"): seed for n, seed in enumerate(SEEDS[harness]())}
        for path, seed in seeds.items():
            path.write_bytes(seed)
        replay(harness, *seeds)
