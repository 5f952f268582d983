"""--children, --paused, ctl, --thread, --rotate and dump."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

from recording import (ONE_CPU, as_root, assert_runs_free, attach, children, finish, interrupt,
                       is_traced, launch, ready, record, rows, share, status_field, summary, tell,
                       tids, wait_for_work, whole_percent)
from starvation import unless_starved
from support import (CGATTACH, TARGET_FLAGS, build, cgattach, marked_line, need, report, source_of,
                     wait_until)


def test_children_of_a_shell_script(either_user):
    shutil.copy(build("stacks.c"), "app")
    launch("--children", "--", "sh", "-c", "./app deep 0.2 2 & (./app vdso 0.2; true); wait")
    processes = [row for row in report("--view", "processes")["rows"] if row["process"] == "app"]
    assert sorted(row["command"] for row in processes) == ["./app deep 0.2 2", "./app vdso 0.2"]
    assert share("leaf") > 15 and share("vdso") > 15


def test_children_of_parallel_make():
    need("make")
    compile_waits = f"gcc -O2 {' '.join(TARGET_FLAGS)} -c {source_of('waits.c')}"
    Path("Makefile").write_text(f"all: a b c d\na b c d:\n\t{compile_waits} -o $@.o\n")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    launch("--children", "--", "make", "-s", "-j4", env=environment)
    assert all(Path(f"{name}.o").exists() for name in "abcd")
    compilers = [row for row in report("--view", "processes")["rows"] if row["process"] == "cc1"]
    assert len(compilers) == 4 and sum(row["total_pct"] for row in compilers) > 60
    assert whole_percent() > 95


@pytest.mark.safety
def test_children_that_exist_at_attach(start):
    server = ready(start(build("threads.c"), "prefork", 2))
    record(server.pid, 0.3, "--children")
    workers = children(server.pid)
    assert set(rows("--view", "processes", "--metric", "wall", key="pid")) == {server.pid, *workers}
    assert share("child_work") > 95
    for worker in workers:
        assert_runs_free(worker)


@pytest.mark.safety
def test_children_run_untraced_without_the_option():
    output = launch("--", "sh", "-c", "grep TracerPid /proc/self/status; true").stdout
    assert output.split() == ["TracerPid:", "0"]


def test_children_are_suggested_only_to_an_idle_parent():
    app = build("stacks.c")
    assert "--children" in launch("--", "sh", "-c", f"{app} vdso 0.2; true").stderr
    assert "--children" not in launch("--", "sh", "-c", f"/bin/true; exec {app} vdso 0.3").stderr
    assert "--children" not in launch("--", "sleep", 0.1).stderr


def test_children_are_not_suggested_to_a_starved_parent(start):
    start(*ONE_CPU, build("shares.c"), 100)
    # The child runs first and unhindered: a parent that waits for a starved child is really idle.
    script = f'/bin/true; exec "$@" nice -10 {build("stacks.c")} vdso 0.03'
    said = launch("--", "sh", "-c", script, "sh", *ONE_CPU).stderr
    assert "--children" not in said and share("vdso", "--metric", "wall") > 0


@pytest.mark.safety
def test_launch_ends_with_its_command_and_leaves_a_daemon_running(start):
    script = f"{build('shares.c')} 100 >/dev/null 2>&1 & echo $!; sleep 0.1"
    recorder = start(CGATTACH, "--children", "--", "sh", "-c", script)
    assert_runs_free(int(finish(recorder)[0]))


def ctl(pid, request, **options):
    return cgattach("ctl", pid, request, **options)


@pytest.mark.safety
@pytest.mark.alone
def test_paused_time_is_in_no_total_and_costs_nothing(start, either_user):
    target = ready(start(build("threads.c"), "mix", 1))
    recorder = attach(start, target.pid, "--paused")
    assert ctl(target.pid, "status").stdout.startswith("paused")
    collected = 0
    for pid in [target.pid, recorder.pid]:
        assert not is_traced(target.pid)
        time.sleep(0.3)
        began = time.monotonic()
        assert ctl(pid, "resume").stdout.startswith("recording")
        assert is_traced(target.pid)
        time.sleep(0.3)
        assert ctl(pid, "pause").stdout.startswith("paused")
        collected += time.monotonic() - began
    interrupt(recorder)
    wall = summary("--metric", "wall")
    assert 0.6 <= wall["duration_s"] <= collected
    assert wall["threads"] == 2
    assert wall["total"] == pytest.approx(2 * wall["duration_s"], abs=0.05)
    assert summary()["total"] <= wall["duration_s"] + 0.02


@pytest.mark.safety
def test_paused_launch_keeps_the_exit_status():
    assert "never resumed" in launch("--paused", "--", "sh", "-c", "exit 3", status=3).stderr
    assert summary()["duration_s"] == 0


def test_launched_command_can_resume_its_own_recording():
    script = f"sleep 0.2; {CGATTACH} ctl $$ resume; exec {build('stacks.c')} vdso 0.3"
    launch("--paused", "--", "sh", "-c", script)
    assert share("vdso", "--metric", "wall") > 60


@pytest.mark.safety
def test_paused_recording_ends_with_its_target(start):
    target = ready(start(build("threads.c"), "mix"))
    recorder = attach(start, target.pid, "--paused")
    tell(target)
    assert "ended while" in finish(recorder)[1]


@pytest.mark.safety
@as_root
def test_another_user_may_not_control_a_recording(start, request):
    target = ready(start(build("threads.c"), "mix"))
    attach(start, target.pid)
    request.getfixturevalue("ordinary_user")
    assert "only that user or root" in ctl(target.pid, "pause", status=125).stderr
    assert is_traced(target.pid)


def test_ctl_names_what_is_wrong():
    assert "neither a recording" in ctl(os.getpid(), "status", status=125).stderr
    assert "pause, resume and status" in ctl(os.getpid(), "halt", status=125).stderr


@pytest.mark.safety
def test_thread_option_leaves_other_threads_alone(start):
    target = ready(start(build("threads.c"), "mix", 1, 2))
    spinner = tids(target.pid)[-1]
    before = status_field(spinner, "voluntary_ctxt_switches")
    record(target.pid, 0.2, "-t", "sleep*", "-t", target.pid)
    names = [row["name"] for row in report("--view", "threads", "--metric", "wall")["rows"]]
    assert sorted(names) == ["sleeper", "sleeper", "threads"]
    assert status_field(spinner, "voluntary_ctxt_switches") == before
    assert summary()["unsampled_cpu_s"] < 0.01
    assert "no thread" in record(target.pid, 0.05, "-t", "absent").stderr.lower()


@unless_starved
def test_thread_option_follows_a_thread_that_names_itself():
    launch("-t", "second", "--", build("threads.c"), "pools", 40)
    assert share("second_pool") > 90
    assert summary()["total"] == pytest.approx(0.2, abs=0.08)


@unless_starved
def test_rotation_gives_whole_numbered_files(start):
    target = ready(start(build("threads.c"), "mix", 1, 1))
    record(target.pid, 1.2, "--rotate", "400ms", "-o", "run.cgp")
    files = sorted(os.listdir())
    assert files == ["run.0001.cgp", "run.0002.cgp", "run.0003.cgp"]
    for index, name in enumerate(files):
        wall = summary(name, "--metric", "wall")
        assert wall["finished"] and wall["threads"] == 3
        assert wall["offset_s"] == pytest.approx(0.4 * index, abs=0.05)
        assert wall["total"] == pytest.approx(1.2, abs=0.15)
        assert share("spinner", name) > 99
        assert share("sleeper", name, "--metric", "wall") == pytest.approx(33, abs=2)


@pytest.mark.safety
def test_dump(start, either_user):
    target = ready(start(build("threads.c"), "mix", 1, 1))
    wait_for_work(target.pid)
    wait_until(lambda: status_field(target.pid, "State") == "S", "the main thread to wait")
    before = os.listdir()
    main, sleeper, spinner = cgattach("dump", "-p", target.pid).stdout.split("\n\n")
    assert re.match(rf"Thread {target.pid} \(threads\): blocked in read on pipe:", main)
    assert re.search(r" mix .*threads.c:\d+.*\n(.*\n)*.* _start", main)
    assert "(sleeper): blocked in pause" in sleeper
    line = marked_line("threads.c", "work(1000)")
    assert re.search(rf"\(spinner\): runn.*\n(.*\n)*.* spinner .*threads.c:({line}|{line - 1}) ",
                     spinner)
    assert set(os.listdir()) - set(before) <= {"cgattach"}
    assert_runs_free(target.pid)
