"""Identical code folding: a function that never ran never gets its twin's time, lines or calls."""

import json
import sqlite3

import pytest

from probing import call_rows, each
from recording import attach, interrupt, launch, rows, stacks, wait_for_samples
from support import build, cgattach, marked_line, need, report, run, source_of, wait_until
from symbolizing import functions, names_in, symbolize

ROUNDS = 1_500_000
TWINS = "[shared] cold_twin | hot_twin"
LINKERS = {"lld": "ld.lld", "gold": "ld.gold", "mold": "mold"}


def folding(linker):
    need(LINKERS[linker])
    return ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]


def twins(*flags, compiler="gcc", linker="lld"):
    return build("twins.c", source_of("twins_other.c"), *folding(linker), *flags, compiler=compiler)


def callees():
    """For each by_ function of twins.c, the set of what ran under it, as callee;...;leaf."""
    found = {}
    for stack in stacks():
        frames = stack.split(";")
        for at, frame in enumerate(frames[:-1]):
            if frame.startswith("by_"):
                found.setdefault(frame, set()).add(";".join(frames[at + 1:]))
    return found


def assert_ran(expected):
    """Each caller's samples are in the stack expected of it, or on the way there."""
    found = callees()
    for caller, stack in expected.items():
        assert stack in found[caller], caller
        assert all(stack.startswith(other) or other == "relay" for other in found[caller]), caller


def lines_of(function):
    return {row["line"] for row in report("--view", "lines", "--min-percent", 0)["rows"]
            if row["function"] == function and row["line"]}


def line(mark, source="twins.c"):
    return marked_line(source, mark)


@pytest.mark.parametrize("compiler, linker, flags", [
    ("clang", "lld", []), ("clang", "gold", []), ("clang", "mold", []), ("gcc", "lld", []),
    ("gcc", "gold", ["-gdwarf-4"]), ("gcc", "mold", ["-gdwarf-4"])])
def test_call_sites_name_the_twin_that_ran(compiler, linker, flags):
    program = twins(*flags, compiler=compiler, linker=linker)
    starts = {symbol.name: symbol.start for symbol in functions(program)}
    assert all(starts[f"hot_{pair}"] == starts[f"cold_{pair}"]
               for pair in ["twin", "host", "outer", "far"])
    launch("--", program, ROUNDS)
    assert_ran({
        "by_call": "hot_twin", "by_survivor": "hot_first", "by_other_unit": "hot_far",
        "by_twin": "hot_outer;hot_twin",
        # Only gold leaves the addresses of a folded function's inlined calls.
        "by_inlining": "hot_host;hot_step" if linker == "gold" else "hot_host",
        "by_pointer": TWINS, "by_tail_call": TWINS,
        "by_namesake": "call_other_namesake;namesake",
        "by_alias": "single", "by_weak_alias": "plain"})
    if linker != "gold":  # which leaves functions that call each other apart
        assert_ran({"by_turns": "[shared] ping | pong"})
    assert [name for name in rows("--min-percent", 0) if name.startswith("cold_")] == []
    for function, number in [("hot_twin", line("hot twin")), ("hot_first", line("hot first")),
                             ("hot_far", line("hot far", "twins_other.c")),
                             ("namesake", line("hot namesake", "twins_other.c"))]:
        assert number in lines_of(function) <= {number - 2, number - 1, number, number + 1}
    assert lines_of(TWINS) == set()
    assert lines_of("hot_host") & {line("cold step"), line("cold host")} == set()


@pytest.mark.parametrize("linker", LINKERS)
def test_without_dwarf_code_has_all_its_names(linker):
    program = twins("-g0", linker=linker)
    starts = {symbol.name: symbol.start for symbol in functions(program)}
    expected = {"hot_twin": TWINS, "hot_far": "[shared] cold_far | hot_far", "relay": "relay"}
    if linker != "gold":  # which drops the symbols of static twins
        expected["namesake"] = "[shared] namesake | namesake"
    if linker != "mold":  # which makes weak symbols local
        expected["plain"] = "plain"
    assert names_in(symbolize(program, [starts[name] for name in expected])) == [*expected.values()]


@pytest.mark.parametrize("flags", [["-g0"], [], ["-fuse-ld=lld"], ["-g0", "-fPIC", "-shared"]])
def test_aliases_are_one_function(flags):
    program = build("twins.c", source_of("twins_other.c"), "-fno-ipa-icf", *flags)
    names = names_in(symbolize(program, [symbol.start for symbol in functions(program)]))
    assert {"single", "plain", "cold_twin", "hot_twin"} <= set(names)
    assert [name for name in names if "shared" in name] == []


def test_the_c_library_keeps_its_plain_names():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    wanted = {"malloc", "free", "puts", "strtol", "fopen", "htonl", "open", "pthread_mutex_lock"}
    starts = [symbol.start for symbol in functions(libc, "-D")
              if symbol.name.split("@")[0] in wanted]
    assert len(starts) >= len(wanted)
    assert [name for name in names_in(symbolize(libc, starts)) if "shared" in name] == []


def test_what_gcc_folds():
    launch(*each("--count", "cold_static", "*_global"), "--", build("twins_gcc.c"), 2 * ROUNDS)
    shared = "[shared] cold_global | hot_global"
    ran = {name for name, row in rows().items() if row["self_pct"] > 5}
    assert ran == {"hot_static", shared, "wrapped", "[shared] cold_clone | hot_clone",
                   "[shared] cold_inlined | hot_inlined"}
    assert lines_of("hot_static") == lines_of(shared) == set()
    calls = call_rows()
    assert calls["[shared] cold_static | hot_static"]["calls"] == calls[shared]["calls"] == 20
    assert calls["hot_global"]["inlined"]


@pytest.mark.parametrize("flags", [["-g0"], ["-flto"], ["-g0", "-flto"]])
def test_what_gcc_folds_by_its_symbols_alone(flags):
    program = build("twins_gcc.c", *flags)
    starts = [symbol.start for symbol in functions(program) if symbol.name == "hot_static"]
    assert names_in(symbolize(program, starts)) == ["[shared] cold_static | hot_static"]


def test_a_call_into_a_library_names_its_twin_without_dwarf():
    library = twins("-g0", "-fPIC", "-shared", "-Wl,-Bsymbolic")
    with open("caller.c", "w") as source:
        source.write("void hot_twin(long); int main(void) { hot_twin(200000000); return 0; }\n")
    for flags in [[], ["-fno-plt"]]:
        run("gcc", "-O2", *flags, "caller.c", library, "-o", "caller")
        launch("--", "./caller")
        assert max(rows().values(), key=lambda row: row["self_pct"])["function"] == "hot_twin"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_hundreds_of_instances(compiler):
    launch("--", build("twins.cpp", *folding("lld"), compiler=compiler), 3 * ROUNDS)
    ran = {name for name, row in rows().items() if row["self_pct"] > 5}
    (shared,) = [name for name in ran if name.startswith("[shared] ")]
    assert sorted(shared[9:].split(" | ")) == sorted(f"Box<{n}>::churn(long)" for n in range(200))
    assert {name.removesuffix("(long)") for name in ran - {shared}} == {
        "Box<7>::churn", "(anonymous namespace)::hot"}
    number = line("in template", "twins.cpp")
    assert number in lines_of(shared) & lines_of("Box<7>::churn(long)")
    assert "[shared] Box<" in (text := cgattach("report").stdout) and " | 199 more" in text
    focused = stacks("--focus", "Box<150>::churn")
    assert any(stack.endswith(" | 184 more") for stack in focused)
    assert not any("hot" in stack for stack in focused)


BODIES = "[shared] cold_job(long) [coroutine body] | hot_job(long) [coroutine body]"
RESUMES = BODIES.replace("body", "resume")
EITHER = "[shared] cold_team or hot_team [OpenMP region 1]"


@pytest.mark.parametrize("compiler, linker, debug, job, team", [
    ("g++", "lld", "-g", BODIES,
     "[shared] cold_team [OpenMP region 1] | hot_team [OpenMP region 1]"),
    ("clang++", "lld", "-g", RESUMES, EITHER), ("clang++", "lld", "-g0", RESUMES, EITHER),
    # gold drops the symbols, which tell a region's number and the kind of clang's part.
    ("g++", "gold", "-g", BODIES,
     "[shared] cold_team [OpenMP region 1] | hot_team [OpenMP region]"),
    ("clang++", "gold", "-g", RESUMES.removesuffix(" [coroutine resume]"), EITHER)],
    ids=["gcc-lld", "clang-lld", "clang-lld-bare", "gcc-gold", "clang-gold"])
def test_folded_coroutines_and_regions(compiler, linker, debug, job, team):
    flags = ["-std=c++20", "-fopenmp", debug, *folding(linker)]
    launch("--", build("twins_parts.cpp", *flags, compiler=compiler), 30 * ROUNDS)
    for pattern, expected in [("hot_job", job), ("hot_team", team)]:
        assert [name for name, row in rows("--focus", pattern).items()
                if row["self_pct"] > 50] == [expected]


def launch_rust(*flags):
    """Counts the calls of the twins of twins.rs, and returns the output and the called rows."""
    need("rustc")
    rustc = ["rustc", "--edition=2018", *flags, source_of("twins.rs")]
    run(*rustc, "--crate-type=rlib")
    run(*rustc, "--cfg=program", "--crate-name=program", "--extern=twins=libtwins.rlib")
    result = launch(*each("--count", "twins::cold_twin", "program::*_private"), "--", "./program",
                    4 * ROUNDS)
    called = {name: row["calls"] for name, row in call_rows().items() if row["calls"]}
    return result.stdout + result.stderr, called


RUST_TWINS = "[shared] twins::cold_twin | twins::hot_twin"


def test_rust():
    _, called = launch_rust("-O", "-g")
    assert called == {RUST_TWINS: 20, "[shared] program::cold_private | program::hot_private": 20}
    assert {name for name, row in rows().items() if row["self_pct"] > 5} == set(called)


def test_rust_without_dwarf_warns_of_what_cannot_be_seen():
    printed, called = launch_rust("-O")
    assert called[RUST_TWINS] == 20
    assert "link-dead-code" in printed


def test_rust_copies_that_are_not_folded_stay_apart():
    assert launch_rust("-Copt-level=1", "-g")[1] == {"program::hot_private": 20}


def test_a_probe_says_that_its_code_is_shared():
    printed = launch("--time", "cold_twin", "--slow", "1us", "--", twins(), ROUNDS)
    assert "calls of any of 2 folded functions" in printed.stdout + printed.stderr
    for pattern in ["cold_twin", "hot_twin"]:
        ((name, row),) = call_rows("--function", pattern).items()
        assert (name, row["calls"]) == (TWINS, 80)
    flat = rows()
    assert row["self_samples"] == flat[TWINS]["self_samples"] + flat["hot_twin"]["self_samples"]
    assert {row["function"] for row in report("--view", "slow-calls")["rows"]} == {TWINS}


def test_the_detail_of_a_shared_probe_has_its_named_twins(terminal):
    launch("--count", "cold_twin", "--", twins(), ROUNDS)
    terminal.view().wait_for("CPU time")
    terminal.expect("8", r"80 .*\[shared\] cold_twin")
    terminal.expect("Enter", r"Also counted, but listed as hot_twin: ")


def test_reading_merging_and_comparing():
    launch("-o", "folded.cgp", "--", twins(), ROUNDS)
    launch("-o", "again.cgp", "--", twins(), ROUNDS)
    cgattach("merge", "-o", "sum.cgp", "folded.cgp", "again.cgp")
    assert [sqlite3.connect(file).execute("PRAGMA user_version").fetchone()
            for file in ["folded.cgp", "sum.cgp"]] == [(3,), (2,)]
    for name in ["hot_twin", TWINS]:
        parts = [rows(file)[name]["self_samples"] for file in ["folded.cgp", "again.cgp"]]
        assert rows("sum.cgp")[name]["self_samples"] == sum(parts)
    assert {stack.split(";")[-1] for stack in stacks("sum.cgp", "--focus", "cold_twin")} == {TWINS}
    assert {TWINS, "hot_twin"} <= set(rows("sum.cgp", "--mine"))
    listing = cgattach("report", "sum.cgp", "--view", "asm", "--function", "hot_far").stdout
    assert "\tret" in listing.replace(" ", "\t") and "inlined in" not in listing

    apart = build("twins.c", source_of("twins_other.c"), "-fno-ipa-icf")
    launch("-o", "apart.cgp", "--", apart, ROUNDS)
    launch("-o", "bare.cgp", "--", twins("-g0"), ROUNDS)
    compared = json.loads(cgattach("compare", "--format", "json", "apart.cgp", "bare.cgp").stdout)
    names = {row["function"] for row in compared["rows"]}
    assert "[shared] cold_far | hot_far" in names and "hot_far" not in names


def test_a_file_that_is_still_recorded_gets_its_twins(start):
    target = start(twins(), 100 * ROUNDS)
    recorder = attach(start, target.pid)
    wait_for_samples(1)
    wait_until(lambda: {"hot_twin", "hot_first"} & set(rows()), "a twin's name")
    interrupt(recorder)
