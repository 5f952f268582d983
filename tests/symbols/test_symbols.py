"""Names, lines and inline chains, across toolchains and languages."""

import os
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from support import build, marked_line, need, run, source_of
from symbolizing import (SYMBOLIZE, ask, build_go, build_id, build_places, check_places, function,
                         functions, identity, llvm_frames, names_in, recorded_places,
                         sample_addresses, sections, symbolize)

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
TOOLCHAINS = [
    "gcc -gdwarf-5", "gcc -gdwarf-4", "gcc -gdwarf-3", "gcc -gdwarf64", "gcc -O0", "gcc -flto",
    "gcc -no-pie -fuse-ld=gold", "gcc -static", "gcc -static-pie", "musl-gcc -static",
    "gcc -gz=zlib", "gcc -gz=zlib-gnu", "gcc -Wl,--compress-debug-sections=zstd",
    "gcc -gsplit-dwarf", "gcc -gsplit-dwarf -gdwarf-4",
    "clang -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5 -ffunction-sections -fuse-ld=lld",
    "clang -flto=thin -fuse-ld=lld", "clang -flto -fuse-ld=lld",
    "clang -gsplit-dwarf -gdwarf-5", "clang -gsplit-dwarf -gdwarf-4",
]


def identities_by_name(answers):
    found = defaultdict(set)
    for answer in answers:
        for frame in answer.frames:
            found[frame.function].add(identity(frame))
    return found


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_program_agrees_with_its_own_record(toolchain):
    compiler, *flags = toolchain.split()
    answers = check_places(build_places(*flags, compiler=compiler))
    found = identities_by_name(answers)
    assert {name: len(kinds) for name, kinds in found.items() if len(kinds) > 1} == {"twin": 2}
    assert found["middle"] == {
        ("middle", str(source_of("places.c")), marked_line("places.c", "void middle("))}


@pytest.mark.parametrize("toolchain", ["gcc", "gcc -flto"])
def test_dwarf_keeps_code_ranges_of_parts_apart(toolchain):
    program = build_places(*toolchain.split()[1:])
    parts = [symbol for symbol in functions(program) if symbol.name.startswith("has_cold_part")]
    answers = symbolize(program, [part.start + 1 for part in parts])
    assert len(parts) == 2
    assert [answer.code for answer in answers] == [[p.start, p.start + p.size] for p in parts]


def discarded_size():
    return function(build("places.c", "-c"), "discarded").size


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("clang", 5)])
def test_discarded_function_matches_nothing(compiler, version, linker):
    program = build_places(f"-gdwarf-{version}", f"-fuse-ld={linker}", "-ffunction-sections",
                           "-Wl,--gc-sections", compiler=compiler)
    check_places(program)
    start = function(program, "_start").start
    assert start < discarded_size(), "the discarded function must span the entry point"
    assert symbolize(program, [start])[0].frames == [("_start", None, 0, None, 0)]


def test_lines_go_on_after_an_epilogue():
    library = build("epilogue.s", "-shared", "-nostdlib")
    start = function(library, "early_return").start
    assert [answer.frames[0][:3] for answer in symbolize(library, range(start, start + 3))] == [
        ("early_return", "/src/epilogue.c", line) for line in (10, 11, 12)]


def test_relative_paths_are_joined_and_normalised():
    for directory in "source", "work":
        os.mkdir(directory)
    for name in "places.c", "places_other.c", "places.h":
        shutil.copy(source_of(name), "source")
    run("gcc", "-g", "-D_GNU_SOURCE", "../source/./places.c", "../work/../source/places_other.c",
        cwd="work")
    answers = symbolize("work/a.out", list(recorded_places("work/a.out")))
    assert {frame.file for answer in answers for frame in answer.frames} == {
        str(path.resolve()) for path in Path("source").iterdir()}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_symbol_table_merges_clones_and_keeps_statics_apart(linker):
    program = build_places("-g0", f"-fuse-ld={linker}")
    assert {"has_cold_part.cold", "specialised.constprop.0"} <= {s.name for s in functions(program)}
    places = recorded_places(program)
    answers = symbolize(program, list(places))
    assert names_in(answers) == [chain[-1][0] for chain in places.values()]
    found = identities_by_name(answers)
    assert found["twin"] == {("twin", "places.c", 0), ("twin", "places_other.c", 0)}
    assert found["has_cold_part"] == {("has_cold_part", None, 0)}
    assert answers[-1].symbols == "symbol table" and "-g" in answers[-1].advice


def test_statics_in_files_of_one_name_stay_apart():
    os.mkdir("other")
    shutil.copy(source_of("places_other.c"), "other/places.c")
    source = source_of("places.c")
    run("gcc", "-D_GNU_SOURCE", "-I", source.parent, source, "other/places.c")
    answers = symbolize("a.out", list(recorded_places("./a.out")))
    assert len(identities_by_name(answers)["twin"]) == 2


def test_stripped_code_is_grouped_by_unwind_range():
    program = build_places()
    symbol = function(program, "report")
    run("strip", program)
    answers = symbolize(program, range(symbol.start, symbol.start + symbol.size))
    assert set(names_in(answers)) == {f"places+{symbol.start:#x}"}
    assert answers[-1].code == [symbol.start, symbol.start + symbol.size]
    assert answers[-1].symbols == "none" and "names" in answers[-1].advice


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symtab", "dynsym"])
def test_symbols_name_only_their_own_code(flags):
    library = build("labels.s", "-g0", "-shared", "-nostdlib", *flags)
    (work,) = [symbol.start for symbol in functions(library, "-D") if symbol.name == "work"]
    names = names_in(symbolize(library, range(work, work + 32)))
    assert names[:8] == ["work"] * 8
    assert names[8:16] == [names[8]] * 8 and names[8].startswith("labels.so+0x")
    assert names[16:] == ["bare"] * 8 + [f"labels.so+{work + 24:#x}"] * 8


def test_libc_functions_have_their_public_names():
    wanted = ["malloc", "free", "calloc", "read", "write", "open", "poll", "printf", "nanosleep",
              "pthread_mutex_lock", "fopen", "qsort"]
    starts = {symbol.name.split("@@")[0]: symbol.start for symbol in functions(LIBC, "-D")}
    addresses = [starts[name] for name in wanted]
    assert names_in(symbolize(LIBC, addresses)) == wanted
    run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", LIBC, "bare.so")
    answers = symbolize("bare.so", addresses)
    assert names_in(answers) == wanted and answers[-1].symbols == "dynamic symbols"


@pytest.mark.parametrize("flags", [
    "-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-no-pie", "-Wl,-z,now",
    "-fcf-protection -Wl,-z,ibtplt", "-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt"])
def test_plt_stubs(flags):
    need("objdump")
    program = build_places(*flags.split())
    listing = run("objdump", "-d", program).stdout
    stubs = {int(address, 16): name
             for address, name in re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.MULTILINE)}
    assert "printf@plt" in stubs.values()
    for offset in 0, 5:
        answers = symbolize(program, [address + offset for address in stubs])
        assert names_in(answers) == list(stubs.values())


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_stubs_of_indirect_functions(linker):
    program = build_places("-static", f"-fuse-ld={linker}")
    start, _, size = sections(program)[".plt" if linker == "bfd" else ".iplt"]
    names = names_in(symbolize(program, range(start, start + size, 4)))
    assert {"strlen@plt", "memcpy@plt", "strchr@plt"} <= set(names)
    assert all(name.endswith("@plt") for name in names)


def frames_in(program, pattern, stripped=None):
    """Every frame within the functions whose symbols match."""
    addresses = [address for symbol in functions(program) if re.search(pattern, symbol.name)
                 for address in range(symbol.start, symbol.start + symbol.size)]
    return {frame for answer in symbolize(stripped or program, addresses)
            for frame in answer.frames}


def check_language(program, source, pattern, marks, symbols):
    """MARKS gives the function at marked lines, and SYMBOLS the names that need no DWARF."""
    frames = frames_in(program, pattern)
    for mark, name in marks.items():
        place = str(source_of(source)), marked_line(source, mark)
        assert name in {frame.function for frame in frames if (frame.file, frame.line) == place}
    run("objcopy", "--strip-debug", program, "plain")
    assert symbols <= {frame.function for frame in frames_in(program, pattern, "plain")}
    return frames


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-gsplit-dwarf"]], ids=str)
def test_cxx_from_gcc(flags):
    scan = "store::Cache<long>::scan(long) const"
    lambdas = "store::run(int)::{lambda}::operator()"
    marks = {"in scan": scan,
             "in tidy": "store::tidy", "in the overload": "store::tidy",
             "in poke": "store::(anonymous namespace)::Hidden::poke",
             "in the first lambda": lambdas, "in the second lambda": lambdas}
    frames = check_language(build("names.cpp", *flags), "names.cpp", "store", marks,
                            {scan, "store::tidy(int)", "store::tidy(double)"})
    for name in lambdas, "store::tidy":
        assert len({identity(frame) for frame in frames if frame.function == name}) == 2


def test_cxx_from_clang():
    marks = {"in scan": "store::Cache<long>::scan(long) const", "in tidy": "store::tidy(int)",
             "in poke": "store::(anonymous namespace)::Hidden::poke(int)",
             "in the first lambda": "store::run(int)::$_0::operator()() const"}
    check_language(build("names.cpp", compiler="clang++"), "names.cpp", "store", marks,
                   {marks["in scan"]})


def test_cxx_with_line_tables_only_keeps_whole_names():
    program = build("names.cpp", "-gline-tables-only", compiler="clang++")
    assert {"store::run(int)", "poke"} <= {f.function for f in frames_in(program, "store")}


@pytest.mark.parametrize("mangling", ["default", "v0"])
def test_rust(mangling):
    need("rustc")
    flags = ["-Csymbol-mangling-version=v0"] if mangling == "v0" else []
    run("rustc", "-O", "-g", *flags, source_of("names.rs"))
    legacy = any(s.name.startswith("_ZN5names") for s in functions("names"))
    scan = "names::store::Cache::scan" if legacy else "<names::store::Cache>::scan"
    check_language("names", "names.rs", "scan", {"in scan": scan, "in mix": "names::store::mix"},
                   {scan})


def test_d():
    need("gdc")
    run("gdc", "-O1", "-g", "-shared-libphobos", source_of("names.d"), "-o", "names")
    scan = "store.Cache.scan(int)"
    check_language("names", "names.d", "scan", {"in scan": scan}, {scan})


def test_fortran():
    need("gfortran")
    run("gfortran", "-g", source_of("names.f90"), "-o", "names")
    marks = {"in scan": "store::scan", "in the program": "names"}
    check_language("names", "names.f90", "scan|MAIN", marks, {"store::scan"})


def test_go():
    build_go()
    marks = {"in scan": "main.(*Cache).scan", "in mix": "main.mix", "in cold": "main.cold"}
    check_language("names", "names.go", r"^main\.|^runtime\.mstart", marks,
                   {"main.(*Cache).scan", "main.cold", "runtime.mstart"})


def test_stripped_go():
    build_go()
    wanted = [s for s in functions("names") if s.name.startswith(("main.", "runtime.gcDrain"))]
    run("strip", "names")
    answers = symbolize("names", [s.start for s in wanted] + [s.start + s.size - 1 for s in wanted])
    assert len(wanted) >= 4 and names_in(answers) == [symbol.name for symbol in wanted] * 2
    assert answers[-1].symbols == "Go function table"


def mappings(pid):
    """Each mapped path, to the first address that it is mapped at."""
    rows = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return {row[5]: int(row[0].split("-")[0], 16) for row in reversed(rows) if len(row) > 5}


def start_reader(start, **options):
    target = start("cat", **options)
    target.stdin.write("ready\n")
    target.stdin.flush()
    target.stdout.readline()
    return target


def test_vdso(start):
    target = start_reader(start)
    base = mappings(target.pid)["[vdso]"]
    with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(base)
        Path("vdso.so").write_bytes(memory.read(8192))
    (symbol,) = [s for s in functions("vdso.so", "-D") if s.name.startswith("__vdso_clock_gettime")]
    answer = ask(start(SYMBOLIZE, "--pid", target.pid), base + symbol.start)
    assert answer.frames[-1].function == "clock_gettime"
    assert (answer.advice, answer.warning) == ("", None)


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_image_without_section_headers(style):
    """A deleted library that had to be copied from memory has none."""
    library = build_places("-shared", "-fPIC", f"-Wl,--hash-style={style}")
    exported = functions(library, "-D")
    image = bytearray(library.read_bytes())
    image[0x28:0x30], image[0x3c:0x40] = bytes(8), bytes(4)
    library.write_bytes(image)
    answers = symbolize(library, [symbol.start for symbol in exported])
    assert len(exported) >= 5 and names_in(answers) == [symbol.name for symbol in exported]


def test_unreadable_module_is_one_function():
    answers = symbolize("/nowhere/libgone.so", [0x1000, 0x2345])
    assert names_in(answers) == ["libgone.so+0x0"] * 2 and answers[-1].symbols == "none"


def disagreement(answer, reference, aliases):
    """What differs between the two chains, or None."""
    if len(answer.frames) != len(reference):
        return "inlining"
    for ours, theirs in zip(answer.frames, reference):
        name, file = theirs["FunctionName"], os.path.normpath(theirs["FileName"])
        # With a relative compilation directory, llvm-symbolizer puts that directory in twice.
        if ours.line != theirs["Line"] or (ours.line and not f"/{file}".endswith(
                "/" + ours.file.lstrip("/"))):
            return "place"
        starts = aliases.get(ours.function, set())
        # Where there is no DWARF, llvm-symbolizer gives no short name.
        their_starts = aliases.get(name, set()) if name else {answer.code[0]}
        if name != ours.function and not starts & their_starts:
            return "function"
    return None


@pytest.mark.parametrize("module", ["/usr/bin/python3.11d", LIBC], ids=os.path.basename)
def test_agreement_with_llvm_symbolizer(module):
    """Another ELF alias of the same code counts as the same function."""
    need("python3.11d")
    identifier = build_id(module)
    separate = Path(f"/usr/lib/debug/.build-id/{identifier[:2]}/{identifier[2:]}.debug")
    symbols = functions(separate if separate.exists() else module)
    if not symbols:
        need("libc6-dbg")  # no program has that name, so this reports the package as missing
    aliases = defaultdict(set)
    for symbol in symbols:
        aliases[re.split("[@.]", symbol.name)[0]].add(symbol.start)
    addresses = sample_addresses(symbols, 10_000)
    pairs = zip(addresses, symbolize(module, addresses),
                llvm_frames(module, addresses, "--functions=short"), strict=True)
    differing = [(hex(address), answer.frames, reference) for address, answer, reference in pairs
                 if disagreement(answer, reference, aliases)]
    assert differing[:3] == []
