"""Recording one run with both perf and cgattach, and comparing where they put its CPU time.

The two name functions differently, so only their addresses are used. A sample counts for the
function that holds its innermost user-space address, which gives system calls and page faults their
time in the kernel.
"""

import contextlib
import functools
import math
import os
import re
import select
import sqlite3
import time
from collections import Counter, namedtuple
from pathlib import Path

from function_table import FunctionTable
from kernel_features import PERF_EVENT_OPEN
from recording import children, finish, interrupt, wait_for_samples
from support import CGATTACH, TIMEOUT_S, Processes, build, cgattach, need, run

PERF_RATE = 997  # in step with no periodic work
HOTTEST = 10
GOAL_POINTS, KERNEL_GOAL_POINTS = 5, 2
KERNEL, NOWHERE = "[kernel]", "[unknown]"
OURSELVES = dict(user=None, group=None, extra_groups=None)  # overrides support.User

# The innermost user-space address of some samples. Their weight is in each profiler's own unit.
Hit = namedtuple("Hit", "module address in_kernel weight name", defaults=[None])
# The two profilers' files of one run, and the Unix times between which perf was recording.
Files = namedtuple("Files", "profile perf_data from_s to_s",
                   defaults=["cgattach.cgp", "perf.data", 0, 2**32])
# Shares, in percent.
Row = namedtuple("Row", "name ours perfs")


def cgattach_command(*options):
    """Only --kernel is allowed perf_event."""
    denial = [] if "--kernel" in options else [build("without.c"), PERF_EVENT_OPEN]
    return [*denial, CGATTACH, *options]


def kernel_refusal():
    """Why --kernel does not work here, or None."""
    result = cgattach("--kernel", "-q", "-o", "/dev/null", "--", "true", status=None)
    return " ".join(result.stderr.split()) if result.returncode else None


def process_tree(pid):
    """A server's processes. It can still be reaping those of its last clients."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [pid, *(member for child in children(pid) for member in process_tree(child))]
    return []


@contextlib.contextmanager
def perf_recording(pid, *options):
    """Records PID and its descendants, present and future, into perf.data during the block."""
    need("perf")
    Path("perf.data").unlink(missing_ok=True)
    with Processes() as processes:
        # perf starts its command once it is recording, and ends with it. It does not profile it.
        perf = processes.start(
            *"perf record -o perf.data -N -B --no-bpf-event -e cpu-clock".split(), *options,
            "-p", ",".join(map(str, process_tree(pid))), "--", "sh", "-c", "echo ready; exec cat",
            **OURSELVES)
        assert select.select([perf.stdout], [], [], TIMEOUT_S)[0], "timed out waiting for perf"
        assert perf.stdout.readline() == "ready\n", perf.stderr.read()
        yield
        finish(perf)


def perf_script(*options, perf_data="perf.data"):
    return run("perf", "script", "-i", perf_data, *options, **OURSELVES).stdout


def perf_process_tree(pids, perf_data):
    """PIDS and the descendants that perf saw being born."""
    pids, events = set(pids), perf_script("-F", "pid", "--show-task-events", perf_data=perf_data)
    for child, parent in re.findall(r"PERF_RECORD_FORK\((\d+):\d+\):\((\d+):", events):
        if int(parent) in pids:
            pids.add(int(child))
    return pids


def perf_hits(pids, perf_data, from_s, to_s, table_of):
    """One for each sample of PIDS and their descendants between two Unix times. perf prints a
    frame's offset in its file."""
    hits, pids = [], perf_process_tree(pids, perf_data)
    script = perf_script("-F", "pid,misc,time,ip,sym,dso", "--no-inline", "--max-stack", 1,
                         perf_data=perf_data)
    for sample in filter(str.strip, script.split("\n\n")):
        heading, *frames = sample.strip().splitlines()
        sampled, mode, time_s = heading.rstrip(": ").split()
        if int(sampled) not in pids or not from_s <= float(time_s) < to_s:
            continue
        if not frames:  # a thread that is exiting has no user space
            hits.append(Hit(NOWHERE, 0, "K" in mode, 1))
            continue
        offset, name, module = re.fullmatch(r"\s*(\w+) (.*?) \(([/[].*)\)", frames[0]).groups()
        hits.append(Hit(module, table_of(module).address_of(int(offset, 16)), "K" in mode, 1,
                        None if name == NOWHERE else name))
    return hits


def query(sql, profile="cgattach.cgp"):
    with contextlib.closing(sqlite3.connect(f"file:{profile}?mode=ro", uri=True)) as database:
        return database.execute(sql).fetchall()


def cpu_samples(profile="cgattach.cgp", condition="TRUE"):
    return query(f"SELECT coalesce(sum(count), 0) FROM samples WHERE state = 0 AND {condition}",
                 profile)[0][0]


def our_hits(profile, condition):
    """One for each stack that has CPU time in the samples that meet an SQL condition."""
    stacks = {stack: rest for stack, *rest in query("""
        SELECT stacks.id, parent, path, address FROM stacks
        JOIN locations ON locations.id = location JOIN modules ON modules.id = module""", profile)}
    stacks[0] = (0, NOWHERE, 0)
    hits = []
    for stack, cpu_ns in query(
            f"SELECT stack, sum(cpu_ns) FROM samples WHERE {condition} GROUP BY stack", profile):
        parent, module, address = stacks[stack]
        in_kernel = module == KERNEL
        while module == KERNEL:
            parent, module, address = stacks[parent]
        if cpu_ns:
            hits.append(Hit(module or NOWHERE, address, in_kernel, cpu_ns))
    return hits


def simultaneous_hits(pids, files, table_of):
    """cgattach's hits, its number of samples and perf's hits, while both were recording."""
    counters = dict(query("SELECT name, value FROM counters", files.profile))
    started_s = counters["started_us"] / 1e6
    ended_s = started_s + counters["duration_ns"] / 1e9
    from_ns, to_ns = ((time_s - started_s) * 1e9 for time_s in (files.from_s, files.to_s))
    in_time = f"time_ns >= {from_ns} AND time_ns < {to_ns}"
    ours, our_samples = our_hits(files.profile, in_time), cpu_samples(files.profile, in_time)
    perfs = perf_hits(pids, files.perf_data, max(started_s, files.from_s), min(ended_s, files.to_s),
                      table_of)
    assert ours and our_samples, "cgattach took no CPU samples"
    assert perfs, "perf took no samples while cgattach recorded"
    return ours, our_samples, perfs


def shares(hits, key):
    total, found = sum(hit.weight for hit in hits), Counter()
    for hit in hits:
        found[key(hit)] += 100 * hit.weight / total
    return found


def difference(row):
    return abs(row.ours - row.perfs)


class Comparison:
    """cgattach's samples beside perf's of the same seconds, pooled over a list of Files.

    `modules` has a row for each module that either saw, and with --kernel one for the kernel, which
    overlaps the others. `functions` has a row for each of perf's hottest.
    """

    def __init__(self, pids, runs, kernel):
        def function_of(hit):
            return hit.module, table_of(hit.module).start_of(hit.address)

        def name_of(module, start):
            return names.get((module, start)) or f"{os.path.basename(module)}+{start:#x}"

        table_of = functools.cache(FunctionTable)
        ours, self.our_samples, perfs = [], 0, []
        for files in runs:
            more_ours, our_samples, more_perfs = simultaneous_hits(pids, files, table_of)
            ours += more_ours
            self.our_samples += our_samples
            perfs += more_perfs
        self.perf_samples = len(perfs)
        self.goal = KERNEL_GOAL_POINTS if kernel else GOAL_POINTS

        our, perf = (shares(hits, lambda hit: hit.module) for hits in (ours, perfs))
        self.modules = [Row(os.path.basename(module), our[module], perf[module])
                        for module, _ in (our + perf).most_common()]
        if kernel:
            our, perf = (shares(hits, lambda hit: hit.in_kernel) for hits in (ours, perfs))
            self.modules.append(Row(KERNEL, our[True], perf[True]))

        names = {function_of(hit): hit.name for hit in perfs if hit.name}
        our, perf = (shares(hits, function_of) for hits in (ours, perfs))
        self.functions = [Row(name_of(*function), our[function], share)
                          for function, share in perf.most_common(HOTTEST)]

    def misses(self):
        return [row for row in self.modules + self.functions if difference(row) > self.goal]

    def standard_error(self, row):
        """Of the row's difference, in points, if both profilers sample independently and truly."""
        variance = max(row.perfs * (100 - row.perfs), 0)
        return math.sqrt(variance * (1 / self.our_samples + 1 / self.perf_samples))

    def chance_of_a_miss(self):
        """A bound on how often a true sampler would miss the goal with this many samples."""
        errors = map(self.standard_error, self.modules + self.functions)
        return sum(math.erfc(self.goal / error / math.sqrt(2)) for error in errors if error)

    def table(self):
        lines = []
        for title, rows in [("module", self.modules), ("function", self.functions)]:
            lines.append(f"    {title:40} cgattach    perf  difference, and its standard error")
            lines += [f"    {row.name:40.40} {row.ours:7.1f}% {row.perfs:6.1f}% "
                      f"{row.ours - row.perfs:+11.1f} {self.standard_error(row):4.1f}"
                      for row in rows]
        return "\n".join(lines)


def record_under_perf(load, seconds, command, perf_options):
    """The server is started under perf, so that all of its threads pass one timer on. A perf that
    attaches gives each a timer of its own, which at a switch sets the CPU's unless cgattach's tick
    comes sooner. In a virtual machine the server would thus be slower between our ticks than at
    them."""
    with perf_recording(os.getpid(), *perf_options), load as pid:
        run(*command, "-p", pid, "-d", seconds)
    return [pid], [Files()]


def record_in_both_orders(load, seconds, command, perf_options):
    """For --kernel, where both profilers put a timer on each thread. Of two such timers, the one
    that was opened first finds more time in the calls that sleep: two perfs differ by 2 points. So
    each profiler is first for half of the time."""
    first = Files("perf-first.cgp", "perf-first.data")
    with load as pid, Processes() as processes:
        pids = process_tree(pid)
        with perf_recording(pid, *perf_options):
            run(*command, "-p", pid, "-d", seconds / 2, "-o", first.profile)
        os.rename("perf.data", first.perf_data)

        recorder = processes.start(*command, "-p", pid)
        wait_for_samples(0)
        with perf_recording(pid, *perf_options):
            from_s = time.time()
            time.sleep(seconds / 2)
        interrupt(recorder)
    return pids, [first, Files(from_s=from_s, to_s=from_s + seconds / 2)]


def compare(load, seconds, *options, perf_rate=PERF_RATE):
    """Records a server and its descendants with both. cgattach runs as support.User, with OPTIONS.
    LOAD is a context manager that starts the server and gives its pid."""
    kernel = "--kernel" in options
    record = record_in_both_orders if kernel else record_under_perf
    pids, runs = record(load, seconds, [*cgattach_command(*options), "-q", "--children"],
                        ["-F", perf_rate, "-g", "--user-callchains", "-k", "CLOCK_REALTIME"])
    return Comparison(pids, runs, kernel)
