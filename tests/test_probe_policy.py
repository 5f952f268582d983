"""Which processes may be given probes, as tests/tools/check_policy.c is told."""

import os
import resource
from pathlib import Path

import pytest

from recording import as_root, finish, ready, status_field
from support import BUILD, build, need, run

MIB = 1 << 20
CAP_SYS_ADMIN = 21
reads_filters = pytest.mark.skipif(
    status_field("self", "Seccomp") != "0"
    or not int(status_field("self", "CapEff"), 16) >> CAP_SYS_ADMIN & 1,
    reason="reading seccomp filters takes CAP_SYS_ADMIN, and no filter of our own")
unfiltered = pytest.mark.skipif(status_field("self", "Seccomp") != "0",
                                reason="the tests run under a seccomp filter")


def policed(start, *rules):
    return ready(start(build("policed.c"), *rules))


def under(*rules):
    return [build("policed.c"), *rules, "--"]


def ask(pid, prefix=(), size=16 * MIB):
    return run(*prefix, BUILD / "tests" / "tools" / "check_policy", pid, size).stdout.strip()


def verdict(target, prefix=()):
    """Also checks that the asking did no harm."""
    answer = ask(target.pid, prefix)
    assert finish(target)[0] == "done\n"
    return answer


def test_plain_process_is_allowed(start, either_user):
    assert verdict(policed(start)) == "allowed"


def test_process_that_is_gone():
    assert "may have exited" in ask(2**31 - 1)


@unfiltered
def test_strict_mode(start):
    assert verdict(policed(start, "strict")).startswith("process: it is in seccomp's strict mode")


@reads_filters
@pytest.mark.parametrize("rules, words", [
    ("kill:acct log:munlock", "allowed"),
    ("kill:memfd_create", "kills it for a call of memfd_create"),
    ("errno:exec", "forbids a call of mmap"),
    ("kill:acct trap:munlock kill:acct", "SIGSYS for a call of munlock"),
    ("trace:munlock log:munlock", "supervisor judge a call of munlock")])
def test_filters_are_read_and_run(start, rules, words):
    assert words in verdict(policed(start, *rules.split()))


def test_filter_that_cannot_be_read(start, ordinary_user):
    answer = verdict(policed(start, "kill:acct"))
    assert answer.startswith("process: ") and "cannot read; run cgattach as root" in answer


@pytest.mark.parametrize("rule, words", [
    ("kill:acct", "allowed"),
    ("kill:memfd_create", "does not let through a call of memfd_create"),
    ("trap:munlock", "does not let through a call of munlock"),
    ("errno:munlock", "does not let through a call of munlock")])
def test_filter_that_we_share_is_tried_in_a_child(start, rule, words):
    assert words in verdict(policed(start, rule), under(rule))
    assert not os.listdir()


def test_one_filter_more_than_ours(start):
    assert "cannot read" in verdict(policed(start, "kill:acct", "kill:acct"), under("kill:acct"))


@reads_filters
def test_as_many_filters_in_another_container(start):
    need("unshare")
    target = policed(start, "kill:acct")
    assert "cannot read" in verdict(target, ["unshare", "--mount", *under("kill:acct")])


@pytest.mark.skipif([*map(int, os.uname().release.split(".")[:2])] < [6, 4],
                    reason="the kernel does not tell")
def test_syscall_user_dispatch(start):
    assert "syscall user dispatch" in verdict(policed(start, "dispatch"))


@as_root
@reads_filters
@pytest.mark.parametrize("features, words", [("shstk ", "shadow stack"), ("", "allowed")])
def test_shadow_stack(start, features, words):
    """Few machines have one, so the tool is shown a status file that says so."""
    need("unshare", "mount")
    target = policed(start)
    status = Path(f"/proc/{target.pid}/status")
    Path("status").write_text(status.read_text() + f"x86_Thread_features:\t{features}\n"
                              "x86_Thread_features_locked:\tshstk wrss \n")
    script = f'mount --bind status {status} && exec "$@"'
    assert words in verdict(target, ["unshare", "--mount", "sh", "-c", script, "sh"])


@pytest.mark.parametrize("limit, field, needed", [("RLIMIT_AS", "VmSize", 64 * MIB),
                                                  ("RLIMIT_DATA", "VmData", 8 * MIB)])
def test_memory_limits(start, limit, field, needed):
    target = policed(start)
    used = int(status_field(target.pid, field)) * 1024
    for room, words in [(needed, "allowed"), (needed - 4096, limit), (-4096, "leaves it 0.0 MiB")]:
        resource.prlimit(target.pid, getattr(resource, limit), (used + room, used + room))
        assert words in ask(target.pid)


def test_too_many_mappings(start):
    if int(Path("/proc/sys/vm/max_map_count").read_text()) > 300000:
        pytest.skip("vm.max_map_count is too high to reach quickly")
    assert "vm.max_map_count" in verdict(policed(start, "crowded"))
