"""Shares of Julia and Go programs, beside the profilers that those runtimes bring along.
Both profilers watch the same run."""

import os
import re
from pathlib import Path

import runtimes
from recording import launch, rows, whole_percent
from support import CACHE, run, source_of

SECONDS = 10
RATE = 500
JULIA_PARTS = ["Physics.unstable_sum", "Physics.fib", "Store.churn", "Store.tight"]
GO_PARTS = ["main.handler", "main.critical", "main.garbage", "runtime.gcBgMarkWorker"]

# To follow work.jl: it serves again, and prints what Profile gives each part of step!.
UNDER_PROFILE = f"""
Profile.init(n=10^8, delay={1 / RATE})
@profile serve({SECONDS})
addresses, frames = Profile.retrieve(include_meta=false)
ends = [0; findall(iszero, addresses)]
samples = [Set(frame.func for address in addresses[from+1:to-1] for frame in frames[address])
           for (from, to) in zip(ends, ends[2:end])]
filter!(sample -> :step! in sample, samples)
println("profile=", [100count(sample -> part in sample, samples) / length(samples)
                     for part in (:unstable_sum, :fib, :churn, :tight)])
"""


def last_list(output):
    return [float(number) for number in re.findall(r"=\[(.*)\]", output)[-1].split(",")]


def print_shares(names, *columns):
    for name, *shares in zip(names, *columns):
        print(f"  {name:24}", *(f"{share:5.1f}%" for share in shares), flush=True)


def compare_julia(version):
    Path("profiled.jl").write_text(source_of("work.jl").read_text() + UNDER_PROFILE)
    printed = launch("--", "env", "SETUP=0", runtimes.julia(version), "--startup-file=no",
                     "profiled.jl", 0.1, rate=RATE).stdout
    ours = rows("--focus", "step!")
    print(f"  Julia {version}: {whole_percent():.1f}% of stacks whole; "
          "cgattach, stopwatch, Profile")
    print_shares(JULIA_PARTS, [ours[name]["total_pct"] for name in JULIA_PARTS],
                 last_list(printed.partition("profile=")[0]), last_list(printed))


def compare_go(version):
    go = runtimes.go(version)
    env = {**os.environ, "GOCACHE": str(CACHE / "go-cache"), "CGO_ENABLED": "0"}
    run(go, "build", "-o", "server", source_of("server.go"), env=env)
    launch("--", "./server", SECONDS, "own", rate=RATE)
    ours = rows("--native", "--ignore", "runtime.sysmon")  # which pprof all but misses
    table = run(go, "tool", "pprof", "-top", "server", "own.cpu", env=env).stdout
    theirs = {name: float(share) for share, name in re.findall(r"([\d.]+)%  (\S+)$", table, re.M)}
    print(f"  Go {version}: {whole_percent():.1f}% of stacks whole; cgattach, pprof")
    print_shares(GO_PARTS, [ours[name]["total_pct"] for name in GO_PARTS],
                 [theirs[name] for name in GO_PARTS])
