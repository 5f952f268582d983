"""What sampling at 500 Hz takes from a Python script, beside py-spy."""

from functools import partial
from pathlib import Path
from statistics import median

from perf_comparison import cpu_samples
from recording import launch
from rounds import calm_rounds
from runtimes import installed, python
from support import run, source_of

SECONDS = 2
ROUNDS = 5
RATE = 500
STACKS = {"5 frames": (2, 0), "60 functions": (60, 0), "recursion of 300": (0, 300)}


def loss(runner, command):
    runner(*command)
    return float(Path("lost").read_text())


def under_py_spy(*command):
    """It can fail to find the child that it has seen exit, so its status says nothing."""
    run(installed("py-spy", "py-spy"), "record", "--rate", RATE, "--format", "raw",
        "--output", "py-spy.txt", "--", *command, status=None)


def compare_stack(version, name):
    def taken(profiler):
        return median(each[profiler] - each["bare"] for each in rounds)

    command = [python(version), source_of("stolen.py"), SECONDS, *STACKS[name]]
    rounds = calm_rounds(ROUNDS, bare=partial(loss, run, command),
                         theirs=partial(loss, under_py_spy, command),
                         ours=partial(loss, partial(launch, "--", rate=RATE), command))
    print(f"  {version:4} {name:16} {taken('ours'):5.2f}% against py-spy's {taken('theirs'):5.2f}%, "
          f"{taken('ours') / taken('theirs'):.2f} times; {cpu_samples()} samples", flush=True)


def compare():
    for version in ["3.10", "3.11", "3.14"]:
        for name in STACKS:
            compare_stack(version, name)
