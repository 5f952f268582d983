"""--kernel: running threads are sampled by the kernel's timer, and all else is as without it."""

import pytest

from kernel_features import SOFTWARE, kernel_offers
from recording import as_root, launch, ready, record, rows, share, stacks, summary, whole_percent
from starvation import judges_accuracy, unless_starved
from support import CGATTACH, build, cgattach, report, run

CPU_CLOCK = 0


@pytest.fixture
def permitted():
    if not kernel_offers(SOFTWARE, CPU_CLOCK, user_only=False):
        pytest.skip("needs permission to sample the kernel with perf_event")


@judges_accuracy
def test_running_threads_are_not_stopped(permitted, start):
    target = start(build("shares.c"), 100)
    record(target.pid, 3, "--kernel")
    flat, numbers = rows(), summary()
    assert [flat[name]["total_pct"] for name in ("heavy", "medium", "light")] == pytest.approx(
        [60, 30, 10], abs=4)
    assert numbers["stops"] <= 2 and numbers["rate_achieved_hz"] > 950
    assert numbers["samples"] == pytest.approx(1000 * numbers["total"], rel=0.05)


def test_stacks_continue_into_the_kernel(permitted):
    launch("--kernel", "--", build("threads.c"), "in-kernel", 1)
    assert rows("--view", "modules", key="module")["[kernel]"]["self_pct"] > 90
    assert rows()["do_syscall_64"]["total_pct"] > 90
    inside = [stack.split(";") for stack in stacks() if "vm_mmap_pgoff" in stack]
    assert inside and all(path.index("in_kernel") < path.index("do_syscall_64")
                          for path in inside if "in_kernel" in path)
    assert rows()["in_kernel"]["total_pct"] > 90
    calls = {(row["call"], row["state"]): row["total"]
             for row in report("--view", "waits", "--metric", "wall")["rows"]}
    assert calls["mmap", "running"] > 0.5 * summary()["total"]
    assert "Record with --kernel" not in cgattach("report").stdout


def test_profile_of_mostly_system_time_suggests_the_option():
    assert "Record with --kernel" in launch("--", build("threads.c"), "in-kernel", 0.5).stderr
    assert summary()["system_s"] > 4 * summary()["user_s"]


@pytest.mark.parametrize("depth", [400, 5000], ids=["within the ring", "beyond it"])
@unless_starved
def test_deep_stacks_are_whole(permitted, depth):
    launch("--kernel", "--", build("stacks.c"), "deep", 2, depth)
    assert whole_percent() > 97 and rows()["main"]["total_pct"] > 97
    assert max(stack.count("descend") for stack in stacks()) == depth


@judges_accuracy
def test_sleepers_have_wait_time_and_no_cpu_time(permitted, start):
    target = ready(start(build("threads.c"), "mix", 1, 10))
    record(target.pid, 1, "--kernel")
    assert rows()["spinner"]["total_pct"] > 99.5
    assert summary("--metric", "wait")["total"] == pytest.approx(11, abs=0.3)
    assert summary("--metric", "wall")["total"] == pytest.approx(12, abs=0.3)


@judges_accuracy
def test_short_threads_get_their_share(permitted):
    launch("--kernel", "--", build("threads.c"), "churn", 3000)
    flat = rows()
    assert [flat[name]["total"] for name in ("brief", "steady")] == pytest.approx([0.9, 0.9],
                                                                                  rel=0.25)


@judges_accuracy
def test_children_execs_and_exits(permitted):
    script = "for i in $(seq 300); do /bin/true; done; " \
             "python3 -c 'import os; kept = b\"x\" * (400 << 20); os._exit(0)'"
    launch("--kernel", "--children", "--", "sh", "-c", script)
    flat = rows()
    assert flat["[execve]"]["total_samples"] > 10 and flat["[exit]"]["total_samples"] > 3
    assert whole_percent() > 90


@unless_starved
def test_holders_of_mutexes(permitted, start):
    record(ready(start(build("locks.c"), "contend")).pid, 1, "--kernel")
    holders = report("--view", "holders", "--thread", "reader")["rows"]

    def blame(name):
        return sum(row["total"] for row in holders
                   if name in row["stack"].split(";")) / holders[0]["total"]
    assert blame("rebuild") > 0.3 and blame("flush") > 0.08
    assert blame("innocent") == 0 and share("innocent", "--metric", "wall") > 0


def test_probes_and_events(permitted):
    launch("--kernel", "--count", "medium", "--count", "light", "--event", "page-faults", "--",
           build("shares.c"), 0.5)
    flat = rows()
    assert flat["medium"]["calls"] == flat["light"]["calls"] > 10
    assert flat["heavy"]["total_pct"] > 35
    assert summary("--metric", "page-faults")["total"] > 0


def test_refused_without_the_system_call():
    done = run(build("without.c"), 298, CGATTACH, "--kernel", "--", "touch", "ran", status=125)
    assert "perf_event_open" in done.stderr and "Without --kernel" in done.stderr
    assert run("test", "-e", "ran", status=None).returncode == 1


@as_root
def test_refused_with_the_remedy_for_an_ordinary_user(ordinary_user):
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) < 2:
            pytest.skip("ordinary users may profile the kernel here")
    said = cgattach("--kernel", "--", "true", status=125).stderr
    assert "perf_event_paranoid" in said and "sudo" in said


@pytest.mark.parametrize("other", [["--stop-all"], ["--unwind", "live"]])
def test_options_that_need_stops_are_refused(other):
    assert "give only one" in cgattach("--kernel", *other, "--", "true", status=125).stderr


def test_rate_that_would_overflow_the_rings_is_refused():
    assert "up to 20000 Hz" in cgattach("--kernel", "-F", 20001, "--", "true", status=125).stderr
