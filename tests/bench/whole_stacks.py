"""The share of samples whose stacks reach the start of a thread, beside perf's DWARF unwinder."""

import re
import shutil
import sys

from recording import launch, summary
from support import need, run

PRODUCTS = "import numpy; a = numpy.ones((1500, 1500)); [a @ a for _ in range(60)]"
VIDEO = "ffmpeg -nostdin -loglevel error -f lavfi -i testsrc2=s=1280x720:d=10"
COMMANDS = {
    "numpy's matrix product": ["/usr/bin/python3", "-c", PRODUCTS],
    "openssl speed": "openssl speed -seconds 1 -bytes 8192 sha256 ghash rsa2048 ecdsap256".split(),
    "zstd": "zstd -b3 -e4 -i2 input".split(),
    "ffmpeg, x264": f"{VIDEO} -c:v libx264 -f null -".split(),
    "ffmpeg, x265": f"{VIDEO} -c:v libx265 -preset superfast -f null -".split(),
}
ROOTS = re.compile(r"\b(__libc_start_\w+|start_thread|_dl_start\w*)\b")


def perf_whole_percent(command):
    """With the most stack that perf can copy."""
    run(*"perf record -q -o perf.data -N -F 200 -e cpu-clock:u".split(),
        "--call-graph", "dwarf,65528", *command)
    script = run(*"perf script -i perf.data -F ip,sym --no-inline".split()).stdout
    samples = [sample for sample in script.split("\n\n") if sample.strip()]
    return 100 * sum(bool(ROOTS.search(sample)) for sample in samples) / len(samples)


def compare():
    need("perf", "ffmpeg", "zstd", "openssl")
    shutil.copy(sys.executable, "input")
    for name, command in COMMANDS.items():
        launch("--", *command)
        counts = summary()
        whole = 100 * (1 - counts["incomplete_stacks"] / counts["samples"])
        print(f"  {name:24} {whole:6.2f}% of {counts['samples']:5} samples; "
              f"perf {perf_whole_percent(command):5.1f}%", flush=True)
