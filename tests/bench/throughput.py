"""What a loaded server gets done while it is sampled, and for how many samples, beside perf."""

import contextlib
import csv
import os
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median, quantiles, stdev

from perf_comparison import (cgattach_command, cpu_samples, kernel_refusal, perf_recording,
                             perf_script)
from recording import interrupt
from support import Processes, cgattach, run, wait_until
from workloads import Postgres, Redis
from rounds import calm_rounds

ROUNDS = 40
POSTGRES_CLIENTS, SETTLING_S, WINDOW_S = 8, 0.4, 0.6
POSTGRES_MOST_S, LOGGED_SHARE = 3600, 0.2
REDIS_REQUESTS = 60000


class PostgresLoad:
    """Clients that stay connected through all the rounds, as those of a live server do."""

    def __init__(self, postgres):
        driver = postgres.start(*postgres.load_command(
            POSTGRES_CLIENTS, POSTGRES_MOST_S, "--log", f"--sampling-rate={LOGGED_SHARE}"))
        self.log = Path(f"pgbench_log.{driver.pid}")
        wait_until(lambda: self.log.exists() and self.log.stat().st_size, "pgbench to begin")

    def watch(self):
        """Transactions a second, and their p99 in milliseconds, by the times in pgbench's log."""
        time.sleep(SETTLING_S)
        with self.log.open() as log:
            log.seek(0, os.SEEK_END)
            from_s = time.time()
            time.sleep(WINDOW_S)
            rows = [line.split() for line in log.read().splitlines()[1:-1]]
        # The log is buffered, so it begins and ends a little early.
        ends = [(int(row[4]) + int(row[5]) / 1e6, int(row[2])) for row in rows]
        latencies_us = [latency_us for end_s, latency_us in ends if end_s >= from_s]
        return (len(latencies_us) / LOGGED_SHARE / (ends[-1][0] - from_s),
                quantiles(latencies_us, n=100)[-1] / 1000)


def drive_redis(redis):
    """Requests a second, and the p99 in milliseconds."""
    lines = run(*redis.load_command(REDIS_REQUESTS), "--csv").stdout.splitlines()
    (row,) = csv.DictReader(lines[-2:])
    return float(row["rps"]), float(row["p99_latency_ms"])


class Contest(Processes):
    """One server, driven under each profiler in turn.

    A cgattach lasts through all the rounds, and is paused, and so detached, between its own. One
    that began anew would spend much of a short round reading symbols, which perf puts off.
    """

    def __init__(self, pid, drive):
        super().__init__()
        self.pid, self.drive = pid, drive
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
        return figures

    def play(self):
        """Returns the rounds, and each profiler's CPU samples for a second of load in any round."""
        for name in self.profilers:  # to warm up
            self.measure(name)
        measures = {name: partial(self.measure, name) for name in self.profilers}
        rounds = calm_rounds(ROUNDS, **measures)
        for name, recorder in self.recorders.items():
            interrupt(recorder)
            self.samples[name] = cpu_samples(f"{name}.cgp")
        assert all(self.samples.values()), f"a profiler took no samples: {self.samples}"
        return rounds, {name: count / self.seconds[name] for name, count in self.samples.items()}


def compare(server, pid, drive):
    with Contest(pid, drive) as contest:
        contest.add_cgattach("default")
        if refusal := kernel_refusal():
            print(f"  --kernel is left out: {refusal}")
        else:
            contest.add_cgattach("--kernel", "--kernel")
        rounds, sample_rates = contest.play()
    for name in rounds[0]:
        rate, p99 = (median(each[name][n] for each in rounds) for n in (0, 1))
        ratios, p99_ratios = ([each[name][n] / each["perf"][n] for each in rounds] for n in (0, 1))
        low, middle, high = quantiles(ratios)
        error = stdev(ratios) / len(ratios) ** 0.5
        line = (f"  {server:10} {name:8} {rate:6.0f} a second, {middle:.2f} ±{error:.2f} times "
                f"perf's (quartiles {low:.2f} to {high:.2f}); "
                f"p99 {p99:.3f} ms, {median(p99_ratios):.2f} times")
        if name in sample_rates:
            line += (f"; {sample_rates[name]:.0f} CPU samples a second, "
                     f"{sample_rates[name] / sample_rates['perf']:.2f} times")
        print(line, flush=True)


def compare_postgres():
    with Postgres() as postgres:
        compare("PostgreSQL", postgres.pid, PostgresLoad(postgres).watch)


def compare_redis():
    with Processes() as processes:
        redis = Redis(processes.start)
        compare("redis", redis.pid, partial(drive_redis, redis))
