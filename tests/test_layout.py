"""Holds the sources against the Architecture table of docs/development.md."""

import graphlib
import re

import pytest

from support import ROOT

SOURCES = {str(path.relative_to(ROOT)): path.read_text()
           for pattern in ("src/*/*.[ch]", "tui/*.[ch]") for path in sorted(ROOT.glob(pattern))}


def allowed_includes():
    """Maps each directory to the directories and single headers that it may include."""
    page = (ROOT / "docs/development.md").read_text()
    rows = re.findall(r"^\| `(?:src/)?(\w+)` \|.*\|(.*)\|$",
                      page.split("## Architecture")[1].split("\n## ")[0], re.M)
    names = [name for name, _ in rows]
    allowed = {}
    for position, (name, cell) in enumerate(rows):
        allowed[name] = {name}
        groups = {"all": names, "the above": names[:position]}
        for item in filter(None, (item.strip(" `") for item in cell.split(","))):
            if item.startswith("but not "):
                allowed[name].remove(item.split()[-1])
            else:
                allowed[name].update(groups.get(item, [item]))
    return allowed


def test_includes_run_one_way():
    allowed = allowed_includes()
    assert set(allowed) == {path.split("/")[-2] for path in SOURCES}
    assert [f"{path} includes {header}"
            for path, text in SOURCES.items()
            for header, directory in re.findall(r'^#include "(([^"/]+)/[^"]+)"', text, re.M)
            if not {header, directory} & allowed[path.split("/")[-2]]] == []


@pytest.mark.parametrize("directory", ["os", "ptrace", "sample", "trace", "event"])
def test_no_files_include_each_other_in_a_circle(directory):
    """A .c file and its header count as one."""
    uses = {}
    for path, text in SOURCES.items():
        if path.startswith(f"src/{directory}/"):
            name = path.split("/")[-1][:-2]
            found = re.findall(rf'^#include "{directory}/(\w+)\.h"', text, re.M)
            uses.setdefault(name, set()).update(set(found) - {name})
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) >= 3


def test_accounting_does_no_io():
    text = SOURCES["src/sample/accounting.c"] + SOURCES["src/sample/accounting.h"]
    assert set(re.findall(r"^#include (.*)", text, re.M)) == {
        '"sample/accounting.h"', '"sample/capture/observation.h"', '"profile/profile.h"'}


@pytest.mark.parametrize("pattern, home", [
    (r"#include <(\w+/)?(n?curses|term)\.h>", "tui/"),
    (r"\bptrace\(|\bSYS_ptrace\b|<sys/ptrace\.h>", "src/ptrace/"),
    (r"#include <libunwind", "src/unwind/"),
    (r"#include <(\w+/)?libdwarf\.h>", "src/symbols/dwarf/dwarf_reader.c"),
    (r"#include <capstone|\b(R|EM)_X86_64", "src/arch/"),
], ids=["curses", "ptrace", "libunwind", "libdwarf", "x86-64"])
def test_used_in_one_place(pattern, home):
    users = [path for path, text in SOURCES.items() if re.search(pattern, text)]
    assert users
    assert [path for path in users if not path.startswith(home)] == []
