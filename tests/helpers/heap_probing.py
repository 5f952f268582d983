"""Driving heap.c and heap_new.cpp, and reading what was recorded of their heaps."""

import os
from collections import Counter

from probing import order, patched_modules
from recording import attach, finish, interrupt, ready, summary
from support import build, report

EVERY_STACK = ["--alloc", "--alloc-interval", 0]


def heap(start, *orders, source="heap.c", allocator="glibc", flags=()):
    """Starts a target, and has it carry out some first orders."""
    flags = [*flags, "-static"] if allocator in ("static", "musl") else flags
    program = build(source, *flags, compiler="musl-gcc" if allocator == "musl" else None)
    preload = {"LD_PRELOAD": "libjemalloc.so.2"} if allocator == "jemalloc" else {}
    target = ready(start(program, env={**os.environ, **preload}))
    if preload:
        with open(f"/proc/{target.pid}/maps") as maps:
            assert "libjemalloc" in maps.read(), "run scripts/install-packages.sh test"
    order(target, *orders)
    return target


def record_orders(start, target, options, *orders, last_order="release"):
    """Records just these orders. The target must then be as it was, and end well."""
    recorder = attach(start, target.pid, *options)
    order(target, *orders)
    interrupt(recorder)
    assert not patched_modules(target.pid)
    order(target, last_order)
    finish(target)


def amounts(metric, *args, column="self"):
    """For each function that has any."""
    found = Counter()
    for row in report("--metric", metric, *args)["rows"]:
        found[row["function"]] += row[column]
    return dict(+found)


def totals(*args):
    return summary("--metric", "allocs", *args)


def assert_totals(**expected):
    found = totals()
    assert {name: found[name] for name in expected} == expected
