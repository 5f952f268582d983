"""Programs that another one starts: their loader, or a wrapper that execs."""

import random
import shlex
from pathlib import Path

import pytest

from heap_probing import amounts, assert_totals, totals
from probing import counts
from recording import attach, finish, launch, ready, rows, stacks, tell
from support import build, cgattach, report

GLIBC, MUSL = "/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1"
either_loader = pytest.mark.parametrize("loader", [GLIBC, MUSL], ids=["glibc", "musl"])


def relay(loader=GLIBC, *flags, source="relay.c"):
    return build(source, *flags, compiler="musl-gcc" if loader == MUSL else None)


def assert_is_the_program():
    threads = report("--view", "threads")["rows"]
    assert {(row["process"], row["name"]) for row in threads} == {("relay", "relay")}


@pytest.mark.parametrize("options, flags", [
    ([], []), ([], ["-no-pie"]), (["--library-path", "/nowhere", "--argv0", "other"], []),
    (["--audit", "/usr/lib/x86_64-linux-gnu/audit/sotruss-lib.so"], [])],
    ids=["plain", "no-pie", "options", "audit"])
def test_leaks_through_the_loader(options, flags):
    launch("--leaks", "--", GLIBC, *options, relay(GLIBC, *flags), 100, 2000, "work")
    assert amounts("live-bytes")["keep"] == 2100
    assert stacks("--metric", "allocs", "--focus", "keep").keys() == {
        "_start;__libc_start_main;__libc_start_call_main;main;take;keep"}
    assert_is_the_program()


@either_loader
@pytest.mark.parametrize("option", ["--count", "--time"])
def test_calls_through_the_loader(loader, option):
    result = launch(option, "relay:keep", "--", loader, relay(loader), 1, 2, 3, "work")
    assert counts() == {"keep": 3} and "matches" not in result.stderr
    assert_is_the_program()


@either_loader
def test_misspelt_function_is_refused_before_the_program_runs(loader):
    """This program has no call that could load the function later."""
    program = relay(loader, source="shares.c")
    result = launch("--count", "mian", "--", loader, program, 0.01, status=None)
    assert result.returncode != 0 and "did you mean 'main'" in result.stderr
    assert "exited" not in result.stderr


@either_loader
def test_samples_through_the_loader(loader):
    launch("--thread", "relay", "--", loader, relay(loader), "work")
    assert "compute" in rows("--mine")
    assert {stack.split(";")[0] for stack in stacks("--focus", "compute")} == {"_start"}
    assert_is_the_program()


@either_loader
def test_attach_after_the_loader(start, loader):
    target = ready(start(loader, relay(loader), "wait", 300, "work"))
    recorder = attach(start, target.pid, "--count", "relay:keep", *["--leaks"] * (loader == GLIBC))
    tell(target)
    finish(target)
    finish(recorder)
    assert counts() == {"keep": 1}
    assert loader == MUSL or amounts("live-bytes") == {"keep": 300}
    assert_is_the_program()


@pytest.mark.parametrize("wrapper", ["env A=1", "nice", "taskset ffff", "sh -c 'exec \"$@\"' sh",
                                     "./script", f"env nice {GLIBC}"])
def test_what_a_wrapper_held_is_no_leak(wrapper):
    Path("script").write_text('#!/usr/bin/env bash\nexec "$@"\n')
    Path("script").chmod(0o755)
    launch("--leaks", "--", *shlex.split(wrapper), relay(), 100, 2000)
    assert amounts("live-bytes") == {"keep": 2100}
    assert_totals(live_bytes=2100, live_blocks=2, heap_gaps=0)
    assert totals()["peak_bytes"] >= 2100


@pytest.mark.parametrize("seed", range(8))
def test_live_bytes_never_exceed_the_peak(seed):
    choose = random.Random(seed)
    steps, left = [], 0
    for _ in range(6):
        size, step = choose.randint(1, 9999), choose.choice(["exec", "thread", "fork", "spawn"])
        steps += [size, step]
        left += size if step in ("fork", "spawn") else 0
    held = choose.randint(1, 9999)
    launch("--leaks", "--children", "--", relay(), *steps, held)
    assert amounts("live-bytes") == {"keep": left + held}
    assert left + held == totals()["live_bytes"] <= totals()["peak_bytes"]


def test_leaks_of_programs_that_ran_in_turn_are_called_a_sum():
    program = shlex.quote(str(relay()))
    launch("--leaks", "--children", "--", "sh", "-c", f"{program} 500000; {program} 500000; true")
    assert amounts("live-bytes")["keep"] == 1000000 > totals()["peak_bytes"]
    assert "summed over programs that ran at different times" in cgattach("report").stdout


def test_wrapper_does_not_hide_that_the_program_has_no_allocator():
    launch("--leaks", "--", "env", relay(GLIBC, "-static", "-s"), 100)
    assert totals()["heap_gaps"] and "no symbol for malloc" in cgattach("report").stdout
