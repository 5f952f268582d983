"""Sampled shares, thread states and totals agree with what the target or the kernel measured."""

import re
import resource
import shutil
import signal
import statistics
import time
from pathlib import Path

import pytest

from perf_comparison import cgattach_command
from recording import (CPUS, ONE_CPU, as_root, attach, cost_if_any, cpu_seconds, finish, interrupt,
                       launch, of_each_thread, ready, record, rows, share, skid_shares, stacks,
                       summary, tell, two_cpus, wait_for_work)
from starvation import judges_accuracy, unless_starved
from support import CGATTACH, build, cgattach, need, preloading, report, run


@pytest.mark.parametrize("kind, period_us, seconds", [
    # A large share needs many samples to be exact, and one under a percent to be seen at all.
    ("ask_kernel", 1, 4), ("ask_kernel", 10, 1.5), ("ask_kernel", 50, 5), ("touch_page", 10, 3),
    ("touch_page", 50, 2),
])
@judges_accuracy
def test_samples_do_not_skid_into_the_kernel(ordinary_user, kind, period_us, seconds):
    sampled, truth = skid_shares(kind, period_us, seconds=seconds)
    assert sampled == pytest.approx(truth, abs=4)


@judges_accuracy
def test_no_skid_on_one_cpu():
    sampled, truth = skid_shares("ask_kernel", 10, ONE_CPU)
    assert sampled == pytest.approx(truth, abs=4)


@two_cpus
@judges_accuracy
def test_no_skid_when_confined_to_another_cpu(start):
    truth = float(run(build("skid.c"), 10, 0.2).stdout)
    target = start("taskset", "-c", CPUS[1], build("skid.c"), 10, 100)
    wait_for_work(target.pid)
    run(*ONE_CPU, CGATTACH, "-F", 1000, "-d", 1.5, "-p", target.pid)
    assert share("ask_kernel") < truth + 5


@two_cpus
@judges_accuracy
def test_no_skid_with_more_runners_than_cpus():
    skid = build("skid.c")
    truths = launch("--children", "--", "sh", "-c", f"for i in 1 2 3; do {skid} 10 2 & done; wait")
    assert len(truths.stdout.split()) == 3
    assert share("ask_kernel") < max(map(float, truths.stdout.split())) + 5


@judges_accuracy
def test_no_skid_when_all_threads_are_stopped():
    truth = float(launch("--stop-all", "--", build("skid.c"), 5, 2).stdout)
    assert share("ask_kernel") == pytest.approx(truth, abs=4)


def record_real_time_thread(start, *command):
    """cgattach cannot preempt such a thread. Returns the true share of ask_kernel."""
    skid = build("skid.c")
    truth = float(run(skid, 5, 0.2, "varied").stdout)
    target = start("taskset", "-c", CPUS[1], "chrt", "--fifo", 50, skid, 5, 20, "varied")
    wait_for_work(target.pid, 0.1)
    run(*command, "-q", "-F", 1000, "-d", 2, "-p", target.pid)
    return truth


@as_root
@two_cpus
@judges_accuracy
def test_real_time_thread_is_sampled_by_the_kernels_timer(start):
    truth = record_real_time_thread(start, CGATTACH)
    assert share("ask_kernel") == pytest.approx(truth, abs=4)
    assert "[kernel]" not in rows("--view", "modules", key="module")


@as_root
@two_cpus
@judges_accuracy
def test_skid_that_cannot_be_prevented_is_within_the_printed_bound(start):
    truth = record_real_time_thread(start, *cgattach_command())
    bound = float(re.search(r"overstated by up to ([\d.]+) points", cgattach("report").stdout)[1])
    assert 5 < share("ask_kernel") - truth <= bound


@pytest.mark.parametrize("prefix", [[], ONE_CPU], ids=["any CPU", "one CPU"])
@judges_accuracy
def test_periodic_program_is_not_in_step_with_the_ticks(prefix):
    run(*prefix, CGATTACH, "-F", 100, "--", build("threads.c"), "bursts", 6)
    assert share("burst", "--metric", "wall") == pytest.approx(10, abs=5)
    assert share("burst") > 70  # of some 60 samples; sleeping and waking truly take 3%
    assert summary()["total"] == pytest.approx(0.62, abs=0.08)


@pytest.mark.parametrize("wait", ["nap", "pipe"])
@pytest.mark.parametrize("prefix", [[], ONE_CPU], ids=["any CPU", "one CPU"])
@judges_accuracy
def test_thread_that_has_just_woken_is_not_running(prefix, wait):
    printed = run(*prefix, CGATTACH, "-F", 1000, "--", build("wakes.c"), wait, 2, 20).stdout
    assert share("steady", "--thread", "wakes") == pytest.approx(float(printed), abs=9)


@judges_accuracy
def test_waits_shorter_than_a_poll_interval_get_their_share():
    printed = launch("--", build("wakes.c"), "waits", 3).stdout
    assert share("short_waits", "--metric", "wall", "--thread", "wakes") == \
        pytest.approx(float(printed), abs=9)


@judges_accuracy
def test_states_add_up_to_a_threads_lifetime_at_a_low_rate():
    cgattach("-q", "-F", 100, "--", build("wakes.c"), "waits", 2)
    life = summary("--metric", "wall", "--thread", "wakes")
    assert life["total"] == pytest.approx(2, abs=0.04)


def test_running_time_is_cpu_time_however_often_a_thread_waits():
    launch("--", build("wakes.c"), "nap", 2, 2)
    assert summary("--metric", "wall")["running_s"] >= 0.95 * summary()["total"]


@judges_accuracy
def test_busy_thread_gets_no_notes(either_user):
    assert "Note:" not in cgattach("--no-tui", "--", build("shares.c"), 2).stderr
    assert share("heavy") > 30


@judges_accuracy
def test_server_agrees_with_its_own_clocks(either_user):
    """perf cannot be the judge here: it moves samples of a thread's first 10 us on a CPU."""
    printed = launch("--", build("server.c"), 8, 30, 4).stdout.split()
    user_pct, read_pct = map(float, printed[1:3])
    numbers, flat = summary(), rows("--no-inline")
    assert flat["read"]["total_pct"] == pytest.approx(read_pct, abs=2.5)
    assert 100 * numbers["user_s"] / numbers["total"] == pytest.approx(user_pct, abs=2)
    assert user_pct - 12 < flat["compute"]["total_pct"] < user_pct + 3


@judges_accuracy
def test_waiting_for_a_cpu_is_the_kernels_count(start):
    def queued_s():
        counts = of_each_thread(target.pid, lambda tid: Path(f"/proc/{tid}/schedstat").read_text())
        return sum(int(text.split()[1]) for text in counts) / 1e9, time.monotonic()
    target = ready(start(build("server.c"), 32, 100, 30))
    recorder = attach(start, target.pid)
    before, began = queued_s()
    time.sleep(2)
    after, ended = queued_s()
    interrupt(recorder)
    numbers = summary("--metric", "wall")
    assert numbers["runnable_s"] / numbers["duration_s"] == pytest.approx(
        (after - before) / (ended - began), rel=0.05)
    assert numbers["total"] == pytest.approx(33 * numbers["duration_s"], rel=0.05)


@judges_accuracy
def test_many_light_threads_get_their_share():
    truth = float(launch("--", build("threads.c"), "crowd", 3, 200).stdout)
    assert rows()["light_worker"]["total_pct"] == pytest.approx(truth, abs=3)


@judges_accuracy
def test_shares_hold_when_the_rate_drops_for_a_phase():
    truth = float(launch("--", build("stacks.c"), "phases", 4, 5000, rate=4000).stdout)
    deep = rows()["descend"]
    assert deep["total_pct"] == pytest.approx(truth, abs=3)
    assert 100 * deep["total_samples"] / summary()["samples"] < 0.8 * truth
    folded = stacks()
    in_descend = sum(count for stack, count in folded.items() if "descend" in stack)
    assert 100 * in_descend / sum(folded.values()) == pytest.approx(deep["total_pct"], abs=0.5)


@judges_accuracy
def test_slowdown_is_reported():
    said = launch("--", build("stolen.c"), 30, 0, 1, rate=10000)
    lost_pct = float(said.stdout.split()[0])
    assert "slowed the target" in said.stderr
    assert 0.4 * lost_pct < summary()["slowdown_pct"] < 1.2 * lost_pct


@judges_accuracy
def test_sleepers_have_no_cpu_time(start):
    target = ready(start(build("threads.c"), "mix", 1, 10))
    record(target.pid, 1)
    assert share("spinner") > 99.5
    assert summary()["total"] == pytest.approx(0.93, abs=0.08)
    assert summary()["threads"] == 12
    assert summary("--metric", "wait")["total"] == pytest.approx(11, abs=0.3)
    assert summary("--metric", "wall")["total"] == pytest.approx(12, abs=0.3)


@judges_accuracy
def test_waiting_for_a_cpu_is_not_cpu_time(start):
    cpus = CPUS[:2]
    target = ready(start("taskset", "-c", ",".join(map(str, cpus)), build("threads.c"), "mix", 8))
    record(target.pid, 2, "--thread", "spinner", rate=500)
    numbers = summary("--metric", "wall")
    assert 0.7 * len(cpus) < summary()["total"] / numbers["duration_s"] <= 1.01 * len(cpus)
    assert numbers["running_s"] == pytest.approx(summary()["total"], rel=0.12)
    assert numbers["blocked_s"] < 0.02 * numbers["total"]


@judges_accuracy
def test_time_running_inside_a_call_is_cpu_time():
    launch("--", build("threads.c"), "in-kernel", 1)
    calls = {(row["call"], row["state"]): row["total_pct"]
             for row in report("--view", "waits", "--metric", "wall")["rows"]}
    assert calls["mmap", "running"] + calls.get(("munmap", "running"), 0) > 85
    assert summary()["total"] > 0.85 and share("in_kernel") > 97


def test_waits_name_their_objects(start):
    waiter = "import sys, threading; threading.Thread(target=threading.Event().wait).start(); " \
             "print('ready', flush=True); open('queue').read()"
    run("mkfifo", "queue")
    with open("queue", "r+b", buffering=0):
        target = ready(start("python3", "-c", waiter))
        record(target.pid, 0.3, "--native")
    waits = rows("--view", "waits", "--metric", "wait", "--min-percent", 20, key="call")
    assert waits["read"]["object"].endswith("/queue")
    assert int(waits["futex"]["object"], 16) > 0


@judges_accuracy
def test_missed_ticks_are_reported_and_not_caught_up(start):
    target = ready(start(build("threads.c"), "mix", 0))
    recorder = attach(start, target.pid, "-d", 2)
    time.sleep(0.2)
    recorder.send_signal(signal.SIGSTOP)
    time.sleep(1)
    finish(recorder, signal.SIGCONT)
    wall = summary("--metric", "wall")
    assert wall["missed_ticks"] == pytest.approx(1020, abs=60)
    assert wall["samples"] == pytest.approx(980, abs=60)
    assert wall["rate_achieved_hz"] == pytest.approx(490, abs=30)
    assert wall["total"] == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("options, spinners, sleepers", [([], 32, 0), (["--stop-all"], 1, 50)])
def test_threads_killed_by_an_exit_are_not_charged_to_it(start, options, spinners, sleepers):
    recorder = ready(start(CGATTACH, "-F", 1000, *options, "--", build("threads.c"), "mix",
                           spinners, sleepers))
    time.sleep(0.5)
    finish(recorder)
    assert cost_if_any("[exit]", beside="spinner", column="total") < 0.025


def test_short_lived_children_have_their_command():
    script = "for i in $(seq 1000); do x=$(echo a); done"
    launch("--children", "--", "bash", "-c", script)
    commands = [row["command"] for row in report("--view", "processes", "--metric", "wall")["rows"]]
    assert len(commands) > 5 and set(commands) <= {f"bash -c {script}", "seq 1000"}


def assert_pools_apart(count):
    threads = [row for row in report("--view", "threads")["rows"] if row["name"] != "threads"]
    assert len(threads) >= 0.8 * count
    for own, other in [("first", "second"), ("second", "first")]:
        found = ";".join(stacks("--thread", own))
        assert f"{own}_pool" in found and f"{other}_pool" not in found
    return threads


@unless_starved
def test_successive_pools_never_mix():
    launch("--", build("threads.c"), "pools", 40)
    assert_pools_apart(40)


@as_root
@unless_starved
def test_reused_thread_ids_never_mix():
    need("unshare")
    run("unshare", "--pid", "--fork", "--mount-proc", CGATTACH, "-F", 1000, "--",
        build("threads.c"), "pools", 40, 1)
    # Which id they share depends on whether a thread of cgattach's has taken the first free one.
    tids = [row["tid"] for row in assert_pools_apart(40)]
    assert len(tids) - len(set(tids)) > 20


@judges_accuracy
def test_thousands_of_short_threads_get_their_share():
    launch("--", build("threads.c"), "churn", 3000)
    flat = rows()
    for name in ["brief", "steady"]:
        assert flat[name]["total"] == pytest.approx(0.9, rel=0.25)


@judges_accuracy
def test_rate_is_lowered_evenly_when_it_cannot_be_kept(start):
    target = start(build("stacks.c"), "deep", 100, 20000)
    wait_for_work(target.pid)
    before = cpu_seconds(target.pid)
    words = record(target.pid, 2.5, rate=20000).stderr
    assert cpu_seconds(target.pid) - before > 1.25
    assert summary()["throttled_ticks"] > 10000 and "lowered" in words
    # The rate settles within a second, then follows a sample's cost, which varies with the host.
    counts = [summary("--from", begin, "--to", begin + 0.5)["samples"] for begin in (1, 1.5, 2)]
    assert max(counts) < 2 * min(counts)


@pytest.mark.parametrize("threads, soft, hard", [(10000, 256, None), (300, 128, 128)])
def test_more_threads_than_open_files(start, threads, soft, hard):
    def limit_files():
        most = hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, most))
    target = ready(start(build("threads.c"), "mix", 1, threads))
    cgattach("-d", 3 if threads > 1000 else 0.5, "-p", target.pid, preexec_fn=limit_files)
    wall = summary("--metric", "wall")
    assert wall["threads"] == threads + 2
    assert wall["incomplete_stacks"] == 0
    assert share("spinner") > 95


@pytest.mark.parametrize("delay", [[], ["-D", 0.01]])
def test_attaching_to_many_threads_takes_nothing_from_the_duration(start, delay):
    target = ready(start(build("threads.c"), "mix", 1, 5000))
    cgattach(*delay, "-d", 0.2, "-p", target.pid)  # too short to poll each thread once
    wall = summary("--metric", "wall")
    assert wall["duration_s"] == pytest.approx(0.2, abs=0.002)
    assert wall["threads"] >= 5001  # the busy one may never have had a CPU
    assert wall["total"] == pytest.approx(5002 * 0.2, rel=0.05)
    assert summary()["user_s"] + summary()["system_s"] < 0.3  # of one busy thread


def test_each_rotated_file_has_all_of_many_threads(start):
    target = ready(start(build("threads.c"), "mix", 0, 5000))
    cgattach("-d", 0.9, "--rotate", 0.3, "-p", target.pid)
    for path in Path().glob("cgattach.*.cgp"):
        wall = summary(path, "--metric", "wall")
        assert wall["total"] <= 5001 * (wall["duration_s"] + 0.1)
    assert summary("cgattach.0001.cgp", "--metric", "wall")["threads"] == 5001


def test_more_modules_than_open_files(start, tmp_path):
    library = Path(re.search(r"/\S*/libm\.so\S*", Path("/proc/self/maps").read_text())[0])
    copies = [shutil.copy(library, tmp_path / f"lib{number}.so") for number in range(64)]
    target = ready(start("env", "LD_PRELOAD=" + ":".join(map(str, copies)),
                         build("threads.c"), "mix", 1, 0))
    run("prlimit", "--nofile=64", CGATTACH, "-d", 0.1, "-p", target.pid)
    assert "no descriptors left" in cgattach("report").stdout


@judges_accuracy
def test_rare_bursts_among_many_sleepers_are_sampled_from_their_start():
    launch("--", build("threads.c"), "rare-bursts", 3, 1000)
    assert share("burst_start", "--from", 0.5) == pytest.approx(50, abs=8)


@judges_accuracy
def test_time_in_execve_is_not_blamed_on_the_new_program():
    launch("--children", "--", "sh", "-c", "for i in $(seq 1500); do /bin/true; done")
    assert share("[execve]") > 3
    assert cost_if_any("_start", beside="[execve]", column="self_pct") < 10


@two_cpus
@judges_accuracy
def test_execs_shorter_than_a_tick_get_their_cpu_time():
    newborn = build("newborn.s", "-nostdlib", "-static")
    printed = launch("--children", "--", build("spawns.c"), 3000, newborn).stdout
    preparing, in_exec = map(float, printed.split())
    flat = rows()
    assert 0.2 * preparing < flat["become"]["total"] < 1.3 * preparing
    assert 0.5 * in_exec < flat["[execve]"]["total"] < 1.3 * in_exec


def test_exec_in_another_thread_counts_its_time_once():
    script = "import os, threading, time\n" \
             "def run():\n" \
             "    kept = b'x' * (200 << 20)\n" \
             "    while time.thread_time() < 1: pass\n" \
             "    os.execv('/bin/true', ['true'])\n" \
             "threading.Thread(target=run).start(); time.sleep(60)"
    launch("--", "python3", "-c", script)
    assert summary()["user_s"] + summary()["system_s"] == pytest.approx(1.05, abs=0.1)


@pytest.mark.parametrize("spinners", [0, 1])
@unless_starved
def test_time_ends_with_the_recording_at_a_low_rate(start, spinners):
    record(ready(start(build("threads.c"), "mix", spinners)).pid, 1.15, rate=2)
    assert summary("--metric", "wall")["total"] == pytest.approx(1.15 * (1 + spinners), abs=0.05)


@unless_starved
def test_busy_thread_has_a_row_after_a_single_tick(start):
    for _ in range(20):
        target = ready(start(build("threads.c"), "mix", 1))
        record(target.pid, 0.1, rate=10)
        target.kill()
        assert summary("--metric", "cpu")["total"] > 0.05


@judges_accuracy
def test_kernel_without_the_sched_file(start):
    target = start(build("shares.c"), 100)
    cgattach("-q", "-F", 1000, "-d", 2, "-p", target.pid, env=preloading("no_sched_file.c"))
    assert share("heavy") == pytest.approx(60, abs=5)


@judges_accuracy
def test_highest_rate_gives_true_shares(either_user):
    cgattach("-q", "-F", 100_000, "--", build("shares.c"), 1.5)
    assert share("heavy") == pytest.approx(60, abs=4)


@judges_accuracy
def test_time_in_exit_has_a_row():
    launch("--", "python3", "-c", "import os; kept = b'x' * (400 << 20); os._exit(0)")
    assert rows()["[exit]"]["self_samples"] >= 1
    # What follows the last tick is unsampled, and that tick may be some milliseconds early.
    assert summary()["unsampled_cpu_s"] < rows()["[exit]"]["self"] / 2


def record_exits(start, exiting_thread):
    """Of 60 children, on another CPU than cgattach's. Returns the CPU time of each exit."""
    target = ready(start("taskset", "-c", CPUS[1], build("exits.c"), exiting_thread, 60))
    recorder = attach(start, target.pid, "--children", prefix=ONE_CPU)
    time.sleep(0.3)  # for the first readings, which come before any thread has stopped
    tell(target)
    costs = [float(word) for word in finish(target)[0].split()]
    finish(recorder)
    assert len(costs) == 60
    return costs


@two_cpus
@pytest.mark.parametrize("exiting_thread", ["main", "worker"])
@unless_starved
def test_exiting_process_frees_its_own_memory(start, exiting_thread):
    """If cgattach were reading the mappings just then, the kernel would leave that work to it."""
    costs = record_exits(start, exiting_thread)
    # Reading a thread's state holds its memory too, though only for microseconds.
    assert sum(cost < statistics.median(costs) / 5 for cost in costs) <= 1


@two_cpus
@pytest.mark.parametrize("exiting_thread", ["main", "worker"])
@judges_accuracy
def test_exit_that_sleeps_keeps_its_time(start, exiting_thread):
    costs = record_exits(start, exiting_thread)
    assert rows()["[exit]"]["self"] == pytest.approx(sum(costs), rel=0.3)
    assert "(exiting)" in rows("--view", "waits", "--metric", "wait", key="call")
