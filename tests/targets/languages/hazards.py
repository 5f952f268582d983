"""Allocates where copying Python's frames is delicate. argv[1] says which function to run."""

import ctypes
import faulthandler
import os
import sys
import threading
import time


def allocate():
    return bytes(8 << 20)  # BLOCK


def fork():
    allocate()
    child = os.fork()
    if child == 0:
        allocate()
        os._exit(0)
    os.waitpid(child, 0)


def shut_down():
    """The interpreter frees the states of threads that are in a C function, without the GIL."""
    libc = ctypes.CDLL(None)

    def list_files():
        while True:
            libc.glob(b"/proc/self/*/*", 0, None, ctypes.create_string_buffer(256))

    for _ in range(2):
        threading.Thread(target=list_files, daemon=True).start()
    time.sleep(0.05)


def pause():
    print("ready", flush=True)
    sys.stdin.readline()


def damage():
    """While `allocate` first runs, the name of its file points to unmapped memory."""
    code = allocate.__code__
    words = (ctypes.c_size_t * (type(code).__basicsize__ // 8)).from_address(id(code))
    index = list(words).index(id(code.co_filename))
    pause()
    sound, words[index] = words[index], 1 << 13
    allocate()
    words[index] = sound
    allocate()
    pause()


faulthandler.enable()
globals()[sys.argv[1]]()
