"""compare --cmd, on real programs."""

import json
import os
import signal
from pathlib import Path

import pytest

from starvation import judges_accuracy
from support import CGATTACH, build, cgattach, wait_until

SPIN = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    yield
    assert os.listdir(tmp_path / "tmp") == []


@judges_accuracy
@pytest.mark.parametrize("slow", ["parse", "checksum"])
def test_a_slower_function_is_blamed(slow):
    before, after = build("regress.c"), build("regress.c", f"-DSLOW={slow}")
    # One long call of each: between short ones, the samples that fall either way add much noise.
    for runs in (12, 32):
        result = cgattach("compare", "--runs", runs, "--cmd", f"'{before}' 1 12", "--cmd",
                          f"'{after}' 1 12", "--format", "json", "--fail-above", 2, status=None)
        rows = json.loads(result.stdout)["rows"]
        (row,) = [row for row in rows if row["function"] == slow]
        # A busy machine needs more runs. Only the noise decides that, never the outcome.
        if row["ci_high_pct"] - row["ci_low_pct"] < 14:
            break
    else:
        pytest.skip("the machine is too busy to measure a function within 7%")
    first, *others = rows
    assert result.returncode == 1
    assert (first["function"], first["cause"], first["verdict"]) == (slow, True, "slower")
    assert first["change_pct"] == pytest.approx(30, abs=15)
    # One comparison in thirty blames a sibling by chance, and then for little.
    assert all(abs(row["effect"]) < first["effect"] / 2 for row in others if row["cause"])


def test_runs_alternate_and_are_kept():
    words = ["compare", "--runs", 2, "--warmup", 1, "--keep", "my runs", "--format", "json",
             "--cmd", f"echo a >> log; echo noise; cat; {SPIN}",
             "--cmd", f"echo b >> log; sh -c '{SPIN}'"]
    summary = json.loads(cgattach(*words, input="unread").stdout)["summary"]
    assert Path("log").read_text().split() == list("ababab")
    assert summary["command_after"].startswith("echo b") and summary["after"] > 0.005
    kept = sorted(Path("my runs").iterdir())
    assert [path.stem for path in kept] == ["after-01", "after-02", "before-01", "before-02"]
    again = cgattach("compare", *kept[2:], "--vs", *kept[:2], "--format", "json")
    assert json.loads(again.stdout)["summary"]["after"] == summary["after"]
    assert "already has" in cgattach(*words, status=125).stderr


def test_a_plain_command_has_no_shell_waiting_for_it():
    result = cgattach("compare", "--runs", 1, "--metric", "wall", "--format", "json",
                      "--cmd", "sleep 0.1", "--cmd", "sleep '0.1'")
    rows = json.loads(result.stdout)["rows"]
    assert [row for row in rows if "nanosleep" in row["function"]]
    assert not [row for row in rows if row["module"] == "dash"]


@pytest.mark.parametrize("command, message", [
    ("echo out; printf 'no \\033[1minput' >&2; exit 3", "status 3\n  no \\x1b[1minput\n"),
    ("seq 100000; exit 1", "  99999\n  100000\n"),
    ("kill -SEGV $$", "status 139 (SIGSEGV)"),
    ("./absent", "./absent: not found"),
])
def test_a_failing_command_stops_it(command, message):
    result = cgattach("compare", "--cmd", "echo a >> log", "--cmd", command, status=125)
    assert message in result.stderr and "run 1 after" in result.stderr and not result.stdout
    assert Path("log").read_text() == "a\n"


@pytest.mark.safety
def test_a_signal_ends_it_with_the_runs_so_far(start):
    process = start(CGATTACH, "compare", "--cmd", SPIN, "--cmd",
                    f"{SPIN}; if [ -e once ]; then echo $$ > pid; exec sleep 60; fi; touch once")
    pid = int(wait_until(lambda: Path("pid").exists() and Path("pid").read_text(), "a second run"))
    process.send_signal(signal.SIGTERM)
    assert "After:  1 run of" in process.communicate(timeout=20)[0]
    assert process.returncode == 143 and not Path(f"/proc/{pid}").exists()


@pytest.mark.safety
def test_progress_and_job_control(terminal):
    terminal.start("env", f"TMPDIR={os.environ['TMPDIR']}", CGATTACH, "compare", "--runs", 3,
                   "--cmd", SPIN, "--cmd", "touch started; sleep 60")
    terminal.wait_for(r"^\[###-+\] after, run 1 of 3")
    wait_until(Path("started").exists, "the second command")
    terminal.expect("C-z", "Stopped")
    job = terminal.job_pid()
    (recorder,) = Path(f"/proc/{job}/task/{job}/children").read_text().split()
    assert Path(f"/proc/{recorder}/stat").read_text().split()[2] == "T"
    terminal.expect("f g Enter", r"fg\nenv ")
    wait_until(lambda: Path(f"/proc/{terminal.job_pid()}/stat").read_text().split()[2] != "T",
               "it to go on")
    terminal.press("C-c")
    terminal.wait_for(r"ready>\s*\Z")
    assert terminal.exit_status() == 130
