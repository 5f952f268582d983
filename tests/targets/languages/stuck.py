"""Threads that each wait in their own way. Then one keeps the GIL, until a line comes on stdin."""

import concurrent.futures
import ctypes
import os
import queue
import threading
import time

lock, spinning = threading.Lock(), threading.Event()


class Subclass(threading.Thread):
    def __init__(self):
        self.first = 1
        super().__init__(name="subclass", daemon=True)

    def run(self):
        queue.Queue().get()  # QUEUE


def lock_out():
    with lock:  # LOCK
        pass


def rename():
    threading.current_thread().name = "renamed"
    threading.Event().wait()  # EVENT


def spin():
    spinning.set()
    while True:
        pass


def start(name, target, *arguments):
    thread = threading.Thread(name=name, target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def switches():
    """Of all other threads. One that waits for the GIL has more every few milliseconds."""
    tids = sorted(set(os.listdir("/proc/self/task")) - {str(os.getpid())})
    return [(open(f"/proc/self/task/{tid}/schedstat").read(),
             open(f"/proc/self/task/{tid}/stat").read().rsplit(")")[-1].split()[0])
            for tid in tids]


def settle():
    while True:
        before = switches()
        time.sleep(0.02)
        if switches() == before and all(state == "S" for _, state in before):
            return


def hog():
    libc = ctypes.PyDLL(None)  # whose functions keep the GIL
    libc.read(0, ctypes.create_string_buffer(1), 1)  # HOG


lock.acquire()
Subclass().start()
start("Größe 大小 🐍", lock_out)
start("first name", rename)
sleeper = start("a sleeper with a name of over 15 bytes", time.sleep, 1000)
vars(start("joiner", sleeper.join))  # which moves its attributes into a dictionary
pool = concurrent.futures.ThreadPoolExecutor(1, "pool")
pool.submit(int).result()
busy_pool = concurrent.futures.ThreadPoolExecutor(1, "busy")
start("mapper", list, busy_pool.map(lock.acquire, [True]))
settle()
start("starved", spin)
spinning.wait()
print("ready", flush=True)
hog()
os._exit(0)
