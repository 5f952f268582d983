"""The man page and the installation."""

import re
from pathlib import Path

from support import BUILD, ROOT, cgattach, need, run

COMMANDS = [[], ["view"], ["report"], ["export"], ["compare"], ["merge"], ["dump"], ["ctl"]]
MANUAL = ROOT / "docs" / "cgattach.1"


def long_options(text):
    return set(re.findall(r"--[a-z][a-z-]+", text)) - {"--help"}


def test_man_page_has_exactly_the_options_of_the_program():
    offered = long_options("".join(cgattach(*words, "--help").stdout for words in COMMANDS))
    described = re.findall(r"^\.TP\n(.*)", MANUAL.read_text().replace("\\-", "-"), re.MULTILINE)
    assert long_options(" ".join(described)) == offered


def test_man_page_is_well_formed():
    need("groff")
    assert run("groff", "-man", "-ww", "-z", MANUAL).stderr == ""


def test_install():
    staged = Path("a stage").resolve()
    run("make", "-C", ROOT, "-o", "all", "install", f"BUILD={BUILD}", "PREFIX=/opt/x",
        f"DESTDIR={staged}")
    assert (staged / "opt/x/share/man/man1/cgattach.1").read_text() == MANUAL.read_text()
    assert "nanosleep" in run(staged / "opt/x/bin/cgattach", "--", "sleep", 0.1).stderr
