"""`make bench`. Each figure is the median of alternating repeats, beside its peer.

usage: run.py [NAME...]
"""

import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helpers"))

import allocation_cost  # noqa: E402
import browser  # noqa: E402
import growth  # noqa: E402
import harm  # noqa: E402
import overhead  # noqa: E402
import placing as placing_time  # noqa: E402
import probe_cost  # noqa: E402
import python_cost  # noqa: E402
import runtime_shares  # noqa: E402
import runtimes  # noqa: E402
import servers as server_shares  # noqa: E402
import throughput as server_throughput  # noqa: E402
import whole_stacks  # noqa: E402
from recording import launch, skid_shares  # noqa: E402
from rounds import alternate  # noqa: E402
from support import BUILD, report, run  # noqa: E402
from workloads import python_command  # noqa: E402


def time_taken():
    """Time taken from busy threads at 1 kHz, and the profiler's own CPU time"""
    overhead.compare_busy_threads()
    overhead.compare_other_loads()


def busy_threads():
    """Time taken from 1, 2 and 8 busy threads at 1 kHz: the first rows of time_taken"""
    overhead.compare_busy_threads()


def python():
    """Time taken from a Python script at 500 Hz, and its shares, beside py-spy"""
    python_cost.compare_losses()
    python_cost.compare_shares()


def julia_and_go():
    """Shares of a Julia and a Go program, beside their runtimes' own profilers"""
    for version in runtimes.JULIAS:
        runtime_shares.compare_julia(version)
    for version in runtimes.GOS:
        runtime_shares.compare_go(version)


def servers():
    """Shares of loaded servers' CPU time, as cgattach and perf see the same run"""
    server_shares.compare_all()
    server_shares.compare_with_own_clock()


def throughput():
    """What loaded servers get done at the default rate, beside perf with DWARF stacks at 500 Hz"""
    server_throughput.compare_postgres()
    server_throughput.compare_redis()


def rates():
    """The highest rate sustained on one thread"""
    overhead.compare_rates(alternate)


def sleepers():
    """A busy thread beside 1,000 sleeping ones"""
    overhead.compare_sleepers(alternate)


def answer():
    """From the end of a 5 s run of python3.11d to its hottest lines"""
    growth.compare_answers(alternate)


def tenfold():
    """A job ten times as large, beside the smaller one"""
    growth.compare_growth(alternate)


def soak():
    """The recorder's memory over ten minutes of a loaded redis-server"""
    growth.soak()


def unwinding():
    """Unwinding, warm"""
    program = BUILD / "tests" / "bench" / "unwind_cost"
    ours, peer = alternate(3, both=lambda: list(map(float, run(program).stdout.split())))["both"]
    print(f"  {ours:.0f} ns a frame, {ours / peer:.2f} times unw_step's {peer:.0f} ns")


def stacks():
    """Whole stacks in programs that spend their time in hand-written code"""
    whole_stacks.compare()


def skid():
    """The share of a frequent kernel entry: sampled, and true"""
    for function, periods in [("ask_kernel", [1, 2, 10, 50]), ("touch_page", [10, 50])]:
        for period in periods:
            turns = alternate(3, both=lambda: skid_shares(function, period, seconds=4))
            sampled, truth = turns["both"]
            print(f"  {function} every {period:2} us: {sampled:5.2f}% against {truth:5.2f}%")


def agreement():
    """The ten hottest functions of python3.11d: self time as perf and cgattach see it"""
    command = python_command(8)
    run(*"perf record -q -o perf.data -N -F 2000 -e cpu-clock".split(), *command)
    table = run(*"perf report -i perf.data --stdio --sort symbol".split()).stdout
    launch("--", *command, rate=2000)
    ours = Counter()
    for row in report("--no-inline", "--native")["rows"]:
        ours[row["function"]] += row["self_pct"]
    theirs = Counter()
    for percent, name in re.findall(r"([\d.]+)%\s+\[\.\] (\w+)", table):
        theirs[name] += float(percent)
    for name, percent in theirs.most_common(10):
        print(f"  {name:32} {percent:5.2f}% {ours[name]:5.2f}%  {ours[name] - percent:+.2f}")


def opening():
    """Browsing a million samples over 50,000 stacks"""
    saving_ms = float(run(BUILD / "tests" / "bench" / "large_profile", "large.cgp").stdout)
    browser.time_keys(alternate, "large.cgp")
    print(f"  saving another second of 10,000 sleeping threads takes {saving_ms:.0f} ms")


def live_browser():
    """The rate reached on python3.11d at 1 kHz, with a live browser open"""
    browser.compare_live_rate(alternate)


def probes():
    """The cost of a counted and of a timed call, and of counting a whole program"""
    for threads in [1, 4]:
        probe_cost.compare_calls(alternate, threads)
    probe_cost.compare_python(alternate)


def placing():
    """From starting cgattach until one probe is in a running node"""
    placing_time.compare(alternate)


def allocations():
    """The whole wall time of recording millions of small allocations"""
    allocation_cost.compare(alternate)


def notices():
    """What a target can notice, at 1 kHz"""
    harm.count_short_transfers()
    harm.count_broken_waits()
    harm.count_under_kills()


def same_results():
    """Other projects' tests, run bare, sampled and probed"""
    harm.compare_cpython()
    harm.compare_stress_ng()


def main():
    usual = [time_taken, python, julia_and_go, servers, throughput, rates, sleepers, unwinding,
             stacks, skid, agreement, answer, tenfold, opening, live_browser, probes, placing,
             allocations, notices]
    benchmarks = {each.__name__: each for each in [*usual, busy_threads, soak, same_results]}
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(benchmarks)}")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in sys.argv[1:] or [each.__name__ for each in usual]:
            print(benchmarks[name].__doc__, flush=True)
            benchmarks[name]()
            print(flush=True)


if __name__ == "__main__":
    main()
