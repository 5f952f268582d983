"""Prints the percentage of its time for which it did not run.

usage: stolen.py SECONDS FUNCTIONS RECURSION

It reads the clock in a loop and adds up the gaps, under so many distinct functions and so many
recursive calls."""

import sys
from time import perf_counter_ns

GAP_NS = 3000
SETTLING_S = 0.3  # a profiler reads symbols meanwhile


def measure(seconds):
    lost = 0
    start = last = perf_counter_ns()
    end = start + int(seconds * 1e9)
    while last < end:
        now = perf_counter_ns()
        if now - last > GAP_NS:
            lost += now - last
        last = now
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
