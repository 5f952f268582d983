"""pprof, speedscope and callgrind exports, as their real readers see them."""

import gzip
import os
import pty
import random
import re
import subprocess
from pathlib import Path

import pytest

from export_readers import (CALLGRIND_ROOT, READERS, annotate, export, load_speedscope, pprof, read,
                            read_callgrind, read_pprof)
from profiles import BLOCKED, INCOMPLETE, MS, RUNNABLE, RUNNING, Builder, server, shop
from recording import launch
from support import CGATTACH, TIMEOUT_S, build, cgattach, report

every_format = pytest.mark.parametrize("kind", READERS)
MINOR = "[below threshold]"


def reported(*args):
    """What a reader should find."""
    document = report(*args)
    return (round(document["summary"]["total"] * 1e9),
            {row["function"]: (round(row["self"] * 1e9), round(row["total"] * 1e9))
             for row in document["rows"] if row["total"]})


def tangle():
    """Random stacks: recursion of every kind, inlining, system code, lines from other files, and
    functions that are outermost in one stack and called in another."""
    b, rng = Builder(), random.Random(1)
    libc, header = b.module("/lib/libc.so.6"), b.file("/usr/include/c++/12/vector")
    source, included = b.file("/src/app.c"), b.file("/src/cases.inc")
    own = [b.function(f"own{n}", source, 10 * n + 1) for n in range(8)]
    system = [b.function(f"std::inlined{n}", header, n + 1) for n in range(3)]
    library = [b.at((b.function(f"libc{n}", module=libc), 0)) for n in range(3)]
    locations = [b.at(*((function, rng.randrange(1, 99)) for function in
                        rng.choices(own + system, k=rng.randint(1, 3)))) for _ in range(20)]
    locations += [*library, b.intern("location", b.app, (own[0], included, 7)),
                  b.intern("location", b.app, (own[1], header, 8))]
    threads = [0, b.thread(101, "worker"), b.thread(200, "helper", 200, "child")]
    for _ in range(150):
        stack = [INCOMPLETE] * (rng.random() < 0.1) + rng.choices(locations, k=rng.randint(1, 6))
        state, count = rng.choice([RUNNING, RUNNING, RUNNABLE, BLOCKED]), rng.randint(1, 9)
        b.sample(stack, count, state, rng.choice(threads),
                 cpu_ns=rng.randint(1, count * MS) * (state == RUNNING))
    return b.sample(library, 5).sample([INCOMPLETE, *library], 3)


@every_format
@pytest.mark.parametrize("filters", [
    "", "--metric wait", "--metric wall --thread worker", "--focus own1 --ignore own2",
    "--from 20.5ms --to 150.25ms", "--no-inline", "--mine", "--mine --no-inline --metric wall",
    "--mine --module libc*"])
def test_totals_are_those_of_the_report(kind, filters):
    tangle().write()
    whole, functions = expected = reported(*filters.split())
    assert whole > 0 and len(functions) > 3
    found = read(kind, *filters.split())
    if "--module" in filters:  # the report lists only that module's rows
        found = found[0], {name: costs for name, costs in found[1].items() if name in functions}
    assert found == expected


@every_format
@pytest.mark.parametrize("filters", ["--min-percent 40", "--mine --min-count 170"])
def test_functions_below_a_threshold_become_one(kind, filters):
    tangle().write()
    whole, functions = read(kind, *filters.split())
    minor_self, _ = functions.pop(MINOR)
    assert (whole, functions) == reported(*filters.split())
    assert functions and minor_self == whole - sum(own for own, _ in functions.values()) > 0


@pytest.mark.parametrize("metric", ["cpu", "wait", "wall"])
def test_one_file_has_every_metric_and_its_samples(metric):
    tangle().write()
    document = report("--metric", metric, "--mine")
    samples = (document["summary"]["samples"],
               {row["function"]: (row["self_samples"], row["total_samples"])
                for row in document["rows"]})
    times = reported("--metric", metric, "--mine")
    assert times[1] and samples[0] > 0
    path = export("pprof", "--mine")
    assert read_pprof(path, f"-sample_index={metric}") == times
    assert read_pprof(path, f"-sample_index={metric}_samples") == samples
    path = export("callgrind", "--mine")
    assert read_callgrind(path, f"--show={metric}_ns") == times
    assert read_callgrind(path, f"--show={metric}_samples") == samples


def test_a_real_recording():
    launch("--", build("shares.c"), 0.3)
    document = report()
    rows = sorted((row["function"], round(row["self"] * 1e9), round(row["total"] * 1e9))
                  for row in document["rows"] if row["total"])
    for kind in READERS:
        whole, functions = read(kind)
        assert whole == round(document["summary"]["total"] * 1e9) and functions["heavy"][1] > 0
        # The loader has functions with the names of the program's, such as _start.
        assert sorted((re.sub(r"(?<=.) (\[.*\]|#\d+)$", "", name), *costs)
                      for name, costs in functions.items()) == rows
    path = export("pprof")
    assert re.match(r"File: shares\nBuild ID: [0-9a-f]{40}\n", pprof("-top", path))
    assert re.search(r"/libc\.so\.6 [0-9a-f]{40} \[FN\]\[FL\]\[LN\]\[IN\]\n", pprof("-raw", path))
    assert re.search(r"\dms .*HOT LINE", pprof("-list=churn", "-unit=ms", path))


@every_format
def test_names_stay_text(kind):
    names = ['say "hi" \\', "<script>alert(1)</script>", "a;b", "two\nfn=lines\r", "bad\udcff",
             "(1)", "(2) x", "=1+1", "日本語", "\x1b[31m", "f<int>(char) const", "_Z3foov", "#no"]
    b = Builder(command="./app\nevents: \udcff")
    module, source = b.module("/opt/(1)\nob=\udcff"), b.file("(1) \nfl=\udcfe.c")
    thread = b.thread(7, 'a"\n\udcff', 7, "b\udcff")
    for count, name in enumerate(names, 1):
        b.sample(["main", b.at((b.function(name, source, 1, module), 2))], count, thread=thread)
    b.write()
    assert len(reported()[1]) == 1 + len(names)
    assert read(kind) == reported()
    if kind == "pprof":
        assert not re.search(rb"[a-z=\n]\xff|\xfe\.c", gzip.decompress(export(kind).read_bytes()))


@every_format
def test_functions_of_one_name_stay_apart(kind):
    b = Builder()
    one, other = b.file("/src/one.c"), b.file("/src/other.c")
    functions = [b.function("init", one, 1), b.function("init", other, 1),
                 b.function("step", one, 5), b.function("step", one, 5, b.module("/opt/lib.so")),
                 *map(b.function, ["init [one.c]", "x\n", "x\\x0a", " x", "x", "", MINOR])]
    for count, function in enumerate(functions, 1):
        b.sample([b.at((function, 1))], count)
    b.write()
    found = {own // MS: name for name, (own, total) in read(kind)[1].items() if own == total}
    assert sorted(found) == list(range(1, len(functions) + 1))
    assert [found[n] for n in (1, 2, 3, 4, 8)] == [
        "init [one.c]", "init [other.c]", "step [app]", "step [lib.so]", "\\x20x"]


@every_format
def test_nothing_to_export(kind):
    Builder().write()
    assert read(kind) == (0, {})
    shop().write()
    assert read(kind, "--thread", "nobody") == (0, {})


@every_format
def test_paths_are_mapped(kind):
    shop().write()
    path = export(kind, "--source-map", "/src=/moved")
    text = pprof("-raw", path) if kind == "pprof" else path.read_text()
    assert "/moved/my app/app.c" in text and "/src/" not in text


@every_format
def test_a_full_disk_is_reported(kind):
    shop().write()
    assert "No space left" in cgattach("export", "--format", kind, "-o", "/dev/full",
                                       status=125).stderr


def test_pprof_has_lines_and_inline_frames():
    tangle().write()
    lines = {}
    for row in report("--view", "lines", "--mine")["rows"]:
        place = f"{row['file']}:{row['line']}" if row["line"] else row["file"]
        lines[f"{row['function']} {place or ''}".strip()] = round(row["self"] * 1e9)
    found = read_pprof(export("pprof", "--mine"), "-lines")[1]
    assert lines and {name: own for name, (own, _) in found.items()} == lines

    shop().write()
    assert read_pprof(export("pprof"), "-noinlines") == reported("--no-inline")


@pytest.mark.parametrize("label, milliseconds", [
    ("thread=worker", 1000), ("tid=101", 1000), ("process=child", 7), ("pid=200", 7),
    ("state=runnable", 100), ("syscall=read", 900)])
def test_pprof_labels(label, milliseconds):
    b = shop()
    b.sample(["main"], 7, thread=b.thread(201, "helper", 200, "child")).write()
    functions = read_pprof(export("pprof", "--metric", "wall"), f"-tagfocus={label}")[1]
    assert sum(own for own, _ in functions.values()) == milliseconds * MS


def test_pprof_tells_when_and_how_it_was_recorded(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    shop(started_us=1_700_000_000_000_000, finished=0).write()
    path = export("pprof", "--from", "250ms", "--to", "9s")
    assert ("PeriodType: wall nanoseconds\nPeriod: 1000000\n"
            "Time: 2023-11-14 22:13:20.25 +0000 UTC\nDuration: 750m") in pprof("-raw", path)
    comments = pprof("-comments", path)
    for words in ["Command: ./app", "Filters: --from 0.25s --to 9s", "recording is unfinished"]:
        assert words in comments


def test_pprof_adds_up_files():
    shop().write()
    export("pprof", "--metric", "wait").rename("first")
    server().write()
    assert read_pprof(export("pprof"), "-sample_index=cpu", "first")[0] == (1000 + 1620) * MS


def test_pprof_is_not_written_to_a_terminal():
    shop().write()
    master, slave = pty.openpty()
    with open(master, "rb", 0) as screen, open(slave, "wb", 0) as terminal:
        result = subprocess.run([CGATTACH, "export", "--format", "pprof"], stdout=terminal,
                                stderr=subprocess.PIPE, text=True, timeout=TIMEOUT_S)
        os.write(slave, b"end")
        assert screen.read(99) == b"end"
    assert result.returncode == 125 and "terminal. Add -o FILE" in result.stderr


def test_speedscope_has_each_thread_in_time_order():
    b = Builder()
    worker, child = b.thread(101, "worker"), b.thread(200, "helper", 200, "child")
    parse = b.at((b.function("parse", b.file("/src/parse.c"), 3), 5), (b.function("peek"), 0))
    b.sample(["main", parse], 2).sample(["serve"], 20, thread=worker)
    b.sample(["main", "read"], 3, BLOCKED).sample(["idle"], 1, BLOCKED, child)
    b.sample(["main", parse], 4).sample(["main", "render"], 5).write()
    parsing = ["main", "parse", "peek"]

    document, threads = load_speedscope(export("speedscope", "--metric", "wall", "--from", "1ms"))
    assert threads == {
        "app (100) in app (100)": [(parsing, MS), (["main", "read"], 3 * MS), (parsing, 4 * MS),
                                   (["main", "render"], 5 * MS)],
        "worker (101) in app (100)": [(["serve"], 19 * MS)]}
    assert document["activeProfileIndex"] == 1
    assert document["name"] == "Wall time of ./app, with --from 0.001s"
    assert dict(name="parse", file="/src/parse.c", line=3) in document["shared"]["frames"]
    assert load_speedscope(export("speedscope"))[1]["app (100) in app (100)"] == [
        (parsing, 6 * MS), (["main", "render"], 5 * MS)]


def test_callgrind_annotates_lines_and_calls(tmp_path_factory):
    shop().write()
    sources = tmp_path_factory.mktemp("sources")
    Path(sources, "app.c").write_text("".join(f"line {n}\n" for n in range(1, 121)))
    path = export("callgrind", "--source-map", f"/src/my app={sources}")
    text = re.sub(" +", " ", annotate(path, "--show=cpu_samples", "--tree=caller", "--context=99"))
    assert f"450 line 64\n 100 => {sources}/app.c:mix (1x)\n 50 line 65\n" in text
    assert f" . line 22\n 600 => {sources}/app.c:recurse (1x)\n" in text
    assert " . line 62\n . line 63\n" in text  # the recursive call
    assert "300 * ???:memcpy [/lib/libc.so.6]" in text
    assert f"1,000 < ???:{CALLGRIND_ROOT} (1x)" in text
    assert "Sampling counts no calls" in text
