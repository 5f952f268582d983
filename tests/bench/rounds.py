"""Measuring rivals in alternating rounds, so that a noisy host treats them alike."""

from statistics import median

from starvation import processor_meter

CALM = 0.02
REPEATS = 5


def calm_rounds(repeats, **measures):
    """Runs each measure in turn, and returns for each round what each measure returned.

    Rounds in which a hypervisor withheld the processors are made up for, to a limit.
    """
    rounds = []
    for _ in range(2 * repeats):
        withheld = processor_meter("steal")
        results = {name: measure() for name, measure in measures.items()}
        rounds.append((withheld(), results))
        if sum(fraction < CALM for fraction, _ in rounds) == repeats:
            break
    kept = sorted(rounds, key=lambda each: each[0])[:repeats]
    print(f"  ({repeats} of {len(rounds)} rounds; the host withheld at most {kept[-1][0]:.1%})")
    return [results for _, results in kept]


def alternate(repeats=REPEATS, **measures):
    """The medians, over calm rounds, of the numbers that each measure returns."""
    rounds = calm_rounds(repeats, **measures)
    return {name: [median(column) for column in zip(*(results[name] for results in rounds))]
            for name in measures}
