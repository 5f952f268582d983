"""The browser during and after real recordings, in a real terminal."""

import os
import signal

import pytest

from recording import (assert_runs_free, is_traced, launch, read_line, ready, share, summary,
                       wait_for_work)
from starvation import unless_starved
from support import CGATTACH, build, wait_until
from terminal import Terminal


@pytest.fixture
def terminal():
    with Terminal(100, 30) as opened:
        yield opened


def test_browser_opens_after_a_launch_and_the_status_is_kept(terminal):
    terminal.start(CGATTACH, "--", "sh", "-c", f"exec {build('threads.c')} crash 0.3")
    terminal.wait_for(r"killed by signal 11(.*\n)+>.* work$")
    terminal.press("q")
    assert terminal.exit_status() == 128 + signal.SIGSEGV


def test_source_of_a_real_recording_opens_at_the_hot_line(terminal):
    terminal.start(CGATTACH, "--", build("shares.c"), 0.5)
    terminal.wait_for(r"^>.* churn")
    terminal.press("Enter")
    terminal.wait_for(r"(9\d|100)\.\d%.*x = x \* 6364136223846793005u")


@pytest.mark.safety
def test_launched_command_keeps_its_terminal_and_its_ctrl_c(terminal):
    script = "trap 'exit 9' INT; test -t 0 -a -t 1 && read word && echo got-$word && read more"
    terminal.start(CGATTACH, "--no-tui", "--", "sh", "-c", script)
    terminal.type("hello\r")
    terminal.wait_for("got-hello")
    terminal.press("C-c")
    terminal.wait_for("saved cgattach.cgp")
    assert terminal.exit_status() == 9


@pytest.mark.safety
@pytest.mark.parametrize("key", ["q", "C-c"])
def test_leaving_a_live_attach_saves_and_lets_go(terminal, start, key):
    target = start(build("shares.c"), 100)
    terminal.start(CGATTACH, "-p", target.pid)
    terminal.wait_for(r"%.* churn")
    assert is_traced(target.pid)
    terminal.press(key)
    terminal.wait_for("saved cgattach.cgp")
    assert terminal.exit_status() == 0
    assert summary()["finished"] and share("churn") > 90
    assert_runs_free(target.pid)


@pytest.mark.safety
def test_target_takes_signals_while_the_browser_is_suspended(terminal, start):
    target = ready(start(build("signals.c"), "ping"))
    terminal.start(CGATTACH, "-p", target.pid)
    terminal.wait_for(r"%.* work")
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    os.kill(target.pid, signal.SIGUSR1)
    assert read_line(target.stdout) == "pong"
    assert_runs_free(target.pid)
    terminal.type("fg\r")
    terminal.wait_for(r"%.* work")
    wait_until(lambda: is_traced(target.pid), "tracing to resume")


@pytest.mark.safety
def test_hang_up_saves_the_profile(doomed_terminal, start):
    terminal = doomed_terminal
    target = start(build("shares.c"), 100)
    terminal.start(CGATTACH, "-p", target.pid)
    terminal.wait_for(r"%.* churn")
    terminal.hang_up()
    wait_until(lambda: summary()["finished"], "the profile to be completed")
    wait_for_work(target.pid)
    assert_runs_free(target.pid)


@pytest.mark.safety
def test_command_that_suspends_itself_gives_the_shell_back(terminal):
    terminal.start(CGATTACH, "--no-tui", "--", "sh", "-c", "kill -TSTP $$; exit 4")
    terminal.wait_for("Stopped")
    terminal.type("fg\r")
    terminal.wait_for("saved cgattach.cgp")
    assert terminal.exit_status() == 4


@pytest.mark.safety
def test_ctrl_c_ends_a_loop_of_launches(terminal):
    loop = f"for i in 1 2; do {CGATTACH} --no-tui -- sh -c 'echo in-$0; read x' $i; done"
    terminal.start("bash", "-c", loop)
    terminal.wait_for("^in-1")
    terminal.press("C-c")
    terminal.wait_for("saved cgattach.cgp")
    assert terminal.exit_status() == 128 + signal.SIGINT


@pytest.mark.safety
def test_pause_key_lets_the_target_go(terminal, start):
    target = start(build("shares.c"), 100)
    terminal.start(CGATTACH, "-p", target.pid)
    terminal.wait_for(r"%.* churn")
    terminal.expect("p", "PAUSED")
    wait_until(lambda: not is_traced(target.pid), "the target to be let go")
    terminal.expect("p", "RECORDING")
    wait_until(lambda: is_traced(target.pid), "tracing to resume")


@unless_starved
def test_three_faults_are_three_keys_from_the_first_screen():
    launch("--", build("store.cpp"), 2)
    with Terminal() as terminal:
        terminal.view().select("c Enter", r"prices.find\(key\).*")
        assert "flush_ledger" in terminal.expect("Escape c Enter", r"ledger_lock \(mutex\)")
        # Each end of the 50 ms stall is known to a tick.
        terminal.expect("Escape c Enter",
                        r" (4[89]|5\d)\.\d ms from .* shopper(.*\n)+.*reload_config")
