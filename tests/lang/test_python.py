"""CPython's frames, in place of the interpreter's."""

import json
import os
import re
from pathlib import Path

import pytest
from pytest import approx

from kernel_features import SOFTWARE, kernel_offers, unshared
from recording import (attach, children, interrupt, launch, ready, record, rows, stacks, summary,
                       tell, wait_for_samples, whole_percent)
from runtimes import PYTHONS, python, python_without_dwarf
from starvation import judges_accuracy
from support import build, cgattach, made_once, marked_line, need, report, source_of, wait_until

BUSY = source_of("busy.py")
IMPORTS_BUSY = {**os.environ, "PYTHONPATH": str(BUSY.parent)}
LOOP = "_PyEval_EvalFrameDefault"
CPU_CLOCK = 0
FRAME = re.compile(r"^  #\d+ +(.+?)(?:  (.+):(\d+))?  \((.+?)(?:, inlined)?\)$", re.M)


def interpreter(name):
    """Only the debug build, and 3.12 in the fixture `mixed`, keep their DWARF."""
    return "/usr/bin/python3.11d" if name == "debug" else python_without_dwarf(name)


def dump(pid, *options):
    """Maps each thread's id to its frames: (function, file, line, module), innermost first."""
    parts = re.split(r"^Thread (\d+)", cgattach("dump", "-p", pid, *options).stdout, flags=re.M)
    assert "[incomplete]" not in "".join(parts)
    return {int(tid): FRAME.findall(text) for tid, text in zip(parts[1::2], parts[2::2])}


def await_read(target):
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 0x0 "),
               "the target to read its input")


def pythons_own(frames):
    return [(name, file, int(line)) for name, file, line, module in frames if module == "[python]"]


@pytest.mark.parametrize("version", [*PYTHONS, "stripped", "debug"])
def test_sleepers_have_the_frames_that_python_gives(start, version):
    target = start(interpreter(version), "-BSc", "import parked; parked.main()",
                   build("callbacks.c", "-shared", "-fPIC"), cwd=source_of("parked.py").parent)
    expected = json.loads(target.stdout.readline())
    threads = dump(target.pid)

    assert len(expected) == 13
    for tid, truth in expected.items():
        found = pythons_own(threads[int(tid)])
        assert {Path(file).name for _, file, _ in truth[-3:]} == {"threading.py"}
        del truth[-3:]  # the start-up frames
        assert [frame[1:] for frame in found] == [(file, line) for _, file, line in truth]
        assert [frame[0] for frame, (name, *_) in zip(found, truth) if name is not None] == \
            [name for name, *_ in truth if name is not None]
        assert threads[int(tid)][-1][3] == "[python]"
        assert not [frame for frame in threads[int(tid)] if frame[3].startswith("python")]
    mixed = ["park", "called_back", "through_c", "calls_c", "called_back", "through_c", "calls_c"]
    assert mixed in [[name for name, *_ in frames if name in mixed] for frames in threads.values()]


def share_with_python_frames(outermost):
    """Of the samples in an evaluation loop, the fraction that are whole, with Python's frames."""
    found = stacks()
    lost = sum(cost for stack, cost in found.items() if LOOP in stack or "[incomplete]" in stack)
    kept = sum(cost for stack, cost in found.items() if outermost in stack.split(";"))
    return kept / (kept + lost)


@judges_accuracy
@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_shares_are_the_stopwatchs(version):
    printed = launch("-q", "--", interpreter(version), "-BS", BUSY, "mixed", 1.5, rate=4000).stdout
    spent = json.loads(printed.splitlines()[1])
    flat = rows("--focus", "mixed")

    assert {name: 100 * flat[name]["total"] / flat["mixed"]["total"] for name in spent} == \
        approx({name: 100 * used / sum(spent.values()) for name, used in spent.items()}, abs=3)
    assert share_with_python_frames("mixed") > 0.99


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """3.12, whose loop has the longest prologue, with the trampolines of -X perf."""
    def make(directory):
        printed = launch("-o", directory / "mixed.cgp", "--", python("3.12"), "-BS", "-Xperf", "-c",
                         "import busy, os; print(os.getpid()); busy.mixed(0.6)", rate=2000,
                         env=IMPORTS_BUSY).stdout
        Path(f"/tmp/perf-{printed.split()[0]}.map").unlink()

    return made_once(tmp_path_factory, "python-mixed", make) / "mixed.cgp"


def test_helpers_and_the_c_library_are_charged_to_the_line(mixed):
    lines = report(mixed, "--view", "lines")["rows"]
    for name, mark in [("Ledger.total", "# HOT"), ("Invoice.total", "# COPYING")]:
        hottest = next(row for row in lines if row["function"] == name)
        assert (hottest["file"], hottest["line"]) == (str(BUSY), marked_line("busy.py", mark))
        assert rows(mixed)[name]["self"] == rows(mixed)[name]["total"]


def test_extensions_are_shown_and_trampolines_are_not(mixed):
    found = {stack.partition("mixed;")[2] for stack in stacks(mixed)}
    assert any(re.match("compresses;.*deflate", stack) for stack in found)
    assert {"calls_back;key", "generates;numbers", ";".join(["descends"] * 201)} <= found
    assert not [stack for stack in found if "py::" in stack or "[jit]" in stack]


def test_native_shows_the_interpreter_again(mixed):
    flat = rows(mixed, "--native")
    assert LOOP in flat and "Ledger.total" not in flat


@pytest.mark.parametrize("version", ["3.12", "stripped"])
def test_samples_in_the_loops_prologue_have_their_callers(version):
    launch("--", interpreter(version), "-BS", BUSY, "callbacks", 0.3, rate=5000)
    found = {stack.partition("callbacks;")[2] for stack in stacks()}
    assert {"calls_one;one", "calls_other;other"} <= found
    assert not {"calls_one;other", "calls_other;one", "one", "other"} & found
    assert share_with_python_frames("callbacks") > 0.99


@pytest.mark.parametrize("version", ["stripped", "3.13"])
def test_code_at_a_reused_address_has_its_own_name(version):
    launch("--", interpreter(version), "-BS", BUSY, "churn", 0.3, rate=2000)
    calls = {pair for stack in stacks() for pair in re.findall(r"made_(\d);for_(\d)", stack)}
    assert calls == {("0", "0"), ("1", "1"), ("2", "2")}


def test_forked_processes_share_their_rows_and_an_exec_starts_anew():
    launch("--children", "--", interpreter("stripped"), "-BS", BUSY, "family", 0.3,
           env=IMPORTS_BUSY)
    names = [row["function"] for row in report()["rows"]]
    assert [names.count(name) for name in ["for_1", "for_2", "spin"]] == [1, 1, 1]


def test_methods_in_short_lived_workers_keep_their_class(start):
    target = ready(start(interpreter("3.10"), "-BS", BUSY, "workers", 100))
    recorder = attach(start, target.pid, "--children")
    wait_for_samples(100)
    interrupt(recorder)
    assert [row["function"] for row in report()["rows"]
            if row["function"].endswith("total")] == ["Ledger.total"]


def test_a_thread_is_not_taken_for_the_last_one_at_its_address():
    launch("--", interpreter("3.9"), "-BS", BUSY, "requests", 0.3)
    in_threads = {stack: count for stack, count in stacks().items()
                  if "spin" in stack or "t_bootstrap" in stack}
    lost = sum(count for stack, count in in_threads.items() if LOOP in stack)
    assert lost < 0.1 * sum(in_threads.values())


def test_a_subinterpreters_frames_continue_into_their_callers(start):
    target = ready(start(interpreter("3.13"), "-BSc", """if True:
        import _interpreters
        def enter():
            _interpreters.exec(_interpreters.create(), script)
        script = "import os\\ndef inner(): os.write(1, b'ready\\\\n'); os.read(0, 1)\\ninner()"
        enter()"""))
    await_read(target)
    assert [name for name, *_ in pythons_own(dump(target.pid)[target.pid])] == \
        ["inner", "<module>", "enter", "<module>"]


def test_a_greenlets_stack_ends_at_its_start(start):
    target = ready(start(interpreter("stripped"), "-Bc", """if True:
        import greenlet, os
        def inner():
            greenlet.getcurrent().parent.switch()
            os.write(1, b"ready\\n"); os.read(0, 1)
        def begin(depth):
            list(map(begin, [depth - 1])) if depth else child.switch()
        child = greenlet.greenlet(inner)
        begin(3)
        child.switch()"""))
    await_read(target)
    frames = dump(target.pid)[target.pid]
    assert [name for name, *_ in pythons_own(frames)] == ["inner"]
    assert frames[-1][3].startswith("_greenlet.")


def start_embedder(start, linking):
    if linking == "dlopen":
        prefix = Path(python("3.9")).parent.parent
        return start(build("embeds.c", "-rdynamic"), prefix / "lib/libpython3.9.so",
                     env={"PYTHONHOME": str(prefix), "PYTHONDONTWRITEBYTECODE": "1"})
    need("python3.11d")
    return start(build("embeds.c", "-rdynamic", "-no-pie", "-uPyRun_SimpleString",
                       "-l:libpython3.11d.a", "-lm", "-lz", "-l:libexpat.so.1"), env={})


@pytest.mark.parametrize("linking", ["dlopen", "static"])
def test_an_embedded_interpreter_that_starts_after_the_attach_and_starts_again(start, linking):
    target = ready(start_embedder(start, linking))
    recorder = attach(start, target.pid)
    for _ in range(3):  # in the script, finalized, and in the script again
        tell(target)
        ready(target)
    await_read(target)
    wait_for_samples(0, "--metric", "wall", "--focus", "plugin")
    interrupt(recorder)
    order = ["main", "run_script", "<module>", "plugin", "host_callback", "await_step"]

    assert [name for name, *_ in reversed(dump(target.pid)[target.pid])
            if name in order or "Py" in name.removeprefix("PyCFuncPtr")] == order


def test_a_containers_sources_come_from_its_root_also_by_a_relative_name(start):
    Path("view").mkdir()
    Path("view/busy.py").write_text("outside\n" * 200)
    script = "exec(compile(open('busy.py').read(), 'busy.py', 'exec'))"
    outer = ready(start(*unshared("--mount", "--pid", "--fork", "--mount-proc"), "sh", "-c",
                        f"mount -t tmpfs none view && cd view && cp {BUSY} . && "
                        f'exec {interpreter("stripped")} -Sc "{script}" mixed 100'))
    recorder = attach(start, children(outer.pid)[0])
    wait_for_samples(200)
    interrupt(recorder)
    assert "# HOT" in cgattach("report", "--view", "source", "--function", "Ledger.total").stdout
    assert whole_percent() > 99


def test_under_kernel_pythons_threads_are_stopped_unless_native_is_given(start):
    if not kernel_offers(SOFTWARE, CPU_CLOCK, user_only=False):
        pytest.skip("needs permission to sample the kernel with perf_event")
    target = ready(start(interpreter("stripped"), "-BS", BUSY, "for_0", 100))

    record(target.pid, 0.3, "--kernel")
    assert LOOP not in rows() and "spin" in rows()
    assert any("Python's threads were sampled by stops" in note for note in summary()["notes"])
    record(target.pid, 0.3, "--kernel", "--native")
    assert LOOP in rows() and "spin" not in rows()
