"""usage: garbage.py SECONDS. Each garbage.* collects for a while, and then says "ready". For each
line of its input it works and collects in turn, for SECONDS of CPU time. It then prints its
runtime's own figures for that round: the collections, the seconds of their pauses, the longest of
those, and the percentage of the CPU time that collecting took."""

import gc
import sys
import time


class Stopwatch:
    def __init__(self):
        self.pauses = []
        self.cpu = 0

    def __call__(self, phase, info):
        if phase == "start":
            self.began = time.monotonic(), time.thread_time()
        else:
            self.pauses.append(time.monotonic() - self.began[0])
            self.cpu += time.thread_time() - self.began[1]


def churn():
    return [[number] for number in range(30_000)]


def main():
    kept = [churn() for _ in range(4)]
    gc.disable()
    print("ready", flush=True)
    for _ in sys.stdin:
        watch, began = Stopwatch(), time.process_time()
        gc.callbacks[:] = [watch]
        gc.enable()
        while time.process_time() < began + float(sys.argv[1]):
            kept[0] = churn()
            sum(number % 7 for number in range(300_000))
            gc.collect()
        gc.disable()
        print(len(watch.pauses), sum(watch.pauses), max(watch.pauses),
              100 * watch.cpu / (time.process_time() - began), flush=True)


main()
