"""A damaged or hostile file costs its module names, and nothing else."""

import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import build, need, run
from symbolizing import (SYMBOLIZE, ask, build_go, build_places, function, functions, names_in,
                         recorded_places, sample_addresses, sections, symbolize)

ROUNDS = int(os.environ.get("CGATTACH_MUTATIONS", 12))


def mutated(image, regions, generator):
    image = bytearray(image)
    offset, size = generator.choice(regions)
    for _ in range(generator.choice([1, 2, 8])):
        at = offset + generator.randrange(size)
        patch = generator.choice([generator.randbytes(1), generator.randbytes(4), b"\0",
                                  b"\xff" * 8])
        image[at:at + len(patch)] = patch
    return image[:generator.randrange(len(image))] if generator.random() < 0.02 else image


def parsed_regions(file):
    """The offsets and sizes of the headers, and of each section that holds tables."""
    table = int.from_bytes(file.read_bytes()[0x28:0x30], "little")
    wanted = re.compile(r"\.(debug_(?!loc|arange)|symtab|strtab|dyn|rela|gnu|plt|eh_frame$|gopcl)")
    return [(0, 64), (table, 64 * len(sections(file)))] + [
        (offset, size) for name, (_, offset, size) in sections(file).items()
        if wanted.match(name) and size > 0]


def own_faults():
    """Sanitizer reports, which a worker can only write to files, that begin in our code."""
    reports = [path.read_text(errors="replace") for path in Path().glob("sanitizer.*")]
    first_frames = [re.search(r"#\d.*?( src/|libdwarf|_demangle| d_)", r) for r in reports]
    return [report for report, frame in zip(reports, first_frames)
            if "runtime error" in report or (frame and frame[1] == " src/")]


def damage_case(kind):
    """A program, and the file of it to damage."""
    if kind == "c++":
        shutil.copy(build("names.cpp"), "names")
        return Path("names"), Path("names")
    if kind == "go":
        build_go("-ldflags=-s")
        return Path("names"), Path("names")
    compiler, *flags = {"gcc": "gcc", "clang": "clang -gdwarf-5", "dwarf4": "gcc -gdwarf-4",
                        "dwo": "gcc -gsplit-dwarf", "dwp": "clang -gdwarf-5 -gsplit-dwarf",
                        "dwz": "gcc", "zlib": "gcc -gz"}[kind].split()
    program = build_places(*flags, compiler=compiler)
    if kind == "dwp":
        need("llvm-dwp")
        run("llvm-dwp", *Path().glob("*.dwo"), "-o", "places.dwp")
    if kind == "dwz":
        need("dwz")
        run("dwz", "-m", "places.dwz", program, shutil.copy(program, "sibling"))
    return program, next(Path().glob(f"*places.{kind}"), program)


@pytest.mark.parametrize("kind", "gcc clang dwarf4 c++ go zlib dwo dwp dwz".split())
def test_seeded_mutations(kind):
    program, victim = damage_case(kind)
    starts = {name: address for name, (address, _, _) in sections(program).items()}
    live = [symbol for symbol in functions(program) if symbol.name != "discarded"]
    addresses = [starts[".text"], starts.get(".plt", 0) + 16]
    addresses += sample_addresses(live, 40) if live else []
    image, regions = victim.read_bytes(), parsed_regions(victim)
    # libdwarf leaks when it gives up on a file, and only in the worker.
    logs = f"log_path={Path.cwd()}/sanitizer:allocator_may_return_null=1:detect_leaks=0"
    environment = {**os.environ, "ASAN_OPTIONS": logs, "UBSAN_OPTIONS": logs}
    intact, changed = symbolize(program, addresses), 0
    for seed in range(ROUNDS):
        victim.write_bytes(mutated(image, regions, random.Random(seed)))
        answers = symbolize(program, addresses, "--time-limit", 1000, env=environment)
        assert all(frame.function for answer in answers for frame in answer.frames), seed
        assert own_faults() == [], seed
        changed += answers != intact
    assert changed > 0


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev"])
def test_ruined_dwarf_falls_back_to_symbols_with_a_warning(section):
    program = build_places()
    places = recorded_places(program)
    _, offset, size = sections(program)[section]
    with program.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xfe" * size)
    answers = symbolize(program, list(places))
    assert names_in(answers) == [chain[-1][0] for chain in places.values()]
    assert "DWARF is damaged" in answers[-1].warning


def test_name_that_takes_for_ever_to_demangle():
    """Each argument is a pair of the one before. Before it prints anything, libiberty searches
    all 2 ** 34 of their parts for a pack to expand."""
    pairs = "".join(f"S_IS{digit}_S{digit}_E" for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWX")
    program = build_places("-g0")
    address = function(program, "report").start
    run("objcopy", f"--redefine-sym=report=_Z1fDp1PIS_IiiE{pairs}E", program)
    (answer,) = symbolize(program, [address], "--time-limit", 100)
    assert answer.frames[0].function == f"places+{address:#x}" and "damaged" in answer.warning


def worker_of(session):
    return int(Path(f"/proc/{session.pid}/task/{session.pid}/children").read_text())


def test_worker_deaths_lower_trust_step_by_step(start):
    program = build_places()
    address = function(program, "report").start
    session = start(SYMBOLIZE, program)
    answers = [ask(session, address)]
    for _ in range(4):
        os.kill(worker_of(session), signal.SIGKILL)
        answers.append(ask(session, address))
    assert [a.symbols for a in answers] == ["DWARF"] * 2 + ["symbol table"] * 2 + ["none"]
    assert [a.warning is None for a in answers] == [True, True, False, False, False]
    assert names_in(answers) == ["report"] * 4 + [f"places+{address:#x}"]


def test_file_overwritten_in_place_never_gives_the_new_names(start):
    program = build_places()
    address = function(program, "report").start
    session = start(SYMBOLIZE, program)
    assert ask(session, address).frames[0].function == "report"
    program.write_bytes(build_places("-Dreport=renamed", name="newer").read_bytes())
    assert ask(session, address).frames[0].function == "report"
    os.kill(worker_of(session), signal.SIGKILL)
    answer = ask(session, address)
    assert answer.frames[0].function.startswith("places+0x") and "overwritten" in answer.warning


@pytest.mark.parametrize("flags", [[], ["-gsplit-dwarf"], ["-gdwarf-4"]], ids=str)
def test_same_answers_without_a_worker(flags):
    """Under the sanitizers, this is also where a leak in reading a file shows."""
    program = build_places(*flags)
    addresses = sample_addresses(functions(program), 50) + list(recorded_places(program))
    assert symbolize(program, addresses, "--in-process") == symbolize(program, addresses)
