"""Spends its time in the standard library, from one line of a thread."""

import fractions
import threading


def add_up():
    parts = [fractions.Fraction(1, n) for n in range(1, 500)]
    print("ready", flush=True)
    while True:
        sum(parts)  # HOT


threading.Thread(target=add_up).start()
