"""A call that a ptrace stop has cut short is finished, and one that ends early by itself stays
short. The finisher is the code in the target that transfers the rest."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from recording import (as_root, assert_runs_free, attach, finish, launch, read_line, ready, rows,
                       states, status_field, summary, tell, tracer_of, wait_for_samples)
from starvation import assert_on_time
from support import CGATTACH, SANITIZED, build, cgattach, need, preloading, run, wait_until

CALLS = """write write-rest write-tcp write-terminal writev writev-local send sendmsg sendmmsg
           sendmmsg-datagrams recv recvmsg recvmmsg sendfile sendfile-tcp splice copy_file_range
           getrandom zero urandom getdents registers""".split()
MODES = pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["default", "stop-all"])
PIDFD_GETFD = 438
pytestmark = pytest.mark.safety


def assert_whole(output):
    count, short, wrong = map(int, output.split())
    assert count > 0 and (short, wrong) == (0, 0)


def test_every_call_is_tested():
    assert run(build("transfers.c")).stdout.split() == CALLS


@MODES
@pytest.mark.parametrize("call", CALLS)
def test_transfers_are_whole(call, mode):
    assert_whole(launch(*mode, "--", build("transfers.c"), call, 0.3, rate=4000).stdout)
    numbers = summary()
    assert numbers["stops"] > 10 and numbers["short_transfers"] == 0


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("options",
                         [[], ["--unwind", "live"], ["--time", "by_*", "--time", "read"]],
                         ids=["snapshots", "live", "probed"])
def test_time_in_a_transfer_stays_with_its_caller(start, options, flags, ordinary_user):
    recorder = ready(start(CGATTACH, "--no-tui", "-F", 1000, *options, "--",
                           build("transfers.c", *flags), "zero", 0))
    wait_for_samples(200)
    assert_whole(finish(recorder)[0])
    flat = rows("--metric", "cpu")
    assert flat["by_zero"]["total"] > 0.9 * flat["run"]["total"] and flat["read"]["self_pct"] > 10
    assert summary("--metric", "cpu")["incomplete_stacks"] <= 2
    assert not [row for row in flat.values()
                if row["module"] == "[vdso]" and row["self_pct"] > 5]


def test_dd_and_python_lose_nothing():
    launch("--", "dd", "if=/dev/urandom", "of=key", "bs=1M", "count=30")
    assert os.path.getsize("key") == 30 << 20
    printed = launch("--", "/usr/bin/python3", "-u", "-c",
                     "for _ in range(200): print('x' * 499999)", rate=4000).stdout
    assert len(printed) == 200 * 500000


def test_go_writes_from_a_small_stack():
    need("go")
    Path("main.go").write_text("""package main
        import "syscall"
        func main() {
            data, done := make([]byte, 1<<19), make(chan int)
            for i := 0; i < 200; i++ {
                go func() { n, _ := syscall.Write(1, data); done <- n }()
                if <-done != len(data) { panic("short") }
            }
        }""")
    run("go", "build", "-o", "writer", "main.go",
        env=os.environ | {"GOCACHE": str(Path("cache").resolve())})
    # Go preempts with a signal, whose handler may end a write early.
    unpreempted = os.environ | {"GODEBUG": "asyncpreemptoff=1"}
    assert len(launch("--", "./writer", rate=4000, env=unpreempted).stdout) == 200 << 19


@MODES
@pytest.mark.parametrize("prefix", [[], [PIDFD_GETFD]], ids=["plain", "without pidfd_getfd"])
@pytest.mark.alone
def test_partial_calls_end_as_they_do_untraced(mode, prefix):
    without = [build("without.c"), *prefix] if prefix else []
    output = run(*without, CGATTACH, "-q", "-F", 1000, *mode, "--",
                 build("partial.c", "-fexceptions"), 300).stdout
    # A terminal's modes cannot be read without that call.
    lines = [line for line in output.splitlines() if not (prefix and "terminal" in line)]
    assert_on_time("\n".join(lines), 300, count=23 - len(prefix))


def blocked_writer(start):
    """A target that sleeps in the finisher, with more to write than its pipe holds."""
    target = start("/usr/bin/python3", "-c", "import os; exit(os.write(1, bytes(1 << 20)) >> 19)")
    point = Path(f"/proc/{target.pid}/syscall")
    before = wait_until(lambda: (text := point.read_text()).startswith("1 0x1 ") and text,
                        "the write to block")
    recorder = attach(start, target.pid)
    target.send_signal(signal.SIGWINCH)
    wait_until(lambda: (text := point.read_text()).startswith("1 ") and text != before, "the rest")
    return target, recorder


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_transfer_is_finished_after_the_recording_has_ended(start, ending):
    target, recorder = blocked_writer(start)
    finish(recorder, ending, -ending if ending == signal.SIGKILL else 0)
    dump = cgattach("dump", "--native", "-p", target.pid).stdout
    assert "blocked in write" in dump and "Py_BytesMain" in dump and "vdso" not in dump
    assert len(finish(target, status=2)[0]) == 1 << 20


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_recording_that_ends_during_a_shielded_call(start, ending):
    """To shield a call, cgattach blocks the ignored signal that keeps breaking it off."""
    target = ready(start("/usr/bin/python3", "-c", """if True:
        import os, signal
        print("ready", flush=True), input()
        print(len(os.getrandom(400 << 20)) >> 20, signal.pthread_sigmask(0, []))"""))
    recorder = attach(start, target.pid)
    tell(target)
    while status_field(target.pid, "SigBlk").strip("0") == "":
        target.send_signal(signal.SIGWINCH)
        time.sleep(0.002)
        assert target.poll() is None
    finish(recorder, ending, -ending if ending == signal.SIGKILL else 0)
    assert finish(target)[0] == "400 set()\n"


def test_signal_that_is_ignored_for_a_while_ends_a_wait_later(start):
    """SIGINT is ignored like this while any thread is in system()."""
    target = ready(start("/usr/bin/python3", "-c", """if True:
        import ctypes, fcntl, signal, threading
        def restore():
            input(), ctypes.CDLL(None).signal(signal.SIGINT, 0), print("restored", flush=True)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=restore).start()
        fcntl.flock(first := open("lock", "w"), fcntl.LOCK_EX)
        print("ready", flush=True)
        fcntl.flock(open("lock"), fcntl.LOCK_EX)"""))
    attach(start, target.pid)
    for _ in range(5):
        target.send_signal(signal.SIGINT)
        time.sleep(0.02)
    tell(target)
    assert read_line(target.stdout) == "restored"
    finish(target, signal.SIGINT, -signal.SIGINT)


def test_rest_never_goes_to_a_descriptor_that_has_replaced_the_first(start):
    target = ready(start("/usr/bin/python3", "-c", """if True:
        import os, threading
        first, second = os.pipe(), os.pipe()
        def replace():
            input(), os.dup2(second[1], first[1]), print("replaced", flush=True)
        threading.Thread(target=replace).start()
        print("ready", flush=True)
        os.write(first[1], bytes(100000))
        os.close(first[1]), os.close(second[1]), print(len(os.read(second[0], 100000)))"""))
    wait_until(lambda: states(target.pid) == {"S"}, "the write to block")
    recorder = attach(start, target.pid)
    time.sleep(0.2)
    tell(target)
    assert read_line(target.stdout) == "replaced"
    target.send_signal(signal.SIGWINCH)
    assert finish(target)[0] == "0\n"
    assert "1 short transfer" in finish(recorder)[1]


def test_transfers_stay_whole_when_cgattach_is_killed(start):
    chance = random.Random(1)
    for call in ["write", "send", "recv", "sendfile", "urandom"]:
        target = ready(start(build("transfers.c"), call, 0))
        for _ in range(5 if SANITIZED else 40):
            recorder = attach(start, target.pid, *chance.choice([[], ["--stop-all"]]), rate=10000)
            time.sleep(chance.uniform(0, 0.005))
            chance.choice([os.kill, os.killpg])(recorder.pid, signal.SIGKILL)
            finish(recorder, status=-signal.SIGKILL)
            assert_runs_free(target.pid)
        assert_whole(finish(target)[0])


@pytest.mark.parametrize("call", ["write", "recv", "urandom"])
def test_transfers_stay_whole_when_a_killed_thread_keeps_a_lock(start, call):
    chance = random.Random(1)
    target = ready(start(build("transfers.c"), call, 0))
    for _ in range(20):
        recorder = start(CGATTACH, "--no-tui", "--stop-all", "-F", 10000, "-p", target.pid,
                         env=preloading("dead_lock.c", DEAD_LOCK_AT=chance.randint(1, 60)))
        finish(recorder, status=-signal.SIGKILL)
        assert_runs_free(target.pid)
    assert_whole(finish(target)[0])


def test_count_is_true_when_even_the_tracer_is_killed(start):
    chance = random.Random(1)
    target = ready(start(build("transfers.c"), "write-rest", 0))
    for _ in range(5 if SANITIZED else 50):
        recorder = attach(start, target.pid, rate=10000)
        time.sleep(chance.uniform(0, 0.005))
        os.kill(tracer_of(target.pid), signal.SIGKILL)
        finish(recorder, status=-signal.SIGKILL)
    assert_whole(finish(target)[0])


def test_copy_that_reaches_the_file_size_limit_gets_no_signal():
    Path("source").write_bytes(bytes(1 << 20))
    program = """if True:
        import os, resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500000, 500000))
        source, sink = os.open("source", 0), os.open("sink", os.O_WRONLY | os.O_CREAT)
        for _ in range(1000):
            os.ftruncate(sink, 0), os.lseek(sink, 0, 0)
            assert os.copy_file_range(source, sink, 1 << 20, 0) == 500000"""
    launch("--", "/usr/bin/python3", "-c", program, rate=4000)


def fuse_results(*options, milliseconds, rounds):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("the machine has no /dev/fuse")
    return launch(*options, "--", build("fuse_client.c"), milliseconds, rounds, rate=5000).stdout


@as_root
@MODES
@pytest.mark.alone
def test_fuse_calls_are_neither_broken_nor_starved_by_ignored_signals(mode):
    assert_on_time(fuse_results(*mode, milliseconds=200, rounds=1), 200, count=5)


@as_root
@MODES
def test_fuse_calls_that_race_with_the_interrupt(mode):
    assert fuse_results(*mode, milliseconds=1, rounds=200).count(" right ") == 5
