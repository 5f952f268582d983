"""The man page, the manual, the help, and what a slip of the finger gets."""

import os
import re

import pytest

from support import BUILD, ROOT, SANITIZED, cgattach, need, run

COMMANDS = [[], ["view"], ["report"], ["export"], ["compare"], ["merge"], ["dump"], ["ctl"]]
MANUAL = ROOT / "docs" / "cgattach.1"
WALK = ROOT / "docs" / "walk.md"


def long_options(text):
    return set(re.findall(r"--[a-z][a-z-]+", text)) - {"--help"}


def test_man_page_has_exactly_the_options_of_the_program():
    offered = long_options("".join(cgattach(*words, "--help").stdout for words in COMMANDS))
    described = re.findall(r"^\.TP\n(.*)", MANUAL.read_text().replace("\\-", "-"), re.MULTILINE)
    assert long_options(" ".join(described)) == offered


@pytest.mark.parametrize("command, option", [
    ("report", "view"), ("report", "metric"), ("report", "format"), ("export", "format"),
    ("compare", "format")])
def test_man_page_and_help_have_every_choice(command, option):
    """The error lists what the program's table has. The completions read the choices in --help."""
    files = ["a", "b"] if command == "compare" else []
    refusal = cgattach(command, *files, f"--{option}=?", status=125).stderr
    choices = re.split(", | and ", re.search(r"s are (.*)\.$", refusal)[1])
    offered = re.search(rf"--{option}=\w+ +(.*)", cgattach(command, "--help").stdout)[1]
    assert re.split(", | or ", offered.replace(" (default)", "")) == choices
    entries = MANUAL.read_text().replace("\\-", "-").split("\n.TP\n")
    options = "metric|event" if option == "metric" else option  # each event is a metric
    entry = " ".join(each for each in entries if re.match(rf".*--({options})\\fR", each))
    assert set(choices) <= set(re.findall(r"[\w-]+", re.sub(r"\\f.", " ", entry)))


def test_man_page_is_well_formed():
    need("groff")
    assert run("groff", "-man", "-ww", "-z", MANUAL).stderr == ""


@pytest.mark.parametrize("command", COMMANDS, ids=str)
def test_help_opens_with_examples(command):
    opening = cgattach(*command, "--help").stdout.splitlines()[5]
    assert opening.startswith(" ".join(["  cgattach", *command]))


def test_help_needs_no_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    assert "cgattach dump [OPTION...] -p PID" in cgattach("dump", "--help").stdout


@pytest.mark.parametrize("typed, advice", [
    ("reprot", "did you mean 'report'?"),
    ("Compare a --vs b", "did you mean 'compare'?"),
    ("true", "cgattach -- true"),
    ("help", "did you mean --help?"),
    ("record -p 1", "leave out 'record'"),
    ("--no-tui --duraton=2 -- true", "--duraton=2; did you mean --duration?"),
    ("-children -- true", "-children; did you mean --children?"),
    ("--notui -- true", "did you mean --no-tui?"),
    ("report --veiw flat", "did you mean --view?"),
    ("report --inline", "did you mean --no-inline?"),
    ("merge --ouptut x", "did you mean --output?"),
    ("compare --fail 5", "did you mean --fail-above?"),
    ("report --zzz --veiw flat", "--zzz; --help lists the options"),
    ("report -la", "-la; --help lists the options"),
    ("-output=x -- true", "-output=x; did you mean --output?"),
    ("--no-tui ls -la", "cgattach -- ls"),
    ("r", "cgattach -- r"),
    ("--no-tui report", "comes first: cgattach report"),
    ("-p 12 34", "-p takes one process"),
    ("34", "write -p 34"),
    ("--time a,b -- true", "repeat the option"),
    ("report --metric wal", "--metric: there is no metric 'wal'. Did you mean 'wall'? The metrics"),
    ("report --view lins", "there is no view 'lins'. Did you mean 'lines'? The views are flat, "),
    ("export --format sgv", "there is no format 'sgv'. Did you mean 'svg'?"),
    ("export -o run.pb.gz", "for run.pb.gz, add --format pprof"),
    ("compare a b --format folded", "there is no format 'folded'. The formats are text, "),
    ("--unwind= -- true", "there is no mode ''. The modes are snapshot and live."),
    ("ctl 1 paus", "there is no request 'paus'. Did you mean 'pause'?"),
    ("dump --zzz", "--zzz; --help lists the options"),
])
def test_slip_gets_advice(typed, advice):
    assert advice in cgattach(*typed.split(), status=125).stderr


def test_profile_without_a_command_gets_advice():
    cgattach("-q", "-o", "run", "--", "true")
    assert "cgattach view run" in cgattach("run", status=125).stderr


@pytest.mark.skipif(SANITIZED, reason="it is long, and other tests run each of its steps")
def test_the_walk_works_as_written():
    need("sqlite3")
    commands = re.findall(r"^    (.+)", re.sub(r"(?s)```.*?```", "", WALK.read_text()), re.M)
    shown = run("sh", "-ec", "\n".join(commands),
                env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}).stdout
    assert re.search(r"^8,0\d\d,\d\d\d .* sqlite3BtreeNext$", shown, re.M)
    assert re.search(r"^CPU time .*: faster$", shown, re.M)


def test_links_between_pages_lead_somewhere():
    checked = 0
    for page in [ROOT / "README.md", *WALK.parent.glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
            linked = page.parent / (path or page.name)
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, (page.name, path, anchor)
            checked += 1
    assert checked > 0
