"""Servers under load. Each of LOADS takes the seconds for which it is needed, and is a context
manager that gives the pid of the server's first process once it is busy."""

import contextlib
import math
from functools import partial

from perf_comparison import process_tree
from recording import cpu_seconds, ready
from support import Processes, build, wait_until
from workloads import Nginx, Postgres, Redis

SPARE_S = 30  # for profilers to start and end; the load is killed when its block ends
WARM_UP_CPU_S = 0.2
REDIS_RATE_MOST = 1000000


def tree_cpu_seconds(pid):
    total = 0
    for member in process_tree(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            total += cpu_seconds(member)
    return total


@contextlib.contextmanager
def driven(pid, driver):
    """Waits for the server to be busy, and checks that its driver lasts through the block."""
    def is_driving():
        assert driver.poll() is None, f"the load ended early: {driver.communicate()}"
        return True

    goal = tree_cpu_seconds(pid) + WARM_UP_CPU_S
    wait_until(lambda: is_driving() and tree_cpu_seconds(pid) >= goal, "the server to be busy")
    yield pid
    is_driving()


def lifetime(seconds):
    return math.ceil(seconds) + SPARE_S


@contextlib.contextmanager
def target(source, workers, request_us, seconds):
    with Processes() as processes:
        server = ready(processes.start(build(source), workers, request_us, lifetime(seconds)))
        with driven(server.pid, server) as pid:
            yield pid


@contextlib.contextmanager
def postgres(clients, seconds):
    with Postgres() as server:
        driver = server.start(*server.load_command(clients, lifetime(seconds)))
        with driven(server.pid, driver) as pid:
            yield pid


@contextlib.contextmanager
def nginx(seconds):
    with Nginx() as server:
        with driven(server.pid, server.start(*server.load_command(lifetime(seconds)))) as pid:
            yield pid


@contextlib.contextmanager
def redis(seconds):
    with Processes() as processes:
        server = Redis(processes.start)
        requests = min(lifetime(seconds) * REDIS_RATE_MOST, 2**31 - 1)
        with driven(server.pid, processes.start(*server.load_command(requests), "--csv")) as pid:
            yield pid


LOADS = {
    "server 1 100": partial(target, "server.c", 1, 100),
    "server 8 500": partial(target, "server.c", 8, 500),
    "server 8 30": partial(target, "server.c", 8, 30),
    "server 32 100": partial(target, "server.c", 32, 100),
    "pool": partial(target, "pool.c", 8, 100),
    "postgres 1": partial(postgres, 1),
    "postgres 8": partial(postgres, 8),
    "nginx": nginx,
    "redis": redis,
}
