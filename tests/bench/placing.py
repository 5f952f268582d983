"""The time until one probe is in a running node, beside gdb's until it has set a breakpoint."""

import time

from recording import attach, interrupt, ready
from support import Processes, need, run

FUNCTION = "uv__run_timers"


def compare(alternate):
    def ours():
        began = time.monotonic()
        recorder = attach(processes.start, node.pid, "--time", FUNCTION, "-o", "/dev/null")
        seconds = time.monotonic() - began
        interrupt(recorder)
        return [seconds]

    def gdb():
        began = time.monotonic()
        said = run("gdb", "-nx", "-batch", "-p", node.pid, "-ex", f"break {FUNCTION}").stdout
        assert "Breakpoint 1 at" in said
        return [time.monotonic() - began]

    need("node", "gdb")
    with Processes() as processes:
        node = ready(processes.start("node", "-e", "console.log('ready'); setInterval(Date, 1)"))
        found = alternate(3, ours=ours, gdb=gdb)
    (seconds,), (peer,) = found["ours"], found["gdb"]
    print(f"  {seconds:.2f} s, {seconds / peer:.2f} times gdb's {peer:.2f} s")
