"""What sampling takes from a target, and what it costs the profiler, beside perf."""

import os
import resource
import sys
from functools import partial
from statistics import median

from perf_comparison import cgattach_command, cpu_samples, kernel_refusal
from support import build, need, run
from rounds import calm_rounds

SECONDS = 4  # shorter rounds would measure mostly how the profilers start
ROUNDS = 9
PERF = "perf record -q -o perf.data -N -F 1000 -e cpu-clock --call-graph dwarf".split()


def stolen(depth=30, sleepers=0, busy=1, call_us=0, seconds=SECONDS):
    return [build("stolen.c"), depth, sleepers, seconds, busy, call_us]


def children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def loss(*command):
    """The percentage that the target lost, that of a CPU which its profiler used, and the target's
    own seconds of CPU time."""
    before = children_cpu_s()
    lost, target_s = map(float, run(*command).stdout.split())
    return [lost, 100 * (children_cpu_s() - before - target_s) / SECONDS, target_s]


def under_cgattach(*options, rate=1000, **load):
    """As loss(), but the last figure is the CPU samples for each second of the target's."""
    lost, own_cpu, target_s = loss(*cgattach_command(*options), "-q", "-F", rate, "--",
                                   *stolen(**load))
    return [lost, own_cpu, cpu_samples() / target_s]


def compare_load(name, modes, with_floor=False, **load):
    """MODES maps names to cgattach's options. They all run in the same rounds as perf."""
    def taken(profiler):
        return median(each[profiler][0] - each["bare"][0] for each in rounds)

    def against_perf(profiler):
        # One round's figure for perf can be near zero, so the ratio is that of the medians.
        ratio = f"{taken(profiler) / taken('perf'):.2f} times" if taken("perf") > 0 else "no ratio"
        return f"{taken(profiler):5.2f}% against perf's {taken('perf'):5.2f}%, {ratio}"

    def typical(profiler):
        return [median(column) for column in zip(*(each[profiler] for each in rounds))]

    need("perf")
    command = stolen(**load)
    floor = {"floor": partial(loss, build("least_tracer.c"), *command)} if with_floor else {}
    rounds = calm_rounds(ROUNDS, bare=partial(loss, *command), perf=partial(loss, *PERF, *command),
                         **floor,
                         **{mode: partial(under_cgattach, *options, **load)
                            for mode, options in modes.items()})
    for mode in modes:
        _, own_cpu, rate = typical(mode)
        print(f"  {name:19} {mode:13} {against_perf(mode)} (bare {typical('bare')[0]:.2f}%); "
              f"{rate:.0f} Hz; own CPU {own_cpu:.1f}% against {typical('perf')[1]:.1f}%")
    if with_floor:
        print(f"  {name:19} {'least tracer':13} {against_perf('floor')}")
    sys.stdout.flush()


def compare_busy_threads():
    modes = {"default": [], "--kernel": ["--kernel"]}
    if refusal := kernel_refusal():
        print(f"  --kernel is left out: {refusal}")
        del modes["--kernel"]
    for name, busy in [("1 thread", 1), ("2 threads", 2), ("8 threads", 8)]:
        # With more threads than processors, it would also stop those that are not running.
        compare_load(name, modes, with_floor=busy <= len(os.sched_getaffinity(0)), busy=busy)


def compare_other_loads():
    compare_load("depth 300", {"default": []}, depth=300)
    compare_load("a call every 10 us", {"default": []}, call_us=10)
    compare_load("1 thread", {"--unwind live": ["--unwind", "live"]})


def compare_sleepers(alternate):
    figures = alternate(alone=under_cgattach, beside=partial(under_cgattach, sleepers=1000))
    (alone, *_), (beside, _, rate) = figures.values()
    print(f"  loses {beside - alone:+.2f} points more than alone ({beside / alone:.2f} times), "
          f"and is sampled at {rate:.0f} Hz")


def compare_rates(alternate):
    asked = [5000, 10000, 20000, 100000]
    figures = alternate(3, **{str(rate): partial(under_cgattach, rate=rate) for rate in asked})
    for rate, (lost, cpu, reached) in zip(asked, figures.values()):
        print(f"  {rate:6} Hz asked: {reached:5.0f} reached ({reached / rate:.2f} times), "
              f"{lost:.0f}% lost, own CPU {cpu:.0f}%")
