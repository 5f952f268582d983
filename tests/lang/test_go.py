"""Go: stacks across a thread's stacks, lines without DWARF, and goroutines."""

import functools
import hashlib
import json
import os
import re

import pytest

import runtimes
from kernel_features import PERF_EVENT_OPEN
from recording import (as_root, attach, interrupt, launch, ready, record, rows, stacks,
                       summary, wait_for_samples, whole_percent)
from starvation import judges_accuracy
from support import CACHE, build, cgattach, marked_line, need, report, run, source_of

STRIPPED = "-ldflags=-s -w"
# Its version, its flags, and whether it has C code. Debian's Go is 1.19. Linked by gcc, a
# position-independent program has no section for its table, and -w leaves it the C code's DWARF.
# Only the linker is asked for such a program, or the standard library would be compiled anew.
BUILDS = {
    "1.18-stripped": ("1.18", [STRIPPED], False),
    "1.19-cgo-pie": (None, ["-ldflags=-buildmode=pie -w"], True),
    "1.26-stripped": ("1.26", [STRIPPED], False),
    "1.26-cgo": ("1.26", [], True),
}
MAIN = "runtime.goexit;runtime.main;main.main;"
CALLBACK = r"enter_c;calledBack;crosscall2;runtime\.cgocallback;[^ ]*?;main\.calledBack;"
C_CALL = r"main\._Cfunc_enter_c;runtime\.cgocall;runtime\.asmcgocall;"
PARKED = 3000


@functools.cache
def program(name):
    version, flags, has_c = BUILDS[name]
    need("go", "gcc")
    sources = [source_of("goroutines.go"), *[source_of("goroutines_cgo.go")] * has_c]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    path = CACHE / "targets" / f"go-{digest}" / name
    if not path.exists():
        partial = path.with_name(f"{name}.{os.getpid()}")
        run(runtimes.go(version) if version else "go", "build", *flags, "-o", partial, *sources,
            env={**os.environ, "GOCACHE": str(CACHE / "go-cache"), "CC": "gcc",
                 "CGO_ENABLED": str(int(has_c))})
        partial.rename(path)
    return path


def line(mark):
    return marked_line("goroutines.go", f"// {mark}")


def expected_stacks(has_c):
    """What the work must show, as patterns for stacks with their inlined calls."""
    yield MAIN + r"main\.compute;main\.mix$"
    yield r"runtime\.goexit;.*runtime\.gcBgMarkWorker;runtime\.systemstack;"
    yield r"runtime\.goexit;main\.grow\.func1;(main\.descend;)+runtime\.morestack;runtime\.newstack"
    yield MAIN + r"main\.readClock;time\.Now;.*time\.now;[^;]*(vdso|clock_gettime)"
    yield MAIN + r"main\.signalSelf;syscall\.Tgkill;.*;runtime\.(cgoS|s)igtramp"
    if has_c:
        yield MAIN + rf"main\.callC;{C_CALL}.*{CALLBACK}{C_CALL}.*{CALLBACK}main\.compute"
        yield rf"clone3?;start_thread;run_c_thread;{CALLBACK}main\.compute"


@pytest.mark.parametrize("name", BUILDS)
def test_stacks_lead_from_the_runtime_and_from_c_into_the_goroutine(start, name):
    def missing():
        found = stacks("--native", "--metric", "wall")
        return [pattern for pattern in expected_stacks(BUILDS[name][2])
                if not any(re.match(pattern, stack) for stack in found)]
    # On a busy machine the kernel's timer would take over, whose first samples may be incomplete.
    recorder = attach(start, ready(start(program(name), "work")).pid, rate=2000,
                      prefix=[build("without.c"), PERF_EVENT_OPEN])
    for samples in range(800, 60000, 800):
        wait_for_samples(samples)
        if not missing():
            break
    interrupt(recorder)
    assert missing() == []
    assert whole_percent() >= 99.5
    for stack in stacks("--native", "--focus", "runtime.systemstack"):
        assert not stack.startswith("runtime.systemstack"), stack
    lines = {(row["function"], row["line"]) for row in report("--view", "lines")["rows"]
             if (row["file"] or "").endswith("goroutines.go")}
    assert {("main.mix", line("in mix")), ("main.compute", line("calls mix"))} <= lines

    # The main goroutine parks for microseconds, so it often changes while it is being read.
    assert summary("--metric", "wait", "--thread", "goroutines")["incomplete_stacks"] == 0


@as_root
@pytest.mark.parametrize("name", ["1.18-stripped", "1.26-stripped"])
def test_stacks_that_the_kernel_copies_lead_into_the_goroutine(start, name):
    """Go 1.18 has no frame record in systemstack, and no version has one in a system call."""
    _, marking, growth, _, handler = expected_stacks(False)
    vfork = MAIN + r"main\.spawn;.*;syscall\.rawVforkSyscall"

    def missing():
        found = stacks("--native")
        return [pattern for pattern in (marking, growth, handler, vfork)
                if not any(re.match(pattern, stack) for stack in found)]
    recorder = attach(start, ready(start(program(name), "work", "/bin/true")).pid, "--kernel",
                      "--event", "page-faults", rate=2000)
    for samples in range(800, 60000, 800):
        wait_for_samples(samples)
        if not missing():
            break
    interrupt(recorder)
    assert missing() == []
    for stack in [*stacks("--native"), *stacks("--native", "--metric", "page-faults")]:
        assert "[incomplete];runtime.systemstack;runtime.gcBgMarkWorker" not in stack
        for maker in re.findall(r";runtime\.systemstack;(runtime\.gc\w+)\.func", stack):
            assert f"{maker};runtime.systemstack;" in stack


def goroutine_groups(pid):
    """Maps the function of goroutines.go that a group is in, to the group's text."""
    groups = cgattach("dump", "-p", pid).stdout.split("\n\n")
    return {found[1]: group for group in groups if not group.startswith("Thread")
            for found in [re.search(r"#\d+ +main\.(\w+)", group)] if found}


@pytest.mark.parametrize("name", BUILDS)
def test_dump_lists_goroutines(start, name):
    groups = goroutine_groups(ready(start(program(name), "park", PARKED)).pid)
    mutex = r"main\.ledger" if BUILDS[name][2] else "0x[0-9a-f]+"
    assert re.match(rf"{PARKED} goroutines \([-\d, .]+\): chan receive, the longest for at least",
                    groups["receiver"])
    assert f"goroutines.go:{line('receives')} " in groups["receiver"]
    assert re.search(rf"created by main\.park .*goroutines\.go:{line('starts receivers')}$",
                     groups["receiver"].strip())
    assert re.match(rf"2 goroutines \(.*\): sync\.Mutex\.Lock on {mutex}, ", groups["locker"])
    assert groups["main"].startswith("Goroutine 1: ") and "created by" not in groups["main"]
    for function, state in [("sender", "chan send"), ("reader", "sync.RWMutex.RLock"),
                            ("joiner", "sync.WaitGroup.Wait"), ("sleeper", "sleep"),
                            ("listener", "sync.Cond.Wait"), ("selector", "select")]:
        assert re.match(rf"Goroutine \d+: {state}\b.*for at least", groups[function])
        assert "runtime.goexit" not in groups[function] and "[incomplete]" not in groups[function]


def goroutine_waits(*args):
    """Maps a line to the row of the goroutines that wait there."""
    return rows("--view", "wait-sites", "--thread", "goroutines", *args, key="line")


@pytest.mark.parametrize("name", ["1.19-cgo-pie", "1.26-cgo"])
def test_waits_of_parked_goroutines(start, name):
    record(ready(start(program(name), "park", PARKED)).pid, 0.4)
    seconds = summary()["duration_s"]
    assert {number: (row["kind"], row["object"] or row["call"], round(row["total"] / seconds, 1))
            for number, row in goroutine_waits().items()} == {
        line("receives"): ("channel", "chan receive", pytest.approx(PARKED, rel=0.01)),
        line("sends"): ("channel", "chan send", 1), line("selects"): ("channel", "select", 1),
        line("locks"): ("mutex", "main.ledger", 2), line("reads"): ("mutex", "main.table", 1),
        line("joins"): ("sync", "sync.WaitGroup.Wait", 1),
        line("listens"): ("sync", "sync.Cond.Wait", 1)}

    wall = summary("--metric", "wall")
    assert wall["total"] <= 1.01 * wall["threads"] * seconds
    assert wall["threads"] == summary("--metric", "wait")["threads"]
    assert "main.receiver" not in rows("--metric", "wall")

    waited = goroutine_waits()[line("locks")]["total"]
    assert goroutine_waits("--to", "100ms")[line("locks")]["total"] + goroutine_waits(
        "--from", "100ms")[line("locks")]["total"] == pytest.approx(waited)
    cgattach("merge", "-o", "sum.cgp", "cgattach.cgp")
    merged = goroutine_waits("sum.cgp")[line("locks")]
    assert (merged["object"], merged["total"]) == ("main.ledger", pytest.approx(waited))
    assert any("main.locker" in stack for stack in stacks("--metric", "wait"))
    chart = json.loads(cgattach("export", "--format", "speedscope", "--metric", "wait").stdout)
    assert any("goroutines" in profile["name"] for profile in chart["profiles"])


@judges_accuracy
def test_contention_agrees_with_a_stopwatch_among_idle_goroutines():
    output = launch("--", program("1.26-stripped"), "contend", PARKED, 3).stdout
    stopwatch = float(output.split()[1])
    assert goroutine_waits()[line("contends")]["total"] == pytest.approx(stopwatch, rel=0.05)

    def findings(*args):
        return [each["text"] for each in summary(*args)["findings"] if each["kind"] == "mutex"]
    (text,) = findings()
    assert re.fullmatch(r"Goroutines waited [\d.]+ s for the mutex 0x\w+ at "
                        rf"goroutines\.go:{line('contends')}, in main\.contend\.func1\.", text)
    assert findings("--focus", "main.receiver") == []
