"""Targets in containers or with files that are gone, and attaches that are refused."""

import os
import shutil
from pathlib import Path

import pytest

from kernel_features import unshared
from recording import (as_root, attach, children, launch, ready, record, record_samples, rows,
                       share, summary, tids, wait_for_work, whole_percent)
from support import CGATTACH, NOBODY, build, cgattach, need, run, wait_until


def program_of(pid):
    return os.path.basename(os.readlink(f"/proc/{pid}/exe"))


def test_target_in_other_namespaces(start, either_user):
    # Outside, the same path holds another program.
    Path("view").mkdir()
    shutil.copy(build("stacks.c"), "view/app")
    shutil.copy(build("shares.c"), "real")
    outer = start(*unshared("--mount", "--pid", "--fork", "--mount-proc"), "sh", "-c",
                  "mount -t tmpfs none view && cp real view/app && exec view/app 100")
    (pid,) = wait_until(lambda: children(outer.pid), "the container")
    wait_until(lambda: program_of(pid) == "app", "the program")
    wait_for_work(pid)
    record_samples(start, pid, 150)
    assert share("heavy") == pytest.approx(60, abs=20)
    assert whole_percent() > 99


def test_target_in_a_chroot(start, either_user):
    Path("jail/bin").mkdir(parents=True)
    shutil.copy(build("shares.c", "-static"), "jail/bin/ls")
    target = start(*unshared(), "--root", "jail", "/bin/ls", 100)
    wait_until(lambda: program_of(target.pid) == "ls", "the program")
    wait_for_work(target.pid)
    record_samples(start, target.pid, 150)
    assert share("heavy") == pytest.approx(60, abs=20)


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_program_that_is_gone(start, either_user, replaced):
    target = start(shutil.copy(build("shares.c"), "./app"), 100)
    wait_for_work(target.pid)
    os.remove("app")
    if replaced:
        shutil.copy(build("stacks.c"), "app")
    record_samples(start, target.pid, 150)
    assert rows()["heavy"]["module"] == "app"
    assert whole_percent() > 99


def test_replaced_library_is_never_misnamed(start, either_user):
    shutil.copy(build("plugin.c", "-shared", "-fPIC", "-DNAME=plugin_one"), "one.so")
    target = start(build("stacks.c"), "plugins", 100, 1)
    wait_for_work(target.pid)
    os.rename(shutil.copy(build("plugin.c", "-shared", "-fPIC", "-DNAME=plugin_two"), "new"),
              "one.so")
    record(target.pid, 0.3)
    assert "plugin_two" not in rows()
    assert share("call_one") > 99


def refusal(pid, *prefix):
    (line,) = run(*prefix, CGATTACH, "-d", 0.1, "-p", pid, status=125).stderr.splitlines()
    assert not Path("cgattach.cgp").exists()
    return line


def test_another_tracer_is_named(start):
    target = ready(start(build("threads.c"), "mix"))
    first = attach(start, target.pid, "-o", "first.cgp")
    assert f"already traced by cgattach (pid {first.pid})" in refusal(target.pid)


@as_root
def test_another_users_process(start, request):
    target = ready(start(build("threads.c"), "mix"))
    request.getfixturevalue("ordinary_user")
    assert "another user (uid 0); run cgattach with sudo" in refusal(target.pid)


def test_process_that_is_not_dumpable(start, ordinary_user):
    assert "non-dumpable" in refusal(ready(start(build("confined.c"), "undumpable")).pid)


@as_root
def test_root_without_the_capability(start):
    need("setpriv")
    target = start("sleep", 100, **NOBODY)
    assert "--cap-add SYS_PTRACE" in refusal(target.pid, "setpriv", "--bounding-set=-sys_ptrace")


def test_seccomp_policy(start):
    target = ready(start(build("threads.c"), "mix"))
    assert "seccomp policy" in refusal(target.pid, build("confined.c"), "no-ptrace")


def test_kernel_thread():
    """The refusal comes from /proc alone, before any attempt to trace."""
    if not Path("/proc/2/comm").exists() or Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("kernel threads are hidden in this pid namespace")
    assert "kernel thread" in refusal(2)


def test_thread_id_instead_of_a_process_id(start):
    target = ready(start(build("threads.c"), "mix", 0, 1))
    thread = tids(target.pid)[-1]
    assert f"-p {target.pid} --thread {thread}" in refusal(thread)


def test_zombie(start):
    target = start("true")
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    assert "has exited" in refusal(target.pid)


def test_32_bit_process(start):
    program = build("nap32.s", "-m32", "-nostdlib", "-static")
    try:
        target = start(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "32-bit" in refusal(target.pid)
    assert "32-bit" in launch("--", program).stderr
    assert summary("--metric", "wall")["samples"] == 0


@as_root
def test_set_uid_program_is_said_to_lose_its_privileges(ordinary_user):
    os.chmod(shutil.copy(shutil.which("id"), "id"), 0o4755)
    try:
        if run("./id", "-u").stdout != "0\n":
            pytest.skip("the temporary directory is mounted nosuid")
        result = cgattach("--", "./id", "-u")
    finally:
        os.remove("id")
    assert result.stdout == "65534\n"
    assert "without its privileges" in result.stderr
