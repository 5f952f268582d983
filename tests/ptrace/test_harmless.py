"""The target behaves as it does untraced, however the recording goes and ends."""

import ctypes
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

from recording import (as_root, assert_runs_free, attach, children, finish, interrupt, is_traced,
                       launch, of_each_thread, read_line, ready, record, rows, share, stacks,
                       states, status_field, stop_recorder, summary, tell, tids, tracer_of,
                       wait_for_work)
from starvation import Ending, assert_on_time, withheld_meter
from support import CGATTACH, SANITIZED, build, cgattach, need, report, wait_until

pytestmark = pytest.mark.safety


@pytest.mark.alone
def test_blocking_calls_launched(either_user):
    assert_on_time(launch("--", build("blocking.c")).stdout, 200, count=8, slack_ms=60)


@pytest.mark.alone
def test_blocking_calls_attached_and_detached_in_each_wait(start):
    target = ready(start(build("blocking.c"), "repeat"))
    results = []
    for later_calls in reversed(range(8)):
        time.sleep(0.05)
        record(target.pid, "60ms", "-o", later_calls)
        tell(target)
        if later_calls:
            results += iter(lambda: read_line(target.stdout), "ready")
    assert_on_time("\n".join(results + finish(target)[0].splitlines()), 200, count=8, slack_ms=60)
    for number in range(8):
        wall = summary(number, "--metric", "wall")
        assert wall["threads"] == 1 and wall["samples"] + wall["missed_ticks"] > 20


@pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["default", "stop-all"])
@pytest.mark.alone
def test_every_interruptible_call_ends_on_time(mode):
    output = launch(*mode, "--", build("waits.c"), "once", 500, input="").stdout
    assert_on_time(output, 500, count=13)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
@pytest.mark.alone
def test_every_interruptible_call_survives_attach_and_detach(start, ending):
    """The target's main thread outlasts the waits, so that a slow attach still finds a process."""
    target = ready(start(build("waits.c"), "once", 900))
    tell(target)
    wait_until(lambda: states(target.pid) == {"S"}, "the waits")
    recorder = attach(start, target.pid)
    time.sleep(0.1)
    finish(recorder, ending, -ending if ending == signal.SIGKILL else 0)
    assert_on_time(finish(target)[0], 900, count=13)


def test_calls_that_race_with_ptrace_interrupt(either_user):
    output = launch("--", build("waits.c"), "racing", 1.5, input="", rate=5000).stdout
    results = [line.split() for line in output.splitlines()[1:]]
    assert len(results) >= 11
    for name, calls, wrong, early in results:
        assert int(calls) >= 100 and (wrong, early) == ("0", "0"), name
    assert summary()["stops"] > 200


@pytest.mark.alone
def test_sample_as_a_timeout_runs_out_does_not_double_it():
    """The filter, which only takes pidfd_getfd from the target, makes `poll` such a call too.
    Only a wait that has been seen can be spared, so these outlast a saturated machine's polls."""
    output = launch("--", build("without.c"), 438, build("expiring.c"), 600, 15, rate=10000).stdout
    assert_on_time(output, 600, count=4)
    assert rows()["[waking]"]["self_samples"] > 0


@pytest.mark.parametrize("lacks_pidfd_getfd", [False, True], ids=["plain", "without pidfd_getfd"])
@pytest.mark.alone
def test_ignored_signals_neither_break_nor_prolong_a_wait(start, either_user, lacks_pidfd_getfd):
    target = ready(start(build("waits.c"), "once", 500))
    recorder = attach(start, target.pid, prefix=[build("without.c"), 438] * lacks_pidfd_getfd)
    threads, sent = tids(target.pid), 0
    tgkill = ctypes.CDLL(None).tgkill
    tell(target)
    # A busy machine sends fewer during the waits; the main thread then takes the rest.
    while len(tids(target.pid)) > 1 or sent < 200:
        for tid in threads:
            sent += tgkill(target.pid, tid, signal.SIGWINCH) == 0
            time.sleep(0.002)
        wait_until(lambda: int(status_field(target.pid, "SigPnd"), 16) == 0, "the signal's stop")
    assert_on_time(finish(target)[0], 500, count=13)
    finish(recorder)
    assert summary()["stops"] > 100


@pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["default", "stop-all"])
@pytest.mark.alone
def test_threads_that_are_preempted_as_a_signal_wakes_them_keep_their_deadlines(mode):
    """A wait that began anew at the signal would be 400 ms late."""
    output = launch(*mode, "--", build("nudged.c"), 500, rate=1000).stdout
    assert_on_time(output, 500, count=48, slack_ms=300)


@pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["default", "stop-all"])
def test_sandbox_that_forbids_resuming_a_call(mode):
    output = launch(*mode, "--", build("sandbox.c"), 1, 1000, rate=5000, input="").stdout
    assert output.count(" right ") == 3
    assert summary()["stops"] > 30


@pytest.mark.alone
def test_ignored_signals_and_dumps_in_a_sandbox(start):
    target = ready(start(build("sandbox.c"), 300, 1))
    cgattach("dump", "-p", target.pid)
    recorder = attach(start, target.pid)
    tell(target)
    while target.poll() is None:
        target.send_signal(signal.SIGWINCH)
        time.sleep(0.01)
    assert_on_time(finish(target)[0], 300, count=4)
    finish(recorder)


def test_signal_for_the_process_breaks_no_wait_beside_a_sampled_thread(start):
    """The first signal comes before any sample, which could take it from the thread it woke."""
    target = ready(start(build("signals.c"), "ignored"))
    recorder = attach(start, target.pid, rate=5000)
    ctypes.CDLL(None).tgkill(target.pid, target.pid, signal.SIGWINCH)
    time.sleep(0.05)
    for _ in range(1000):
        target.send_signal(signal.SIGWINCH)
        time.sleep(0.001)
    assert finish(target)[0] == "0\n"
    finish(recorder)


def test_first_signal_after_an_attach_breaks_no_wait_of_the_main_thread(start):
    for _ in range(5):
        target = ready(start(build("signals.c"), "stolen"))
        wait_until(lambda: states(target.pid) == {"S"}, "the waits")
        recorder = attach(start, target.pid)
        wait_until(lambda: states(target.pid) == {"S"}, "the wait to be begun again")
        assert finish(target)[0] == "0\n"
        finish(recorder)


def test_wait_that_was_resumed_keeps_its_name(start):
    """After a stop, ours or an earlier one, the kernel resumes a timed wait as restart_syscall."""
    target = ready(start(build("threads.c"), "timed"))
    wait_until(lambda: states(target.pid) == {"S"}, "the waits")
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: states(target.pid) == {"T"}, "the target to stop")
    target.send_signal(signal.SIGCONT)
    wait_until(lambda: states(target.pid) == {"S"}, "the waits")
    for mode in [], ["--stop-all"]:
        record(target.pid, 0.1, *mode)
        waits = report("--view", "waits", "--metric", "wait")["rows"]
        assert {row["call"] for row in waits} - {""} == {
            "poll", "clock_nanosleep", "nanosleep", "futex"}


@as_root
@pytest.mark.parametrize("call", ["fallocate", "bpf"])
def test_call_that_a_stop_undoes_comes_to_its_end(call):
    """Older kernels abandon these calls, and their work, at any signal."""
    assert launch("--", build("undone.c"), call).stdout == "0 failed\n"
    assert share(f"by_{call}") > 50


def test_target_runs_on_however_the_recording_ends(start):
    target = ready(start(build("threads.c"), "mix", 1, 2))
    endings = [None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGKILL,
               signal.SIGABRT, signal.SIGKILL]
    chance = random.Random(1)
    for index in range(24 if SANITIZED else 200):
        ending = endings[index % len(endings)]
        recorder = attach(start, target.pid, *([] if ending else ["-d", "5ms"]),
                          *chance.choice([[], ["--stop-all"], ["--unwind", "live"]]), rate=10000)
        time.sleep(chance.uniform(0, 0.005))
        finish(recorder, ending, -ending if ending in (signal.SIGKILL, signal.SIGABRT) else 0)
        assert_runs_free(target.pid)


def test_hang_up_does_not_end_a_recording_under_nohup(start):
    target = start(build("shares.c"), 100)
    recorder = start("nohup", CGATTACH, "--no-tui", "-d", 0.5, "-p", target.pid)
    assert "attached to process" in read_line(recorder.stderr)
    finish(recorder, signal.SIGHUP)
    assert summary()["duration_s"] >= 0.45


def test_full_disk_ends_the_recording_and_frees_the_target(start):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300000, 300000))
    target = start(build("shares.c"), 100)
    words = cgattach("-F", 5000, "-p", target.pid, preexec_fn=small_files, status=125).stderr
    assert "cgattach.cgp" in words.splitlines()[-1]
    assert_runs_free(target.pid)
    assert summary()["samples"] > 0


def test_queued_signals_all_arrive_in_order(either_user):
    output = launch("--", build("signals.c"), "queued", 10000, input="").stdout
    assert output == "ready\n10000 in order\n"


def test_no_signal_is_lost_when_the_recorder_is_killed(start):
    for delay in [0.005, 0.01, 0.02, 0.03, 0.05]:
        target = ready(start(build("signals.c"), "queued", 10000))
        recorder = attach(start, target.pid)
        tell(target)
        time.sleep(delay)
        recorder.kill()
        assert finish(target)[0] == "10000 in order\n"


def ping(target):
    target.send_signal(signal.SIGUSR1)
    assert read_line(target.stdout) == "pong"


def work_and_interrupt(target, seconds, recorder):
    """Ends the recording once the target has had SECONDS more of CPU time. Returns how much of that
    the tracer could sample for certain, which is less by the time that it was kept from a CPU."""
    tracer = tracer_of(target.pid)
    withheld_s = withheld_meter(tracer)
    wait_for_work(target.pid, seconds)
    sampleable_s = max(seconds - withheld_s(), 0)
    ending = Ending(recorder, tracer, target.pid)
    recorder.send_signal(signal.SIGINT)
    ending.wait()
    ending.assert_within(4)
    return sampleable_s


@pytest.mark.alone
def test_work_and_sampling_go_on_after_a_signal(start):
    target = ready(start(build("signals.c"), "ping"))
    recorder = attach(start, target.pid)
    wait_for_work(target.pid, 0.1)
    ping(target)
    sampleable_s = work_and_interrupt(target, 0.5, recorder)
    after = summary("--focus", "after_ping")
    assert after["total"] > 0.35 and after["samples"] > 700 * sampleable_s


def test_target_runs_on_while_the_recorder_is_suspended(start):
    target = ready(start(build("signals.c"), "ping"))
    recorder = attach(start, target.pid)
    for number in [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU]:
        recorder.send_signal(number)
        wait_until(lambda: status_field(recorder.pid, "State") == "T", "the recorder to stop")
        ping(target)
        assert_runs_free(target.pid)
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: is_traced(target.pid), "tracing to resume")
        wait_for_work(target.pid, 0.05)
    interrupt(recorder)
    assert share("ping") > 95


def test_target_takes_its_signals_while_the_recorder_is_stopped(start):
    target = ready(start(build("signals.c"), "ping"))
    recorder = attach(start, target.pid)
    wait_for_work(target.pid, 0.1)
    stop_recorder(recorder)
    ping(target)
    wait_for_work(target.pid)
    recorder.send_signal(signal.SIGCONT)
    interrupt(recorder)


def test_ctrl_z_and_fg_of_a_launch(start):
    recorder = ready(start(CGATTACH, "--", build("threads.c"), "mix", 1))
    command = children(recorder.pid)[0]
    os.killpg(recorder.pid, signal.SIGTSTP)
    wait_until(lambda: states(command) == states(recorder.pid) == {"T"}, "the job to stop")
    os.killpg(recorder.pid, signal.SIGCONT)
    wait_until(lambda: is_traced(command), "tracing to resume")
    wait_for_work(command, 0.1)
    finish(recorder)
    assert share("spinner") > 90


def test_signals_for_the_job_do_not_stop_the_symbol_reader(start):
    """The reader gets such a signal if it comes during its spawn, but not the later SIGCONT."""
    def readers():
        lists = of_each_thread(recorder.pid, children)
        return [pid for pids in lists for pid in pids
                if "symbol reader" in Path(f"/proc/{pid}/cmdline").read_text()]
    recorder = ready(start(CGATTACH, "--", build("threads.c"), "mix", 1))
    reader = wait_until(readers, "the symbol reader")[0]
    for number in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGINT, signal.SIGHUP):
        os.kill(reader, number)
    wait_for_work(children(recorder.pid)[0], 0.1)
    assert status_field(reader, "State") not in "TZ"
    finish(recorder)
    assert share("spinner") > 90


@pytest.mark.parametrize("stop_first", [True, False], ids=["before", "during"])
def test_stopped_target_stays_stopped(start, stop_first):
    target = ready(start(build("threads.c"), "mix", 1, 1))
    recorder = None if stop_first else attach(start, target.pid)
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: states(target.pid) <= {"T", "t"}, "the target to stop")
    recorder = recorder or attach(start, target.pid)
    time.sleep(0.1)
    before = [Path(f"/proc/{tid}/schedstat").read_text() for tid in tids(target.pid)]
    time.sleep(0.2)
    assert before == [Path(f"/proc/{tid}/schedstat").read_text() for tid in tids(target.pid)]
    interrupt(recorder)
    wait_until(lambda: states(target.pid) == {"T"}, "the target to be plainly stopped")
    assert sum(row["total"] for row in report("--view", "waits", "--metric", "wait")["rows"]
               if (row["call"], row["state"]) == ("(stopped)", "blocked")) > 0.6
    target.send_signal(signal.SIGCONT)
    wait_for_work(target.pid)


def test_storm_of_stops_and_continues(start):
    target = ready(start(build("threads.c"), "mix", 2, 2))
    recorder = attach(start, target.pid)
    for number in [signal.SIGSTOP, signal.SIGCONT] * 100:
        target.send_signal(number)
        time.sleep(0.005)
    wait_for_work(target.pid, 0.1)
    interrupt(recorder)
    assert_runs_free(target.pid)
    assert share("spinner") > 95


def exec_chain(count):
    first, second = (build("execs.c", "-no-pie", f"-DWORK={name}_work") for name in "ab")
    return [shutil.copy(first, "./a"), count, shutil.copy(second, "./b")]


def test_chain_of_execs(either_user):
    launch("--", *exec_chain(500))
    flat = rows()
    assert (flat["a_work"]["module"], flat["b_work"]["module"]) == ("a", "b")
    assert flat["a_work"]["total_samples"] > 50 and flat["b_work"]["total_samples"] > 50
    assert not [stack for stack in stacks() if "a_work" in stack and "b_work" in stack]


def test_attaching_to_a_chain_of_execs(start):
    target = start(*exec_chain(1000000))
    for _ in range(20):
        record(target.pid, "20ms")
        assert summary()["ending"] == ""
    assert target.poll() is None


def test_attach_after_the_leader_has_exited(start):
    target = ready(start(build("threads.c"), "leaderless"))
    wait_until(lambda: status_field(target.pid, "State") == "Z", "the leader to exit")
    recorder = attach(start, target.pid)
    wait_for_work(target.pid, 0.2)
    target.terminate()
    assert "SIGTERM" in finish(recorder)[1]
    assert share("spinner") > 95 and summary()["incomplete_stacks"] == 0


def test_leader_that_exits_while_traced(start):
    recorder = ready(start(CGATTACH, "--", build("threads.c"), "leaderless"))
    command = children(recorder.pid)[0]
    wait_until(lambda: status_field(command, "State") == "Z", "the leader to exit")
    wait_for_work(command, 0.2)
    finish(recorder, signal.SIGTERM, status=128 + signal.SIGTERM)
    assert share("spinner") > 90 and summary()["samples"] > 20


@pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["default", "stop-all"])
@pytest.mark.alone
def test_thread_stuck_in_vfork_blocks_nothing(start, mode):
    target = ready(start(build("threads.c"), "vfork", 1000))
    wait_until(lambda: children(target.pid), "the vfork")
    recorder = attach(start, target.pid, *mode)
    sampleable_s = work_and_interrupt(target, 0.3, recorder)
    assert_runs_free(target.pid)
    assert rows()["spinner"]["total_samples"] > 500 * sampleable_s
    assert rows("--metric", "wait")["stuck_in_vfork"]["total"] > 0.6 * summary()["duration_s"]


def test_sleepers_are_left_asleep(start, either_user):
    target = ready(start(build("threads.c"), "mix", 0, 200))
    wait_until(lambda: states(target.pid) == {"S"}, "all threads to sleep")

    def switches():
        return [status_field(tid, "voluntary_ctxt_switches") for tid in tids(target.pid)]
    before = switches()
    record(target.pid, 0.5)
    record(target.pid, 0.2, "--unwind", "live", "-o", "live.cgp")
    assert cgattach("dump", "-p", target.pid).stdout.count("blocked in pause") == 200
    assert switches() == before
    assert rows("--metric", "wait")["sleeper"]["total"] == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1], ids=["SIGTERM", "SIGUSR1"])
@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["cgattach", "group"])
@pytest.mark.alone
def test_launched_command_gets_a_signal_once(start, number, kill):
    recorder = ready(start(CGATTACH, "--", build("signals.c"), "count", int(number)))
    kill(recorder.pid, number)
    assert read_line(recorder.stdout) == "pong"
    wait_until(lambda: int(status_field(recorder.pid, "ShdPnd"), 16) == 0, "cgattach to take it")
    time.sleep(0.3)  # for a second copy to come
    assert finish(recorder)[0] == "1\n"


def test_symbol_worker_blocks_the_signals_that_a_job_may_get(start):
    """One that is sent to the whole group can reach the worker just before it leaves that."""
    recorder = ready(start(CGATTACH, "--", build("signals.c"), "count", int(signal.SIGUSR1)))

    def workers():
        return [pid for path in Path(f"/proc/{recorder.pid}/task").glob("*/children")
                for pid in path.read_text().split()
                if Path(f"/proc/{pid}/comm").read_text() == "cgattach-names\n"]
    blocked = int(status_field(int(wait_until(workers, "the symbol worker")[0]), "SigBlk"), 16)
    for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM):
        assert blocked >> (number - 1) & 1, number
    finish(recorder)


def test_wait_that_expires_while_the_target_is_stopped(start):
    target = ready(start(build("waits.c"), "silent", 200))
    recorder = attach(start, target.pid)
    tell(target)
    for number, pause in [(signal.SIGWINCH, 0.05), (signal.SIGSTOP, 0.5), (signal.SIGCONT, 0)]:
        time.sleep(0.02)
        for tid in tids(target.pid):
            ctypes.CDLL(None).tgkill(target.pid, tid, number)
        time.sleep(pause)
    finish(target)
    finish(recorder)
    assert 0 < summary()["stops"] < 1000


@as_root
def test_first_process_of_a_container_dies_of_its_fault(start):
    need("unshare")
    outer = ready(start("unshare", "--pid", "--fork", build("threads.c"), "fault"))
    recorder = attach(start, children(outer.pid)[0])
    tell(outer)
    assert "SIGILL" in finish(recorder)[1]
    assert outer.wait(20) == -signal.SIGILL


@pytest.mark.alone
def test_large_stack_lowers_the_rate_instead_of_the_targets_speed(start):
    target = start(build("stacks.c"), "deep", 100, 40000)
    wait_for_work(target.pid)
    recorder = attach(start, target.pid)
    withheld = withheld_meter(tracer_of(target.pid))
    wait_for_work(target.pid, 1)
    withheld_s = withheld()
    interrupt(recorder)
    numbers = summary()
    assert numbers["held_s"] - withheld_s < (0.6 if SANITIZED else 0.25) * numbers["duration_s"]
    assert numbers["throttled_ticks"] > 0
