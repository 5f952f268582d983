"""Holds the sources against the table of folders in docs/architecture.md.

A module is a .c file with its header, named by its path without `src/` and the suffix."""

import collections
import graphlib
import re
from pathlib import PurePath

import pytest

from support import BUILD, ROOT, TESTS, run

MOST_MODULES = 25  # in a folder, so that a listing of it fits on a screen
SOURCES = {str(path.relative_to(ROOT)): path.read_text()
           for top in ("src", "tui") for path in sorted((ROOT / top).rglob("*.[ch]"))}


def module_of(path):
    return path.removeprefix("src/")[:-2]


def folder_of(module):
    return str(PurePath(module).parent)


@pytest.fixture(scope="module")
def uses():
    """Maps each module to those whose header it includes, or whose symbols its object file needs.
    Includes alone would miss a call that is declared in a header that several files share."""
    used = {module_of(path): set() for path in SOURCES}
    for path, text in SOURCES.items():
        used[module_of(path)].update(re.findall(r'^#include "([^"]+)\.h"', text, re.M))
    objects = {str(BUILD / path)[:-1] + "o": module_of(path) for path in SOURCES
               if path.endswith(".c") and not path.startswith("src/agent/")}
    symbols = re.findall(r"^(.+): (\S+) (\w)", run("nm", "-gAP", *objects).stdout, re.M)
    homes = {name: objects[file] for file, name, kind in symbols if kind != "U"}
    for file, name, _ in symbols:
        if name in homes:
            used[objects[file]].add(homes[name])
    return {module: others - {module} for module, others in used.items()}


def documented_folders():
    """Maps each folder, from the lowest layer up, to what its row says that it uses."""
    section = (ROOT / "docs/architecture.md").read_text().split("\n## Folders")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(?:src/)?([\w/]+)` \|.*\|(.*)\|$", section, re.M)
    return {folder: re.findall(r"[\w/]+", cell) for folder, cell in rows}


def test_folders_use_only_the_lower_ones_that_their_row_names(uses):
    """A name in a row stands for a module, a folder, or a folder with those inside it."""
    allowed = documented_folders()
    layers = list(allowed)
    assert set(layers) == set(map(folder_of, uses))

    def may_use(folder, other):
        names = [*allowed[folder], folder.split("/")[0]]
        return layers.index(folder_of(other)) <= layers.index(folder) and any(
            name == "all" or f"{other}/".startswith(f"{name}/") for name in names)

    assert [f"{module} uses {other}" for module, others in uses.items()
            for other in sorted(others) if not may_use(folder_of(module), other)] == []


def test_no_modules_use_each_other_in_a_circle(uses):
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) == len(uses)


def test_folders_fit_on_a_screen():
    files = [path for top in (ROOT / "src", ROOT / "tui", TESTS) for path in top.rglob("*.*")
             if path.suffix != ".pyc"]
    modules = {path.with_suffix("") for path in files}
    counts = collections.Counter(str(module.parent.relative_to(ROOT)) for module in modules)
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}


def test_tests_mirror_the_source():
    sources = {module_of(path).split("/")[0] for path in SOURCES}
    tested = {path.parent.name for pattern in ("test_*.py", "*_test.c")
              for path in TESTS.rglob(pattern)}
    assert tested - sources == {"project"}


def test_files_and_functions_in_the_architecture_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    paths = re.findall(r"`((?:\w+/)+\w+\.[ch])`", page)
    steps = page.split("## From a stop")[1].split("\n## ")[0]
    functions = re.findall(r"(?<=`[:,] `)[a-z]+_\w+(?=`)", steps)
    assert len(paths) > 20 and len(functions) > 10
    assert [path for path in paths
            if "NAME" not in path and not {path, f"src/{path}"} & set(SOURCES)] == []
    assert [name for name in functions
            if not any(f"{name}(" in text for text in SOURCES.values())] == []


def test_accounting_does_no_io(uses):
    assert uses["sample/accounting"] == {"sample/capture/observation", "profile/profile"}


@pytest.mark.parametrize("pattern, home", [
    (r"#include <(\w+/)?(n?curses|term)\.h>", "tui/"),
    (r"\bptrace\(|\bSYS_ptrace\b|<sys/ptrace\.h>", "src/ptrace/"),
    (r"#include <libunwind", "src/unwind/"),
    (r"#include <(\w+/)?libdwarf\.h>", "src/symbols/dwarf/dwarf_reader.c"),
    (r"#include <sqlite3\.h>", "src/profile/file/"),
    (r"#include <capstone|\b(R|EM)_X86_64", "src/arch/"),
], ids=["curses", "ptrace", "libunwind", "libdwarf", "sqlite", "x86-64"])
def test_used_in_one_place(pattern, home):
    users = [path for path, text in SOURCES.items() if re.search(pattern, text)]
    assert users
    assert [path for path in users if not path.startswith(home)] == []
