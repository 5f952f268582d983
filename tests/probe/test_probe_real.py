"""Every function of a real program, counted."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from probing import call_rows, counts
from recording import launch, summary, whole_percent
from support import need, run

pytestmark = pytest.mark.safety
SQL = """
create table t(a integer primary key, b text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 500)
insert into t select i, hex(i * 2654435761 % 1009) from n;
create index by_b on t(b);
update t set b = lower(b) || a where a % 3 = 0;
select count(*), count(distinct b), max(b), sum(length(b)) from t where b like '3%';
"""

PYTHON_SCRIPT = """
import _thread, os
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def squares(count):
    for i in range(count):
        try:
            yield i * i // (i % 7)
        except ZeroDivisionError:
            yield -1
done = _thread.allocate_lock()
done.acquire()
_thread.start_new_thread(lambda: (print(fib(18), flush=True), done.release()), ())
done.acquire()
if os.fork() == 0:
    os._exit(len(oct(64)))
print(os.wait()[1], sum(squares(20000)), 7 ** 900 % 1009, f"{2 ** 0.5:.12f}")
print(sorted({oct(i * 7919 % 1000): i for i in range(1234)}.items())[::200])
"""


def callgrind_calls(command, module):
    """The calls of each address in a module. Callgrind takes any jump from another function as a
    call, so only those of a function's first instruction are wanted."""
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=calls.out", "--dump-instr=yes",
        "--dump-line=no", "--compress-pos=no", "--compress-strings=no", *command,
        env={**os.environ, "LD_BIND_NOW": "1"})
    calls, caller, callee = Counter(), "", None
    for line in Path("calls.out").read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            caller = value
        elif key == "cob":
            callee = value
        elif key == "calls":
            count, address = value.split()
            if module in (callee or caller):
                calls[int(address, 16)] += int(count)
            callee = None
    return calls


def sqlite_truth(command):
    """Callgrind's calls for each function that the library exports."""
    path = re.search(r"/\S+/libsqlite3\S+", run("sh", "-c", "ldd $(command -v sqlite3)").stdout)[0]
    symbols = re.findall(r"(\w+) T (\w+)", run("nm", "-D", "--defined-only", path).stdout)
    calls = callgrind_calls(command, "libsqlite3")
    return {name: calls[int(address, 16)] for address, name in symbols}


def test_sqlite_equals_callgrind():
    need("sqlite3", "valgrind", "nm", "ldd")
    command = ["sqlite3", "-init", "/dev/null", ":memory:", SQL]
    truth = sqlite_truth(command)
    assert launch("--count", "libsqlite3*:*", "--", *command).stdout == run(*command).stdout
    found = {name: row["calls"] for name, row in call_rows().items()
             if name in truth and row["calls"] is not None}
    assert found == {name: truth[name] for name in found}
    called = {name for name in truth if truth[name]}
    assert len(called) > 300 and len(called & found.keys()) >= 0.9 * len(called)


def test_every_function_of_python():
    need("python3.11d")
    command = ["python3.11d", "-I", "-S", "-c", PYTHON_SCRIPT]
    assert launch("--count", "python3.11d:*", "--", *command).stdout == run(*command).stdout
    numbers = summary()
    placed, skipped = numbers["probes_placed"], numbers["probes_skipped"]
    assert placed > 5000 and placed >= 0.95 * (placed + skipped)
    found = counts()
    assert (found["builtin_oct"], found["os_fork"], found["Py_BytesMain"]) == (1234, 1, 1)
    assert whole_percent() > 98
