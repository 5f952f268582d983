"""Names for generated code, from /tmp/perf-PID.map."""

import os
import random
import shutil
from pathlib import Path

import pytest

from support import build, need
from symbolizing import SYMBOLIZE, ask, identity, in_container


class Runtime:
    """A process that has generated code, and a symbolizer that is looking at it."""

    def __init__(self, start, *prefix):
        target = start(*prefix, build("generated.c"))
        address, own_pid = target.stdout.readline().split()
        self.base = int(address, 16)
        pid = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text() or target.pid
        self.map = Path(f"/proc/{int(pid)}/root/tmp/perf-{own_pid}.map")
        self.session = start(SYMBOLIZE, "--pid", int(pid))

    def write(self, offset, size, name, mode="a"):
        with self.map.open(mode) as file:
            file.write(f"{self.base + offset:x} {size:x} {name}")

    def at(self, offset):
        return ask(self.session, self.base + offset)

    def name_at(self, offset):
        return self.at(offset).frames[0].function

    def finish(self):
        assert self.session.communicate() == ("", "") and self.session.returncode == 0


@pytest.fixture
def runtime(start):
    runtime = Runtime(start)
    runtime.map.unlink(missing_ok=True)
    yield runtime
    runtime.map.unlink(missing_ok=True)
    runtime.finish()


def test_no_map_gives_no_names(runtime):
    answer = runtime.at(0)
    assert (answer.frames[0].function, answer.symbols) == ("[jit]", "none")


def test_map_is_read_again_as_it_grows(runtime):
    assert runtime.name_at(0) == "[jit]"
    runtime.write(0, 16, "first one\n")
    runtime.write(32, 16, "sec")
    assert [runtime.name_at(at) for at in (0, 15, 16, 32)] == ["first one"] * 2 + ["[jit]"] * 2
    with runtime.map.open("a") as file:
        file.write("ond\n")
    answer = runtime.at(40)
    assert answer.frames[0].function == "second"
    assert answer[1:] == ([runtime.base + 32, runtime.base + 48], "perf map", "", None)


def test_mangled_names_are_demangled(runtime):
    names = {"_ZN5query4scanEl": "query::scan(long)", "_plain.part.1": "_plain.part.1",
             "_ZN5query4join17h0123456789abcdefE": "query::join", "_Zebra": "_Zebra",
             "_RNvCs1234_5query4sort": "query::sort"}
    for number, symbol in enumerate(names):
        runtime.write(16 * number, 16, symbol + "\n")
    assert [runtime.name_at(16 * number) for number in range(len(names))] == [*names.values()]


def test_rewritten_map_replaces_the_old_one(runtime):
    runtime.write(0, 16, "old\n")
    assert runtime.name_at(0) == "old"
    runtime.write(64, 16, "new and longer\n", mode="w")
    assert [runtime.name_at(0), runtime.name_at(64)] == ["[jit]", "new and longer"]


def test_new_code_evicts_what_it_overlaps(runtime):
    generator = random.Random(1)
    live = []
    for number in range(300):
        start, size = generator.randrange(1000), generator.randrange(1, 60)
        runtime.write(start, size, f"f{number}\n")
        live = [e for e in live if e[1] <= start or e[0] >= start + size]
        live.append((start, start + size, f"f{number}"))
        probe = generator.randrange(1060)
        assert runtime.name_at(probe) == next((e[2] for e in live if e[0] <= probe < e[1]), "[jit]")


@pytest.mark.parametrize("entry, expected", [
    ("LazyCompile:*get size /my app/a.js:7:3", ("get size", "/my app/a.js", 7)),
    ("JS:^ file:///srv/b.mjs:12:1", ("(anonymous)", "/srv/b.mjs", 12)),
    ("JS:~resolve node:path:1162:10", ("resolve", "node:path", 1162)),
    ("JS:o*'open /a.js:4:14", ("open", "/a.js", 4)),
    ("Builtin:ArrayPush", ("Builtin:ArrayPush", None, 0)),
    ("evil\x1b[2J", ("evil?[2J", None, 0)),
])
def test_entry_names(runtime, entry, expected):
    runtime.write(0, 16, entry + "\n")
    assert identity(runtime.at(0).frames[0]) == expected


def test_map_of_an_earlier_process_is_refused(runtime):
    runtime.write(0, 16, "stale\n")
    earlier = runtime.map.stat().st_mtime - 60
    os.utime(runtime.map, (earlier, earlier))
    answer = runtime.at(0)
    assert answer.frames[0].function == "[jit]" and "older than the process" in answer.warning


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_map_of_another_user_is_refused(runtime):
    runtime.write(0, 16, "planted\n")
    os.chown(runtime.map, 12345, -1)
    answer = runtime.at(0)
    assert answer.frames[0].function == "[jit]" and "another user" in answer.warning


def test_damaged_maps(runtime):
    generator = random.Random(2)
    good = b"".join(b"%x 10 JS:*f%d /a.js:%d:1\n" % (runtime.base + 16 * n, n, n) for n in range(8))
    for _ in range(300):
        damaged = bytearray(good)
        for _ in range(8):
            damaged[generator.randrange(len(damaged))] = generator.choice(b"\0\n :-fx\xff")
        runtime.map.write_bytes(damaged)
        assert runtime.name_at(generator.randrange(128))
    runtime.map.write_bytes(good + b"\0" * 200_000)
    answer = runtime.at(16)
    assert answer.frames[0].function == "f1" and "damaged" in answer.warning


def test_map_inside_a_container(start):
    shutil.copy(build("generated.c"), "generated")
    script = "mount -t tmpfs none /tmp; exec ./generated"
    runtime = Runtime(start, *in_container(), "sh", "-ec", script)
    assert runtime.map.name == "perf-1.map"
    runtime.write(0, 16, "contained\n")
    assert runtime.name_at(0) == "contained"
    runtime.finish()


def test_tiers_of_a_node_function_are_one_function(start):
    need("node")
    script = Path("hot.js").resolve()
    script.write_text("""
        function spin(n) { let sum = 0; for (let i = 0; i < n; i++) sum += i % 7; return sum; }
        for (let i = 0; i < 3000; i++) spin(1000);
        console.log("warm"); process.stdin.resume();""")
    target = start("node", "--perf-basic-prof", "--no-concurrent-recompilation",
                   "--interpreted-frames-native-stack", script)
    target.stdout.readline()
    path = Path(f"/tmp/perf-{target.pid}.map")
    try:
        tiers = [line.split()[0] for line in path.read_text().splitlines() if "spin " in line]
        session = start(SYMBOLIZE, "--pid", target.pid)
        answers = [ask(session, int(address, 16)) for address in tiers]
    finally:
        path.unlink()
    # The map also lists bytecode, which is in no executable mapping.
    found = [identity(answer.frames[0]) for answer in answers if answer.symbols]
    assert len(found) >= 2 and set(found) == {("spin", str(script), 2)}
