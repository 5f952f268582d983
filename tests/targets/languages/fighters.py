"""Threads that fight for the GIL for argv[1] seconds, and print the kernel's counts for each."""

import json
import sys
import threading
import time

times = {}


def stopwatch():
    with open("/proc/thread-self/schedstat") as counts:
        queued_s = int(counts.read().split()[1]) / 1e9
    return time.monotonic(), time.thread_time(), queued_s


def compute():
    for _ in range(10000):  # COMPUTE
        pass


def fight(end):
    before = stopwatch()
    while time.monotonic() < end:
        compute()
    wall, cpu, queued = (now - then for now, then in zip(stopwatch(), before))
    times[threading.current_thread().name] = {"cpu": cpu, "queued": queued,
                                              "asleep": wall - cpu - queued}


end = time.monotonic() + float(sys.argv[1])
threads = [threading.Thread(name=f"fighter{i}", target=fight, args=(end,)) for i in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps(times, sort_keys=True))
