"""A real terminal for tests: a shell in a tmux server of its own, driven by keys."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from support import CGATTACH, need, run, wait_until

PROMPT = "ready>"


class Terminal:
    """A context manager. The shell has job control, and starts in the current directory."""

    def __init__(self, width=80, height=24, **environment):
        need("tmux", "dash")
        self.directory = tempfile.TemporaryDirectory(prefix="tmux")  # socket paths must be short
        self.socket = Path(self.directory.name) / "socket"
        variables = {"LC_ALL": "C.UTF-8", "PS1": PROMPT + " ", "NO_COLOR": "", **environment}
        # Unlike bash, dash never mends the terminal's modes, so tests see what a program left.
        self.tmux("new-session", "-d", "-x", width, "-y", height, "-c", os.getcwd(), "env",
                  *(f"{name}={value}" for name, value in variables.items()), "dash", "-i",
                  ";", "set", "-g", "status", "off", ";", "set", "-s", "escape-time", "0")
        self.resize(width, height)
        self.wait_for(PROMPT)
        self.shell_pid, self.tty = int(self.query("pane_pid")), self.query("pane_tty")
        self.shell_modes = self.modes()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        # A job that is hung up on while LeakSanitizer checks it can spin for ever.
        with contextlib.suppress(OSError, ValueError):
            os.killpg(self.job_pid(), signal.SIGKILL)
        self.hang_up()
        self.directory.cleanup()

    def tmux(self, *words, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words,
                   stdin=subprocess.DEVNULL, **options).stdout

    def hang_up(self):
        self.tmux("kill-server", status=None)

    def query(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        """Keys have tmux's names: Enter, Escape, Down, C-z, q."""
        self.tmux("send-keys", "--", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def start(self, *command, then=""):
        """Types a command at the shell. THEN is shell text to put after it."""
        self.type(shlex.join(map(str, command)) + then + "\r")

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def click(self, x, y, button=0):
        """At a cell counted from 1. Buttons 64 and 65 are the wheel's."""
        if self.query("mouse_sgr_flag") == "1":
            self.type(f"\x1b[<{button};{x};{y}M" + (f"\x1b[<0;{x};{y}m" if button == 0 else ""))
            return
        for code in [button, 3] if button == 0 else [button]:
            report = b"\x1b[M" + bytes(min(32 + number, 255) for number in (code, x, y))
            self.tmux("send-keys", "-H", *report.hex(" ").split())

    def view(self, *options):
        """Opens the browser on a saved profile."""
        self.start(CGATTACH, "view", *options)
        self.wait_for("q quit")
        return self

    def expect(self, keys, pattern):
        """Presses the keys that the words name, and waits for a pattern."""
        self.press(*keys.split())
        return self.wait_for(pattern)

    def select(self, keys, row):
        """Presses keys, and waits for the selection to be on a row that ends with the pattern."""
        return self.expect(keys, rf"^>.*{row}$")

    def screen(self, colors=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colors else []))

    def wait_for(self, pattern, present=True):
        """Returns the first screen on which the regular expression is found, or is not."""
        def settled():
            screen = self.screen()
            return bool(re.search(pattern, screen, re.MULTILINE)) == present and screen

        try:
            return wait_until(settled, f"{pattern!r} to {'appear' if present else 'go'}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.screen()}") from None

    def job_pid(self):
        """The shell's only child."""
        (pid,) = Path(f"/proc/{self.shell_pid}/task/{self.shell_pid}/children").read_text().split()
        return int(pid)

    def modes(self):
        return run("stty", "-g", "-F", self.tty).stdout

    def wait_until_restored(self):
        """For the normal screen, a visible cursor, plain arrows, no mouse and the shell's modes."""
        flags = "#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}#{mouse_any_flag}"
        wait_until(lambda: self.tmux("display-message", "-p", flags) == "0100\n"
                   and self.modes() == self.shell_modes, "the terminal to be restored")

    def exit_status(self):
        """Of the foreground command, once it has given the terminal back."""
        self.wait_until_restored()
        self.type("echo status=$?\r")
        return int(re.findall(r"status=(\d+)", self.wait_for(r"status=\d+"))[-1])
