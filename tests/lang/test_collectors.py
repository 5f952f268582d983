"""Garbage collection in real runtimes, against their own figures. garbage.py describes the
targets."""

import collections
import glob
import os

import pytest

import runtimes
from recording import attach, interrupt, launch, read_line, ready, stacks, summary, tell
from starvation import judges_accuracy
from support import CACHE, cgattach, need, run, source_of

Round = collections.namedtuple("Round", "count paused_s longest_s cpu_pct")


def python(version):
    return [runtimes.python(version), source_of("garbage.py")]


def stripped_python(version):
    run("strip", runtimes.python(version), "-o", "python")
    home = os.path.dirname(os.path.dirname(runtimes.python(version)))
    return ["env", f"PYTHONHOME={home}", "./python", source_of("garbage.py")]


def julia(version):
    return [runtimes.julia(version), "--startup-file=no", "--gcthreads=2", source_of("garbage.jl")]


def go(version):
    """With one processor, runtime.GC does not spin in the scheduler while another one sweeps."""
    run(runtimes.go(version), "build", "-ldflags=-s -w", "-o", "garbage", source_of("garbage.go"),
        env={**os.environ, "GOCACHE": str(CACHE / "go-cache"), "CGO_ENABLED": "0"})
    return ["env", "GOMAXPROCS=1", "./garbage"]


def d(linking="-shared-libphobos"):
    need("gdc")
    run("gdc", "-O1", linking, source_of("garbage.d"), "-o", "garbage")
    return ["./garbage"]


def play(target):
    tell(target)
    return Round(*map(float, read_line(target.stdout).split()))


def record_round(start, command, seconds):
    """Checks all but the share, and returns that as recorded and in truth."""
    target = ready(start(*command, seconds))
    recorder = attach(start, target.pid)
    truth = play(target)
    interrupt(recorder)
    found = summary()["gc"]
    assert (found["collections"], found["exact"]) == (truth.count, True)
    assert found["longest_most_s"] >= truth.longest_s - 1e-6 or not found["timed"]
    if found["timed"]:
        assert found["paused_s"] == pytest.approx(truth.paused_s, abs=1e-6)
        assert found["longest_least_s"] <= truth.longest_s + 1e-6
    return found, truth


@pytest.mark.parametrize("command, version", [
    (python, "3.9"), (python, "3.10"), (python, "3.11"), (stripped_python, "3.13"),
    (stripped_python, "3.14"), (julia, "1.10"), (go, "1.18"), (go, "1.26"),
    (d, "-static-libphobos")])
def test_counts_and_times_are_the_runtimes_own(start, command, version):
    found, _ = record_round(start, command(version), 0.25)
    assert found["timed"] == (command not in (python, stripped_python))
    assert 0 < found["cpu_pct"] < 100


@judges_accuracy
@pytest.mark.parametrize("command, version", [
    (stripped_python, "3.12"), (julia, "1.12"), (go, "1.26"), (d, "-shared-libphobos")])
def test_shares(start, command, version):
    found, truth = record_round(start, command(version), 0.8)
    assert found["cpu_pct"] == pytest.approx(truth.cpu_pct, abs=3)
    assert found["paused_s"] == pytest.approx(truth.paused_s, abs=0.03)
    assert found["longest_least_s"] - 0.001 < truth.longest_s < found["longest_most_s"] + 0.001
    assert not [stack for stack in stacks("--native") if "[gc]" in stack]


def test_pauses_and_rotation_count_each_collection_once(start):
    target = ready(start(*d(), 0.15))
    recorder = attach(start, target.pid, "--rotate", "100ms", "-o", "run.cgp")
    rounds = [play(target)]
    cgattach("ctl", target.pid, "pause")
    play(target)
    cgattach("ctl", target.pid, "resume")
    rounds.append(play(target))
    interrupt(recorder)
    cgattach("merge", "-o", "cgattach.cgp", *glob.glob("run.*.cgp"))
    assert summary()["merged"] > 1
    assert summary()["gc"]["collections"] == sum(each.count for each in rounds)
    assert summary()["gc"]["paused_s"] == pytest.approx(sum(each.paused_s for each in rounds))


FORKS = """
import gc, os
count = lambda: sum(generation["collections"] for generation in gc.get_stats())
gc.disable()
gc.collect()
before = count()
if os.fork() == 0:
    for _ in range(5):
        gc.collect()
    os._exit(0)
os.wait()
print(before + 5, flush=True)
os._exit(0)
"""


def test_launch_counts_from_the_start_and_a_child_from_its_fork():
    truth = int(launch("--children", "--", runtimes.python("3.12"), "-c", FORKS).stdout.split()[0])
    assert summary()["gc"]["collections"] == truth


def test_stripped_d_gets_a_note_and_no_figures():
    command = d("-static-libphobos")
    run("strip", "garbage")
    launch("--", *command, 0, input="")
    assert summary()["gc"] is None
    assert any("Garbage collection is not measured" in note for note in summary()["notes"])
