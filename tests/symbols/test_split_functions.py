"""The functions that compilers make of a coroutine or an OpenMP construct say where they are from,
and keep their own counts. Waiting in a stripped OpenMP runtime has a name."""

import os
import resource

import pytest

from probing import call_rows, counts
from recording import launch, rows, share, stacks, summary, two_cpus
from starvation import unless_starved
from support import build, need, run, source_of
from symbolizing import functions, names_in, symbolize

LEVELS = ["-O2 -g", "-O2 -g0", "-O0 -g"]


def names_of(program, part):
    """By symbol, the names of the functions that have PART in theirs."""
    symbols = [symbol for symbol in functions(program) if part in symbol.name]
    answers = symbolize(program, [symbol.start + symbol.size // 2 for symbol in symbols])
    return dict(zip([symbol.name for symbol in symbols], names_in(answers)))


def assert_plain_stacks():
    assert summary()["incomplete_stacks"] == 0
    for stack in stacks():
        parts = [name for name in stack.split(";") if "[OpenMP" in name or "[coroutine" in name]
        assert len(parts) == len(set(parts)) and ".omp_" not in stack, stack


def percent_of(larger, smaller):
    return 100 * share(larger) / (share(larger) + share(smaller))


@pytest.mark.parametrize("flags", LEVELS)
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_coroutines(compiler, flags):
    program = build("coroutines.cpp", "-std=c++20", *flags.split(), compiler=compiler)
    launch("--time", "coroutines:*app::*", "--", program)
    part = "body" if compiler == "g++" else "resume"
    # gcc's body also runs for the call and for destroy, where the optimiser may inline it.
    extra = {0} if compiler == "clang++" else {2} if "-O0" in flags else {0, 1, 2}
    found = counts()
    assert found == {name: row["timed_calls"] for name, row in call_rows().items() if row["calls"]}
    for name, resumes in [("app::parse(double)", 30), ("app::render(double)", 30),
                          ("Job app::convert<int>(int)", 2), ("Job app::convert<long>(long)", 2),
                          ("app::Session::serve2(int) const", 2)]:
        assert found.pop(name) == found.pop(f"{name} [coroutine destroy]") == 1
        assert found.pop(f"{name} [coroutine {part}]") - resumes in extra
    assert not found
    parse, render = (f"app::{name}(double) [coroutine {part}]" for name in ["parse", "render"])
    assert percent_of(parse, render) == pytest.approx(75, abs=10)
    assert_plain_stacks()
    focused = rows("--focus", "app::parse")
    assert focused[parse]["total"] == rows()[parse]["total"] and render not in focused


def test_inlined_coroutine_body_is_the_same_function():
    program = build("coroutines.cpp", "-std=c++20", "-O3", "-finline-limit=100000")
    found = {}
    for symbol in functions(program):
        if "5parse" in symbol.name:
            for answer in symbolize(program, range(symbol.start, symbol.start + symbol.size)):
                for depth, frame in enumerate(reversed(answer.frames)):
                    if "parse" in frame.function:
                        found.setdefault((frame.function, frame.declared_line), set()).add(depth)
    (line,) = {line for _, line in found}
    assert found == {("app::parse(double)", line): {0},
                     ("app::parse(double) [coroutine body]", line): {0, 1},
                     ("app::parse(double) [coroutine destroy]", line): {0}}


def run_openmp(program, *args, mode=(), policy="passive"):
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": policy}
    launch(*args, "--", program, *mode, env=environment)


@pytest.mark.parametrize("flags", [*LEVELS, "-O2 -g0 -fno-pie -no-pie"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_openmp_regions(compiler, flags):
    program = build("openmp.c", "-fopenmp", *flags.split(), compiler=compiler)
    run_openmp(program, "--count", "openmp:*OpenMP*")
    # Without DWARF, clang leaves no trace of a function that it inlined.
    once, twice = ("inlined_once [OpenMP region 1]", "inlined_twice [OpenMP region 1]")
    if compiler == "clang" and "-g0" in flags:
        once, twice = "first_user [OpenMP region 1]", "first_user or second_user [OpenMP region 1]"
    task = "spawner [OpenMP task 1]" if compiler == "clang" else "spawner [OpenMP region 2]"
    wanted = {"heavy [OpenMP region 1]": 2, "light [OpenMP region 1]": 2,
              "nested [OpenMP region 1]": 2, "nested [OpenMP region 2]": 2,
              "spawner [OpenMP region 1]": 2, task: 1, once: 4, twice: 6}
    if compiler == "clang" and "-O0" in flags:
        wanted |= {name.replace("]", " entry]"): calls
                   for name, calls in wanted.items() if name != task}
    assert {name: calls for name, calls in counts().items() if "helper" not in name} == wanted
    heavy, light = "heavy [OpenMP region 1]", "light [OpenMP region 1]"
    assert percent_of(heavy, light) == pytest.approx(75, abs=10)
    assert_plain_stacks()
    assert rows("--focus", "heavy")[heavy]["total"] == rows()[heavy]["total"]


def test_openmp_with_only_line_tables():
    program = build("openmp.c", "-fopenmp", "-gline-tables-only", compiler="clang")
    assert "inlined_twice [OpenMP region 1]" in names_of(program, ".omp_").values()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_openmp_in_cxx(compiler):
    program = build("openmp.c", "-fopenmp", "-Wno-deprecated", compiler=compiler)
    assert {"heavy(double) [OpenMP region 1]", "nested(double) [OpenMP region 2]"} <= set(
        names_of(program, "omp_").values())


def test_openmp_of_later_clang():
    relax = "_ZN3app5relaxEl.omp_outlined"
    assert names_of(build("openmp_later.c", "-g0"), ".omp_") == {
        symbol: f"app::relax(long) [OpenMP {label}]" for symbol, label in [
            (relax, "region 1 entry"), (relax + "_debug__", "region 1"),
            (relax + ".2", "region 2 entry"), (relax + "_debug__.1", "region 2"),
            (relax + "_debug__.1.omp.reduction.reduction_func", "reduction 1"),
            (".omp_task_entry.", "task 1")]}


@pytest.mark.parametrize("flag, program", [("-g", "solver"), ("-g0", "MAIN__")])
def test_openmp_in_fortran(flag, program):
    need("gfortran")
    run("gfortran", "-O2", "-fopenmp", flag, source_of("openmp.f90"), "-o", "solver")
    assert set(names_of("solver", "_omp_fn").values()) == {
        "grid::relax [OpenMP region 1]", f"{program} [OpenMP region 1]"}


@pytest.mark.parametrize("compiler, runtime", [("gcc", "libgomp"), ("clang", "libomp")])
@two_cpus
@unless_starved
def test_spinning_in_a_stripped_runtime(compiler, runtime):
    run_openmp(build("openmp.c", "-fopenmp", compiler=compiler), mode=["wait"], policy="active")
    waiting = {stack: cost for stack, cost in stacks().items()
               if runtime in stack and "compute" not in stack}
    named = sum(cost for stack, cost in waiting.items() if "[OpenMP spin wait]" in stack)
    assert named > 0.7 * sum(waiting.values())
    assert not [stack for stack in stacks() if "spin wait" in stack and "compute" in stack]


@unless_starved
def test_sleeping_in_a_stripped_runtime():
    run_openmp(build("openmp.c", "-fopenmp"), mode=["wait"])
    waits = rows("--metric", "wait", "--module", "libgomp*")
    assert waits["[OpenMP blocking wait]"]["self"] > 0.8 * sum(r["self"] for r in waits.values())


def test_d_thunks():
    need("gdc")
    run("gdc", "-O1", "-shared-libphobos", source_of("thunks.d"), "-o", "thunks")
    method = "store.Cache.next(scope return int*)"
    assert set(names_of("thunks", "4next").values()) == {method, f"non-virtual thunk to {method}"}


def test_long_symbol_with_a_small_stack():
    types = [f"Type{number}" for number in range(900)]
    symbol = "_Z4scanIJ" + "".join(f"{len(name)}{name}" for name in types) + "EEvv"
    run("objcopy", f"--redefine-sym=main={symbol}", build("openmp_later.c", "-g0"), "long")
    (found,) = [function for function in functions("long") if function.name == symbol]
    limit = (resource.RLIMIT_STACK, (256 << 10, 256 << 10))
    answers = symbolize("long", [found.start], preexec_fn=lambda: resource.setrlimit(*limit))
    assert names_in(answers) == [f"void scan<{', '.join(types)}>()"]
