"""Names, lines, machine code and unwind tables of generated code, from jit-PID.dump."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from recording import children, launch, ready, record, rows, share, stacks, whole_percent
from support import build, cgattach, need, report
from symbolizing import in_container


def dump(*args, writing="flushed", options=()):
    return launch(*options, "--", build("dumping.c"), *args, env={**os.environ, "WRITING": writing})


def named_percent(*args):
    """How much of the generated code's time has a name. No name may be wrong."""
    named = unnamed = 0
    for stack, cost in stacks("--module", "[[]jit]", *args).items():
        caller, name = stack.replace(";run;", ";").split(";")[-2:]
        assert name == "[jit]" or caller in ("run_" + name, "[incomplete]"), stack
        named += cost * (name != "[jit]")
        unnamed += cost * (name == "[jit]")
    return 100 * named / (named + unnamed)


@pytest.mark.parametrize("bias", [0, 64])
def test_names_lines_and_code(bias):
    Path("script.txt").write_text("enter\nloop\nleave\n")
    assert "generated code" not in dump("lines", 0.2, bias).stderr
    assert share("alpha") > 85 and named_percent() == 100
    hottest = report("--view", "lines")["rows"][0]
    assert (Path(hottest["file"]).name, hottest["line"]) == ("script.txt", 2)
    assert rows("--view", "modules", key="module")["[jit]"]["symbols"] == "jitdump"
    listing = cgattach("report", "--view", "asm", "--function", "alpha").stdout
    assert re.search(r"enter.*push.*loop.*dec.*jne.*leave.*ret", listing, re.S), listing
    assert "not in the profile" not in listing and "no source" not in listing


@pytest.mark.parametrize("writing, options", [
    ("flushed", []), ("buffered", []), ("flushed", ["--unwind", "live"])])
def test_address_that_changes_hands_every_few_samples(writing, options):
    dump("reuse", 0.4, 100, writing=writing, options=options)
    assert named_percent() > 95 and min(share("alpha"), share("beta")) > 30


def test_code_at_a_reused_address_has_only_its_own_cost():
    dump("reuse", 0.2, 2)
    for name in ("alpha", "beta"):
        listing = report("--view", "asm", "--function", name)["rows"]
        loop = [row for row in listing if re.match(r"\s*(dec|jne)", row["instruction"])]
        assert len(loop) == 4 and sum(row["self_pct"] for row in loop) > 0.9 * share(name)


def test_records_without_a_usable_clock_go_by_their_order():
    dump("reuse", 0.8, 1, writing="untimed")
    assert named_percent() > 50 and share("alpha") > 0 and share("beta") > 0


def test_records_that_come_only_at_the_exit():
    dump("apart", 0.2, writing="withheld")
    assert named_percent() == 100
    dump("reuse", 0.2, 1, writing="withheld")
    named_percent()


def test_moved_code():
    dump("move", 0.4)
    assert named_percent("--focus", "run_alpha") == named_percent("--focus", "run_beta") == 100
    assert named_percent("--focus", "run_unnamed") == 0


def test_child_keeps_the_code_that_it_was_forked_with():
    dump("forks", 0.4, options=["--children"])
    assert named_percent() == 100 and min(share("alpha"), share("beta")) > 30


def test_hundreds_of_thousands_of_functions():
    dump("many", 0.2, 300_000, writing="buffered")
    assert named_percent() > 95


@pytest.mark.parametrize("deletes", [0, 1])
def test_attach_finds_records_that_wait_in_the_writers_buffer(start, deletes):
    target = start(build("dumping.c"), "serve", 0, deletes,
                   env={**os.environ, "WRITING": "buffered"})
    ready(target)
    record(target.pid, 0.2)
    assert named_percent() == 100
    assert [path.stat().st_size for path in Path().glob("*.dump")] == [0] * (1 - deletes)


def test_file_inside_a_container(start):
    shutil.copy(build("dumping.c"), "dumping")
    script = "mount -t tmpfs none /mnt; cd /mnt; exec $OLDPWD/dumping serve"
    target = start(*in_container(), "sh", "-ec", script)
    ready(target)
    record(children(target.pid)[0], 0.2)
    assert named_percent() == 100


def test_merged_profiles_join_generated_code_by_name():
    for name in ("a.cgp", "b.cgp"):
        dump("apart", 0.1, options=["-o", name])
    cgattach("merge", "-o", "sum.cgp", "a.cgp", "b.cgp")
    assert share("alpha", "sum.cgp") > 30
    listing = cgattach("report", "--view", "asm", "--function", "alpha", "sum.cgp").stdout
    assert "not in the profile" in listing and "decq" not in listing


def percent_called_by(mode):
    """How much of alpha's time is in whole stacks. None may have a wrong caller."""
    found = Counter()
    for stack, cost in stacks("--focus", "alpha").items():
        found[stack.partition(";alpha")[0]] += cost
    incomplete = found.pop("[incomplete]", 0)
    for callers in found:
        assert re.fullmatch(f"_start;.*;main;run_mode;{mode};run_trapping;run_alpha;run", callers)
    return 100 - 100 * incomplete / (incomplete + sum(found.values()))


def test_unwind_table():
    dump("frameless", 0.1, 0)
    assert percent_called_by("frameless") < 10
    dump("frameless", 0.2, 1)
    assert percent_called_by("frameless") > 99


def test_unwind_table_in_live_walks():
    """These do without the file until the collector has first read it."""
    dump("frameless", 0.5, 1, options=["--unwind", "live"])
    assert percent_called_by("frameless") > 0


@pytest.mark.parametrize("table", range(4))
def test_wrong_unwind_table_spoils_no_stack(table):
    dump("wrong_table", 0.1, table)
    assert percent_called_by("wrong_table") > 95


def test_node():
    need("node")
    Path("hot.js").write_text("""
        function spin(n) {
            let sum = 0;
            for (let i = 0; i < n; i++) sum += Math.sqrt(i) % 7;
            return sum;
        }
        while (process.cpuUsage().user < 700000) spin(100000);""")
    launch("--", "node", "--perf-prof", "--perf-prof-unwinding-info", "--no-turbo-inlining",
           "hot.js")
    assert share("spin") > 50 and whole_percent() > 95
    hottest = next(row for row in report("--view", "lines")["rows"] if row["function"] == "spin")
    assert (Path(hottest["file"]).name, hottest["line"]) == ("hot.js", 4)
