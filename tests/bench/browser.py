"""How fast the browser is, and what an open one costs a recording."""

import os
import pty
import select
import termios
import time

from recording import summary
from support import CGATTACH, Processes, run, wait_until
from terminal import Terminal
from workloads import python_command

SECONDS = 3
KEYS = [("2", "Flat"), ("j", "a step"), ("s", "sort"), ("v", "by line"), ("\r", "detail"),
        ("a", "disassembly"), ("3", "Tree"), ("v", "bottom-up"), ("r", "no recursion"),
        ("4", "Flame"), ("5", "Heat"), ("6", "Timeline"), ("l", "its cursor"), ("7", "Waits"),
        ("t", "Threads"), ("1", "Overview"), ("w", "wait"), ("w", "wall"), ("w", "CPU"),
        ("m", "mine"), ("I", "no inlining"), ("x", "exclude"), ("u", "undo")]
QUERY = "SELECT stack, sum(cpu_ns) FROM samples GROUP BY stack ORDER BY 2 DESC LIMIT 10"


def until_drawn(terminal, began):
    """Milliseconds until output has come and paused. Then it lets the user think."""
    select.select([terminal], [], [])
    while select.select([terminal], [], [], 0.3)[0]:
        os.read(terminal, 1 << 20)
        ended = time.monotonic()
    return 1000 * (ended - began)


def browse(profile):
    """Milliseconds for the first screen, and for each of KEYS."""
    terminal, ours = pty.openpty()
    termios.tcsetwinsize(ours, (50, 160))
    with Processes() as processes:
        began = time.monotonic()
        processes.start(CGATTACH, "view", profile, stdin=ours, stdout=ours, stderr=ours,
                        env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"})
        seen = b""
        while b"q quit" not in seen:
            seen += os.read(terminal, 1 << 20)
        times = [1000 * (time.monotonic() - began)]
        time.sleep(0.3)
        for key, _ in KEYS:
            began = time.monotonic()
            os.write(terminal, key.encode())
            times.append(until_drawn(terminal, began))
    os.close(terminal)
    os.close(ours)
    return times


def sum_with_sqlite(profile):
    began = time.monotonic()
    run("sqlite3", profile, QUERY)
    return [1000 * (time.monotonic() - began)]


def time_keys(alternate, profile):
    figures = alternate(3, large=lambda: browse(profile), peer=lambda: sum_with_sqlite(profile))
    (opening, *keys), (peer,) = figures["large"], figures["peer"]
    print(f"  first screen {opening:.0f} ms, {opening / peer:.2f} times the {peer:.0f} ms in which "
          "sqlite3 sums the samples by stack")
    print(f"  slowest key {max(keys):.0f} ms, {max(keys) / peer:.2f} times that")
    print("  " + ", ".join(f"{name} {taken:.0f}" for (_, name), taken in zip(KEYS, keys)))


def rate_reached(option):
    with Terminal(160, 50) as terminal:
        terminal.start(CGATTACH, option, "-F", 1000, "--", *python_command(SECONDS))
        time.sleep(SECONDS)  # reading the screen meanwhile would be a load of its own
        assert terminal.query("alternate_on") == ("1" if option == "--live" else "0")
        wait_until(lambda: summary()["finished"], "the profile to be completed")
    return [summary()["rate_achieved_hz"]]


def compare_live_rate(alternate):
    """ALTERNATE is run.py's."""
    figures = alternate(live=lambda: rate_reached("--live"), plain=lambda: rate_reached("--no-tui"))
    (rate,), (plain,) = figures["live"], figures["plain"]
    print(f"  {rate:.0f} Hz with --live, {rate / plain:.3f} times the {plain:.0f} Hz of --no-tui")
