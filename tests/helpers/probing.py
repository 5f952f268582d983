"""Driving targets that have probes, and inspecting what the probes did to them."""

import os
import re
from pathlib import Path

import pytest

from recording import finish, read_line, ready, rows, status_field
from support import build, report

CAP_SYS_ADMIN = 21
reads_filters = pytest.mark.skipif(
    status_field("self", "Seccomp") != "0"
    or not int(status_field("self", "CapEff"), 16) >> CAP_SYS_ADMIN & 1,
    reason="reading seccomp filters takes CAP_SYS_ADMIN, and no filter of our own")


def each(option, *patterns):
    return [word for pattern in patterns for word in (option, pattern)]


def call_rows(*args):
    return rows("--view", "calls", *args)


def counts(*args):
    """The calls of each function that had any."""
    return {name: row["calls"] for name, row in call_rows(*args).items() if row["calls"]}


def line_visits(source):
    """For each line of a source file, the sum over its functions."""
    found = {}
    for row in report("--view", "lines")["rows"]:
        if Path(row["file"] or "").name == source and row.get("visits") is not None:
            found[row["line"]] = found.get(row["line"], 0) + row["visits"]
    return found


def library():
    return build("library.c", "-shared", "-fPIC")


def obedient(start, *orders):
    """Starts obedient.c, and has it carry out some first orders."""
    target = ready(start(build("obedient.c"), library()))
    order(target, *orders)
    return target


def script(*orders):
    return "".join(f"{line}\n" for line in orders)


def order(target, *orders):
    for line in orders:
        target.stdin.write(script(line))
        target.stdin.flush()
        assert read_line(target.stdout) == ("ready" if line == "exec" else "ok")


def dismiss(target):
    """It still computes rightly, and ends well."""
    order(target, "call 10")
    finish(target)


def mappings(pid):
    """The range, permissions, offset and name of each, but for those that grow by themselves."""
    lines = (line.split(maxsplit=5) for line in Path(f"/proc/{pid}/maps").read_text().splitlines())
    found = [(*fields[:3], "".join(fields[5:])) for fields in lines]
    assert found, "the process has exited"
    return [mapping for mapping in found if mapping[3] not in ("[heap]", "[stack]")]


def patched_modules(pid):
    """The base names of the files whose code differs in memory."""
    found = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for extent, permissions, offset, path in mappings(pid):
            if "x" in permissions and path.startswith("/"):
                low, high = (int(word, 16) for word in extent.split("-"))
                with open(path, "rb") as file:
                    code = os.pread(file.fileno(), high - low, int(offset, 16))
                if os.pread(memory.fileno(), len(code), low) != code:
                    found.add(Path(path).name)
    return found


def footprint(pid):
    """All of an idle process that probes could leave changed."""
    signals = [status_field(pid, name) for name in ("SigBlk", "SigIgn", "SigCgt", "SigPnd")]
    return patched_modules(pid), mappings(pid), sorted(os.listdir(f"/proc/{pid}/fd")), signals


def known_answers(output):
    """What shapes.c and throws.cpp print: each function's calls, returns, and whether plain."""
    return {name: (int(calls), int(returns), kind == "plain")
            for name, calls, returns, kind in re.findall(r"(\w+) (\d+) (\d+) (\w+)", output)}
