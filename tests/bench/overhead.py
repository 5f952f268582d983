"""What sampling takes from a target, and what it costs the profiler, beside perf."""

import resource
import signal
from functools import partial
from pathlib import Path

from real import Redis
from recording import attach, finish, interrupt, launch, summary, wait_for_work
from support import Processes, build, run, wait_until

SECONDS = 2
PERF = "perf record -q -o perf.data -N -F 1000 -e cpu-clock --call-graph dwarf".split()
LOADS = {"depth 30": {}, "depth 300": dict(depth=300), "2 threads": dict(busy=2),
         "8 threads": dict(busy=8), "a call every 10 us": dict(call_us=10)}


def stolen(depth=30, sleepers=0, busy=1, call_us=0, seconds=SECONDS):
    return [build("stolen.c"), depth, sleepers, seconds, busy, call_us]


def children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def loss(runner, *words, **options):
    """The percentage that the target lost, and that of a CPU which its profiler used."""
    before = children_cpu_s()
    lost, target_s = map(float, runner(*words, **options).stdout.split())
    return [lost, 100 * (children_cpu_s() - before - target_s) / SECONDS]


def under_cgattach(*options, rate=1000, **load):
    """Also the rate at which each busy thread was sampled."""
    figures = loss(launch, *options, "-q", "--", *stolen(**load), rate=rate)
    samples = summary("--metric", "wall", "--focus", "watch_clock")["samples"]
    return [*figures, samples / SECONDS / load.get("busy", 1)]


def compare_load(alternate, name, *options, **load):
    command = stolen(**load)
    figures = alternate(bare=partial(loss, run, *command), perf=partial(loss, run, *PERF, *command),
                        ours=partial(under_cgattach, *options, **load))
    (bare, _), (perf, perf_cpu), (ours, our_cpu, rate) = figures.values()
    print(f"  {name:19} {ours - bare:5.2f}% against perf's {perf - bare:5.2f}%, "
          f"{(ours - bare) / (perf - bare):.2f} times (bare {bare:.2f}%); {rate:.0f} Hz; "
          f"own CPU {our_cpu:.1f}% against {perf_cpu:.1f}%")


def compare_loads(alternate):
    for name, load in LOADS.items():
        compare_load(alternate, name, **load)
    compare_load(alternate, "--unwind live", "--unwind", "live")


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


def serve(redis):
    """Requests a second, and the p99 in milliseconds."""
    names, values = (line.replace('"', "").split(",")
                     for line in run(*redis.load_command(300000), "--csv").stdout.splitlines()[-2:])
    return [float(values[names.index(name)]) for name in ("rps", "p99_latency_ms")]


def compare_redis(alternate):
    def under_perf():
        Path("perf.data").unlink(missing_ok=True)
        perf = processes.start(*PERF, "-p", redis.pid)
        wait_until(Path("perf.data").exists, "perf to begin")
        wait_for_work(redis.pid, 0.0005)
        figures = serve(redis)
        finish(perf, signal.SIGINT, -signal.SIGINT)
        return figures

    def under_ours():
        recorder = attach(processes.start, redis.pid)
        figures = serve(redis)
        interrupt(recorder)
        return figures

    with Processes() as processes:
        redis = Redis(processes.start)
        figures = alternate(bare=partial(serve, redis), perf=under_perf, cgattach=under_ours)
    for name, (rate, p99) in figures.items():
        ratios = [ours / peer for ours, peer in zip((rate, p99), figures["perf"])]
        print(f"  {name:8} {rate:7.0f} requests a second ({ratios[0]:.2f} times perf's), "
              f"p99 {p99:.3f} ms ({ratios[1]:.2f} times)")
