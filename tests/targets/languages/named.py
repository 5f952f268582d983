"""Threads with names. argv[1] says which function to run."""

import json
import random
import sys
import threading
import time


def start(name, target, *arguments):
    thread = threading.Thread(name=name, target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def print_names(threads):
    print(json.dumps({thread.native_id: thread.name for thread in threads}), flush=True)


def crowd():
    chance, events = random.Random(1), [threading.Event() for _ in range(300)]
    threads = [start(f"one of many {number}", event.wait) for number, event in enumerate(events)]
    for number in chance.sample(range(len(threads)), 60):
        events[number].set()
        threads[number].join()
    while len(open("/proc/self/status").read().split(f"Threads:\t{300 - 60 + 1}\n")) == 1:
        time.sleep(0.001)
    print_names(threading.enumerate())
    sys.stdin.readline()


def rename():
    sleeper = start("before", time.sleep, 1000)
    for name in "before", "after":
        sleeper.name = name
        print("ready", flush=True)
        sys.stdin.readline()


def brief():
    threads = []
    for number in range(20):
        threads.append(start(f"brief{number}", time.sleep, 0.02))
        time.sleep(0.005)
    for thread in threads:
        thread.join()
    print_names(threads)


globals()[sys.argv[1]]()
