"""Allocates a known number of MiB on each marked line. With an argument, not until a line comes."""

import os
import sys
import threading

try:
    import numpy
except ImportError:
    numpy = None

MIB = 1 << 20
kept = []


def größe(count):
    return bytes(count * MIB)  # BYTES


def generate():
    while True:
        yield bytearray(2 * MIB)  # GENERATOR


class Cache:
    def __init__(self):
        kept.append(b"x" * (8 * MIB + len(kept)))  # KEPT


def descend(depth):
    """Every other call passes through C."""
    if depth == 0:
        return bytes(16 * MIB)  # DEEP
    return next(map(descend, [depth - 1])) if depth % 2 else descend(depth - 1)


def arrays():
    numpy.zeros(32 * MIB, "u1")  # ZEROS: allocated without the GIL
    numpy.empty(64 * MIB, "u1")  # EMPTY


def made_and_freed():
    """Code objects that are alike in size, so that each takes the address of the last."""
    for count in range(10, 50):
        scope = {}
        exec(compile(f"def made{count}(): return bytes({count} << 20)", f"made{count}.py", "exec"),
             scope)
        scope.pop(f"made{count}")()


def main():
    for _ in range(100):
        größe(1)  # CALLER
    for _ in zip(range(10), generate()):
        pass
    Cache()
    thread = threading.Thread(target=descend, args=(200,))
    thread.start()
    thread.join()
    made_and_freed()
    if numpy:
        arrays()


if sys.argv[1:]:
    print("ready", flush=True)
    sys.stdin.readline()
main()
os._exit(0)
