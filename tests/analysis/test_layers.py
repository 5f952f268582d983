"""A language's frames and --native, on a profile whose contents are known."""

import contextlib
import gzip
import json
import re
import sqlite3
from pathlib import Path

import pytest

import export_readers
from profiles import BLOCKED, LANGUAGE, RUNNING, Builder, script, shop
from recording import rows, share, stacks
from support import cgattach

START = "_start;__libc_start_main;"


def version(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def self_shares(*args):
    return {name: row["self_pct"] for name, row in rows(*args).items() if row["self"]}


def test_each_view_has_only_its_frames():
    script().write()
    python, native = "<module>;main;", START + "Py_RunMain;_PyEval_EvalFrameDefault;"
    assert stacks() == {python + "total": 600, python + "dumps": 300, python + "scan": 100}
    assert stacks("--native") == {native + "long_mul": 300, native + "long_add": 300,
                                  native + "encoder_call": 300, native + "cfunction_call;scan": 100}
    assert "[python]" not in rows("--view", "modules", "--native", key="module")


def test_merge_keeps_layers_and_only_they_raise_the_version():
    script().write("a.cgp")
    script(started_us=1).write("b.cgp")
    shop().write("plain.cgp")
    cgattach("merge", "-o", "cgattach.cgp", "a.cgp", "b.cgp")
    assert [version(path) for path in ("plain.cgp", "a.cgp", "cgattach.cgp")] == [1, 4, 4]
    for options in [], ["--native"]:
        assert self_shares(*options) == self_shares("a.cgp", *options)


def test_compare_follows_the_view():
    script().write("a.cgp")
    script(in_total=1200, started_us=1).write("b.cgp")
    shown, native = (cgattach("compare", "--share", "a.cgp", "b.cgp", *options).stdout
                     for options in ([], ["--native"]))
    assert " total" in shown and "long_mul" not in shown
    assert "long_mul" in native and "dumps" not in native


def test_compare_follows_a_renamed_script_but_keeps_packages_apart():
    for side, name, packages in ("a", "old.py", ["json", "re"]), ("b", "new.py", ["csv", "json"]):
        b = Builder(started_us=ord(side))
        python = b.module("[python]", "runtime", build_id="")
        for path in [f"/src/{name}", *(f"/lib/python3.9/{each}/__init__.py" for each in packages)]:
            b.sample([b.at((b.function("<module>", b.file(path), 1, python), 1))], 100)
        b.write(f"{side}.cgp")
    compared = json.loads(cgattach("compare", "a.cgp", "b.cgp", "--format", "json").stdout)
    assert sorted(row["file"] for row in compared["rows"]) == [
        *(f"/lib/python3.9/{each}/__init__.py" for each in ["csv", "json", "re"]), "/src/new.py"]


@pytest.mark.parametrize("kind", export_readers.READERS)
def test_exports(kind):
    script().write()
    whole, functions = export_readers.read(kind)
    assert functions["total"] == (0.6 * whole, 0.6 * whole) and "long_mul" not in functions
    data = Path(f"out.{kind}").read_bytes()
    assert b"/src/job.py" in (gzip.decompress(data) if kind == "pprof" else data)


def test_browser_switches_the_view(terminal):
    b = script()
    idle = b.at((b.function("sigwait", module=b.module("/lib/libc.so.6")), 0))
    b.sample([idle], 1200, BLOCKED, b.thread(101, "signals"), ("rt_sigtimedwait", ""))
    long = "_extension" + "_with_a_long_name" * 6 + ".so"
    pool = b.at((b.function(f"{long}+0x1f40", module=b.module(f"/usr/lib/{long}")), 0))
    b.sample([pool], 900, BLOCKED, b.thread(102, "pool"), ("futex", "0x10")).write()
    browser = terminal.view()
    screen = browser.wait_for(r"^>60.0% 0.600 s  total$")
    assert re.search(r"Top waits.*\n.* main \(job.py:8\).*\n.* _extension.*\n.* sigwait", screen)
    assert "--native" in browser.expect("M", r"30.0% 0.300 s  long_mul$")
    browser.expect("u", r"60.0% 0.600 s  total$")
    browser.press(":")
    browser.type("--native")
    browser.expect("Enter", r"30.0% 0.300 s  long_mul$")
    browser.press("2")
    browser.expect("w", r"_extension_with\w*….*\+0x1f40$")


def test_only_the_native_view_has_start_up_frames():
    for name, started_us in ("cgattach.cgp", 0), ("later.cgp", 1):
        script(started_us=started_us).write(name)
    commands = [["report", "--view", view, "--metric", "wall", "--format", "csv"]
                for view in ("flat", "tree", "callers")]
    commands += [["export", "--format", kind, "-o", "out"]
                 for kind in ("svg", "dot", "folded", "callgrind", "speedscope", "pprof")]
    commands += [["compare", "cgattach.cgp", "later.cgp", "--format", kind]
                 for kind in ("json", "svg")]
    for command in commands:
        for options in [], ["--native"]:
            shown = cgattach(*command, *options).stdout.encode() or Path("out").read_bytes()
            shown = gzip.decompress(shown) if "pprof" in command else shown
            assert (b"libc_start_main" in shown) == bool(options), command
    assert next(iter(rows("--view", "tree"))) == "<module>"
    assert share("_start", "--focus", "_start") == 100
    assert "_start" not in rows("--focus", "*")
    assert "only under --native" in cgattach("report", "--focus", "long_mul").stdout


def test_a_start_up_function_has_no_sampled_time_per_call():
    """Its total lacks the calls that were folded away."""
    b = Builder()
    start = b.function("runtime.main")
    b.sample([b.at((start, 0)), "main.main"], 100).sample([b.at((start, 0))], 1)
    b.probe("runtime.main", 1, start)
    b.write()
    assert [rows("--view", "calls", *options)["runtime.main"]["per_call_s"]
            for options in ([], ["--native"])] == [None, 0.101]


def test_own_lines_have_their_library_calls():
    script().write()
    lines = rows("--view", "lines", "--mine", key="line")
    assert {number: row["self_pct"] for number, row in lines.items() if row["self"]} == {
        3: 60, 6: 30, 15: 10}


def test_a_wait_without_own_code_is_listed_under_its_library():
    b = script()
    python, libc = b.module("[python]", "runtime", build_id=""), b.module("/lib/libc.so.6")
    pool = b.function("_worker", b.file("/lib/python3.12/concurrent/thread.py"), 70, python)
    start, wait = (b.at((b.function(name, module=libc), 0)) for name in ("clone3", "sem_wait"))
    b.sample([start, (b.at((pool, 81)), LANGUAGE), wait], 50, BLOCKED, b.thread(101, "pool"),
             ("futex", "0x10")).write()
    assert stacks("--metric", "wait", "--thread", "pool") == {"_worker;sem_wait": 50}
    assert set(rows("--view", "wait-sites")) == {"main", "_worker"}


def test_a_wait_is_listed_under_the_caller_of_sync_or_of_the_c_library():
    b = Builder()
    libc = b.module("/lib/libc.so.6")
    start, wait = (b.at((b.function(name, module=libc), 0)) for name in ("clone3", "sem_wait"))
    b.sample(["runtime.goexit", "net/http.readLoop", "sync.(*Mutex).Lock", "runtime.gopark"], 20,
             BLOCKED)
    b.sample([start, "runtime.mstart", wait], 10, BLOCKED).write()
    assert list(rows("--view", "wait-sites")) == ["net/http.readLoop", "runtime.mstart"]
    assert stacks("--metric", "wait")["clone3;runtime.mstart;sem_wait"] == 10


def test_a_runtimes_own_threads_have_no_stalls():
    b = Builder()
    for thread, caller in enumerate(["main.serve", "runtime.findRunnable"]):
        b.thread(100 + thread, "app")
        for state, count in (RUNNING, 500), (BLOCKED, 100), (RUNNING, 500):
            b.sample(["runtime.mstart", caller, *["runtime.futex"] * (state == BLOCKED)], count,
                     state, thread)
    b.write()
    assert list(rows("--view", "stalls", key="tid")) == [100]
    assert sorted(rows("--view", "stalls", "--native", key="tid")) == [100, 101]


def test_listings():
    script().write()
    source, machine_code = (cgattach("report", "--view", view, "--function", "total").stdout
                            for view in ("source", "asm"))
    assert re.search(r"^60.0% .* 3 +return sum", source, re.M)
    assert "interpreted: it has no machine code" in machine_code
