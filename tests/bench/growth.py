"""How time and memory grow with the job, and how soon an answer comes."""

import contextlib
import os
import subprocess
import time
from functools import partial
from pathlib import Path

from overhead import PERF, children_cpu_s, stolen
from recording import attach, finish, interrupt, status_field, wait_for_work
from support import CGATTACH, Processes, cgattach, run, source_of
from workloads import Redis, python_command

SOAK_MINUTES = 10
PERF_REPORT = "perf report -i perf.data --stdio --sort srcline".split()


def memory_mb(pid, field):
    """With that of its symbol process."""
    processes = [pid, *(child for task in Path(f"/proc/{pid}/task").iterdir()
                        for child in (task / "children").read_text().split())]
    return sum(int(status_field(member, field)) for member in processes) * 1024 / 1e6


def attached(command, seconds):
    """The recorder's CPU seconds and peak megabytes, and the seconds that a report takes."""
    with Processes() as processes:
        target = processes.start(*command)
        wait_for_work(target.pid, 0.1)
        before, peak = children_cpu_s(), 0
        recorder = attach(processes.start, target.pid, "-d", seconds)
        while recorder.poll() is None:
            with contextlib.suppress(OSError, TypeError):  # it has just ended
                peak = max(peak, memory_mb(recorder.pid, "VmHWM"))
            time.sleep(0.02)
        finish(recorder)
        used = children_cpu_s() - before
    began = time.monotonic()
    cgattach("report", "--view", "lines")
    return [used, peak, time.monotonic() - began]


def program_with_dwarf(copies):
    """shares.c, with 1.3 MB of DWARF for each copy."""
    if not Path("types.o").exists():
        types = "".join(f"struct s{i} {{ int a{i}, b{i}, c{i}, d{i}; }};\n" for i in range(20000))
        Path("types.c").write_text(types + "static __attribute__((used)) void code(void) {}\n")
        run("gcc", "-g", "-fno-eliminate-unused-debug-types", "-c", "types.c")
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", *["types.o"] * copies, source_of("shares.c"), "-o",
        f"large{copies}")
    return f"./large{copies}"


def compare_growth(alternate):
    jobs = {"python3.11d, 1 and 10 s": [(python_command(60), seconds) for seconds in (1, 10)],
            "100 and 1,000 threads": [(stolen(sleepers=n, seconds=60), 1) for n in (100, 1000)],
            "depth 100 and 1,000": [(stolen(depth=n, seconds=60), 1) for n in (100, 1000)],
            "12 and 116 MB of DWARF": [([program_with_dwarf(n), 60], 1) for n in (9, 90)]}
    for name, (small, large) in jobs.items():
        figures = alternate(3, small=partial(attached, *small), large=partial(attached, *large))
        print(f"  {name:24}", "; ".join(
            f"{what} {after:.3g} {unit} ({after / before:.1f} times)"
            for what, unit, before, after in zip(["CPU", "memory", "report"], ["s", "MB", "s"],
                                                 *figures.values())))


def soak():
    with Processes() as processes:
        redis = Redis(processes.start)
        processes.start(*redis.load_command(2000000000), stdout=subprocess.DEVNULL)
        recorder = attach(processes.start, redis.pid)
        sizes = []
        for minute in range(1, SOAK_MINUTES + 1):
            time.sleep(60)
            sizes.append(memory_mb(recorder.pid, "VmRSS"))
            print(f"  minute {minute:2}: {sizes[-1]:.1f} MB ({sizes[-1] / sizes[0]:.2f} times the "
                  f"first), a file of {os.path.getsize('cgattach.cgp') / 1e6:.1f} MB", flush=True)
        interrupt(recorder)


def answer(recorder, reporter, path):
    """The seconds from the target's last statement to a finished report, and the file's bytes."""
    command = python_command(5)
    with open(command[1], "a") as script:
        script.write("print(time.monotonic())\n")
    ended = float(run(*recorder, *command).stdout)
    subprocess.run(reporter, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return [time.monotonic() - ended, os.path.getsize(path)]


def compare_answers(alternate):
    figures = alternate(3, perf=partial(answer, PERF, PERF_REPORT, "perf.data"),
                        ours=partial(answer, [CGATTACH, "-q", "-F", 1000, "--"],
                                     [CGATTACH, "report", "--native", "--view", "lines"],
                                     "cgattach.cgp"))
    (peer_s, peer_bytes), (taken_s, size) = figures.values()
    print(f"  {taken_s:.2f} s against perf's {peer_s:.1f} s, {peer_s / taken_s:.0f} times sooner; "
          f"{size / 1e6:.2f} MB against {peer_bytes / 1e6:.1f} MB, {peer_bytes / size:.0f} times "
          "smaller")
