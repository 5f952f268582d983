"""Driving tests/tools/symbolize, and reading ELF files with other tools to check it."""

import json
import os
import random
import re
from collections import namedtuple
from pathlib import Path

from kernel_features import unshared
from support import BUILD, CACHE, need, run, source_of

SYMBOLIZE = BUILD / "tests" / "tools" / "symbolize"

Frame = namedtuple("Frame", "function file line declared_file declared_line")
Answer = namedtuple("Answer", "frames code symbols advice warning", defaults=[None] * 3)
ElfSymbol = namedtuple("ElfSymbol", "start size name")


def parse_answer(line):
    fields = json.loads(line)
    return Answer(**{**fields, "frames": [Frame(*frame) for frame in fields["frames"]]})


def symbolize(file, addresses, *arguments, **options):
    """One Answer for each address. The last also has the module's status."""
    text = "\n".join(f"{address:x}" for address in addresses) + "?\n"
    result = run(SYMBOLIZE, *arguments, file, input=text, **options)
    assert result.stderr == ""
    answers = [parse_answer(line) for line in result.stdout.split("\n")[:-1]]
    assert len(answers) == len(addresses) > 0
    return answers


def identity(frame):
    """What makes two frames of one module the same function in a profile."""
    return frame.function, frame.declared_file, frame.declared_line


def functions(file, *flags):
    """The sized code symbols that nm lists."""
    need("nm")
    rows = [line.split(None, 3) for line in run("nm", "-S", *flags, file).stdout.splitlines()]
    return [ElfSymbol(int(row[0], 16), int(row[1], 16), row[3])
            for row in rows if len(row) == 4 and row[2] in "tTwW"]


def function(file, name):
    (found,) = [symbol for symbol in functions(file) if symbol.name == name]
    return found


def sections(file):
    """Each section's name, to its address, its offset in the file and its size."""
    need("readelf")
    rows = re.findall(r"\] (\S+) +\S+ +([0-9a-f]{16}) ([0-9a-f]+) ([0-9a-f]+)",
                      run("readelf", "-SW", file).stdout)
    return {name: tuple(int(number, 16) for number in numbers) for name, *numbers in rows}


def build_id(file):
    need("readelf")
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", file).stdout)[1]


def sample_addresses(symbols, count, seed=1):
    """Addresses spread evenly over the bytes of the given functions."""
    generator = random.Random(seed)
    chosen = generator.choices(symbols, [symbol.size for symbol in symbols], k=count)
    return [symbol.start + generator.randrange(symbol.size) for symbol in chosen]


def llvm_frames(file, addresses, *flags):
    """For each address, llvm-symbolizer's frames as dictionaries, innermost first."""
    need("llvm-symbolizer")
    text = "".join(f"{address:#x}\n" for address in addresses)
    output = run("llvm-symbolizer", "--output-style=JSON", *flags, "--obj", file, input=text).stdout
    return [json.loads(line)["Symbol"] for line in output.splitlines()]


def build_places(*flags, compiler="gcc", name="places"):
    """Builds places.c in the current directory, where the test may change it."""
    need(compiler)
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-Wl,--build-id", *flags, source_of("places.c"),
        source_of("places_other.c"), "-o", name)
    return Path(name).resolve()


def build_go(*flags):
    need("go")
    environment = {**os.environ, "GOCACHE": str(CACHE / "go-cache"), "CGO_ENABLED": "0"}
    run("go", "build", *flags, source_of("names.go"), env=environment)


def recorded_places(program):
    """What places.c says of itself: each address, to its (function, file, line) chain."""
    rows = [line.split("\t") for line in run(program).stdout.splitlines()]
    assert len(rows) >= 12
    return {int(address, 16): [(name, file, int(line))
                               for name, file, line in (site.split(":") for site in sites)]
            for address, *sites in rows}


def check_places(program, *arguments, places=None, **options):
    """Asserts that every recorded chain is found exactly, and returns the answers."""
    places = places or recorded_places(program)
    answers = symbolize(program, list(places), *arguments, **options)
    assert [[frame[:3] for frame in answer.frames] for answer in answers] == list(places.values())
    assert answers[-1][2:] == ("DWARF", "", None)
    return answers


def names_in(answers):
    return [answer.frames[-1].function for answer in answers]


def ask(session, address):
    """One Answer, with its status, from a running symbolize."""
    session.stdin.write(f"{address:x}?\n")
    session.stdin.flush()
    return parse_answer(session.stdout.readline())


def in_container(*namespaces):
    """The start of a command that runs in new namespaces, and leaves no process behind."""
    return unshared("--pid", "--mount-proc", "--kill-child", *namespaces)
