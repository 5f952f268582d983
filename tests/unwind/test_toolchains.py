"""Recorded stacks and lines, for each toolchain, language and kind of generated code."""

import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from recording import launch, rows, share, stacks, summary, whole_percent
from support import CGATTACH, build, marked_line, need, report, run, source_of

LINKERS = [f"gcc -fuse-ld={linker} {kind}" for linker in ["bfd", "gold", "lld"]
           for kind in ["-pie", "-no-pie"]]
NO_EH_FRAME = "-fno-asynchronous-unwind-tables"
TOOLCHAINS = LINKERS + [
    "gcc -static", "gcc -static-pie", "gcc -static -fuse-ld=lld", "gcc -flto", "gcc -O0",
    "gcc -gdwarf-4", "gcc -gz", "gcc -Wl,--no-eh-frame-hdr", f"gcc {NO_EH_FRAME}",
    "clang", "clang -gdwarf-4", "clang -flto -fuse-ld=lld", f"clang {NO_EH_FRAME}",
    "musl-gcc", "musl-gcc -static",
]


def build_with(toolchain, source, *flags):
    compiler, *options = toolchain.split()
    return build(source, *options, *flags, compiler=compiler)


def assert_chain(*command):
    """The stacks and the hottest line of each function are those that the program printed."""
    printed = launch("--", *command, 0.15).stdout.splitlines()
    found = stacks("--focus", "inner")
    assert sum(found.values()) > 10
    for stack in found:
        assert re.match(r"_start;([^;]+;)+main;outer;inlined;inner(;|$)", stack), stack
    lines = report("--view", "lines", "--focus", "inner")["rows"]
    assert printed
    for function, line in map(str.split, printed):
        hottest = max((row for row in lines if row["function"] == function),
                      key=lambda row: row["total"])
        assert (Path(hottest["file"]).name, hottest["line"]) == ("chain.c", int(line)), function


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_program(toolchain):
    assert_chain(build_with(toolchain, "chain.c"))


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_shared_library(linker):
    library = build_with(f"gcc -fuse-ld={linker}", "chain.c", "-DLIBRARY", "-shared", "-fPIC")
    assert_chain(build("chain.c", "-DWITH_LIBRARY", library))


def test_unwind_table_that_was_stripped_into_a_debug_file():
    shutil.copy(build_with(f"gcc {NO_EH_FRAME} -mstackrealign", "chain.c"), "app")
    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    assert_chain("./app")


@pytest.mark.parametrize("frames", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_code_with_no_table_at_all(frames):
    launch("--", build("stacks.c", "-g0", NO_EH_FRAME, frames), "deep", 0.2, 4)
    for stack in stacks("--focus", "leaf"):
        assert re.match(r"_start;.*;main;deep(;descend){4};leaf", stack), stack
    assert share("leaf") > 90


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_plt_stub(linker):
    launch("--", build_with(f"gcc -fuse-ld={linker} -fno-builtin", "stacks.c"), "stubs", 0.1,
           status=signal.SIGALRM)
    found = stacks("--focus", "labs@plt")
    assert all(re.search(";stubs;labs@plt($|;__restore_rt)", stack) for stack in found)
    assert all(stack.startswith("_start;") for stack in found)


def test_stack_of_a_mebibyte():
    launch("--", build("stacks.c"), "deep", 0.5, 14000, rate=100)
    assert whole_percent() == 100
    assert max(stack.count(";descend") for stack in stacks()) == 14000


@pytest.mark.parametrize("own_stack", [0, 1])
def test_musl_signal_handler(own_stack):
    launch("--", build_with("musl-gcc -static", "stacks.c"), "handler", 0.2, own_stack)
    for stack in stacks("--focus", "leaf", "--no-inline"):
        assert re.match(r"_start;.*;main;handler;raise;.*on_signal;leaf", stack), stack
    assert share("leaf") > 90


def test_musl_threads():
    launch("-d", 0.3, "--", build_with("musl-gcc -static", "threads.c"), "pools", 20)
    # Without unwind tables, nothing leads out of a function that never returns.
    assert whole_percent("--ignore", "pthread_exit") > 97 and share("first_pool") > 30


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_go(flags):
    need("go")
    run("go", "build", *flags, "-o", "app", source_of("busy.go"))
    launch("--", "./app", 1)
    assert whole_percent() >= 99.5
    for stack in stacks("--focus", "main.fib", "--no-inline"):
        assert stack.startswith("runtime.goexit;main.main.func1;main.fib"), stack
    assert "runtime.goexit" not in rows("--view", "tree")
    assert share("runtime.goexit", "--focus", "runtime.goexit") == 100
    assert share("main.fib") > 5 and share("main.shuffle") > 10


def test_rust():
    need("rustc")
    run("rustc", "-O", "-g", "-o", "app", source_of("busy.rs"))
    launch("--", "./app", 0.7)
    assert whole_percent() >= 99.5 and share("busy::shuffle") > 90


def test_node():
    need("node")
    command = 'echo $$; exec node --perf-basic-prof "$0" 1.5'
    pid = launch("--", "sh", "-c", command, source_of("busy.js")).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map")
    assert whole_percent() >= 99.5
    (fib,) = [row for row in report()["rows"] if row["function"] == "fib"]
    assert fib["total_pct"] > 3 and fib["file"].endswith("busy.js")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_object_registered_for_debuggers(compiler):
    shutil.copy(build("jitted.c", "-c", "-fPIC", compiler=compiler), "jitted.o")
    launch("--", build("jit.c"), "registered", 0.4)
    assert share("jitted_inner") > 85
    for stack in stacks("--focus", "jitted_inner"):
        assert re.fullmatch(r"_start;.*;registered;run_code;jitted_outer;jitted_inner", stack)
    hottest = report("--view", "lines")["rows"][0]
    assert marked_line("jitted.c", "JITTED LINE") - hottest["line"] in (0, 1)
    assert hottest["module"] == "[jit]"


def test_perf_map_that_comes_late_and_reuses_an_address():
    pid = launch("--", build("jit.c"), "mapped", 1.4).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map")
    assert share("named late", "--to", 1.7) > 90
    assert share("successor", "--from", summary()["duration_s"] - 0.6) > 90


def test_unnamed_code_is_grouped_with_a_hint():
    assert "write a perf map" in launch("--", build("jit.c"), "unnamed", 0.2).stderr
    assert rows()["[jit]"]["self_pct"] > 85 and share("run_code") > 90


def damaged(path, section, chance):
    """The file's bytes, with a few of those in SECTION changed."""
    table = run("readelf", "-SW", path).stdout
    offset, size = re.search(rf" {re.escape(section)} +\S+ +\S+ (\S+) (\S+)", table).groups()
    data = bytearray(Path(path).read_bytes())
    for _ in range(chance.randint(1, 30)):
        data[int(offset, 16) + chance.randrange(int(size, 16))] = chance.randrange(256)
    return data


@pytest.mark.safety
@pytest.mark.parametrize("section", [".eh_frame", ".debug_frame"])
def test_damaged_unwind_table_never_costs_the_recording(section):
    program = build("stacks.c", *([NO_EH_FRAME] if section == ".debug_frame" else []))
    chance = random.Random(section)
    for _ in range(int(os.environ.get("CGATTACH_MUTATIONS", 12))):
        shutil.copy(program, "app")
        Path("app").write_bytes(damaged(program, section, chance))
        run(CGATTACH, "-F", 2000, "--", "./app", "handler", 0.03)
        assert summary()["finished"] and share("leaf") > 50


@pytest.mark.safety
@pytest.mark.parametrize("section", [".rela.eh_frame", ".rela.debug_info", ".eh_frame"])
def test_damaged_registered_object_never_costs_the_recording(section):
    chance = random.Random(section)
    for _ in range(int(os.environ.get("CGATTACH_MUTATIONS", 4))):
        Path("jitted.o").write_bytes(damaged(build("jitted.c", "-c", "-fPIC"), section, chance))
        launch("--", build("jit.c"), "registered", 0.05)
        assert summary()["finished"] and summary()["samples"] > 0
