"""Waits: where one ends and the next begins, what is waited for, and who holds it."""

import contextlib
import sqlite3

import pytest

from kernel_features import unshared
from profiles import BLOCKED, MUTEX, RUNNABLE, Builder, contention
from recording import children, launch, read_line, ready, record, rows, share, tell, tids
from starvation import unless_starved
from support import build, cgattach, marked_line, report, wait_until


def query(sql):
    with contextlib.closing(sqlite3.connect("cgattach.cgp")) as db:
        return db.execute(sql).fetchall()


@pytest.mark.parametrize("options, arguments", [([], []), (["--stop-all"], []), ([], ["signals"])])
@unless_starved
def test_polling_is_told_from_one_long_sleep(start, options, arguments):
    record(ready(start(build("naps.c"), *arguments)).pid, 0.4, *options, rate=500)
    found = query("SELECT name, sum(woke), sum(count) FROM samples "
                  "JOIN threads ON threads.id = thread WHERE state = 2 GROUP BY name")
    waits, samples = ({row[0]: row[column] for row in found} for column in (1, 2))
    assert waits["polls"] > 0.8 * samples["polls"] > 20
    # A timeslice that is preempted on the way back to sleep looks like a wake-up.
    spare = 0.2 * samples["sleeps"] if options or arguments else 0
    assert 1 <= waits["sleeps"] <= 1 + spare and 1 <= waits["epoll"] <= 1 + spare


def table(view, columns, *options):
    return [tuple(row[name] for name in columns.split())
            for row in report("--view", view, *options)["rows"]]


def lines(view):
    text = cgattach("report", "--view", view).stdout.split("\n\n")[1]
    return [" ".join(line.split()) for line in text.splitlines()[1:]]


def test_objects_and_sites():
    contention().write()
    assert table("wait-objects", "kind object handle call total total_pct") == [
        ("mutex", "cache_lock", "0x4040", None, 0.2, 50),
        ("socket", "tcp 127.0.0.1:80", "socket:[7]", None, 0.1, 25),
        ("call", "", "", "nanosleep", 0.06, 15),
        ("file", "/var/log/app", "/var/log/app", None, 0.03, 7.5), ("cpu", "", "", "", 0.01, 2.5)]
    assert set(lines("wait-sites")) == {
        "25.0% 0.100 s 100 mutex cache_lock lookup (cache.c:11)",
        "25.0% 0.100 s 100 mutex cache_lock store (cache.c:21)",
        "17.5% 0.070 s 70 read on tcp 127.0.0.1:80 serve (cache.c:51)",
        "15.0% 0.060 s 60 nanosleep serve (cache.c:53)",
        "7.5% 0.030 s 30 fsync on /var/log/app flush (cache.c:41)",
        "7.5% 0.030 s 30 write on tcp 127.0.0.1:80 serve (cache.c:52)",
        "2.5% 0.010 s 10 (waiting for a CPU) serve (cache.c:52)"}
    assert report("--view", "wait-sites", "--metric", "cpu") == report("--view", "wait-sites")


def test_waiting_is_charged_to_what_the_holder_did():
    contention().write()
    assert lines("holders") == [
        "50.0% 0.200 s 200 cache_lock", "30.0% 0.120 s 120 rebuild (cache.c:31): running",
        "15.0% 0.060 s 60 flush (cache.c:41): fsync on /var/log/app",
        "5.0% 0.020 s 20 (no holder seen)"]
    assert table("holders", "mutex state stack")[2] == ("cache_lock", "blocked", "flush;fsync")


@pytest.mark.parametrize("options, samples", [
    ("--thread reader", [100, 60, 30, 10]), ("--focus store", [100, 60, 30, 10]),
    ("--ignore rebuild", [200, 120, 60, 20]), ("--from 50ms --to 80ms", [60, 40, 20]),
    ("--min-percent 15", [200, 120, 60]), ("--mine", [200, 120, 60, 20]), ("--thread app", [])])
def test_filters_pick_the_waiters(options, samples):
    contention().write()
    assert table("holders", "total_samples", *options.split()) == [(count,) for count in samples]


def test_two_holders_at_one_tick_share_the_blame():
    b, lock = Builder(), ("futex", "0x10", "", 100, MUTEX)
    b.sample(["wants"], 10, BLOCKED, wait=lock)
    b.sample(["one"], 10, thread=b.thread(101, "a"), holds=[lock])
    b.sample(["two"], 4, RUNNABLE, b.thread(102, "b"), holds=[lock]).write()
    assert table("holders", "function total") == [(None, 0.01), ("one", 0.008), ("two", 0.002)]


def test_futexes_of_two_processes_stay_apart():
    b = Builder()
    for pid in 100, 200:
        b.sample(["f"], pid, BLOCKED, b.thread(pid, "app", pid), ("futex", "0x10", "lock", pid))
    b.write()
    assert [line.split(" futex ")[1] for line in lines("wait-objects")] == [
        "lock (pid 200)", "lock (pid 100)"]
    assert "No thread was seen asleep on a" in cgattach("report", "--view", "holders").stdout


def wait_for_sleep(pid):
    def asleep(tid):
        with open(f"/proc/{tid}/syscall") as file:
            return file.read() != "running\n"
    wait_until(lambda: all(map(asleep, tids(pid))), "every thread to sleep")


def holders():
    """Maps each mutex to the share of its waiting that each function of its holder has."""
    shares = {}
    for row in report("--view", "holders")["rows"]:
        if row["depth"] == 0:
            whole, found = row["total"], shares.setdefault(row["mutex"], {})
        else:
            found[row["function"]] = found.get(row["function"], 0) + row["total"] / whole
    return shares


@pytest.mark.parametrize("options", [[], ["--unwind", "live"]])
@unless_starved
def test_a_contended_mutex(start, options):
    record(ready(start(build("locks.c"), "contend")).pid, 0.8, *options)
    site = report("--view", "wait-sites", "--thread", "reader")["rows"][0]
    assert (site["kind"], site["object"], site["function"], site["line"]) == (
        "mutex", "cache_lock", "reader", marked_line("locks.c", "waits for the cache"))
    stacks = table("holders", "stack total", "--thread", "reader")

    def blame(name):
        return sum(total for stack, total in stacks if name in stack.split(";")) / stacks[0][1]
    assert blame("rebuild") > 0.4 and 0.08 < blame("flush") < blame("rebuild")
    assert blame("innocent") == 0 and share("innocent", "--metric", "wall") > 0


def record_chain(start, *command):
    target = ready(start(*command))
    tell(target)
    pid = ready(target).pid
    if command[0] == "unshare":
        (pid,) = children(pid)
    wait_for_sleep(pid)
    record(pid, 0.15)
    found = holders()
    (heap,) = [name for name in found if name.startswith("0x")]
    return found.pop(heap), found


@pytest.mark.parametrize("kind, protocol", [(0, 0), (1, 0), (2, 0), (0, 1)],
                         ids=["normal", "recursive", "error-checking", "inheriting"])
def test_holders_that_sleep(start, kind, protocol):
    heap, others = record_chain(start, build("locks.c"), "chain", kind, protocol)
    assert heap["want_table"] > 0.8 and set(heap) <= {"want_table", None}
    assert others["table+0x28"]["await_input"] > 0.8 and len(others) == 1


def test_holder_in_another_pid_namespace(start):
    heap, _ = record_chain(start, *unshared("--pid", "--fork"), build("locks.c"), "chain")
    assert heap["want_table"] > 0.8


def test_musl_names_no_holder_of_a_default_mutex(start):
    program = build("locks.c", "-static", compiler="musl-gcc")
    assert list(record_chain(start, program, "chain", 0)[0]) == [None]
    heap, others = record_chain(start, program, "chain", 2)
    assert set(heap) - {None} and list(others) == ["table+0x2c"]


def test_other_futexes_are_not_taken_for_mutexes(start):
    target = ready(start(build("locks.c"), "pretend"))
    wait_for_sleep(target.pid)
    record(target.pid, 0.1)
    kinds = dict(table("wait-objects", "object kind"))
    assert [kinds[name] for name in ("stranger", "unused_lock", "odd_kind")] == ["futex"] * 3
    assert table("wait-objects", "kind", "--thread", "joiner") == [("join",)]
    assert query("SELECT count(*) FROM samples WHERE holds") == [(0,)]


def test_sockets_by_address(start):
    target = start(build("locks.c"), "sockets")
    server, client = read_line(target.stdout), read_line(target.stdout)
    wait_for_sleep(ready(target).pid)
    record(target.pid, 0.1)
    sites = rows("--view", "wait-sites")
    assert sites["serve"]["object"] == f"tcp 127.0.0.1:{server}"
    assert sites["receive"]["object"] == f"tcp 127.0.0.1:{client} -> 127.0.0.1:{server}"
    assert sites["await_input"]["kind"] == "pipe"


@unless_starved
def test_wait_in_the_finisher_is_shown_as_the_programs_own():
    """The finisher is the code in which a thread completes a transfer that a stop cut short."""
    launch("--", build("partial.c", "-fexceptions"), 500)
    calls = {row["call"] for row in report("--view", "waits", "--metric", "wait")["rows"]
             if row["total"] > 0.1}
    assert {"write", "recvfrom"} <= calls and not calls & {"poll", "sendto"}
    assert share("write_then_error", "--metric", "wait") > 3
