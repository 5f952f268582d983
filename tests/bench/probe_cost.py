"""What probes cost a target, beside uftrace's."""

import re
import shutil
import time
from pathlib import Path

from probing import counts
from recording import launch, summary
from support import build, run

CALLS_EACH = 2000000
PYTHON_SCRIPT = """
import json, re
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
for _ in range(500):
    text = json.dumps([{"key": str(i), "value": i * 0.5} for i in range(500)])
    answer = fib(17), sorted(re.findall(r"\\d+", text), key=len)[-1], len(json.loads(text))
print(answer)
"""


def calling(threads):
    return [build("call_cost.c"), threads, CALLS_EACH]


def bare(threads):
    return [float(run(*calling(threads)).stdout)]


def under_uftrace(threads):
    """Its recorder's own CPU time is left out, as cgattach's is."""
    output = run("uftrace", "record", "--no-libcall", "--no-event", "-P", "^probed$",
                 *calling(threads)).stdout
    assert re.search(rf"\b{threads * CALLS_EACH} +probed", run("uftrace", "report").stdout)
    shutil.rmtree("uftrace.data")
    return [float(output)]


def under_cgattach(option, threads):
    output = launch(option, "probed", "--", *calling(threads), rate=500).stdout
    assert counts() == {"probed": threads * CALLS_EACH}
    return [float(output)]


def compare_calls(alternate, threads):
    figures = alternate(bare=lambda: bare(threads),
                        uftrace=lambda: under_uftrace(threads),
                        count=lambda: under_cgattach("--count", threads),
                        time=lambda: under_cgattach("--time", threads))
    added = {name: taken - figures["bare"][0] for name, (taken,) in figures.items()}
    print(f"  {threads} calling: uftrace record -P adds {added['uftrace']:.1f} ns of CPU a call")
    for name in ["count", "time"]:
        print(f"    --{name:5} {added[name]:6.1f} ns, "
              f"{added[name] / added['uftrace']:.3f} times uftrace's")


def compare_python(alternate):
    Path("fixed.py").write_text(PYTHON_SCRIPT)
    command = ["python3.11d", "fixed.py"]
    outputs = set()

    def wall_time(runner, *args, **options):
        began = time.monotonic()
        outputs.add(runner(*args, *command, **options).stdout)
        return [time.monotonic() - began]
    figures = alternate(3, bare=lambda: wall_time(run),
                        counted=lambda: wall_time(launch, "--count", "python3.11d:*", "--",
                                                  rate=500))
    assert len(outputs) == 1
    (bare_s,), (counted_s,), numbers = figures["bare"], figures["counted"], summary()
    placed, skipped = numbers["probes_placed"], numbers["probes_skipped"]
    print(f"  python3.11d, {placed} functions counted ({placed / (placed + skipped):.1%}): "
          f"{counted_s:.2f} s in all, {counted_s / bare_s:.2f} times the bare {bare_s:.2f} s")
