"""Measuring rivals in alternating turns, so that a noisy host treats them alike."""

from statistics import median

from recording import processor_meter

CALM = 0.02
REPEATS = 5


def calm_turns(repeats, **measures):
    """Runs each measure in turn, and returns for each turn what each measure returned.

    Turns in which a hypervisor withheld the processors are made up for, to a limit.
    """
    turns = []
    for _ in range(2 * repeats):
        withheld = processor_meter("steal")
        turn = {name: measure() for name, measure in measures.items()}
        turns.append((withheld(), turn))
        if sum(fraction < CALM for fraction, _ in turns) == repeats:
            break
    kept = sorted(turns, key=lambda each: each[0])[:repeats]
    print(f"  ({repeats} of {len(turns)} turns; the host withheld at most {kept[-1][0]:.1%})")
    return [turn for _, turn in kept]


def alternate(repeats=REPEATS, **measures):
    """The medians, over calm turns, of the numbers that each measure returns."""
    turns = calm_turns(repeats, **measures)
    return {name: [median(column) for column in zip(*(turn[name] for turn in turns))]
            for name in measures}
