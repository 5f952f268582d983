"""Advice about generated code that has no names."""

import shutil
from pathlib import Path

import pytest

from recording import launch, rows
from support import build, need, run

NEUTRAL = "have what generates it write a perf map or a jitdump file"


def advice_of(*command):
    """The advice of the modules view, which the recording's one note of the kind must repeat."""
    notes = [line for line in launch("--", *command).stderr.splitlines() if "generated" in line]
    advice = rows("--view", "modules", key="module")["[jit]"]["advice"]
    assert len(notes) == bool(advice) and all(advice in note for note in notes)
    return advice


def library(name, text="int unused;"):
    run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", name, input=text)
    return f"LD_PRELOAD={Path(name).resolve()}"


@pytest.mark.parametrize("name, remedy", [
    ("libjvm.so", "jcmd"), ("libcoreclr.so", "DOTNET_PerfMapEnabled"),
    ("libluajit-5.1.so.2", "LuaJIT"),
    ("libpypy3.9-c.so", "PyPy"), ("libruby-3.3.so.3.3", "--yjit-perf"), ("opcache.so", "PHP"),
    ("llvmjit.so", "jit_profiling_support"), ("_libwasmtime.so", "wasmtime"),
    ("libnodes.so", NEUTRAL), ("libpcre2-8.so.0", NEUTRAL), ("libpython3.13.so.1.0", NEUTRAL),
])
def test_runtime_is_known_by_its_library(name, remedy):
    """PCRE and Python are loaded, but it is not they that call the code."""
    assert remedy in advice_of("env", library(name), build("jit.c"), "unnamed", 0.1)


def test_runtime_is_known_by_what_it_exports():
    preload = library("embedded.so", "void luaJIT_setmode(void) {}")
    assert "LuaJIT" in advice_of("env", preload, build("jit.c"), "unnamed", 0.1)


def test_runtime_that_calls_the_code_comes_first():
    shutil.copy(build("jit.c"), "beam.smp")
    assert "+JPperf" in advice_of("env", library("libjvm.so"), "./beam.smp", "unnamed", 0.1)


@pytest.mark.parametrize("size, is_advised", [(0x10, True), (2**47, False)])
def test_perf_map_that_names_too_little(size, is_advised):
    script = f'echo "1000 {size:x} some" > /tmp/perf-$$.map; echo $$ > pid; exec "$0" unnamed 0.1'
    advice = advice_of("sh", "-c", script, build("jit.c"))
    Path(f"/tmp/perf-{int(Path('pid').read_text())}.map").unlink()
    assert (NEUTRAL in advice) == is_advised


def test_node():
    need("node")
    script = "let sum = 0; while (process.cpuUsage().user < 3e5) for (let i = 1e6; i--;) sum ^= i"
    assert "--perf-basic-prof" in advice_of("node", "-e", script)


def test_regular_expressions_of_grep():
    Path("numbers").write_text("1234567890123456789\n" * 100_000)
    assert "PCRE" in advice_of("grep", "-vcP", r"(\d)(\d+)\1.*9\d*7$", "numbers")
