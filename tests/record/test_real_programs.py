"""Unmodified programs, as a distribution ships them."""

import socket

import pytest

from recording import (attach, finish, interrupt, launch, record, rows, share, summary,
                       wait_for_work, whole_percent)
from support import SANITIZED, cgattach, need, run
from workloads import SQL, Redis, python_command, xz_command


def module_share(pattern):
    modules = rows("--view", "modules", key="module")
    return sum(row["self_pct"] for name, row in modules.items() if name.startswith(pattern))


def test_python():
    launch("--", *python_command(1.5))
    assert whole_percent() > 99
    assert share("_PyEval_EvalFrameDefault", "--native") > 90
    assert share("Py_BytesMain", "--native") > 97
    assert rows("--native")["_PyEval_EvalFrameDefault"]["file"].endswith("ceval.c")


@pytest.mark.safety
def test_sqlite():
    need("sqlite3")
    assert launch("--", "sqlite3", input=SQL).stdout == "400000|400000\n"
    assert whole_percent() > 99
    assert share("sqlite3_step") > 90 and share("sqlite3VdbeExec") > 90


@pytest.mark.safety
def test_xz_with_two_threads():
    launch("--", *xz_command())
    run("xz", "--test", "words.xz")
    assert whole_percent() > 99
    assert summary()["threads"] == 3 and module_share("liblzma") > 85


def test_redis_under_load(start):
    redis = Redis(start)
    start(*redis.load_command(5000000))
    wait_for_work(redis.pid, 0.1)
    record(redis.pid, 1.5)
    assert whole_percent() > 99
    assert share("aeMain") > 95 and share("readQueryFromClient") > 10


@pytest.mark.safety
def test_500_attaches_to_a_loaded_redis(start):
    redis = Redis(start)
    load = start(*redis.load_command(50000000))
    rounds = 25 if SANITIZED else 500
    with socket.create_connection(("127.0.0.1", redis.address[-1]), timeout=20) as client:
        # Pausing detaches and resuming attaches, and neither reads the symbols anew.
        recorder = attach(start, redis.pid, "--paused", "-o", "rounds.cgp")
        for count in range(1, rounds + 1):
            if count % 25 == 0:
                record(redis.pid, "5ms")
            else:
                cgattach("ctl", recorder.pid, "resume")
                cgattach("ctl", recorder.pid, "pause")
            client.sendall(b"INCR rounds\r\n")
            assert client.recv(100) == b":%d\r\n" % count
    interrupt(recorder)
    assert summary("rounds.cgp")["stops"] > 0.4 * rounds
    assert load.poll() is None
    assert "total_error_replies:0" in redis.ask("info", "stats")
    assert "connected_clients:21" in redis.ask("info", "clients")
    assert "rror" not in "".join(finish(load, 9, status=-9))
