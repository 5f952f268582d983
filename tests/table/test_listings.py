"""The source and asm reports."""

import csv
import io
import re
import shutil
from pathlib import Path

import pytest

from profiles import BLOCKED, Builder, machine_code, shop
from recording import launch, rows
from support import ROOT, cgattach, marked_line, need, report, run, source_of


def listing(view, function, *options):
    return report("--view", view, "--function", function, *options)["rows"]


def table(view, function, columns, *options):
    return [tuple(row[name] for name in columns.split())
            for row in listing(view, function, *options)]


def text(view, function, *options):
    output = cgattach("report", "--view", view, "--function", function, *options).stdout
    return [" ".join(line.split()) for line in output.split("\n\n", 1)[1].splitlines()[1:]]


def test_source():
    machine_code().write()
    assert text("source", "sum") == [
        "sum in app, /src/sum.c: 100.0% in total", "6 int sum(int n)", "7 {", "8 while (n--)",
        "20.0% 0.200 s 200 70.0% 0.700 s 9 total += square(n);", "10 if (total < 0)",
        "10.0% 0.100 s 100 10.0% 0.100 s 11 complain();",
        "20.0% 0.200 s 12 return report(total);", "13 }"]
    assert table("source", "square", "line self") == [(1, 0), (2, 0), (3, 0.5), (4, 0)]
    assert (9, 0.7) in table("source", "sum", "line self", "--no-inline")


def test_assembly():
    machine_code().write()
    assert [re.sub(r"(0x\w{4} (?:imul|add|dec|call|ret))[lq]", r"\1", line)
            for line in text("asm", "sum")[1:]] == [
        "sum:", "sum.c:9 total += square(n);", "sum.c:3 return n * n; (inlined square)",
        "50.0% 500 50.0% 0x2000 imul %eax, %edi",
        "sum.c:9 total += square(n);", "20.0% 200 20.0% 0x2003 add %edi, %ebx",
        "sum.c:8 while (n--)", "0x2005 dec %eax", "0x2007 jne 0x2000 <sum>",
        "sum.c:10 if (total < 0)", "0x2009 js 0x1000 <sum.cold>",
        "sum.c:12 return report(total);", "20.0% 0x200f call 0x3000 <report>",
        "sum.c:13 }", "0x2014 ret",
        "sum.cold:", "sum.c:11 complain();", "0x1000 call *0x2ffa(%rip) <complain>",
        "10.0% 100 10.0% 0x1006 jmp 0x200f <sum+0xf>"]
    assert "inlined in sum:" in text("asm", "square")
    assert table("asm", "square", "address line self") == [("0x2000", 3, 0.5)]
    assert sum(row["self"] for row in listing("asm", "sum", "--from", "0.6")) == 0.2


@pytest.mark.parametrize("view", ["source", "asm"])
def test_formats_agree(view):
    machine_code().write()
    output = cgattach("report", "--view", view, "--function", "s*", "--format", "csv").stdout
    records, found = list(csv.DictReader(io.StringIO(output))), listing(view, "s*")
    page = (ROOT / "docs" / "reports.md").read_text()
    assert [row["function"] for row in (found[0], found[-1])] == ["sum", "square"]
    for row, record in zip(found, records, strict=True):
        for name, value in row.items():
            assert f"`{name}`" in page and type(value)(record[name]) == value
    assert {row["function"] for row in listing(view, "s*", "--min-percent", "60")} == {"sum"}


def test_what_is_missing_is_said():
    shop().write()
    assert text("source", "memcpy")[1:] == [
        "It has no source lines: install libc6-dbg.",
        "30.0% 0.300 s 300 30.0% 0.300 s (code without a line number)"]
    assert "try --source-map" in text("source", "*scan")[1]
    assert table("source", "*scan", "line source self") == [(7, None, 0.1)]
    assert table("asm", "recurse", "address self total") == [(None, 0.6, 0.6)]
    assert r'66 puts("\x1b[31m\xff");' in text("source", "recurse")


@pytest.mark.parametrize("words, cause", [
    ("--view source", "needs --function"), ("--view asm", "needs --function"),
    ("--view asm --function haevy", "did you mean 'heavy'?"),
    ("--view source --function main --function SCAN", "did you mean 'Cache<...>::scan'?"),
    ("--view source --function zzz", "no sampled function matches 'zzz'; a pattern must")])
def test_bad_usage(words, cause):
    shop().write()
    (line,) = cgattach("report", *words.split(), status=125).stderr.splitlines()
    assert cause in line


def test_a_function_that_only_waited():
    Builder().sample(["busy"]).sample(["nap"], 5, BLOCKED).write()
    assert "try --metric wall" in cgattach("report", "--view=source", "--function=nap").stderr


@pytest.mark.parametrize("function", [
    "int f() { return 1; }",
    "func f(a interface{}) {\n\ts := `}`\n}",
    "fn f<'a, T>(x: &'a T)\nwhere\n    T: Copy,\n{\n    '}';\n}",
    "T::T(int a = {},\n     int b)\n  : a{1},\n    b{2}\n{\n/* }\n} */\n}",
    "void f()\n{\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n} // }\n\"\\\"}\";\n}",
    "sort(v, [](int a) {\n\treturn a;\n},",
])
def test_source_ends_with_the_function(function):
    b = Builder()
    source = b.file("/a.c", f"int before;\n{function}\nint after()\n{{\n}}\n")
    b.sample([b.at((b.function("f", source, 2), 2))]).write()
    assert [row["source"] for row in listing("source", "f")] == function.expandtabs(4).split("\n")


def test_source_without_braces_ends_with_its_code():
    b = Builder()
    function = b.function("f", b.file("/a.f90", "subroutine f\nx\nend\nsubroutine g\nend\n"), 1)
    b.code(function, 0x1000, ("90", (function, 2)), ("c3", (function, 3)))
    b.sample([b.at((function, 2), address=0x1000)]).write()
    assert table("source", "f", "line") == [(1,), (2,), (3,)]


def objdump_addresses(symbol):
    output = run("objdump", "-d", "--no-show-raw-insn", f"--disassemble={symbol}", "app").stdout
    return ["0x" + address for address in re.findall(r"^ +([0-9a-f]+):\t", output, re.M)]


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("gcc", ["-fno-plt"]), ("clang", [])])
def test_a_recording_outlives_its_program(compiler, flags):
    need(compiler, "objdump", "addr2line")
    for name in "listing.c", "target.h":
        shutil.copy(source_of(name), name)
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", *flags, "listing.c", "-o", "app")
    launch("--", "./app")
    addresses = objdump_addresses("mixed") + objdump_addresses("mixed.cold")
    places = run("addr2line", "-i", "-a", "-e", "app", *addresses).stdout.split("\n0x")
    for name in "app", "listing.c", "target.h":
        Path(name).unlink()

    def line(mark):
        return marked_line("listing.c", mark)
    source = {row["line"]: row for row in listing("source", "mixed")}
    assert list(source) == list(range(line("void mixed"), line("the end of mixed") + 1))
    for mark in "calls what is inlined", "calls the leaf", "the cold line":
        assert mark in source[line(mark)]["source"] and source[line(mark)]["total_pct"] > 3
    assert source[line("calls what is inlined")]["self"] == 0
    assert listing("source", "pause_often")[-1]["line"] == line("the end of pause_often")

    code = listing("asm", "mixed")
    assert [row["address"] for row in code] == addresses
    assert [str(row["line"] or "?") for row in code] == [
        re.findall(r":(\d+|\?)", place)[-1].replace("0", "?", place.endswith(":0"))
        for place in places]
    assert sum(row["self_samples"] for row in code) == rows("--no-inline")["mixed"]["self_samples"]
    (call,) = [row for row in code if row["instruction"].endswith("<leaf>")]
    assert call["total_samples"] - call["self_samples"] == rows()["leaf"]["total_samples"]
    shown = "\n".join(text("asm", "mixed"))
    assert "<complain>" in shown and ("<puts>" if flags else "<puts@plt>") in shown
    assert "mixed.cold:" in shown or compiler != "gcc"
    assert table("asm", "pause_often", "instruction") == [("pause",)] * 20
