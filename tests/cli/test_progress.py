"""A recording without the browser shows how far it is, and leaves the terminal as it was."""

from support import CGATTACH, build, wait_until
from terminal import Terminal

TALLY = r"\d+ s, [1-9][\d,]* CPU samples"


def test_attach_has_a_line(start):
    target = start(build("shares.c"), 60)
    with Terminal() as terminal:
        terminal.start(CGATTACH, "--no-tui", "-d", 10, "-p", target.pid)
        terminal.wait_for(rf"^cgattach: \[#+-+\] {TALLY}$")
        assert "CPU samples" not in terminal.expect("C-c", "saved cgattach.cgp")


def test_launch_has_the_title_and_leaves_the_lines_to_the_command():
    with Terminal() as terminal:
        title = terminal.query("pane_title")
        terminal.start(CGATTACH, "--no-tui", "--", "sh", "-c", "printf Sure? >&2; sleep 60",
                       then=" >/dev/null")
        wait_until(lambda: "CPU samples" in terminal.query("pane_title"), "a title")
        assert "CPU samples" not in terminal.wait_for(r"^Sure\?$")
        terminal.press("C-c")
        wait_until(lambda: terminal.query("pane_title") == title, "the former title")
