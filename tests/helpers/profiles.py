"""Profiles with contents known in advance, written through the real writer."""

import collections
import json
import os

from support import BUILD, run

MAKE_PROFILE = BUILD / "tests" / "tools" / "make_profile"
RUNNING, RUNNABLE, BLOCKED = range(3)
MS = 1_000_000
MUTEX, JOIN = 1, 2
INCOMPLETE = 0
BOTH, LANGUAGE, NATIVE = range(3)
COUNTS, TIMES, LINES, FRAMES = 1, 2, 4, 8
SLOW_CALL, FRAME = range(2)
NO_THREAD = -1
RESIDENT, LIVE = range(2)
PAGE_FAULTS, CYCLES = 0, 4
TRACKS_ALLOCATIONS, TRACKS_FREES, TRACKS_EVENTS = 1, 2, 4


class Builder:
    """Describes a profile to tests/tools/make_profile.c. A sample is 1 ms, unless told."""

    RESERVED = dict(module=1, file=1, function=2, location=1, stack=1, wait=1, hold=1, process=0,
                    thread=0, probe=0)

    def __init__(self, build_id="b1d", program="/opt/app", **fields):
        self.rows, self.ids, self.next_id, self.clocks = [], {}, dict(self.RESERVED), {}
        self.places, self.fields = {}, fields
        self.app = self.module(program, build_id=build_id)
        self.main_thread = self.thread(100, "app")

    def add(self, kind, *values):
        self.rows.append([kind, *(os.fsencode(value).decode("latin-1")
                                  if isinstance(value, str) else value for value in values)])

    def intern(self, kind, *values):
        if (kind, values) not in self.ids:
            self.ids[kind, values] = self.next_id[kind]
            self.next_id[kind] += 1
            self.add(kind, *values)
        return self.ids[kind, values]

    def module(self, path, symbols="DWARF", advice="", build_id="b1d"):
        return self.intern("module", path, symbols, advice, build_id)

    def file(self, path, text=None, stale=False):
        return self.intern("file", path, text, stale)

    def thread(self, tid, name, pid=100, process="app"):
        return self.intern("thread", self.intern("process", pid, process), tid, name)

    def function(self, name, file=0, line=0, module=None):
        function = self.intern("function", name, module or self.app, file, line)
        self.places[function] = module or self.app, file
        return function

    def at(self, *frames, address=None):
        """A location from (function, line) pairs: the real function, then those inlined in it.

        ADDRESS, from 0x1000 up, puts it in saved code. A caller's is the last byte of its call.
        """
        inner_first = [(name, self.places[name][1], line) for name, line in reversed(frames)]
        return self.intern("location", self.places[frames[0][0]][0], *inner_first,
                           *([address] if address else []))

    def code(self, function, address, *spans):
        """Saves a piece of code. A span is bytes in hexadecimal, then frames as at() takes them."""
        data, calls, sizes = b"", [], []
        for digits, *frames in spans:
            call, piece = 0, bytes.fromhex(digits)
            for (caller, line), (callee, _) in zip(frames, frames[1:]):
                entry = (call, self.places[caller][1], line, callee)
                calls += [entry] * (entry not in calls)
                call = 1 + calls.index(entry)
            inner, line = frames[-1]
            sizes.append((len(piece), call, self.places[inner][1], line))
            data += piece
        self.add("code", function, address, os.fsdecode(data), calls, sizes)

    def label(self, address, size, name, suffix=""):
        self.add("label", self.app, address, size, name, suffix)

    def wait(self, call, name, symbol="", pid=0, role=0):
        return self.intern("wait", call, name, symbol, pid, role)

    def stack(self, frames):
        leaf = 0
        for frame in frames:
            frame, layer = frame if isinstance(frame, tuple) else (frame, BOTH)
            location = self.at((self.function(frame), 0)) if isinstance(frame, str) else frame
            leaf = self.intern("stack", leaf, location, layer)
        return leaf

    def sample(self, stack, count=1, state=RUNNING, thread=0, wait=None, cpu_ns=None, woke=True,
               holds=(), wall_ns=None, at_ns=None):
        """STACK runs from the outermost frame, as locations or as names of functions.

        A frame of one layer only is a pair of that and the layer.

        A blocked sample begins a new wait, unless WOKE is false. WAIT, and each of HOLDS, are the
        arguments of wait(). The row begins at AT_NS, or else where its thread's last one ended.
        """
        leaf, held = self.stack(stack), 0
        for mutex in holds:
            held = self.intern("hold", held, self.wait(*mutex))
        wall_ns = count * MS if wall_ns is None else wall_ns
        if cpu_ns is None:
            cpu_ns = wall_ns if state == RUNNING else 0
        start = self.clocks.get(thread, 0) if at_ns is None else at_ns
        self.clocks[thread] = start + wall_ns
        self.add("sample", start, wall_ns, cpu_ns, count, thread, leaf,
                 self.wait(*wait) if wait else 0, state, int(woke and state == BLOCKED), held)
        return self

    def probe(self, name, calls=0, function=None, asked=COUNTS, done=None, reason="", partial=False,
              inlined=False, times=(), exclusive_ns=None, tail_calls=0, visits=None):
        """FUNCTION gives it a location. TIMES has each timed call's, in ns; VISITS is by line."""
        number = self.next_id["probe"]
        self.next_id["probe"] += 1
        done, total = asked if done is None else done, sum(times)
        timing = [len(times), tail_calls, total, total,
                  total if exclusive_ns is None else exclusive_ns, min(times, default=0),
                  max(times, default=0)]
        doublings = collections.Counter(max(time, 0).bit_length() for time in times)
        bins = [(2 ** n // 2, 2 ** n, count) for n, count in doublings.items()]
        self.add("probe", name, self.app, 0x8000 + 16 * number,
                 self.at((function, 0)) if function else INCOMPLETE, asked, done, reason,
                 int(done > 0), int(partial), int(inlined), calls, timing, bins)
        for line, count in (visits or {}).items():
            self.add("visits", number, self.places[function][1], line, count)
        return number

    def span(self, probe, start_ms, length_ms, kind=FRAME, thread=0):
        self.add("span", round(start_ms * MS), round(length_ms * MS), probe, thread, kind)

    def track(self, bits, **added):
        self.fields["tracks"] = self.fields.get("tracks", 0) | bits
        for name, value in added.items():
            self.fields[name] = self.fields.get(name, 0) + value

    def allocate(self, stack, at_ms, size, blocks, thread=0, every=1):
        """Only one in EVERY has its stack recorded, and the estimates are then 10% too high."""
        estimate = blocks * (1 if every == 1 else 1.1)
        self.track(TRACKS_ALLOCATIONS)
        self.add("sizes", size.bit_length(), size * blocks, blocks)
        if blocks >= every:
            self.add("allocation", at_ms * MS, size * estimate, estimate, blocks // every, thread,
                     self.stack(stack), size.bit_length())

    def fate(self, stack, size, live=0, peak=0, short=0, thread=0):
        """How many of a stack's blocks are live, were at the peak, and were short-lived."""
        self.track(TRACKS_FREES, live_bytes=size * live, live_blocks=live, peak_bytes=size * peak,
                   short_lived=short)
        self.add("heap_site", thread, self.stack(stack), size * live, live, size * peak, short,
                 live, peak, short)

    def event(self, kind, stack, at_ms, amount, period=1, thread=0):
        self.track(TRACKS_EVENTS << kind)
        self.add("event", at_ms * MS, amount, amount // period, thread, self.stack(stack), kind)

    def gauge(self, kind, at_ms, value):
        self.add("gauge", at_ms * MS, value, kind)

    def collections(self, end_ms, count, paused_ms, longest_ms=None, timed=True, process=0,
                    partial=False):
        """They end within the millisecond up to END_MS. LONGEST_MS is a pair of bounds."""
        self.fields["has_gc"] = 1
        bounds = [ms * MS for ms in longest_ms or (paused_ms, paused_ms)]
        self.add("collections", end_ms * MS, MS, count, paused_ms * MS, *bounds, process, timed * 1,
                 partial * 1)

    def write(self, path="cgattach.cgp", **options):
        duration = max(self.clocks.values(), default=0)
        fields = dict(command="./app", duration_ns=duration, ticks=duration // MS, interval_ns=MS,
                      finished=1)
        for name, value in {**fields, **self.fields}.items():
            self.add("set", name, value)
        return run(MAKE_PROFILE, path, input=json.dumps(self.rows), **options)


SCAN = "Cache<int, std::vector<int, std::allocator<int> > >::scan(int) const"
SOURCE = {
    10: "int main(void)", 12: "\theavy();", 13: "\tlight();", 14: "\tcache.scan(1);",
    20: "void heavy(void)", 22: "\trecurse(3);",
    60: "void recurse(int n)", 62: "\t\trecurse(n - 1);", 64: "\tsum += mix(n); /* hot */",
    65: "\tputs(\"日本語\"); /* wide */\r", 66: "\tputs(\"\x1b[31m\udcff\");",
    80: "void light(void)", 82: "\tmemcpy(to, from, size);", 90: "int mix(int n) { return n * n; }",
}


def shop(**fields):
    """1 s of CPU time: heavy 60% (recurse 50, mix 10), light 30% (memcpy), scan 10%.

    A worker thread is blocked for 0.9 s and runnable for 0.1 s.
    """
    b = Builder(**fields)
    text = "".join(SOURCE.get(n, f"/* line {n} */") + "\n" for n in range(1, 121))
    source = b.file("/src/my app/app.c", text)
    libc = b.module("/lib/libc.so.6", "ELF symbols", "install libc6-dbg")
    main, heavy, recurse, light, mix = (b.function(name, source, line) for name, line in [
        ("main", 10), ("heavy", 20), ("recurse", 60), ("light", 80), ("mix", 90)])
    scan = b.function(SCAN, b.file("/src/cache.h"), 5)
    memcpy, read = (b.at((b.function(name, module=libc), 0)) for name in ("memcpy", "read"))
    deep = [b.at((main, 12)), b.at((heavy, 22)), b.at((recurse, 62)), b.at((recurse, 62))]
    b.sample([*deep, b.at((recurse, 64))], 450)
    b.sample([*deep, b.at((recurse, 65))], 50)
    b.sample([*deep, b.at((recurse, 64), (mix, 90))], 100)
    b.sample([b.at((main, 13)), b.at((light, 82)), memcpy], 300)
    b.sample([b.at((main, 14)), b.at((scan, 7))], 100)
    worker = b.thread(101, "worker")
    b.sample(["serve", read], 900, BLOCKED, worker, ("read", "/run/queue"))
    b.sample(["serve"], 100, RUNNABLE, worker)
    return b


def contention(**fields):
    """0.4 thread-seconds of waiting, half of it by two threads for cache_lock.

    Meanwhile its holder runs in rebuild for 60%, syncs a file in flush for 30%, and is not seen for
    10%. Another thread waits for a socket (25%), a timer (15%) and a CPU.
    """
    b = Builder(**fields)
    source = b.file("/src/cache.c", "".join(f"/* line {n} */\n" for n in range(1, 61)))
    libc = b.module("/lib/libc.so.6")
    lock, peer = ("futex", "0x4040", "cache_lock", 100, MUTEX), ("socket:[7]", "tcp 127.0.0.1:80")

    def stack(name, line, callee):
        return [b.at((b.function(name, source, line // 10 * 10), line)),
                b.at((b.function(callee, module=libc), 0))]
    b.sample(stack("rebuild", 31, "memcpy"), 60, holds=[lock])
    b.sample(stack("flush", 41, "fsync"), 30, BLOCKED, wait=("fsync", "/var/log/app"), holds=[lock])
    b.sample(stack("rebuild", 32, "free"), 10)
    reader, writer, server = (b.thread(101 + n, name)
                              for n, name in enumerate(["reader", "writer", "server"]))
    b.sample(stack("lookup", 11, "pthread_mutex_lock"), 100, BLOCKED, reader, lock)
    b.sample(stack("store", 21, "pthread_mutex_lock"), 100, BLOCKED, writer, lock)
    b.sample(stack("serve", 51, "read"), 70, BLOCKED, server, ("read", *peer))
    b.sample(stack("serve", 52, "write"), 30, BLOCKED, server, ("write", *peer))
    b.sample(stack("serve", 52, "write"), 10, RUNNABLE, server, ("write", *peer))
    b.sample(stack("serve", 53, "nanosleep"), 60, BLOCKED, server, ("nanosleep", ""))
    return b


KERNEL = """static int square(int n)
{
\treturn n * n;
}

int sum(int n)
{
\twhile (n--)
\t\ttotal += square(n);
\tif (total < 0)
\t\tcomplain();
\treturn report(total);
}

int next(void);
"""


def machine_code(**fields):
    """1 s of CPU time in sum, whose code is saved.

    Its loop has 70% (50 in the inlined square), its call of report 20%, and its cold part 10%.
    """
    b = Builder(**fields)
    source = b.file("/src/sum.c", KERNEL)
    square, total = b.function("square", source, 1), b.function("sum", source, 6)
    b.code(total, 0x2000,
           ("0faff8", (total, 9), (square, 3)),     # imul
           ("01fb", (total, 9)),                    # add
           ("ffc8 75f7", (total, 8)),               # dec, jne to the start
           ("0f88f1efffff", (total, 10)),           # js to the cold part
           ("e8ec0f0000", (total, 12)),             # call report
           ("c3", (total, 13)))
    b.code(total, 0x1000, ("ff15fa2f0000 e904100000", (total, 11)))  # call a slot, jump back
    for label in [(0x1000, 11, "sum", ".cold"), (0x2000, 21, "sum"), (0x3000, 16, "report"),
                  (0x4000, 8, "complain")]:
        b.label(*label)
    b.sample(["main", b.at((total, 9), (square, 3), address=0x2000)], 500)
    b.sample(["main", b.at((total, 9), address=0x2003)], 200)
    b.sample(["main", b.at((total, 12), address=0x2013), "report"], 200)
    b.sample(["main", b.at((total, 11), address=0x1006)], 100)
    return b


def server(**fields):
    """2 s of a server. Its loop polls for 1 ms in every 10, and once stalls for 200 ms in fsync.

    It runs parse in the first second and render in the second. Three threads never wake.
    """
    b = Builder(**fields)
    for n in range(180):
        if n == 100:
            b.sample(["main", "checkpoint", "fsync"], 200, BLOCKED, wait=("fsync", "/var/db"))
        b.sample(["main", "parse" if n < 100 else "render"], 9)
        b.sample(["main", "epoll_wait"], 1, BLOCKED, wait=("epoll_wait", ""))
    for n in range(3):
        b.sample(["spare", "pause"], 2000, BLOCKED, b.thread(101 + n, f"spare{n}"), ("pause", ""))
    return b


GAME = """void update(void)
{
\tfor (int i = 0; i < 50; i++)
\t\tsum += step(i);
\tif (lost)
\t\tgive_up();
\tif (full)
\t\tcollect();
}

void reset(void)
{
\tsum = 0;
}
"""


def game(step_calls=5000, **fields):
    """100 frames of 10 ms, but for frame 60, which takes 90 ms more in collect.

    A frame has 4 ms in step, 1 in a copy of step inlined in draw, 1 in a probe, and 4 in draw.
    """
    b = Builder(probe_cost_ps=12500, **fields)
    source = b.file("/src/game.c", GAME)
    update, reset = b.function("update", source, 1), b.function("reset", source, 11)
    step, draw, collect, tiny = map(b.function, ["step", "draw", "collect", "tiny"])
    in_probe = b.at((b.function("[probe]", module=b.module("[probe]")), 0))
    lengths = [100 if n == 60 else 10 for n in range(100)]
    frames = b.probe("update", 100, update, COUNTS | TIMES | LINES | FRAMES,
                     times=[(length - 6) * MS for length in lengths], exclusive_ns=400 * MS,
                     visits={1: 100, 3: 5100, 4: 5000, 5: 100, 6: 0, 7: 100, 8: 1})
    b.probe("step", step_calls - 1000, step)
    b.probe("step.constprop.0", 1000, step)
    b.probe("step.part.0", 7)
    b.probe("draw", 100, draw, COUNTS | TIMES, COUNTS, "an exit is too short")
    pauses = b.probe("collect", 1, collect, COUNTS | TIMES, times=[90 * MS])
    b.probe("tiny", 12, tiny, COUNTS | TIMES, times=[-3] * 9 + [2], tail_calls=4)
    b.probe("reset", 2, reset, COUNTS | LINES, visits={11: 2, 13: 2})
    b.probe("give_up")
    b.probe("main", done=0, reason="a jump leads into its first bytes")
    for length in lengths:
        start = b.clocks.get(0, 0) // MS
        b.sample(["main", b.at((update, 4)), "step"], 4)
        b.sample(["main", b.at((update, 4)), "step", in_probe], 1)
        if length > 10:
            b.sample(["main", b.at((update, 8)), "collect"], 90)
            b.span(pauses, start + 5, 90, SLOW_CALL)
        b.sample(["main", b.at((draw, 0), (step, 0))], 1)
        b.sample(["main", "draw"], 4)
        b.span(frames, start, length)
    return b


STORE = """void parse(void)
{
\tfree(malloc(64));
}

void load(void)
{
\tchar *page = malloc(4096);
\tpage[0] = 1;
}
"""


def store(parsed=10_000, leaked=100, every=1, **fields):
    """1 s of CPU time: load in the first half, and parse in the second.

    load allocates 1,000 pages, touches each, and leaks some; parse frees its blocks of 64 bytes at
    once. A thread that always sleeps allocates 1 MiB and frees it. With EVERY, only so few
    allocations have stacks, and frees are not tracked.
    """
    b = Builder(alloc_interval=0 if every == 1 else 32768, **fields)
    source = b.file("/src/store.c", STORE)
    parse, load = b.function("parse", source, 1), b.function("load", source, 6)
    b.code(load, 0x2000, ("e8fb0f0000", (load, 8)), ("c60001", (load, 9)), ("c3", (load, 10)))
    parsing, loading = ["main", b.at((parse, 3))], ["main", b.at((load, 8), address=0x2004)]
    touching = ["main", b.at((load, 9), address=0x2005)]
    logger = b.thread(101, "logger")
    b.sample(touching, 500).sample(parsing, 500).sample(["log", "pause"], 1000, BLOCKED, logger)
    b.allocate(["log"], 0, 1 << 20, 1, logger, every)
    for n in range(100):
        b.allocate(loading, 5 * n, 4096, 10, every=every)
        b.event(PAGE_FAULTS, touching, 5 * n, 10)
        b.gauge(RESIDENT, 5 * n, (2 << 20) + 40960 * (n + 1))
    for n in range(100):
        b.allocate(parsing, 500 + 5 * n, 64, parsed // 100, every=every)
    b.event(CYCLES, touching, 250, 1_000_000_000, period=1_000_000)
    b.event(CYCLES, parsing, 750, 3_000_000_000, period=1_000_000)
    if every == 1:
        b.fate(loading, 4096, live=leaked, peak=1000)
        b.fate(parsing, 64, short=parsed)
        b.fate(["log"], 1 << 20, peak=1, thread=logger)
        b.track(TRACKS_FREES, frees=parsed + 1001 - leaked, foreign_frees=3, peak_ns=495 * MS)
        for n in range(100):
            b.gauge(LIVE, 5 * n, (1 << 20) + 40960 * (n + 1))
        b.gauge(LIVE, 600, 4096 * leaked)
    return b


SCRIPT = """import json, fast
def total(rows):
    return sum(row * row for row in rows)
def main():
    total(range(9))
    json.dumps(list(range(9)))
    fast.scan()
    input()
main()
"""


def script(in_total=600, **fields):
    """1 s of a Python script: total 60%, json 30%, and a C extension of its own 10%.

    It then waits 0.2 s for input. The interpreter's frames are in the native layer.
    """
    b = Builder(program="/opt/py/bin/python3.12", **fields)
    python, libc = b.module("[python]", "runtime", build_id=""), b.module("/lib/libc.so.6")
    source = b.file("/src/job.py", SCRIPT)

    def line(name, declared, number, file=source):
        return b.at((b.function(name, file, declared, python), number)), LANGUAGE

    def native(name):
        return b.at((b.function(name, b.file("/build/Python/ceval.c"), 1), 2)), NATIVE

    def stack(number, *rest):
        start = b.at((b.function("__libc_start_main", module=libc), 0))
        return ["_start", start, native("Py_RunMain"), line("<module>", 1, 9),
                line("main", 4, number), native("_PyEval_EvalFrameDefault"), *rest]

    scan = b.function("scan", b.file("/src/fast.c"), 3, b.module("/src/fast.so"))
    dumps = line("dumps", 183, 231, b.file("/opt/py/lib/python3.12/json/__init__.py"))
    b.sample(stack(5, line("total", 2, 3), native("long_mul")), in_total // 2)
    b.sample(stack(5, line("total", 2, 3), native("long_add")), in_total // 2)
    b.sample(stack(6, dumps, native("encoder_call")), 300)
    b.sample(stack(7, native("cfunction_call"), b.at((scan, 15))), 100)
    b.sample(stack(8, native("builtin_input"), b.at((b.function("read", module=libc), 0))), 200,
             BLOCKED, wait=("read", "/dev/tty"))
    return b
