"""What a loaded server gets done while it is sampled, and for how many samples, beside perf."""

import contextlib
import csv
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from peer import (cgattach_command, cpu_samples, kernel_refusal, perf_recording, perf_script,
                  process_tree)
from real import Postgres, Redis
from recording import interrupt
from support import Processes, cgattach, run, wait_until
from turns import calm_turns

TURNS = 15
POSTGRES_CLIENTS, POSTGRES_SECONDS = 8, 1
REDIS_REQUESTS = 70000


def drive_postgres(postgres):
    """Transactions a second, and the p99 in milliseconds of a tenth of them."""
    output = run(*postgres.load_command(POSTGRES_CLIENTS, POSTGRES_SECONDS, "--log",
                                        "--log-prefix=latencies", "--sampling-rate=0.1")).stdout
    (rate,) = [line.split()[2] for line in output.splitlines() if line.startswith("tps = ")]
    (log,) = Path().glob("latencies.*")
    latencies_us = [int(line.split()[2]) for line in log.read_text().splitlines()]
    log.unlink()
    return float(rate), quantiles(latencies_us, n=100)[-1] / 1000


def drive_redis(redis):
    """Requests a second, and the p99 in milliseconds."""
    lines = run(*redis.load_command(REDIS_REQUESTS), "--csv").stdout.splitlines()
    (row,) = csv.DictReader(lines[-2:])
    return float(row["rps"]), float(row["p99_latency_ms"])


class Contest(Processes):
    """One server, driven under each profiler in turn.

    A cgattach lasts through all the turns, and is paused, and so detached, between its own. One
    that began anew would spend much of a short turn reading symbols, which perf puts off.
    """

    def __init__(self, pid, drive):
        super().__init__()
        self.pid, self.drive, self.idle_tree = pid, drive, set(process_tree(pid))
        self.recorders, self.samples, self.seconds = {}, Counter(), Counter()
        self.profilers = {"bare": contextlib.nullcontext, "perf": self.perf}

    def add_cgattach(self, name, *options):
        recorder = self.start(*cgattach_command(*options), "-q", "--paused", "--children",
                              "-p", self.pid, "-o", f"./{name}.cgp")

        def listens():
            assert recorder.poll() is None, recorder.communicate()
            return cgattach("ctl", recorder.pid, "status", status=None).returncode == 0

        wait_until(listens, "cgattach to begin")
        self.recorders[name] = recorder
        self.profilers[name] = partial(self.resumed, recorder)

    @contextlib.contextmanager
    def perf(self):
        with perf_recording(self.pid, "-F", 500, "--call-graph", "dwarf"):
            yield
        self.samples["perf"] += len(perf_script("-F", "tid", "-G").split())

    @staticmethod
    @contextlib.contextmanager
    def resumed(recorder):
        cgattach("ctl", recorder.pid, "resume")
        yield
        cgattach("ctl", recorder.pid, "pause")

    def measure(self, name):
        with self.profilers[name]():
            began = time.monotonic()
            figures = self.drive()
            self.seconds[name] += time.monotonic() - began
        # perf fails if a process that it is given ends before it has attached.
        wait_until(lambda: self.idle_tree.issuperset(process_tree(self.pid)),
                   "the processes of the clients to end")
        return figures

    def play(self):
        """Returns the turns, and each profiler's CPU samples for a second of load in any turn."""
        for name in self.profilers:  # to warm up
            self.measure(name)
        turns = calm_turns(TURNS, **{name: partial(self.measure, name) for name in self.profilers})
        for name, recorder in self.recorders.items():
            interrupt(recorder)
            self.samples[name] = cpu_samples(f"{name}.cgp")
        assert all(self.samples.values()), f"a profiler took no samples: {self.samples}"
        return turns, {name: count / self.seconds[name] for name, count in self.samples.items()}


def compare(server, pid, drive):
    with Contest(pid, drive) as contest:
        contest.add_cgattach("default")
        if refusal := kernel_refusal():
            print(f"  --kernel is left out: {refusal}")
        else:
            contest.add_cgattach("--kernel", "--kernel")
        turns, sample_rates = contest.play()
    for name in turns[0]:
        rate, p99 = (median(turn[name][n] for turn in turns) for n in (0, 1))
        ratios, p99_ratios = ([turn[name][n] / turn["perf"][n] for turn in turns] for n in (0, 1))
        low, middle, high = quantiles(ratios)
        line = (f"  {server:10} {name:8} {rate:6.0f} a second, {middle:.2f} times perf's "
                f"(quartiles {low:.2f} to {high:.2f}); "
                f"p99 {p99:.3f} ms, {median(p99_ratios):.2f} times")
        if name in sample_rates:
            line += (f"; {sample_rates[name]:.0f} CPU samples a second, "
                     f"{sample_rates[name] / sample_rates['perf']:.2f} times")
        print(line, flush=True)


def compare_postgres():
    with Postgres() as postgres:
        compare("PostgreSQL", postgres.pid, partial(drive_postgres, postgres))


def compare_redis():
    with Processes() as processes:
        redis = Redis(processes.start)
        compare("redis", redis.pid, partial(drive_redis, redis))
