"""Which processes may be given probes, as tests/tools/check_policy.c is told."""

import os
import resource
from pathlib import Path

import pytest

from probing import reads_filters
from recording import as_root, finish, launch, ready, status_field
from support import BUILD, CGATTACH, build, cgattach, need, run

pytestmark = pytest.mark.safety
MIB = 1 << 20
unfiltered = pytest.mark.skipif(status_field("self", "Seccomp") != "0",
                                reason="the tests run under a seccomp filter")


def policed(start, *rules):
    return ready(start(build("policed.c"), *rules))


def under(*rules):
    return [build("policed.c"), *rules, "--"]


def ask(pid, prefix=(), size=16 * MIB):
    return run(*prefix, BUILD / "tests" / "tools" / "check_policy", pid, size).stdout.strip()


def verdict(target, prefix=()):
    """What check_policy says of the target, which must come to no harm from that."""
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
                    reason="ptrace tells of syscall user dispatch only from Linux 6.4 on")
def test_syscall_user_dispatch(start):
    assert "syscall user dispatch" in verdict(policed(start, "dispatch"))


@as_root
@reads_filters
@pytest.mark.parametrize("features, words", [("shstk ", "shadow stack"), ("", "allowed")])
def test_shadow_stack(start, features, words):
    """Few machines have shadow stacks, so the tool is shown a status file that claims one."""
    need("unshare", "mount")
    target = policed(start)
    status = Path(f"/proc/{target.pid}/status")
    Path("status").write_text(status.read_text() + f"x86_Thread_features:\t{features}\n"
                              "x86_Thread_features_locked:\tshstk wrss \n")
    script = f'mount --bind status {status} && exec "$@"'
    assert words in verdict(target, ["unshare", "--mount", "sh", "-c", script, "sh"])


@pytest.mark.parametrize("limit, field, needed", [("RLIMIT_AS", "VmSize", 64 * MIB),
                                                  ("RLIMIT_DATA", "VmData", MIB // 4)])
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


def test_valgrind_attached(start):
    need("valgrind")
    target = ready(start("valgrind", "-q", "--tool=none", build("policed.c")))
    assert "Valgrind" in cgattach("--count", "counted", "-p", target.pid, status=125).stderr
    assert finish(target)[0] == "done\n"


@pytest.mark.parametrize("options", [["--time", "counted"], ["--alloc"]])
def test_valgrind_launched(options):
    """Valgrind's launcher is an ordinary program, so the refusal comes only after its exec."""
    need("valgrind")
    result = launch(*options, "--", "valgrind", "-q", "--tool=none", build("policed.c"), input="",
                    status=None)
    assert result.stdout == "ready\ndone\n" and "under Valgrind" in result.stderr


@pytest.mark.parametrize("function, status", [("counted", 125), ("malloc", 0)])
def test_quiet_launch_tells_of_a_later_refusal(function, status):
    need("valgrind")
    result = launch("-q", "--time", function, "--", "valgrind", "-q", "--tool=none",
                    build("policed.c"), input="", status=status)
    assert "under Valgrind" in result.stderr.splitlines()[-1]


@as_root
@reads_filters
@pytest.mark.parametrize("flag, tunable, status", [("user_shstk", "SHSTK", 125), ("", "SHSTK", 0),
                                                   ("user_shstk", "-SHSTK", 0)])
def test_shadow_stack_that_is_yet_to_be_enabled(flag, tunable, status):
    """Few machines have shadow stacks, so cgattach is shown a /proc/cpuinfo that claims them."""
    need("unshare", "mount")
    Path("cpuinfo").write_text(f"flags\t: fpu {flag}\n")
    result = run("unshare", "--mount", "sh", "-c",
                 'mount --bind cpuinfo /proc/cpuinfo && exec "$@"', "sh",
                 CGATTACH, "--count", "counted", "--", build("policed.c"), input="", status=status,
                 env={**os.environ, "GLIBC_TUNABLES": f"glibc.cpu.hwcaps={tunable}"})
    assert ("shadow stack" in result.stderr, not result.stdout) == (bool(status), bool(status))
