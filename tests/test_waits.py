"""Waits: where one ends and the next begins, what is waited for, and who holds it."""

import contextlib
import sqlite3

import pytest

from recording import ready, record, unless_starved
from support import build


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
    # A turn on the CPU that is preempted on the way back to sleep looks like a wake-up.
    spare = 5 if options or arguments else 0
    assert 1 <= waits["sleeps"] <= 1 + spare and 1 <= waits["epoll"] <= 1 + spare
