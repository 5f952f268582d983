"""--event and the gauge of resident memory, against known counts and the kernel's own."""

import contextlib
import errno
import os
import resource
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest

from kernel_features import HARDWARE, SOFTWARE, kernel_offers
from recording import (as_root, attach, children, finish, interrupt, is_traced, launch, read_line,
                       ready, rows, share, stacks, stop_recorder, summary, tell)
from support import CGATTACH, NOBODY, build, cgattach, marked_line, preloading, report, wait_until

HARDWARE_EVENTS = {"cycles": 0, "instructions": 1, "cache-misses": 3, "branch-misses": 5}
FAULTS, BY_FAULTS = ("--event", "page-faults"), ("--metric", "page-faults")
MIB = 1 << 20


def setting(name):
    return int(Path(f"/proc/sys/kernel/perf_event_{name}").read_text())


needs_events = pytest.mark.skipif(not kernel_offers(SOFTWARE, 2), reason="needs perf_event")
for_all_users = pytest.mark.skipif(not kernel_offers(SOFTWARE, 2) or setting("paranoid") > 2,
                                   reason="needs perf_event for ordinary users")
needs_switches = pytest.mark.skipif(not kernel_offers(SOFTWARE, 3, user_only=False),
                                    reason="needs permission to count events in the kernel")


def faults(*args):
    return [build("faults.c"), *args]


def touches(*args):
    """The faults on the fixture's two marked lines."""
    lines = report(*BY_FAULTS, "--view", "lines", *args)["rows"]
    found = {row["line"]: row["self"] for row in lines if str(row["file"]).endswith("faults.c")}
    return tuple(found.get(marked_line("faults.c", mark), 0)
                 for mark in ("/* the touch */", "/* the other touch */"))


def request_faults(target):
    tell(target)
    ready(target)


def kernel_faults(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[7]) + int(fields[9])


def warm_target(start, pages):
    """After one request, the target has no faults but the known ones."""
    target = ready(start(*faults("on-request", pages)))
    request_faults(target)
    return target


def with_stand_in(**variables):
    return dict(env=preloading("counters.c", **variables))


def refusal(event, **options):
    words = launch("--event", event, "--", "touch", "ran", status=125, **options).stderr
    assert not Path("ran").exists() and not Path("cgattach.cgp").exists()
    return words


@for_all_users
def test_faults_are_on_their_line_and_instruction(either_user):
    launch(*FAULTS, "--", *faults("pages", 150, 50))
    assert touches() == (150, 50)
    (stack,) = [stack for stack in stacks(*BY_FAULTS) if stack.endswith(";touch")]
    assert stack.startswith("_start;") and stack.endswith(";main;run_mode;pages;touch")
    listing = report(*BY_FAULTS, "--view", "asm", "--function", "touch")["rows"]
    (store,) = [row for row in listing if row["self"]]
    assert store["self"] == 150 and "mov" in store["instruction"]


@for_all_users
def test_attach_agrees_with_the_kernel_and_leaves_out_a_pause(start, either_user):
    target = warm_target(start, 700)
    recorder = attach(start, target.pid, *FAULTS)
    counted = 0
    for command in ("resume", "pause", "resume"):
        cgattach("ctl", target.pid, command)
        before = kernel_faults(target.pid)
        request_faults(target)
        counted += (kernel_faults(target.pid) - before) * (command == "resume")
    interrupt(recorder)
    assert summary(*BY_FAULTS)["total"] == counted
    assert touches() == (1400, 0)


@needs_events
def test_flood_is_downsampled_and_its_total_stays_exact():
    launch(*FAULTS, "--", *faults("flood", 1))
    start_up = summary(*BY_FAULTS)["total"] - 256
    launch(*FAULTS, "--", *faults("flood", 600))
    numbers = summary(*BY_FAULTS)
    assert numbers["total"] == pytest.approx(start_up + 600 * 256, abs=8)
    assert numbers["samples"] < numbers["total"] / 2
    assert share("touch_other", *BY_FAULTS) == pytest.approx(25, abs=4)


@needs_events
def test_fixed_period(start):
    target = warm_target(start, 1050)
    recorder = attach(start, target.pid, "--event", "page-faults/100")
    request_faults(target)
    interrupt(recorder)
    assert touches() == (1050, 0)
    assert summary(*BY_FAULTS)["samples"] in (10, 11)


@needs_events
@pytest.mark.parametrize("pages, all_placed", [(3000, True), (16000, False)])
def test_samples_lost_to_a_full_ring_are_counted(start, pages, all_placed):
    target = warm_target(start, pages)
    recorder = attach(start, target.pid, *FAULTS)
    stop_recorder(recorder)
    request_faults(target)
    recorder.send_signal(signal.SIGCONT)
    interrupt(recorder)
    numbers = summary(*BY_FAULTS)
    assert numbers["total"] == pages
    assert pages - 512 <= numbers["lost_events"] < pages
    assert (touches() == (pages, 0)) == all_placed
    assert stacks(*BY_FAULTS).get("[incomplete]", 0) == pages - touches()[0]


@for_all_users
def test_new_threads_count_from_their_start(either_user):
    launch(*FAULTS, "--", *faults("threads", 100))
    assert touches() == (1000, 0)


@for_all_users
@pytest.mark.parametrize("options, threads", [([], 60), (["--thread", "odd"], 30)])
def test_pool_of_threads(start, ordinary_user, options, threads):
    target = ready(start(*faults("pool", 60)))
    recorder = attach(start, target.pid, *FAULTS, *options)
    tell(target)
    finish(recorder)
    assert touches() == (10 * threads, 0)


@for_all_users
def test_threads_beyond_the_locked_memory_are_reported(start, ordinary_user):
    if setting("paranoid") < 0:
        pytest.skip("this kernel sets no limit")
    target = ready(start(*faults("pool", setting("mlock_kb") * os.cpu_count() // 16)))
    recorder = start(CGATTACH, *FAULTS, "-p", target.pid,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))
    assert "attached" in read_line(recorder.stderr)
    tell(target)
    assert "ulimit -l" in finish(recorder)[1]


@needs_events
@pytest.mark.parametrize("options, mode, expected", [
    (["--children"], ["children", 5], (55, 100)),
    ([], ["children", 5], (0, 0)),
    ([], ["exec-in-thread"], (11, 20)),
    (["--start-at", "touch", "--stop-at", "touch_other"], ["pages", 70, 30], (70, 0)),
    (["--start-at", "touch_other"], ["pages", 70, 30], (0, 30)),
    (["--alloc", "--unwind", "live"], ["pages", 70, 30], (70, 30))])
def test_what_is_followed(options, mode, expected):
    launch(*FAULTS, *options, "--", *faults(*mode))
    assert touches() == expected and summary(*BY_FAULTS)["total"] > 0


@needs_events
@as_root
def test_events_outlast_an_exec_that_changes_the_user():
    program = Path(shutil.copy(build("faults.c"), "set-uid")).resolve()
    os.chown(program, NOBODY["user"], NOBODY["group"])
    program.chmod(0o4755)
    launch(*FAULTS, "--", "env", program, "pages", 70, 30)
    assert touches() == (70, 30)


@needs_events
def test_events_before_the_delay_ends_are_left_out(start):
    recorder = start(CGATTACH, *FAULTS, "-D", "1h", "--", *faults("phases", 70, 30))
    ready(recorder)
    cgattach("ctl", recorder.pid, "resume")
    tell(recorder)
    finish(recorder)
    assert touches() == (0, 30)


@needs_events
def test_rotated_files_share_the_events_and_each_has_the_gauge(start):
    target = warm_target(start, 100)
    recorder = attach(start, target.pid, *FAULTS, "--rotate", "100ms")
    for number in (2, 3):
        request_faults(target)
        wait_until(Path(f"cgattach.{number:04}.cgp").exists, "the next file")
    interrupt(recorder)
    files = sorted(Path().glob("*.cgp"))
    assert sum(touches(file)[0] for file in files) == 200
    assert all(resident(file)[0][0] == 0 for file in files)


@needs_events
def test_stack_is_cut_beyond_the_copy():
    launch(*FAULTS, "--", *faults("deep", 10, 20))
    assert rows(*BY_FAULTS, "--focus", "touch")["main"]["total"] == 20
    launch(*FAULTS, "--", *faults("deep", 40, 20))
    assert [stack.split(";")[0] for stack in stacks(*BY_FAULTS, "--focus", "touch")] == [
        "[incomplete]"]
    assert touches() == (20, 0)


@pytest.mark.safety
@needs_events
def test_killed_recorder_leaves_the_target_running(start):
    recorder = start(CGATTACH, *FAULTS, "--", *faults("on-request", 2000))
    ready(recorder)
    (pid,) = [pid for pid in children(recorder.pid) if is_traced(pid)]
    tell(recorder)
    recorder.kill()
    ready(recorder)
    request_faults(recorder)
    assert not is_traced(pid)
    recorder.stdin.close()
    assert recorder.stdout.read() == ""


@needs_events
def test_live_browser(terminal, start):
    target = warm_target(start, 321)
    terminal.start(CGATTACH, *FAULTS, "-p", target.pid)
    terminal.wait_for("on_request")
    request_faults(target)
    terminal.press("w", "w", "w")
    terminal.wait_for("Page faults 321")
    terminal.press("q")
    assert terminal.exit_status() == 0
    assert touches() == (321, 0)


@needs_switches
@pytest.mark.parametrize("options, slack", [([], 15), (["--stop-all"], 45)])
def test_switches_that_we_cause_are_left_out(options, slack):
    metric = ("--metric", "context-switches")
    kernel_count = int(launch("--event", "context-switches", *FAULTS, *options, "--",
                              *faults("switches", 100, 0.15)).stdout)
    assert rows(*metric)["nap"]["total"] == pytest.approx(100, abs=slack)
    assert summary(*metric)["total"] <= kernel_count - 0.9 * summary()["stops"] + 10
    assert summary(*BY_FAULTS)["total"] > 0


@needs_events
def test_switches_are_refused_where_the_kernel_hides_them(ordinary_user):
    if (paranoid := setting("paranoid")) < 2:
        pytest.skip("this kernel shows them to all")
    assert f"perf_event_paranoid is {paranoid}" in refusal("context-switches")


@needs_events
@pytest.mark.parametrize("event", HARDWARE_EVENTS)
def test_hardware_event_works_or_is_refused(event):
    if not kernel_offers(HARDWARE, HARDWARE_EVENTS[event]):
        assert f"cannot sample {event}: the processor offers no counter" in refusal(event)
        return
    launch("--event", event, "--", build("shares.c"), 0.3)
    assert summary("--metric", event)["total"] > 0
    if event in ("cycles", "instructions"):
        assert share("heavy", "--metric", event) == pytest.approx(60, abs=15)


@needs_events
def test_hardware_path_with_a_clock_for_a_counter():
    launch("--event", "cycles", "--", build("shares.c"), 0.4, rate=100, **with_stand_in())
    assert summary("--metric", "cycles")["total"] == pytest.approx(summary()["total"] * 1e9, 0.25)
    assert share("heavy", "--metric", "cycles") == pytest.approx(60, abs=15)


@pytest.mark.parametrize("number, cause", [(errno.ENOSYS, "has no perf_event_open"),
                                           (errno.EPERM, "CAP_PERFMON|perf_event_paranoid")])
def test_refusal_names_its_cause(number, cause):
    words = refusal("page-faults", **with_stand_in(PERF_ERRNO=str(number)))
    assert any(part in words for part in cause.split("|"))


@pytest.mark.parametrize("event, words", [
    ("page-fault", "there is no event 'page-fault'."), ("page-fault", "events are page-faults, "),
    ("", "there is no event ''"), ("cycles/0", "not a period")])
def test_bad_event(event, words):
    assert words in refusal(event)


def resident(path="cgattach.cgp"):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(
            "SELECT time_ns, value FROM gauges WHERE kind = 0 ORDER BY time_ns").fetchall()


@pytest.mark.parametrize("options, mode, megabytes", [
    ([], "grow", 20), ([], "grow-twice", 20), (["--children"], "grow-twice", 40)])
def test_resident_memory_is_recorded_without_perf_event(options, mode, megabytes):
    launch(*options, "--", *faults(mode, 20, 0.15), **with_stand_in(PERF_ERRNO=str(errno.ENOSYS)))
    sizes = [size for _, size in resident()]
    assert sizes[0] < 4 * MIB
    assert megabytes * MIB <= max(sizes) < (megabytes + 5) * MIB
