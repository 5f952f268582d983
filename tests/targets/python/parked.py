"""Threads that sleep at known places. Prints the frames that Python itself gives for each.

usage: python -c 'import parked; parked.main()' LIBRARY

A line that calls on towards `park` says after `#` what its function is called. As `parked` has
been imported, the code of its body is gone, and with it the names that only that holds."""

import asyncio
import contextlib
import ctypes
import functools
import json
import linecache
import os
import sys
import threading
import time

never, _ = os.pipe()


def park(*_):
    os.read(never, 1)  # park


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)  # logged.<locals>.wrapper
    return wrapper


class Ledger:
    def total(self):
        park()  # Ledger.total

    class Entry:
        def __init__(self):
            park()  # Ledger.Entry.__init__

    @staticmethod
    @logged
    @functools.lru_cache(None)
    def decorated():
        park()  # Ledger.decorated

    @property
    def balance(self):
        return sorted([0], key=(  # Ledger.balance
            lambda _: park()))  # Ledger.balance.<locals>.<lambda>

    @functools.cached_property
    def cached(self):
        park()  # Ledger.cached

    @contextlib.contextmanager
    def opened(self):
        yield park()  # Ledger.opened


class Invoice(Ledger):
    def total(self):
        super().total()  # Invoice.total


class Größe:
    def 合計(self):
        park()  # Größe.合計

    def 𠀀(self):
        self.合計()  # Größe.𠀀


def local_class():
    class Local:
        def method(self):
            list(  # local_class.<locals>.Local.method
                park() for _ in [0])  # local_class.<locals>.Local.method.<locals>.<genexpr>
    return Local().method


def inner_generator():
    try:
        yield
    finally:
        park()  # inner_generator


def outer_generator():
    yield from inner_generator()  # outer_generator


def generators():
    list(outer_generator())  # generators


async def inner_coroutine():
    await asyncio.sleep(0)
    park()  # inner_coroutine


async def outer_coroutine():
    await inner_coroutine()  # outer_coroutine


def coroutines():
    asyncio.run(outer_coroutine())  # coroutines


def recurse(depth=900):
    recurse(depth - 1) if depth else park()  # recurse


def called_back(again=[True]):
    return calls_c() if again and again.pop() else park()  # called_back


def calls_c():
    ctypes.CDLL(sys.argv[1]).through_c(ctypes.CFUNCTYPE(ctypes.c_int)(called_back))  # calls_c


def far_lines():
    """Lines far apart, long lines and jumps back each have their own form in a table of lines."""
    space = {"park": park}
    gap, wide = "\n" * 700, "+".join(["len([])"] * 200)
    exec(compile(f"def far():{gap} x = {wide}\n park({gap}x)", "far.py", "exec"), space)
    space["far"]()  # far_lines


def describe(frame):
    """[name, file, line], innermost first. The name is None where no line gives it."""
    while frame:
        path = frame.f_code.co_filename
        name = linecache.getline(path, frame.f_lineno).partition("  # ")[2].strip()
        yield [name if path == __file__ else None, path, frame.f_lineno]
        frame = frame.f_back


def is_parked(thread):
    with open(f"/proc/self/task/{thread.native_id}/syscall") as call:
        return call.read().startswith(f"0 {never:#x} ")


def main():
    ledger = Ledger()
    threads = [threading.Thread(target=target, daemon=True) for target in [
        Invoice().total, Ledger.Entry, Ledger.decorated, ledger.opened().__enter__, Größe().𠀀,
        functools.partial(getattr, ledger, "balance"), functools.partial(getattr, ledger, "cached"),
        local_class(), generators, coroutines, recurse, calls_c, far_lines]]
    for thread in threads:
        thread.start()
    while not all(map(is_parked, threads)):
        time.sleep(0.001)
    frames = sys._current_frames()
    print(json.dumps({t.native_id: list(describe(frames[t.ident])) for t in threads}), flush=True)
    sys.stdin.read()
