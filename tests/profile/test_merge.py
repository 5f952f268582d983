"""cgattach merge."""

import contextlib
import itertools
import os
import resource
import shutil
import signal
import sqlite3
from collections import Counter
from pathlib import Path

import pytest

from profiles import BLOCKED, MS, MUTEX, Builder, contention, machine_code, server, shop
from support import build, cgattach, report

STARTS = itertools.count(1)


def save(*builders):
    """Each is a recording of its own. Returns their files: a.cgp, b.cgp and so on."""
    paths = [f"{letter}.cgp" for letter, _ in zip("abcdefghijklmnopqrstuvwxyz", builders)]
    for path, builder in zip(paths, builders):
        builder.fields.setdefault("started_us", next(STARTS))
        builder.write(path)
    return paths


def merge(*paths, out="cgattach.cgp"):
    return cgattach("merge", *paths, "-o", out).stderr


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(sql).fetchall()


def sums(paths, *options):
    costs = Counter()
    for row in (row for path in paths for row in report(path, *options)["rows"]):
        place = tuple(row.get(key) for key in ("function", "module", "file", "line", "address"))
        for column in ("self", "total", "self_samples", "total_samples"):
            costs[*place, column] += row[column]
    return dict(costs)


def assert_adds_up(paths, *options):
    expected = sums(paths, *options)
    assert any(expected.values())
    assert sums(["cgattach.cgp"], *options) == pytest.approx(expected, abs=1e-9)


def costs(*options, by):
    return {tuple(row[key] for key in by): row["total_samples"]
            for row in report(*options)["rows"] if row["total_samples"]}


def test_totals_are_the_sums_of_the_reports():
    paths = save(shop(), contention(), shop(), server())
    assert merge(*paths).endswith("cgattach: merged 4 recordings into cgattach.cgp\n")
    for metric, view in itertools.product(["cpu", "wait", "wall"], ["flat", "lines"]):
        assert_adds_up(paths, "--metric", metric, "--view", view)
    assert_adds_up(paths, "--mine", "--thread", "app")


def test_the_parts_of_a_real_recording():
    cgattach("--rotate", "0.25", "--", build("store.cpp"), 1)
    parts = sorted(Path().glob("cgattach.0*.cgp"))[:3]
    merge(*parts)
    assert report()["summary"]["merged"] == 3
    assert_adds_up(parts, "--metric", "wall", "--view", "lines")
    for view in ("source", "asm"):
        assert_adds_up(parts, "--view", view, "--function", "Catalog::price_basket")


def test_the_summary():
    first = shop(started_us=7, offset_ns=5, ticks=900, missed_ticks=100, held_max_ns=MS, stops=1,
                 mode="snapshot", ending="exited with status 0")
    second = shop(started_us=3, held_max_ns=3 * MS, stops=2, finished=0, mode="live",
                  command="./app -v", ending="was killed by signal 11 (SIGSEGV)")
    for builder, pid in [(first, 12), (second, 345)]:
        builder.add("note", f"No map for {pid}.")
    said = merge(*save(first, second))
    assert "b.cgp is unfinished" in said and "'snapshot' in a.cgp and 'live' in b.cgp" in said
    summary = report()["summary"]
    expected = dict(merged=2, duration_s=2, rate_requested_hz=1000, rate_achieved_hz=950, stops=3,
                    missed_ticks=100, held_max_s=0.003, finished=False, started_unix_s=3e-6,
                    offset_s=0, threads=2, command="./app (and others)",
                    ending="ended in different ways")
    assert {name: summary[name] for name in expected} == expected
    assert summary["notes"][0].startswith("Not every recording was finished")
    assert summary["notes"][1:] == ["No map for 12. (first in a.cgp)",
                                    "A target was killed by signal 11 (SIGSEGV). (first in b.cgp)"]
    assert "2 thread names\n2 recordings merged: 2.00 s, rate 950" in cgattach("report").stdout
    assert report("a.cgp")["summary"]["merged"] == 0
    merge("cgattach.cgp", out="again.cgp")
    assert report("again.cgp")["summary"] == summary


def host(n):
    """The same work, with all the numbers that differ from run to run."""
    b = Builder()
    worker = b.thread(500 + n, "worker", 500 + n, "db")
    for wait in [("futex", f"0x7f{n}0", "lock", n, MUTEX), ("futex", f"0x55{n}0", "", n, MUTEX),
                 ("read", f"pipe:[{n}]"), ("read", f"socket:[1{n}]"), ("fsync", "/var/db"),
                 ("read", f"socket:[2{n}]", f"tcp 10.0.0.{n}:4000{n} -> 10.1.0.{n}:5432"),
                 ("read", f"socket:[3{n}]", f"tcp [::{n}]:80 -> [::9]:5000{n}"),
                 ("read", f"socket:[4{n}]", "unix /run/db")]:
        b.sample(["wait"], 1, BLOCKED, worker, wait)
    generated = b.function("JS:render", module=b.module("[jit]", build_id=""))
    library = b.function("work", module=b.module(f"/release{n}/libwork.so"))
    return b.sample([b.at((generated, 0), address=0x1000 * n), b.at((library, 0), address=0x1000)])


def test_what_differs_in_every_run_is_joined():
    paths = save(*map(host, range(1, 5)))
    merge(paths[0], out="one.cgp")
    merge(*paths[:2], out="two.cgp")
    merge("two.cgp", *paths[2:])
    for table in ("modules", "locations", "stacks", "processes", "threads", "waits", "samples"):
        count = f"SELECT count(*) FROM {table}"
        assert query("cgattach.cgp", count) == query("one.cgp", count)
    assert costs("--view", "wait-objects", by=["kind", "object"]) == dict.fromkeys([
        ("mutex", "lock"), ("mutex", "(any without a name)"), ("pipe", "pipe:[*]"),
        ("file", "/var/db"), ("socket", "socket:[*]"), ("socket", "tcp * -> *:5432"),
        ("socket", "tcp *:80 -> *"), ("socket", "unix /run/db")], 4)
    assert costs("--view", "threads", "--metric", "wall", by=["process", "name", "tid"]) == {
        ("app", "app", 0): 4, ("db", "worker", 0): 32}


def version(build_id, text, code, samples):
    """A function of two instructions, all of whose cost is at the first, on line 2."""
    b = Builder(build_id)
    work = b.function("work", b.file("/src/work.c", text and f"void work()\n{text}\n}}\n"), 1)
    b.code(work, 0x1000, (code, (work, 2)), ("c3", (work, 3)))
    return b.sample([b.at((work, 2), address=0x1000)], samples)


@pytest.mark.parametrize("ids, message", [
    (["aa", "bb"], "app is build aa in a.cgp and bb in b.cgp"),
    (["", ""], "app has different code in a.cgp and b.cgp")])
def test_two_builds_share_functions_but_not_instructions_or_changed_lines(ids, message):
    said = merge(*save(version(ids[0], "{ n++;", "ffc0", 1), version(ids[1], "{ n--;", "ffc8", 10),
                       version(ids[0], "{ n++;", "ffc0", 100)))
    assert message in said and "/src/work.c has different text in a.cgp and b.cgp" in said
    for _ in range(2):
        assert costs(by=["function"]) == {("work",): 111}
        assert costs("--view", "asm", "--function", "work", by=["instruction", "file"]) == {
            ("incl    %eax", "/src/work.c"): 101, ("decl    %eax", "/src/work.c (version 2)"): 10}
        assert costs("--view", "source", "--function", "work", by=["source"]) == {
            ("{ n++;",): 101, ("{ n--;",): 10}
        os.rename("cgattach.cgp", "once.cgp")
        merge("once.cgp")


def test_a_later_version_of_a_source_is_listed_from_its_declaration():
    merge(*save(version("aa", "{ n++;", "ffc0", 1), version("bb", "{ n--;", "ffc8", 10)))
    rows = report("--view", "source", "--function", "work")["rows"]
    assert [row["source"] for row in rows] == ["void work()", "{ n--;", "}", "{ n++;"]


def test_builds_of_one_text_share_lines():
    merge(*save(version("aa", "{ n++;", "ffc0", 1), version("bb", "{ n++;", "83c001", 10)))
    assert costs("--view", "lines", by=["file", "line"]) == {("/src/work.c", 2): 11}
    listing = cgattach("report", "--view", "asm", "--function", "work").stdout
    assert "Note: Several builds of app are merged." in listing
    assert "work (build aa):" in listing and "work (build bb):" in listing


def test_text_is_lent_only_within_a_build():
    paths = save(version("aa", None, "ffc0", 1), version("aa", "{ n++;", "ffc0", 10),
                 version("bb", None, "ffc8", 100))
    for order in itertools.permutations(paths):
        merge(*order)
        assert costs("--view", "source", "--function", "work", by=["source"]) == {
            ("{ n++;",): 11, (None,): 100}


def test_code_without_a_name_is_not_joined_across_builds():
    merge(*save(*(Builder(build_id).sample(["app+0x10"]) for build_id in ("aa", "bb"))))
    assert [row["total_samples"] for row in report()["rows"]] == [1, 1]


def test_equal_builds_share_their_code():
    paths = save(machine_code(), machine_code())
    assert "different" not in merge(*paths)
    assert_adds_up(paths, "--view", "asm", "--function", "sum")
    assert costs("--view", "asm", "--function", "square", by=["address"]) == {("0x2000",): 1000}
    assert query("cgattach.cgp", "PRAGMA user_version") == [(2,)]


def test_what_needs_time_order_is_refused():
    merge(*save(server(), contention()))
    for words in ["report --view stalls", "report --view holders", "report --from 1", "view --to 1",
                  "export --format folded --to 1"]:
        result = cgattach(*words.split(), status=125)
        assert result.stdout == "" and "no time order" in result.stderr


def test_the_browser(terminal):
    merge(*save(server(), contention()))
    terminal.view().wait_for("no time order, so stalls")
    terminal.expect("5", "Functions by self cost")
    terminal.expect("6", r"no time order\. Open one")
    terminal.expect("Space z Enter Right 7 /", "By object")
    terminal.type("cache_lock\r")
    terminal.expect("Enter", "no time order, so holders")
    terminal.expect("Escape 2 t", r"\[ \] app")
    terminal.expect("Enter", "--thread app")
    terminal.type(":--from 1\r")
    terminal.wait_for("--from: A merged profile has no time order")


@pytest.mark.parametrize("words, cause", [
    ("a.cgp b.cgp", "needs -o OUT"),
    ("-o out.cgp", "needs profiles"),
    ("a.cgp -o -", "regular file"),
    ("a.cgp -o nowhere/out.cgp", "cannot write nowhere/out.cgp: No such file"),
    ("a.cgp missing.cgp -o out.cgp", "cannot read missing.cgp"),
    ("a.cgp cut.cgp b.cgp -o out.cgp", "cut.cgp is cut short"),
    ("a.cgp c.cgp -o out.cgp", "a.cgp was sampled at 1000 Hz and c.cgp at 500 Hz"),
    ("a.cgp b.cgp a.cgp -o out.cgp", "a.cgp is given twice"),
    ("a.cgp copy.cgp -o out.cgp", "a.cgp and copy.cgp hold the same recording"),
    ("a.cgp out.cgp -o new.cgp", "a.cgp and out.cgp hold the same recording"),
    ("out.cgp b.cgp -o ./out.cgp", "one of the profiles to merge"),
    ("out.cgp.old b.cgp -o out.cgp", "would replace out.cgp.old")])
def test_bad_input_changes_nothing(words, cause):
    save(shop(), shop(), shop(interval_ns=2 * MS))
    merge("a.cgp", out="out.cgp")
    for copy in ("copy.cgp", "cut.cgp", "out.cgp.old"):
        shutil.copy("a.cgp", copy)
    os.truncate("cut.cgp", 5000)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (line,) = cgattach("merge", *words.split(), status=125).stderr.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_out_is_replaced_only_by_a_whole_profile():
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    paths = save(shop(), shop())
    shop(command="earlier").write("out")
    earlier = Path("out").read_bytes()
    failed = cgattach("merge", *paths, "-o", "out", status=125, preexec_fn=little_room)
    assert "cannot write out: File too large" in failed.stderr
    assert sorted(os.listdir()) == [*paths, "out"] and Path("out").read_bytes() == earlier
    os.rename(paths[1], "-b.cgp")
    cgattach("merge", "-o", "out", paths[0], "--", "-b.cgp")
    assert Path("out.old").read_bytes() == earlier and report("out")["summary"]["total"] == 2
