"""Counts of what a target can notice, all of which should be zero."""

import contextlib
import os
import random
import re
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from recording import attach, finish, launch, ready
from support import CGATTACH, Processes, build

TRANSFERS = ["write", "send", "recv", "sendfile"]
KILLS = 200
CPYTHON_TESTS = """signal eintr file_eintr io fileio select selectors poll epoll subprocess pty
                   posix""".split()
STRESSORS = """aiol copy-file dentry dir epoll eventfd fallocate fifo flock fork futex getdent
               getrandom hdd lockf mq msg nanosleep pipe poll pty readahead sem sem-sysv sendfile
               sigfd sigpipe sigq sigsuspend sleep sockpair splice tee timer timerfd urandom vfork
               vm vm-splice wait zero""".split()


def count_short_transfers():
    for call in TRANSFERS:
        count, short, wrong = launch("--", build("transfers.c"), call, 2).stdout.split()
        print(f"  1 MiB blocking {call:8}: {short} of {count} short, {wrong} with other data")


@contextlib.contextmanager
def ignored_signals(target):
    """Sends one every 2 ms, and counts them."""
    def send():
        while not done.wait(0.002):
            target.send_signal(signal.SIGWINCH)
            sent.append(1)
    done, sent = threading.Event(), []
    sender = threading.Thread(target=send)
    sender.start()
    yield sent
    done.set()
    sender.join()


def count_broken_waits():
    with Processes() as processes:
        target = ready(processes.start(build("signals.c"), "ignored"))
        attach(processes.start, target.pid)
        with ignored_signals(target) as sent:
            while len(sent) < 3000:
                time.sleep(0.001)
        print(f"  epoll_wait beside a busy thread: {int(finish(target)[0])} EINTR "
              f"in {len(sent)} ignored signals")


def kill_recorders(start, target):
    chance = random.Random(1)
    for _ in range(KILLS):
        recorder = attach(start, target.pid)
        time.sleep(chance.uniform(0, 0.05))
        finish(recorder, signal.SIGKILL, -signal.SIGKILL)


def count_under_kills():
    for call in TRANSFERS:
        with Processes() as processes:
            target = ready(processes.start(build("transfers.c"), call, 0))
            kill_recorders(processes.start, target)
            count, short, wrong = finish(target)[0].split()
        print(f"  {call:8} across {KILLS} SIGKILLs: {short} of {count} short, "
              f"{wrong} with other data")
    with Processes() as processes:
        target = ready(processes.start(build("signals.c"), "ignored"))
        with ignored_signals(target) as sent:
            kill_recorders(processes.start, target)
        print(f"  epoll_wait across {KILLS} SIGKILLs: {int(finish(target)[0])} EINTR "
              f"in {len(sent)} ignored signals")


def compare(run_one, probes):
    """run_one gets a command's prefix and a directory, and returns a verdict for each case."""
    recorder = [CGATTACH, "-q", "--no-tui", "--children", "-F", "1000"]
    ways = {"bare": [], "sampled": [*recorder, "--"], "probed": [*recorder, *probes, "--"]}
    with ThreadPoolExecutor() as pool:
        jobs = {way: pool.submit(run_one, prefix, Path(tempfile.mkdtemp(dir=os.getcwd())))
                for way, prefix in ways.items()}
    bare = jobs["bare"].result()
    for way, job in jobs.items():
        verdicts = job.result()
        others = sorted(name for name in {*bare, *verdicts} if bare.get(name) != verdicts.get(name))
        print(f"    {way:7}: {list(verdicts.values()).count('passed')} of {len(verdicts)} pass; "
              f"{len(others)} differ {' '.join(others)}", flush=True)


def compare_cpython():
    def run_one(prefix, directory):
        subprocess.run([*prefix, "/usr/bin/python3.11", "-m", "test", "--junit-xml", "tests.xml",
                        *[f"test_{name}" for name in CPYTHON_TESTS]], cwd=directory, timeout=3000,
                       stdin=subprocess.DEVNULL, capture_output=True)
        cases = ElementTree.parse(directory / "tests.xml").iter("testcase")
        return {case.get("name"): next((part.tag for part in case
                                        if part.tag in ("failure", "error", "skipped")), "passed")
                for case in cases}
    print("  CPython 3.11's tests of signals, I/O, select and subprocesses")
    compare(run_one, ["--time", "PyObject_Call*", "--time", "read", "--time", "write", "--alloc"])


def compare_stress_ng():
    def verdict(prefix, directory, name):
        result = subprocess.run([*prefix, "stress-ng", "--verify", f"--{name}", "1", "-t", "1"],
                                cwd=directory, timeout=300, capture_output=True, text=True)
        failed = re.search(r"stress-ng: (fail|error)", result.stderr)
        return "passed" if result.returncode == 0 and not failed else f"status {result.returncode}"
    print("  stress-ng --verify")
    compare(lambda *place: {name: verdict(*place, name) for name in STRESSORS},
            ["--time", "read", "--time", "write", "--count", "mem*", "--alloc"])
