"""A module's functions, inlined functions and landing pads, which probes depend on."""

import re
import shutil
from collections import namedtuple
from pathlib import Path

import pytest

from support import BUILD, build, need, run, source_of
from symbolizing import build_places, function, functions, sections, symbolize

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
Listed = namedtuple("Listed", "start end kind name suffix")


def list_functions(*args):
    return run(BUILD / "tests" / "tools" / "list_functions", *args).stdout.splitlines()


def listed(file):
    rows = (line.split("\t") for line in list_functions("functions", file))
    return [Listed(int(start), int(end), *rest) for start, end, *rest in rows]


def assemble(source, *flags):
    need("gcc")
    run("gcc", "-shared", "-nostdlib", *flags, source_of(source), "-o", "library.so")
    return "library.so"


def test_aliases_and_symbols_without_a_size():
    found = listed(assemble("labels.s"))
    base = found[0].start
    assert [(f.start - base, f.end - base, f.kind, f.name) for f in found] == [
        (0, 8, "whole", "work"), (0, 8, "whole", "work64"), (0, 8, "whole", "__work"),
        (4, 8, "label", "inner_label"), (16, 24, "label", "bare")]


def test_kinds():
    library = assemble("kinds.s")
    found = listed(library)
    assert [f[2:] for f in found] == [
        ("whole", "scan", ""), ("whole", "scan", ".isra.0"),
        ("piece", "scan", ".part.0.constprop.1"), ("cold", "scan", ".part.0.cold"),
        ("cold", "store::scan(long)", ".cold"), ("indirect", "chosen", "")]
    assert symbolize(library, [found[-1].start])[0].frames[0].function != "chosen"
    assert [f.name for f in listed(assemble("kinds.s", "-s"))] == ["chosen"]


def test_functions_of_a_separate_debug_file():
    need("objcopy")
    program = build_places()
    before = listed(program)
    assert {(s.start, s.start + s.size) for s in functions(program)} <= {f[:2] for f in before}
    run("objcopy", "--only-keep-debug", program, "places.dbg")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=places.dbg", program)
    assert listed(program) == before


def test_functions_of_libc():
    found = listed(LIBC)
    assert found == sorted(found, key=lambda f: f.start)
    assert len({(f.start, f.name) for f in found}) == len(found)
    assert [f.kind for f in found if f.name == "strlen" and f.kind != "whole"] == ["indirect"]
    (malloc,) = [f for f in found if f.name == "__libc_malloc" and not f.suffix]
    assert next(f.name for f in found if f.start == malloc.start) == "malloc"


def test_file_that_is_not_elf_has_nothing():
    assert list_functions("functions", __file__) == list_functions("inlined", __file__) == []


def assert_inlined_as_named(program):
    """Inlined calls lie early in these functions, so the two ways must find the same names."""
    addresses = [s.start + offset for s in functions(program) for offset in range(min(s.size, 999))]
    named = {frame.function for answer in symbolize(program, addresses)
             for frame in answer.frames[:-1]}
    assert named and sorted(list_functions("inlined", program)) == sorted(named)


@pytest.mark.parametrize("toolchain", ["gcc -gdwarf-4 -gsplit-dwarf", "gcc -flto -gdwarf64",
                                       "clang -gsplit-dwarf -gdwarf-5"])
def test_inlined(toolchain):
    compiler, *flags = toolchain.split()
    assert_inlined_as_named(build_places(*flags, compiler=compiler))


def test_inlined_after_dwz():
    need("dwz")
    program = build_places()
    run("dwz", "-m", "common.debug", program, shutil.copy(program, "sibling"))
    assert_inlined_as_named(program)


def test_inlined_in_cxx():
    assert_inlined_as_named(build("names.cpp"))


def pads_of(file):
    """Each function's start, to its pads; None where they are not sure."""
    rows = (map(int, line.split()) for line in list_functions("pads", file))
    return {start: set(pads) if sure else None for start, sure, *pads in rows}


def build_pads(compiler, *flags):
    """Returns the program, and the pads that the compiler's assembly names."""
    need(compiler, "nm", "objcopy")
    run(compiler, "-O2", "-S", "-fPIC", *flags, source_of("pads.cpp"))
    tables = "".join(re.findall(r"\.section\s+\.gcc_except_table.*?(?=\.text|\Z)",
                                text := Path("pads.s").read_text(), re.S))
    labels = re.findall(r"\.uleb128 (\.L\d+)-" if compiler == "g++" else r"jumps to (\S+)", tables)
    marks = "".join(f".set pad_{n}, {label}\n" for n, label in enumerate(labels))
    Path("pads.s").write_text(text + marks)
    kind = "-no-pie" if "-fno-pic" in flags else "-shared"
    run(compiler, "-nostdlib", kind, "-Wl,--unresolved-symbols=ignore-all", "pads.s", "-o", "pads")
    pads = {int(a, 16) for a in re.findall(r"(\w+) t pad_\d+", run("nm", "pads").stdout)}
    run("objcopy", "--wildcard", "--strip-symbol=pad_*", "pads")
    return "pads", pads


@pytest.mark.parametrize("toolchain", [
    "g++", "g++ -O0", "g++ -fno-pic", "clang++", "clang++ -fbasic-block-sections=all",
    "clang++ -fbasic-block-sections=all -fno-pic"])
def test_landing_pads(toolchain):
    program, expected = build_pads(*toolchain.split())
    found = pads_of(program)
    assert len(expected) >= 3 and set().union(*found.values()) == expected
    assert found[function(program, "_Z5plaini").start] == set()


@pytest.mark.parametrize("table", ["3b", "ffff07", "ffff0103 00017f", "ffff0105 ff7f010100",
                                   "ffff0106 0001ffff7f00"])
def test_damaged_exception_table_is_not_sure(table):
    program, _ = build_pads("g++", "-O0")
    with open(program, "r+b") as file:
        file.seek(sections(program)[".gcc_except_table"][1])
        file.write(bytes.fromhex(table))
    assert pads_of(program)[function(program, "_Z7guardedi").start] is None
