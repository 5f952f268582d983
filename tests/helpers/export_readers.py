"""Other tools' readings of exports: the whole, and each function's self and total cost."""

import functools
import json
import os
import re
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import jsonschema

from support import CACHE, cgattach, need, run

SPEEDSCOPE_VERSION = "1.25.0"
CALLGRIND_ROOT = "[all samples; call counts are not measured]"


def export(kind, *args):
    path = Path(f"out.{kind}")
    cgattach("export", "--format", kind, "-o", path, *args)
    return path


def quietly(*command):
    """Fails if the reader complains."""
    need(command[0])
    result = run(*command)
    assert re.fullmatch(r"(tagfocus:Interpreted .*\n)?", result.stderr), result.stderr
    return result.stdout


def pprof(*args):
    return quietly("go", "tool", "pprof", *args)


def read_pprof(path, *args, unit="ns"):
    """With no -sample_index, in the file's default type."""
    text = pprof("-top", "-nodefraction=0", f"-unit={unit}", *args, path)
    rows = re.findall(r"^ *(\d+)(?:ns|B)? +\S+% +\S+% +(\d+)(?:ns|B)? +\S+%  "
                      r"(.*?)(?: \((?:partial-)?inline\))?$", text, re.MULTILINE)
    assert len({name for *_, name in rows}) == len(rows)
    return (int(re.search(r" of (\d+)(?:ns|B)? total", text)[1]),
            {name: (int(own), int(total)) for own, total, name in rows})


def annotate(path, *args):
    return quietly("callgrind_annotate", "--threshold=100", "--show-percs=no", *args, path)


def callgrind_rows(path, *args):
    """The whole and the (function, cost) rows of the first event shown."""
    head, table = annotate(path, "--auto=no", *args).split(" file:function\n")
    cells = r"^ *([\d,]+|\.)(?: +[\d,.]+)* +"

    def number(cell):
        return int(cell.replace(",", "").replace(".", "0"))
    return (number(re.search(cells + "PROGRAM TOTALS", head, re.MULTILINE)[1]),
            [(name, number(cost)) for cost, name in
             re.findall(cells + r"[^:\n]*:(.*?)(?: \[(?:/[^[\n]*|\?\?\?|\[[^[\n]*)\])?$", table,
                        re.MULTILINE)])


def read_callgrind(path, *args):
    """A function has a row for each file with lines of it; that of its own file has the total."""
    whole, rows = callgrind_rows(path, *args)
    own, totals = Counter(), Counter()
    for name, cost in rows:
        own[name] += cost
    for name, cost in callgrind_rows(path, "--inclusive=yes", *args)[1]:
        totals[name] = max(totals[name], cost)
    assert totals.pop(CALLGRIND_ROOT, 0) == whole
    return whole, {name: (own[name], total) for name, total in totals.items() if total}


@functools.cache
def speedscope_validator():
    """Takes the schema from speedscope's npm package, which is fetched once for all builds."""
    package = CACHE / f"speedscope-{SPEEDSCOPE_VERSION}.tgz"
    if not package.exists():
        need("npm")
        with tempfile.TemporaryDirectory(dir=CACHE) as directory:
            run("npm", "pack", f"speedscope@{SPEEDSCOPE_VERSION}", cwd=directory)
            os.replace(Path(directory, package.name), package)
    with tarfile.open(package) as archive:
        return jsonschema.Draft7Validator(
            json.load(archive.extractfile("package/dist/release/file-format-schema.json")))


def load_speedscope(path, unit="nanoseconds"):
    """The document, and by thread its (stack of names, weight) pairs."""
    document = json.loads(path.read_bytes().decode())
    speedscope_validator().validate(document)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    assert len(set(names)) == len(names)
    threads = {}
    for thread in document["profiles"]:
        assert thread["unit"] == unit
        assert thread["endValue"] - thread["startValue"] == sum(thread["weights"])
        threads[thread["name"]] = [([names[at] for at in stack], weight) for stack, weight in
                                   zip(thread["samples"], thread["weights"], strict=True)]
    return document, threads


def read_speedscope(path, unit="nanoseconds"):
    own, totals = Counter(), Counter()
    for samples in load_speedscope(path, unit)[1].values():
        for stack, weight in samples:
            own[stack[-1]] += weight
            totals.update(dict.fromkeys(stack, weight))
    return own.total(), {name: (own[name], total) for name, total in totals.items()}


READERS = dict(pprof=read_pprof, speedscope=read_speedscope, callgrind=read_callgrind)


def read(kind, *args):
    return READERS[kind](export(kind, *args))
