"""Julia's methods, named and unwound with no variable set."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import runtimes
from recording import attach, finish, launch, ready, rows, stacks, summary, tell, wait_for_samples
from support import (Processes, cgattach, made_once, marked_line, preloading, report, source_of,
                     wait_until)

SOURCE = str(source_of("methods.jl"))
FEW_DESCRIPTORS = ["prlimit", "--nofile=192"]


def line(mark):
    return marked_line("methods.jl", f"# {mark}")


def dumps_the_wait(target, path):
    path.write_text(cgattach("dump", "-p", target.pid).stdout)
    return "await_line" in path.read_text()


@pytest.fixture(scope="module", params=runtimes.JULIAS)
def recorded(request, tmp_path_factory):
    """The path of a profile of methods.jl, and its dump from before that."""
    def make(directory):
        with Processes() as processes:
            target = ready(processes.start(runtimes.julia(request.param), "--startup-file=no",
                                           "-O1", "-t2", SOURCE))
            wait_until(lambda: dumps_the_wait(target, directory / "dump"), "the task to wait")
            recorder = attach(processes.start, target.pid, "-o", directory / "methods.db",
                              prefix=FEW_DESCRIPTORS)
            tell(target)
            # An exit waits only so long for the names, so the recorder must have caught up.
            wait_for_samples(0, directory / "methods.db", "--metric", "wall",
                             "--focus", "await_last_line")
            tell(target)
            finish(target, status=7)
            finish(recorder)

    directory = made_once(tmp_path_factory, f"julia-{request.param}", make)
    return directory / "methods.db", (directory / "dump").read_text()


@pytest.fixture
def profile(recorded):
    return recorded[0]


def functions(profile, *args):
    return report(profile, "--view", "flat", *args)["rows"]


def paths_under(profile, caller, *args):
    """What CALLER was calling, in each of its stacks."""
    found = [stack.split(";") for stack in stacks(profile, *args)]
    paths = {";".join(frames[frames.index(caller) + 1:]) for frames in found if caller in frames}
    assert paths, f"no stack has {caller}"
    return paths


def callees(profile, caller):
    return {path.split(";")[0] for path in paths_under(profile, caller)}


def test_stacks_are_whole(profile):
    for metric in ("cpu", "wall"):
        numbers = summary(profile, "--metric", metric)
        assert numbers["incomplete_stacks"] <= numbers["samples"] / 100


def test_names_are_clean(profile):
    """The runtime's C has functions such as julia_to_scm_noalloc1."""
    names = [row["function"] for row in functions(profile, "--metric", "wall")
             if not row["module"].startswith("libjulia")]
    unclean = r";$|^(julia|japi1|jfptr|jlplt)_.*\d|\[jit\]|macro expansion|^(\w+\.)*#"
    assert [name for name in names if re.search(unclean, name)] == []


@pytest.mark.parametrize("name", ["A.work", "B.work", "A.small", "B.small", "A.Inner.keyed",
                                  "A.shuffle"])
def test_method_is_one_function_with_its_module_and_line(profile, name):
    found = [(row["module"], row["file"], row["line"]) for row in functions(profile)
             if row["function"] == name]
    assert found == [(name.rpartition(".")[0], SOURCE, line(name))]


@pytest.mark.parametrize("name", ["A.-", "A.Root"])
def test_extensions_and_constructors_are_each_one_function(profile, name):
    """Their tables are not their module's. The first of each is inlined only here and there."""
    found = [(row["module"], row["file"], row["line"]) for row in functions(profile)
             if row["function"] == name]
    assert sorted(found) == [("A", SOURCE, line(f"{which} {name}")) for which in ("one", "other")]


def test_caller_calls_its_julia_callee(profile):
    assert {"A.work", "B.work"} <= callees(profile, "namesakes")
    assert {"A.small", "B.small"} <= callees(profile, "inlining")
    assert "A.Inner.keyed" in callees(profile, "keywords") - callees(profile, "A.Inner.keyed")
    splats = paths_under(profile, "splatting")
    assert any("B.work" in path for path in splats)
    assert not any(re.search(r"jl_.*B\.work", path) for path in splats)
    assert any(re.search(r"jl_f_.*B\.work", path)
               for path in paths_under(profile, "splatting", "--native"))


def test_dispatch_and_compilation_are_told(profile):
    assert "[dynamic dispatch]" in callees(profile, "dispatching")
    assert any("llvm::" in path for path in paths_under(profile, "[compilation]"))


def test_lines_are_the_users(profile):
    found = {(row["function"], row["line"])
             for row in report(profile, "--view", "lines")["rows"]
             if row["file"] == SOURCE}
    assert {("A.work", line("in A.work")), ("A.small", line("in A.small")),
            ("top-level scope", line("interpreted")), ("top-level scope", line("timed")),
            ("top-level scope", line("synchronised")),
            ("top-level scope", line("compiled at the top"))} <= found
    assert max(number for _, number in found) <= len(Path(SOURCE).read_text().splitlines())
    assert line("in the loop") in {number for _, number in found}
    assert "B.small" in callees(profile, "top-level scope")


@pytest.mark.parametrize("callee, mark", [("keywords", "assigned"),
                                          ("@slow_to_expand", "expanded")])
def test_statement_whose_code_lacks_its_line_gets_it(profile, callee, mark):
    found = report(profile, "--view", "lines", "--metric", "wall", "--focus", callee)["rows"]
    assert ("top-level scope", SOURCE, line(mark)) in {
        (row["function"], row["file"], row["line"]) for row in found}


def test_images_are_named_and_have_source(profile):
    found = functions(profile)
    parser = max((row for row in found if "/JuliaSyntax/" in row["file"]),
                 key=lambda row: row["total"])
    assert parser["module"] == "Base" and parser["function"].startswith("Base.")
    assert any(row["module"] == "Test" and row["file"].endswith("/Test/src/Test.jl")
               for row in found)
    assert "sqrt_llvm(x)" in cgattach("report", profile, "--view", "source", "--function",
                                      "Base:sqrt").stdout


def test_compiled_code_has_its_instructions(profile):
    listing = cgattach("report", profile, "--view", "asm", "--function", "B.work").stdout
    assert "sqrtsd" in listing and "x = sqrt(x + 2)" in listing


def test_modules_are_julias(profile):
    modules = rows(profile, "--view", "modules", key="module")
    assert {"A", "A.Inner", "B", "Main", "Base"} <= set(modules)
    assert [row["function"] for row in functions(profile)
            if row["module"] in ("[jit]", "sys.so") and not row["function"].endswith("@plt")] == []
    assert {row["module"] for row in functions(profile, "--module", "Base")} == {"Base"}


@pytest.mark.parametrize("function", ["in_async", "in_spawn", "in_threads"])
def test_tasks_are_followed_to_their_start(profile, function):
    found = [stack for stack in stacks(profile, "--native") if f";{function};" in stack]
    assert found and all(stack.startswith("start_task;") for stack in found)


def test_thread_at_a_safepoint_has_its_callers(profile):
    found = [stack for stack in stacks(profile, "--metric", "wall", "--native")
             if "at_safepoints" in stack and "segv_handler" in stack]
    assert found and all(stack.startswith("start_task;") for stack in found)


def test_objects_take_no_descriptors(profile):
    """The recorder may have 192, of which libraries take dozens and 64 are left free."""
    assert len([row for row in functions(profile) if re.match(r"many\d", row["function"])]) > 20
    assert not re.search("descriptors|generated code", str(summary(profile)["notes"]))


def test_code_compiled_just_before_the_exit_is_named(profile):
    assert "A.small" in callees(profile, "last_of_all")


BESIDE_AN_EXIT = """
import os, signal, subprocess, sys, time
julia = subprocess.Popen([sys.argv[1], "--startup-file=no", "-e",
                          "Libc.systemsleep(0.1); ccall(:_exit, Cvoid, (Cint,), 7)"])
def is_at_exit_stop():
    status = open(f"/proc/{julia.pid}/stat").read().rpartition(")")[2].split()
    return status[0] == "t" and open(f"/proc/{julia.pid}/syscall").read().startswith("231 ")
while not is_at_exit_stop() and not os.waitid(os.P_PID, julia.pid,
                                              os.WEXITED | os.WNOHANG | os.WNOWAIT):
    time.sleep(0.001)
signal.signal(signal.SIGUSR1, lambda *_: None)
signal.raise_signal(signal.SIGUSR1)  # which only the tracer can let through
print(is_at_exit_stop())
os.unlink("gate")
print(julia.wait())
"""


@pytest.mark.parametrize("options", [[], ["--stop-all"]], ids=["default", "stop-all"])
def test_exit_waits_for_names_and_holds_up_nobody_else(options):
    Path("gate").touch()
    done = launch("--children", *options, "--", "env", "-u", "LD_PRELOAD", sys.executable, "-ISc",
                  BESIDE_AN_EXIT, runtimes.julia("1.10"), rate=100,
                  env=preloading("gated_collector.c"))
    assert done.stdout.split()[:2] == ["True", "7"]


def test_dump(recorded):
    assert re.search(rf"await_line.*methods\.jl:{line('waits')}  \(Main\b", recorded[1])
    assert "start_thread" not in recorded[1] and "Base.include" not in recorded[1]


def test_merged_profile_has_the_same_functions(profile):
    cgattach("merge", "-o", "sum.db", profile)
    before, after = (sorted((row["function"], row["module"], row["line"], row["total_samples"])
                            for row in functions(path) if row["file"] == SOURCE)
                     for path in (profile, "sum.db"))
    assert before == after


CPU_CLOCK = """
cpu() = (now = zeros(Int, 2); ccall(:clock_gettime, Cint, (Cint, Ptr{Int}), 3, now);
         now[1] + now[2] / 1e9)
macro cpu(code) :(let began = cpu(); $(esc(code)); cpu() - began; end) end
"""


@pytest.mark.alone
def test_shares_agree_with_the_stopwatch():
    """The stopwatch becomes the thread's CPU clock, which other programs do not move."""
    program = source_of("work.jl").read_text()
    Path("work.jl").write_text(CPU_CLOCK + program.replace("@elapsed", "@cpu")
                               .replace("time()", "cpu()"))
    output = launch("--", "env", "SETUP=0", runtimes.julia("1.12"), "--startup-file=no",
                    "work.jl", 3, rate=2000).stdout
    timed = map(float, re.search(r"=\[(.*)\]", output)[1].split(","))
    found = rows("--focus", "step!")
    for name, share in zip(["Physics.unstable_sum", "Physics.fib", "Store.churn", "Store.tight"],
                           timed):
        assert found[name]["total_pct"] == pytest.approx(share, abs=3)


def test_unknown_version_gets_native_frames_and_a_note():
    """The version is told by the name of the compiler's file, so this is 1.10 under another."""
    real = Path(runtimes.julia("1.10")).resolve().parents[1]
    Path("bin").mkdir()
    shutil.copy(real / "bin/julia", "bin")
    Path("lib/julia").mkdir(parents=True)
    for path in [*real.glob("lib/*.so*"), *real.glob("lib/julia/*")]:
        link = path.relative_to(real)
        if path.name == "libjulia-codegen.so.1.10":
            link.symlink_to(Path(shutil.copy(path, "libjulia-codegen.so.1.11.0")).resolve())
        elif path.name.startswith("libjulia.so"):
            shutil.copy(path, link, follow_symlinks=False)
        else:
            link.symlink_to(path)
    Path("share").symlink_to(real / "share")
    # An allocation on a task's stack has the probes ask the runtime about its tasks.
    launch("--alloc", "--", "bin/julia", "--startup-file=no", "-e",
           "Libc.systemsleep(0.2); wait(@async Libc.free(Libc.malloc(1 << 22)))")
    assert "This version of Julia cannot be read" in str(summary()["notes"])
    names = rows("--metric", "wall", "--native")
    assert "jl_repl_entrypoint" in names and "Base._start" not in names
