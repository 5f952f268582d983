"""Probes on Julia's functions."""

import re
import signal

import pytest

import runtimes
from probing import call_rows, counts, each, line_visits, mappings, patched_modules, script
from recording import (attach, finish, interrupt, launch, read_line, ready, status_field,
                       wait_for_work)
from support import CGATTACH, cgattach, marked_line, report, source_of, wait_until


def command(version):
    return [runtimes.julia(version), "--startup-file=no", "--threads=3", source_of("probed.jl")]


def ask(target, line):
    target.stdin.write(script(line))
    target.stdin.flush()
    return read_line(target.stdout)


def fib_calls(n):
    return 1 if n < 2 else 1 + fib_calls(n - 1) + fib_calls(n - 2)


def generated_code(pid):
    """The bytes of each mapping into which Julia compiles."""
    found = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for extent, permissions, _, path in mappings(pid):
            if permissions == "r-xp" and not path:
                low, high = (int(word, 16) for word in extent.split("-"))
                memory.seek(low)
                found[low] = memory.read(high - low)
    return found


def assert_unchanged(pid, code):
    """Julia may have compiled more, but only into bytes that were blank."""
    now = generated_code(pid)
    assert not any(piece.startswith(b"cgattach") for piece in now.values())
    assert all(now[low].startswith(piece.rstrip(b"\0")) for low, piece in code.items())
    assert not patched_modules(pid)


@pytest.mark.parametrize("version", runtimes.JULIAS)
def test_launch_counts_and_times_from_the_first_call(version):
    orders = script("Shop.fib(20)", "Shop.fib(12.0)", "Shop.arguments(100)", "Shop.total(700)",
                    "Shop.failures(100)", "Shop.overflows()", "Shop.layered(50)",
                    "Shop.naps(20, 5)", "Shop.failing_tasks(9000)", "using Base64",
                    'foreach(_ -> Base.invokelatest(base64encode, "x"), 1:7)')
    done = launch(*each("--time", "Shop:fib", "Shop:choose", "Shop:risky", "Shop:endless",
                        "Shop:layered", "Shop:nap"),
                  *each("--count", "Shop:keyword", "Shop:dispatched", "Shop:opt*",
                        "Shop:defaulted", "Shop:Basket", "Base64:base64encode", "Base:_start"),
                  "--lines", "Shop:total", "--", *command(version), input=orders, rate=50)
    answers = done.stdout.splitlines()
    assert answers[1:3] == ["6765", "144.0"] and answers[4:7] == ["11300", "50", "true"]
    assert "so far" not in done.stderr and "constant folding" in done.stderr
    rows = call_rows()
    found = counts()
    assert found.pop("Shop.endless") > 10000 and found.pop("Base64.base64encode") >= 7
    assert found == {"Shop.fib": fib_calls(20) + fib_calls(12), "Shop.keyword": 200,
                     "Shop.dispatched": 100, "Shop.optional": 200, "Shop.total": 1,
                     "Shop.choose": 700, "Shop.risky": 9100, "Shop.layered": 2, "Shop.nap": 100,
                     "Shop.defaulted": 100, "Shop.Basket": 100, "Base._start": 1}
    assert not any(row["partial"] for row in rows.values())
    for name in ["Shop.fib", "Shop.choose", "Shop.layered", "Shop.nap"]:
        assert rows[name]["timed_calls"] == found[name]
    assert rows["Shop.risky"]["timed_calls"] == 4550
    assert rows["Shop.layered"]["inclusive_s"] == pytest.approx(rows["Shop.layered"]["max_s"])
    assert "Shop.layered" in {row["function"] for row in report("--view", "slow-calls")["rows"]}
    inside, around = (int(word) / 1e9 for word in answers[8].split())
    assert inside * 0.99 < rows["Shop.nap"]["inclusive_s"] < around * 1.01
    visits = line_visits("probed.jl")
    assert visits[marked_line("probed.jl", "# LOOP")] >= 700
    assert visits[marked_line("probed.jl", "# END")] == 1


@pytest.mark.safety
def test_attach_leaves_the_process_as_it_was(start):
    target = ready(start(*command("1.12")))
    assert ask(target, "Shop.total(700), Shop.churn()") == "(11300, true)"
    wait_for_work(target.pid, 0.3)
    assert ask(target, "Shop.busy[] = false") == "false"
    code = generated_code(target.pid)
    ask(target, "Shop.churn()")

    # A killed recorder leaves its probes, and a hook at which the compiler would wait for it.
    probes = each("--time", "Shop:fib", "Shop:choose", "Shop:total", "Shop:optional")
    recorder = attach(start, target.pid, *probes, rate=200)
    assert ask(target, "Shop.optional(1.0) > 0") == "true"
    finish(recorder, signal.SIGKILL, status=-signal.SIGKILL)
    assert ask(target, "Shop.fib(Int32(10)), Shop.total(700)") == "(55, 11300)"

    recorder = attach(start, target.pid, *probes, rate=200)
    ask(target, "Shop.arguments(10)")
    cgattach("ctl", recorder.pid, "pause")
    ask(target, "Shop.arguments(1000)")
    cgattach("ctl", recorder.pid, "resume")
    ask(target, "Shop.arguments(10); Shop.optional(0x01, 0x02); GC.gc()")
    interrupt(recorder)
    rows = call_rows()
    assert rows["Shop.optional"]["calls"] == 41 and not rows["Shop.optional"]["partial"]
    assert_unchanged(target.pid, code)
    assert ask(target, "Shop.busy[] = false; Shop.total(700)") == "11300"
    finish(target)


def stall(target):
    """Returns once a thread waits in Shop.poll for a collection, which more input will end."""
    tid = ask(target, "Shop.stall()")
    wait_until(lambda: status_field(tid, "State") == "S", "the thread to wait")


def end_stall(target):
    assert ask(target, "nothing") == "true" and read_line(target.stdout) == "nothing"


@pytest.mark.safety
def test_probes_go_in_and_out_during_a_collection(start):
    target = ready(start(*command("1.10")))
    stall(target)
    code = generated_code(target.pid)
    recorder = attach(start, target.pid, "--time", "Shop:poll", "--alloc", rate=50)
    end_stall(target)
    stall(target)
    assert "Skipped" not in interrupt(recorder)
    assert counts() == {"Shop.poll": 1}
    assert_unchanged(target.pid, code)
    end_stall(target)
    finish(target)


def test_phases_by_plain_names():
    orders = script("Shop.fib(10)", "Shop.total(0)", "Shop.fib(11)", "Shop.failures(1)",
                    "Shop.fib(12)")
    done = launch("--start-at", "total", "--stop-at", "Shop.risky", "--count", "fib",
                  "--count", "Shop.vanishes", "--count", "Shop.totals", "--", *command("1.12"),
                  input=orders, rate=20, status=125)
    assert counts() == {"Shop.fib": fib_calls(11)}
    assert re.search(r"no function matches 'Shop.vanishes'.*inlined", done.stderr)


def test_browser_probes_every_specialisation(terminal, start):
    target = ready(start(*command("1.10")))
    ask(target, "Shop.fib(1), Shop.fib(1.0)")
    terminal.start(CGATTACH, "-p", target.pid)
    terminal.wait_for("RECORDING")
    ask(target, "Shop.fib(39)")
    terminal.expect("2", "Shop.fib")
    terminal.type("/Shop.fib\r")
    terminal.expect("P", "Counting and timing Shop.fib")
    ask(target, "Shop.fib(5), Shop.fib(5.0), Shop.fib(5f0)")
    terminal.expect("8", f"≥{3 * fib_calls(5)} .*Shop.fib")
    terminal.expect("P", "Stopped counting and timing Shop.fib")
    assert not any("julia" in name for name in patched_modules(target.pid))


def test_python_function_is_refused(start):
    target = ready(start(runtimes.python("3.12"), "-uc",
                         "def handle_order(): print('ready'); input()\nhandle_order()"))
    refusal = cgattach("--no-tui", "--count", "handle_order", "-p", target.pid, status=125)
    assert "A Python function cannot have a probe, since it is interpreted" in refusal.stderr
    assert not patched_modules(target.pid)
