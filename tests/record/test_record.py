"""Attaching and launching, end to end."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from profiles import shop
from recording import (assert_runs_free, attach, children, finish, interrupt, launch, read_line,
                       ready, record, rows, share, summary, tell, tracer_of, wait_for_work)
from starvation import meter, unless_starved, withheld_meter
from support import CGATTACH, build, cgattach, marked_line, report, run, source_of, wait_until

CLASSIC = ["--stop-all", "--unwind", "live"]


def assert_known_shares():
    flat = rows()
    for name, percent in {"heavy": 60, "medium": 30, "light": 10, "recurse": 60}.items():
        assert flat[name]["total_pct"] == pytest.approx(percent, abs=3)
    assert max(row["total_pct"] for row in flat.values()) <= 100
    assert flat["heavy"]["line"] == marked_line("shares.c", "void heavy")
    hottest = report("--view", "lines")["rows"][0]
    assert Path(hottest["file"]).name == "shares.c"
    assert hottest["line"] == marked_line("shares.c", "HOT LINE")
    assert summary()["incomplete_stacks"] <= 2


# Three points are over four standard deviations at the 5,000 samples that these take.
@pytest.mark.parametrize("mode", [[], CLASSIC], ids=["default", "classic"])
@unless_starved
def test_shares_launched(mode):
    launch(*mode, "--", build("shares.c"), 3, rate=2000)
    assert_known_shares()


@unless_starved
def test_long_stops_do_not_make_deep_stacks_lighter():
    launch("--unwind", "live", "--", build("shares.c"), 2, rate=2000)
    heavy = rows()["heavy"]
    assert heavy["total_pct"] == \
        pytest.approx(100 * heavy["total_samples"] / summary()["samples"], abs=1.5)


@pytest.mark.parametrize("mode", [[], CLASSIC], ids=["default", "classic"])
@unless_starved
def test_shares_attached(start, ordinary_user, mode):
    target = start(build("shares.c"), 100)
    wait_for_work(target.pid)
    record(target.pid, 3, *mode, rate=2000)
    assert_known_shares()


@pytest.mark.safety
@pytest.mark.parametrize("mode", [[], CLASSIC], ids=["default", "classic"])
def test_target_runs_on_after_the_duration(start, ordinary_user, mode):
    target = start(build("shares.c"), 100)
    wait_for_work(target.pid)
    record(target.pid, 0.5, *mode, rate=2000)
    assert share("heavy", "--metric", "wall") > 0
    assert_runs_free(target.pid)


@pytest.mark.parametrize("interval, samples, slack", [("1ms", 1000, 50), ("100ms", 10, 1)])
@unless_starved
def test_interval_is_the_one_asked_for(interval, samples, slack):
    cgattach("--interval", interval, "--", "sleep", 1)
    wall = summary("--metric", "wall")
    assert wall["samples"] == pytest.approx(samples, abs=slack)
    assert wall["total"] == pytest.approx(1, abs=0.11)
    assert wall["rate_requested_hz"] == samples
    assert wall["ticks"] + wall["missed_ticks"] == pytest.approx(samples, abs=slack)
    assert summary()["total"] < 0.02


@pytest.mark.safety
def test_launch_keeps_streams_and_status(either_user):
    result = launch("--", "sh", "-c", "read word; echo out $word; echo err >&2; exit 7",
                    input="in\n", status=7)
    assert result.stdout == "out in\n"
    assert result.stderr.startswith("err\n")
    assert summary()["ending"] == "exited with status 7"


@pytest.mark.safety
def test_launch_inherits_what_an_untraced_command_does():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/$$/fd; env"
    setup = ["bash", "-c", 'trap "" INT CHLD; ulimit -Sn 200; exec "$@"', "bash"]
    bare = run(*setup, "sh", "-c", script).stdout
    assert run(*setup, CGATTACH, "--", "sh", "-c", script).stdout == bare


def test_options_after_the_command_are_the_commands():
    assert launch("--", "echo", "--help", "-F", "--").stdout == "--help -F --\n"


@pytest.mark.safety
def test_crash_leaves_a_profile_that_says_so():
    result = launch("--", build("threads.c"), "crash", 0.3, status=128 + signal.SIGSEGV)
    assert "was killed by signal 11 (SIGSEGV)" in result.stderr
    assert share("crash") > 90


@pytest.mark.safety
def test_attached_target_that_is_killed(start):
    target = ready(start(build("threads.c"), "mix", 1))
    recorder = attach(start, target.pid)
    wait_for_work(target.pid, 0.1)
    finish(target, signal.SIGKILL, status=-signal.SIGKILL)
    assert "was killed by signal 9 (SIGKILL)" in finish(recorder)[1]
    assert share("spinner") > 90


@pytest.mark.safety
def test_ctrl_c_ends_an_attach_with_a_summary(start, either_user):
    target = ready(start(build("threads.c"), "mix", 1))
    recorder = attach(start, target.pid)
    wait_for_work(target.pid, 0.1)
    words = interrupt(recorder)
    for figure in ["Duration", "Hz reached of 1000 Hz", "missed", "incomplete", "threads stopped",
                   "work"]:
        assert figure in words
    assert summary()["finished"]
    assert_runs_free(target.pid)


@pytest.mark.safety
def test_signal_sent_to_cgattach_reaches_a_launched_command(start):
    recorder = ready(start(CGATTACH, "--", build("threads.c"), "mix", 1))
    recorder.send_signal(signal.SIGTERM)
    assert recorder.wait(20) == 128 + signal.SIGTERM
    assert summary()["finished"]


@pytest.mark.safety
def test_duration_ends_the_recording_but_not_the_command(start):
    recorder = ready(start(CGATTACH, "-d", "300ms", "--", build("threads.c"), "mix", 1))
    assert "waiting for" in read_line(recorder.stderr)
    assert summary()["duration_s"] == pytest.approx(0.28, abs=0.08)
    assert summary()["finished"]
    assert_runs_free(next(pid for pid in children(recorder.pid)))
    tell(recorder)
    finish(recorder)


@unless_starved
def test_delay_leaves_out_the_start():
    spin = build("stacks.c")
    launch("-D", "0.6", "--", "sh", "-c", f"sleep 0.3; exec {spin} deep 0.8 3")
    assert summary()["duration_s"] == pytest.approx(0.5, abs=0.1)
    assert share("leaf", "--metric", "wall") > 98


def test_new_threads_are_sampled():
    launch("--", build("threads.c"), "pools", 20)
    wall = rows("--metric", "wall")
    for pool in ("first_pool", "second_pool"):  # each spins for 0.1 s by the wall clock
        assert wall[pool]["total"] > 0.04


def test_no_samples_says_what_to_try():
    words = launch("--", "true", rate=0.001).stderr
    assert "no samples" in words.lower() and "--rate" in words


@pytest.mark.safety
def test_earlier_profile_is_set_aside():
    launch("--", "sleep", 0.01)
    launch("--", "sleep", 0.02)
    assert summary("cgattach.cgp.old")["command"] == "sleep 0.01"
    assert summary()["command"] == "sleep 0.02"


@pytest.mark.safety
@pytest.mark.alone
def test_killed_recorder_leaves_all_but_the_last_second(start):
    target = start(build("shares.c"), 100)
    recorder = attach(start, target.pid)
    elapsed_s = meter(time.monotonic)
    wait_for_work(target.pid, 1)
    withheld_s = withheld_meter(recorder.pid, tracer_of(target.pid))
    wait_for_work(target.pid, 1.1)
    least_s = elapsed_s() - 1 - withheld_s()
    finish(recorder, signal.SIGKILL, status=-signal.SIGKILL)
    Path("elsewhere").mkdir(exist_ok=True)
    copy = shutil.copy("cgattach.cgp", "elsewhere")
    os.chmod(copy, 0o444)
    assert summary(copy)["duration_s"] > least_s
    assert not summary(copy)["finished"]
    assert share("heavy", copy) == pytest.approx(60, abs=8)


def test_profile_outlives_the_program_and_its_source():
    source = shutil.copy(source_of("shares.c"), ".")
    subprocess.run(["gcc", "-O2", "-g", source, "-o", "app"], check=True)
    launch("--", "./app", 0.3)
    os.remove("app")
    os.remove(source)
    assert share("heavy") > 30
    with sqlite3.connect("cgattach.cgp") as database:
        kept = database.execute("select length(text) from files where path like '%/shares.c'")
        assert kept.fetchone()[0] > 0
        assert database.execute("select count(*) from code").fetchone()[0] >= 4


@pytest.mark.safety
@pytest.mark.parametrize("args, status, cause", [
    (["-p", "4194304"], 125, "no such process"),
    (["-p", "12x"], 125, "not a process id"),
    (["-p", "0"], 125, "not a process id"),
    (["--", "no-such-command"], 127, "command not found"),
    (["--", "./no-such-file"], 127, "No such file"),
    (["--", "/etc/passwd"], 126, "Permission denied"),
    (["--", "/tmp"], 126, "Is a directory"),
    (["-F", "0", "--", "true"], 125, "above 0"),
    (["-F", "-5", "--", "true"], 125, "above 0"),
    (["-F", "nan", "--", "true"], 125, "above 0"),
    (["-F", "1e9", "--", "true"], 125, "100000 Hz"),
    (["--interval", "0", "--", "true"], 125, "between 10us"),
    (["-F", "5", "--interval", "1ms", "--", "true"], 125, "only one"),
    (["-d", "soon", "--", "true"], 125, "not a time"),
    (["--unwind", "fast", "--", "true"], 125, "modes are snapshot and live"),
    (["--frobnicate"], 125, "--frobnicate"),
    (["-p", "1", "--", "true"], 125, "not both"),
    (["./app"], 125, "cgattach -- ./app"),
    ([], 125, "nothing to profile"),
    (["-o", "missing/p.cgp", "--", "touch", "ran"], 125, "missing"),
    (["-o", "-", "--", "touch", "ran"], 125, "standard output"),
    (["-o", ".", "--", "touch", "ran"], 125, "directory"),
])
def test_bad_input_gets_one_line_and_loses_nothing(args, status, cause):
    shop().write()
    precious = Path("cgattach.cgp").read_bytes()
    (line,) = cgattach(*args, status=status).stderr.splitlines()
    assert line.startswith("cgattach: ") and cause in line
    assert os.listdir() == ["cgattach.cgp"]
    assert Path("cgattach.cgp").read_bytes() == precious


@pytest.mark.safety
def test_unwritable_output_is_refused_before_the_target_is_touched(start, ordinary_user):
    target = ready(start(build("threads.c"), "mix"))
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 "), "a read")
    before = Path(f"/proc/{target.pid}/schedstat").read_text()
    assert "Permission denied" in cgattach("-o", "/p.cgp", "-p", target.pid, status=125).stderr
    assert Path(f"/proc/{target.pid}/schedstat").read_text() == before


@pytest.mark.parametrize("args, rate", [
    (["-F1000"], 1000), (["--rate=2k"], 2000), (["-F", "250Hz"], 250), (["-F", "0.5"], 0.5),
    (["--interval", "250us"], 4000), (["--interval", "0.01"], 100), ([], 500),
])
def test_rates_as_people_type_them(args, rate):
    cgattach(*args, "--", "true")
    assert summary()["rate_requested_hz"] == rate
