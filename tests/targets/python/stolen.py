"""Prints the percentage of its time for which it did not run.

usage: stolen.py SECONDS FUNCTIONS RECURSION [PERIOD_US]

It reads the clock in a loop and adds up the gaps, under so many distinct functions and so many
recursive calls. With a period, it makes a system call that often."""

import os
import sys
from time import perf_counter_ns

GAP_NS = 3000
SETTLING_S = 0.3
PERIOD_NS = 1000 * int(sys.argv[4]) if len(sys.argv) > 4 else 1 << 60


def measure(seconds):
    lost = 0
    start = last = called = perf_counter_ns()
    end = start + int(seconds * 1e9)
    while last < end:
        now = perf_counter_ns()
        if now - last > GAP_NS:
            lost += now - last
        last = now
        if now - called > PERIOD_NS:
            called = now
            os.getppid()
    return 100 * lost / (last - start)


def recurse(depth):
    if depth > 0:
        return recurse(depth - 1)
    measure(SETTLING_S)
    return measure(float(sys.argv[1]))


layers = {"layer0": recurse}
for n in range(int(sys.argv[2])):
    exec(f"def layer{n + 1}(depth): return layer{n}(depth)", layers)
print(layers[f"layer{sys.argv[2]}"](int(sys.argv[3])), file=open("lost", "w"))
