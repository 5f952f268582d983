"""What recording allocations costs, beside heaptrack."""

import re
import time
from pathlib import Path

from heap_probing import EVERY_STACK, totals
from probing import script
from recording import launch
from support import build, run

ALLOCATIONS = 5000000
MODES = {"--alloc": ["--alloc"], "--alloc-interval 0": EVERY_STACK, "--leaks": ["--leaks"]}


def timed(runner, *args, **options):
    """The whole wall time, up to a finished profile, and the result."""
    program = build("heap.c")
    began = time.monotonic()
    result = runner(*args, program, input=script(f"churn {ALLOCATIONS}"), **options)
    return time.monotonic() - began, result


def under_heaptrack():
    taken_s, result = timed(run, "heaptrack", "-o", "peer")
    assert int(re.search(r"^\s*allocations:\s*(\d+)", result.stderr, re.M)[1]) >= ALLOCATIONS
    for path in Path().glob("peer.*"):
        path.unlink()
    return [taken_s]


def under_cgattach(options):
    taken_s, _ = timed(launch, *options, "--", rate=500)
    found = totals()
    assert found["allocations"] == ALLOCATIONS
    return [taken_s, found["lost_stacks"]]


def compare(alternate):
    ours = {name: lambda options=options: under_cgattach(options)
            for name, options in MODES.items()}
    figures = alternate(3, bare=lambda: timed(run)[:1], heaptrack=under_heaptrack, **ours)
    (bare_s,), (peer_s,) = figures["bare"], figures["heaptrack"]
    print(f"  {ALLOCATIONS:,} allocations: {bare_s:.2f} s bare, {peer_s:.2f} s under heaptrack")
    for name in MODES:
        taken_s, lost = figures[name]
        print(f"    {name:18} {taken_s:5.2f} s, {taken_s / peer_s:.2f} times heaptrack's, "
              f"{lost:.0f} stacks lost")
