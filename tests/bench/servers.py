#!/usr/bin/python3
"""Shares of loaded servers' CPU time, as cgattach and perf see the same run.

Run by itself, it prints every row of the loads and modes that are asked for.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helpers"))

from perf_comparison import compare, difference, kernel_refusal  # noqa: E402
from recording import finish, ready  # noqa: E402
from server_loads import LOADS  # noqa: E402
from support import NOBODY, Processes, User, build  # noqa: E402

SECONDS = 8
MODES = ["root", "nobody", "kernel"]


@contextlib.contextmanager
def scratch_directory(user_options):
    """During the block, commands run with these options, in a directory that is open to all."""
    with (tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory),
          mock.patch.multiple(User, options=user_options, directory=Path(directory))):
        os.chmod(directory, 0o777)
        yield


def worst(comparison, rows):
    row = max(rows, key=difference)
    return (f"{difference(row):4.1f} ±{comparison.standard_error(row):.1f} "
            f"{row.name:20.20} {row.ours:4.1f}% for {row.perfs:4.1f}%")


def compare_load(load, mode, seconds):
    with scratch_directory(NOBODY if mode == "nobody" else {}):
        comparison = compare(LOADS[load](seconds), seconds, *["--kernel"] * (mode == "kernel"))
    print(f"  {load:13} {mode:6} {comparison.our_samples:5} samples, perf "
          f"{comparison.perf_samples:5}; modules {worst(comparison, comparison.modules)}; "
          f"functions {worst(comparison, comparison.functions)}; "
          f"goal {comparison.goal}: {'MISSED' if comparison.misses() else 'met'}", flush=True)
    return comparison


def compare_all(loads=LOADS, modes=MODES, seconds=SECONDS, every_row=False):
    if os.geteuid() != 0:
        print("  left out: it needs root, for perf to see the kernel and to act as another user")
        return
    if "kernel" in modes and (refusal := kernel_refusal()):
        print(f"  --kernel is left out: {refusal}")
        modes = [mode for mode in modes if mode != "kernel"]
    print("  (the largest differences in points, ± their standard errors; cgattach's share for "
          "perf's)")
    for load in loads:
        for mode in modes:
            comparison = compare_load(load, mode, seconds)
            if every_row:
                print(comparison.table(), flush=True)


@contextlib.contextmanager
def self_timing_server(printed):
    with Processes() as processes:
        server = ready(processes.start(build("server.c"), 8, 30, SECONDS + 2))
        yield server.pid
        printed += finish(server)[0].split()


def compare_with_own_clock():
    """server.c times its own calls of read, so each profiler can be compared with the truth."""
    if os.geteuid() != 0:
        print("  left out: it needs root, for perf to see the kernel")
        return
    for name, options in {"default": [], "--kernel": ["--kernel"]}.items():
        printed = []
        comparison = compare(self_timing_server(printed), SECONDS, *options)
        truth = float(printed[1])
        (row,) = [row for row in comparison.functions if row.name.endswith("read")]
        print(f"  read: {truth:.1f}% by its own clock, {row.ours:.1f}% in cgattach ({name}), "
              f"{row.perfs:.1f}% in perf", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("load", choices=[*LOADS, "all"])
    parser.add_argument("mode", choices=[*MODES, "all"], nargs="?", default="all")
    parser.add_argument("seconds", type=float, nargs="?", default=SECONDS)
    asked = parser.parse_args()
    compare_all(LOADS if asked.load == "all" else [asked.load],
                MODES if asked.mode == "all" else [asked.mode], asked.seconds, every_row=True)


if __name__ == "__main__":
    main()
