"""What an open live browser costs a recording."""

import time

from real import python_command
from recording import summary
from support import CGATTACH, wait_until
from terminal import Terminal

SECONDS = 3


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
