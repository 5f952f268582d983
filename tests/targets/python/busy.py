"""Work of several kinds, which it times itself.

usage: busy.py MODE SECONDS, or import it and call a mode

It says "ready" first, and at the end prints the CPU seconds of each kind, as JSON."""

import json
import os
import sys
import time
import zlib

spent = {}


class Ledger:
    def total(self):
        total = 0
        for n in range(4000):
            total += n * n % 7 + n * n % 11 + n * n % 13  # HOT
        return total


class Invoice:
    def total(self, text=bytes(1 << 16), kept=bytearray(1 << 16)):
        """Its time is in the C library's memcpy."""
        for _ in range(100):
            kept[:] = text  # COPYING


def key(n):
    return -n


def calls_back():
    sorted(range(3000), key=key)


def numbers():
    yield from range(5000)


def generates():
    sum(numbers())


def compresses(data=bytes(range(256)) * 100):
    zlib.compress(data)


def descends(depth=200):
    return descends(depth - 1) if depth else sum(range(10000))


def mixed(seconds):
    kinds = [Ledger().total, Invoice().total, calls_back, generates, compresses, descends]
    end = time.process_time() + seconds
    while time.process_time() < end:
        for kind in kinds:
            began = time.process_time()
            kind()
            spent[kind.__qualname__] = spent.get(kind.__qualname__, 0) + time.process_time() - began


def one(_):
    pass


def other(_):
    pass


def calls_one():
    list(map(one, range(20)))


def calls_other():
    list(map(other, range(20)))


def callbacks(seconds):
    """Both callbacks run at the same depth of the C stack, over what the other has left there."""
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(1000):
            calls_one()
            calls_other()


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def for_0(seconds):
    spin(seconds)


def for_1(seconds):
    spin(seconds)


def for_2(seconds):
    spin(seconds)


def churn(seconds):
    """Makes code that differs only in its texts, where the last was freed. made_N calls for_N."""
    for turn_s in [0.0002, 0.03]:
        for n in range(int(seconds / 2 / turn_s)):
            space = {"callee": [for_0, for_1, for_2][n % 3]}
            exec(f"def made_{n % 3}(seconds): callee(seconds)", space)
            space.pop(f"made_{n % 3}")(turn_s)


def family(seconds):
    """A forked child, and one that goes on to exec."""
    if os.fork() == 0:
        for_1(seconds / 3)
        os.execl(sys.executable, sys.executable, "-BSc", f"import busy; busy.for_2({seconds / 3})")
    os.wait()
    for_1(seconds / 3)


def workers(seconds):
    """Forked children that have gone by the time that their samples are woven."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        if os.fork() == 0:
            for _ in range(5):
                Ledger().total()
            os._exit(0)
        os.wait()


def requests(seconds):
    """Each thread gets the last one's TCB, while other data takes the start of that one's state."""
    import ctypes
    import threading

    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    for _ in range(int(seconds / 0.01)):
        thread = threading.Thread(target=spin, args=(0.01,))
        thread.start()
        thread.join()
        time.sleep(0.002)
        for size in [*range(232, 312, 16)] * 8:
            ctypes.memset(malloc(size), 1, 32)


if __name__ == "__main__":
    print("ready", flush=True)
    globals()[sys.argv[1]](float(sys.argv[2]))
    print(json.dumps(spent))
