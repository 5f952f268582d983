"""`make fuzz`. Each harness runs in build/fuzz/runs/NAME, where its corpus and findings stay.

usage: run.py SECONDS [NAME...]
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helpers"))

from seeds import SEEDS  # noqa: E402
from support import BUILD  # noqa: E402

FUZZER = BUILD / "fuzz" / "fuzzer"
LIMITS = ["-timeout=5", "-malloc_limit_mb=512"]


def is_confined(report):
    """Whether a fault began in a library that only the symbol worker runs, as it may crash."""
    frame = re.search(r"^ +#\d.*?([ /](?:src|tui|tests)/|libdwarf| dwarf_|_demangle| d_| dlang_)",
                      report[max(report.rfind("ERROR: "), 0):].replace("dwarf_reader", ""), re.M)
    return "runtime error" not in report and frame and not frame[1].endswith("/")


def fuzz(name, seconds):
    """Returns whether it found no fault of ours."""
    home = BUILD / "fuzz" / "runs" / name
    (home / "corpus").mkdir(parents=True, exist_ok=True)
    os.chdir(home)
    for number, seed in enumerate(SEEDS[name]()):
        Path(f"corpus/seed{number}").write_bytes(seed)
    Path("leaks").write_text("leak:libdwarf\n")
    environment = {**os.environ, "CGATTACH_HARNESS": name, "G_SLICE": "always-malloc",
                   "LSAN_OPTIONS": "suppressions=leaks", "UBSAN_OPTIONS": "print_stacktrace=1"}
    deadline, runs, confined = time.monotonic() + seconds, 0, 0
    while (left := round(deadline - time.monotonic())) > 0:
        result = subprocess.run(
            [FUZZER, *LIMITS, f"-max_total_time={left}", "-print_final_stats=1", "corpus"],
            env=environment, stderr=subprocess.PIPE, text=True, errors="replace")
        Path("log").write_text(result.stderr)
        runs += sum(map(int, re.findall(r"executed_units: (\d+)", result.stderr)))
        if result.returncode == 0:
            break
        if not is_confined(result.stderr):
            print(f"{name}: FAILED after {runs} runs; see {home / 'log'}")
            return False
        confined += 1
        for digest in re.findall(r"unit written to \S+-(\w+)", result.stderr):
            Path("corpus", digest).unlink(missing_ok=True)  # or every restart would end there
        Path("log").rename(f"confined{confined}.log")
    print(f"{name}: {runs} runs, {confined} faults in the symbol worker's libraries", flush=True)
    return True


def main(seconds, *names):
    os.environ.pop("DEBUGINFOD_URLS", None)
    if unknown := set(names) - set(SEEDS):
        sys.exit(f"there is no harness {min(unknown)}; there are {', '.join(SEEDS)}")
    sys.exit(not all([fuzz(name, int(seconds)) for name in names or SEEDS]))


if __name__ == "__main__":
    main(*sys.argv[1:])
