"""A launch under --live, in a real terminal: what becomes of the command."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from recording import is_traced, states, summary
from support import BUILD, CGATTACH, cgattach, run, wait_until
from terminal import Terminal

pytestmark = pytest.mark.safety


@pytest.fixture
def terminal():
    with Terminal(100, 30) as opened:
        yield opened


def wait_for_browser(terminal):
    wait_until(lambda: terminal.query("alternate_on") == "1", "the browser")


def wait_until_saved():
    wait_until(lambda: Path("cgattach.cgp").exists() and summary()["finished"],
               "the profile to be completed")


def launch_live(terminal, script, *options, then=""):
    """Runs a shell script under --live, and returns its pid once the browser shows.

    A script should end at a hang-up or at the end of its input, as it is outside the shell's job.
    """
    Path("script").write_text(f"echo $$ > pid\n{script}\n")
    terminal.start(CGATTACH, "--live", *options, "--", "sh", "script", then=then)
    wait_for_browser(terminal)
    return read_number("pid")


def read_number(name):
    return int(wait_until(lambda: Path(name).exists() and Path(name).read_text(), name))


def test_output_view_shows_text_and_takes_a_line(terminal):
    launch_live(terminal, r"printf '\033[31mred\033[2J\nname? '; read word; echo got-$word")
    terminal.expect("8", r"^. *red\n. *name\?")
    terminal.type("\rquit\r")
    terminal.wait_for(r"name\? quit\n. *got-quit(.*\n)+ The command has ended")
    terminal.press("q")
    assert terminal.exit_status() == 0


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_leaving_a_live_launch_saves_and_hands_over_the_terminal(terminal, key):
    pid = launch_live(terminal, "trap 'stty size; exit 9' INT; echo early; printf 'name? '\n"
                                "read word; echo got-$word; read more")
    assert is_traced(pid)
    terminal.press(key)
    terminal.wait_for(rf"^early\n(.*\n)*.*saved cgattach.cgp.*\n"
                      rf".*process {pid}\) runs on.*\nname\?")
    assert summary()["finished"] and not is_traced(pid)
    terminal.resize(90, 25)
    wait_until(lambda: terminal.modes() != terminal.shell_modes, "raw mode")
    terminal.type("hello\r")
    terminal.wait_for(r"^name\? hello\ngot-hello$")
    terminal.press("C-c")
    terminal.wait_for("25 90")
    assert terminal.exit_status() == 9


def test_chatty_command_never_waits_and_the_browser_outlasts_it(terminal):
    launch_live(terminal, "seq 400000; exit 3")
    wait_until_saved()
    terminal.press("q")
    terminal.wait_for(r"^399999\n400000\n.*first \d+ bytes .* not kept")
    assert terminal.exit_status() == 3


def test_live_launch_in_the_background_is_drained(terminal):
    terminal.start(CGATTACH, "--live", "--", "sh", "-c", "seq 50000; echo 1 > done", then=" &")
    read_number("done")
    terminal.type("fg\r")
    wait_for_browser(terminal)
    terminal.press("q")
    terminal.wait_for("^50000$")


def test_redirected_streams_stay_with_a_live_command(terminal):
    Path("in").write_text("from a file\n")
    launch_live(terminal, "cat; test -t 2 && echo own-terminal > /dev/tty", then=" < in > out")
    wait_until_saved()
    terminal.press("q")
    terminal.wait_for("^own-terminal")
    assert Path("out").read_text() == "from a file\n"


def test_ctrl_z_suspends_a_live_command_too(terminal):
    pid = launch_live(terminal, "read word; exit 4")

    def suspend_and_continue():
        terminal.press("C-z")
        terminal.wait_until_restored()
        wait_until(lambda: states(pid) == states(terminal.job_pid()) == {"T"}, "both to stop")
        assert not is_traced(pid)
        terminal.type("fg\r")
        wait_until(lambda: states(pid) == {"S"} and terminal.modes() != terminal.shell_modes,
                   "both to go on")
    suspend_and_continue()
    wait_until(lambda: is_traced(pid), "tracing to resume")
    wait_for_browser(terminal)
    terminal.press("q")
    terminal.wait_for("runs on")
    wait_until(lambda: terminal.modes() != terminal.shell_modes, "raw mode")
    suspend_and_continue()
    terminal.press("Enter")
    assert terminal.exit_status() == 4


def test_sigterm_goes_to_a_live_command_and_closes_the_browser(terminal):
    launch_live(terminal, "trap 'echo tidied; exit 5' TERM; echo 1 > armed; read word")
    read_number("armed")
    os.kill(terminal.job_pid(), signal.SIGTERM)
    terminal.wait_for(r"^tidied\n(.*\n)*.*saved cgattach.cgp")
    assert terminal.exit_status() == 5


def test_hang_up_reaches_a_live_command(doomed_terminal):
    terminal = doomed_terminal
    launch_live(terminal, "trap 'echo 1 > hung-up' HUP; echo 1 > armed; sleep 30 & wait")
    read_number("armed")
    terminal.hang_up()
    read_number("hung-up")
    wait_until_saved()


def test_what_a_live_command_leaves_running_survives_and_is_heard(terminal):
    os.mkfifo("go")
    launch_live(terminal, "(timeout 30 cat go; echo still-here) & exit 6", "--children")
    wait_until_saved()
    terminal.press("q")
    assert terminal.exit_status() == 6
    run("sh", "-c", ": > go")
    terminal.wait_for("still-here")


def test_live_command_survives_the_death_of_cgattach(terminal):
    os.mkfifo("go")
    pid = launch_live(terminal, "timeout 30 cat go; echo still-here")
    terminal.press("C-z")
    wait_until(lambda: states(pid) == {"T"}, "the command to stop")
    os.kill(terminal.job_pid(), signal.SIGKILL)
    run("sh", "-c", ": > go")
    terminal.wait_for("still-here")


def test_live_command_runs_on_after_the_duration(terminal):
    pid = launch_live(terminal, "read word; exit 7", "-d", 0.3, "--paused")
    wait_until_saved()
    terminal.press("q")
    terminal.wait_for(rf"process {pid}\) runs on")
    terminal.press("Enter")
    assert terminal.exit_status() == 7


@pytest.mark.parametrize("command, status", [("./absent", 127), ("/dev/null", 126)])
def test_live_command_that_cannot_run(terminal, command, status):
    terminal.start(CGATTACH, "--live", "--", command)
    terminal.wait_for(f"cannot run {command}")
    assert terminal.exit_status() == status


def test_live_on_a_terminal_that_cannot_show_the_browser(terminal):
    terminal.start("env", "TERM=dumb", CGATTACH, "--live", "--", "sh", "-c", "read a; echo got-$a")
    terminal.wait_for("without the browser")
    terminal.type("hello\r")
    terminal.wait_for(r"got-hello\n(.*\n)*.*saved cgattach.cgp")
    assert terminal.exit_status() == 0


def test_live_without_a_terminal(start):
    assert "only one" in cgattach("--live", "--no-tui", "--", "true", status=125).stderr
    result = cgattach("--live", "--", "echo", "plain", stdin=subprocess.DEVNULL)
    assert result.stdout == "plain\n" and "--live needs a terminal" in result.stderr
    assert "--live" not in cgattach("--live", "-d", 0.05, "-p", start("cat").pid).stderr


def test_ctrl_c_twice_ends_a_loop_of_live_launches(terminal):
    terminal.start("bash", "-c", f"for i in 1 2; do {CGATTACH} --live -- cat; done")
    wait_for_browser(terminal)
    terminal.press("C-c")
    terminal.wait_for("runs on")
    wait_until(lambda: terminal.modes() != terminal.shell_modes, "raw mode")
    terminal.press("C-c")
    assert terminal.exit_status() == 128 + signal.SIGINT


def test_control_pauses_types_and_reads(terminal):
    script = "echo word?; stty -echo; read word; printf '10%%\\r\\033[1mgot %s\\n' $word"
    terminal.start(BUILD / "tests" / "tools" / "live_control", "secret", "sh", "-c", script)
    terminal.wait_for(r"^0: word\?\n1: got secret\nready>")
    assert terminal.exit_status() == 0


@pytest.mark.parametrize("option", ["--live", "--no-tui"])
def test_failure_to_save_is_told_while_the_command_runs(terminal, option):
    """The limit leaves room for a profile without samples, and none for a commit's journal."""
    cgattach("-q", "--paused", "-o", "empty.cgp", "--", "true")
    terminal.start("prlimit", f"--fsize={Path('empty.cgp').stat().st_size}", CGATTACH, option, "--",
                   "sh", "-c", "read word; echo got-$word")
    terminal.wait_for("cannot write cgattach.cgp")
    terminal.type("hello\r")
    terminal.wait_for("^got-hello")
    assert terminal.exit_status() == 125


def test_closed_streams_stay_closed_for_a_live_command(terminal):
    script = "test -e /dev/fd/0 -o -e /dev/fd/1 || echo both-closed >&2"
    terminal.start(CGATTACH, "--live", "--", "sh", "-c", script, then=" <&- >&-")
    wait_for_browser(terminal)
    wait_until_saved()
    terminal.press("q")
    terminal.wait_for("^both-closed")
    assert terminal.exit_status() == 0
