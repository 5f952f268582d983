"""What sampling at 500 Hz takes from a Python script, beside py-spy."""

import json
import re
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median

from perf_comparison import cpu_samples
from recording import launch, rows, whole_percent
from rounds import calm_rounds
from runtimes import installed, python
from support import run, source_of

SECONDS = 5
ROUNDS = 3
RATE = 500
STACKS = {"5 frames": (2, 0), "60 functions": (60, 0), "recursion of 300": (0, 300),
          "system calls": (2, 0, 10)}


def loss(runner, command):
    runner(*command)
    return float(Path("lost").read_text())


def under_py_spy(*command, rate=RATE):
    """It can fail to find the child that it has seen exit, so its status says nothing."""
    return run(installed("py-spy", "py-spy"), "record", "--rate", rate, "--format", "raw",
               "--output", "py-spy.txt", "--", *command, status=None)


def compare_stack(version, name):
    def taken(profiler):
        return median(each[profiler] - each["bare"] for each in rounds)

    command = [python(version), source_of("stolen.py"), SECONDS, *STACKS[name]]
    rounds = calm_rounds(ROUNDS, bare=partial(loss, run, command),
                         theirs=partial(loss, under_py_spy, command),
                         ours=partial(loss, partial(launch, "--", rate=RATE), command))
    ours, theirs = taken("ours"), taken("theirs")
    print(f"  {version:4} {name:16} {ours:5.2f}% against py-spy's {theirs:5.2f}%, "
          f"{ours / theirs:.2f} times; {cpu_samples()} samples", flush=True)


def compare_losses():
    for version in ["3.10", "3.11", "3.14"]:
        for name in STACKS:
            compare_stack(version, name)


def percentages(amounts):
    return {name: 100 * amount / sum(amounts.values()) for name, amount in amounts.items()}


def py_spys_shares(names):
    """It leaves out a method's class, so the two `total`s are told apart by their lines."""
    counts = Counter()
    lines = source_of("busy.py").read_text().splitlines()
    for stack in Path("py-spy.txt").read_text().splitlines():
        if called := re.search(r"mixed \([^)]*\);(\w+) \([^)]*:(\d+)\).* (\d+)$", stack):
            name, line, count = called.groups()
            if name == "total":
                name = "Invoice.total" if "class Invoice:" in lines[:int(line)] else "Ledger.total"
            counts[name] += int(count)
    return percentages({name: counts[name] for name in names})


def compare_shares(version="3.14", seconds=8):
    command = [python(version), "-B", source_of("busy.py"), "mixed", seconds]
    printed = launch("-q", "--", *command, rate=RATE).stdout
    stopwatch, flat = percentages(json.loads(printed.splitlines()[1])), rows("--focus", "mixed")
    ours = percentages({name: flat[name]["total"] for name in stopwatch})
    under_py_spy(*command, rate=200)  # at 500 Hz it all but stops this script
    theirs = py_spys_shares(stopwatch)
    print(f"  {version}: {whole_percent():.1f}% of stacks whole; cgattach, stopwatch, py-spy")
    for name in stopwatch:
        print(f"  {name:16} {ours[name]:5.1f}% {stopwatch[name]:5.1f}% {theirs[name]:5.1f}%")
