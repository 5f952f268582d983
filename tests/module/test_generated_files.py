"""Generated code that lies in a file which is not ELF."""

from pathlib import Path

import pytest

from recording import ready, record_samples, rows, stacks
from support import build


@pytest.mark.parametrize("kind, first_page", [
    ("memfd", "unmapped"), ("memfd", "reserved"), ("memfd", "mapped"), ("shm", "unmapped"),
    ("deleted", "reserved"), ("named", "unmapped")])
def test_double_mapped_code_is_named_from_the_perf_map(start, kind, first_page):
    target = ready(start(build("double_mapped.c"), kind, first_page))
    try:
        record_samples(start, target.pid, 50)
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink()
    assert rows()["countdown"]["self_pct"] > 80
    assert all(stack.startswith("_start;") and stack.endswith(";main;countdown_run;countdown")
               for stack in stacks() if stack.endswith(";countdown"))
