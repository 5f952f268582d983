"""Where output goes, and what becomes of the files that were there."""

import fcntl
import os
import random
import shutil
import signal
import stat
import time
from pathlib import Path

import pytest

from profiles import shop
from recording import as_root, attach, finish, launch, ready, summary, tell
from support import CGATTACH, TARGETS, build, cgattach, preloading, run, wait_until

pytestmark = pytest.mark.safety

SUDO = {**os.environ, "SUDO_UID": "1234", "SUDO_GID": "4321"}


@pytest.mark.parametrize("options", [[], ["--rotate", "1h"]])
def test_null_device_gives_a_summary_and_keeps_nothing(options):
    os.symlink("/dev/null", "nothing")
    words = launch("-o", "nothing", *options, "--", build("shares.c"), 0.1).stderr
    assert "churn" in words and "saved" not in words
    assert os.listdir() == ["nothing"]


@pytest.mark.parametrize("name, cause", [("./", "is a directory"), ("", "name is empty")])
def test_rotation_needs_a_name_to_number(name, cause):
    assert cause in launch("--rotate", 1, "-o", name, "--", "true", status=125).stderr
    assert not os.listdir()


def contents():
    """Each name in the directory, with its file's identity and bytes."""
    return {path.name: (path.lstat().st_ino, path.is_file() and path.read_bytes())
            for path in Path().iterdir()}


def earlier_profiles(name="cgattach.cgp"):
    for command in ["oldest", "earlier"]:
        shop(command=command).write(name)


@pytest.mark.parametrize("options", [[], ["--rotate", "100ms"]], ids=str)
def test_launch_that_probes_refuse_displaces_nothing(options):
    for _ in range(2):
        launch(*options, "--", "sleep", 0.25)
    before = contents()
    launch(*options, "--time", "alocate", "--", build("calls.c"), 1, status=125)
    assert contents() == before


def test_command_that_is_not_found_displaces_nothing():
    earlier_profiles()
    before = contents()
    for options in [[], ["--paused"], ["--count", "main"]]:
        launch(*options, "--", "no-such-command", status=127)
        assert contents() == before


@pytest.mark.parametrize("options", [[], ["-D", "100ms"], ["--paused"]], ids=str)
def test_probes_that_are_refused_late_displace_nothing(start, options):
    earlier_profiles()
    before = contents()
    target = start(build("shares.c"), 60)
    recorder = start(CGATTACH, "--no-tui", "--count", "haevy", "-p", target.pid, *options)
    if "--paused" in options:
        wait_until(lambda: "did you mean" in cgattach("ctl", target.pid, "resume",
                                                      status=None).stderr, "a refusal")
    assert "did you mean 'heavy'" in finish(recorder, status=125)[1]
    assert contents() == before


def test_attach_that_is_refused_on_resuming_displaces_nothing(start):
    earlier_profiles()
    before = contents()
    target = start(build("shares.c"), 60)
    recorder = attach(start, target.pid, "--paused")
    attach(start, target.pid, "-o", "/dev/null")
    cgattach("ctl", recorder.pid, "resume", status=125)
    assert "traced" in finish(recorder, status=125)[1]
    assert contents() == before


@pytest.mark.parametrize("options, name", [([], "cgattach.cgp"),
                                           (["--rotate", "1h"], "cgattach.0001.cgp")], ids=str)
def test_of_recorders_started_together_one_runs(start, options, name):
    """Each waits for a line before it becomes a recorder, and its command waits for another."""
    for _ in range(8):
        earlier_profiles(name)
        recorders = [start("sh", "-c", 'read go; exec "$@"', "sh", CGATTACH, "-q", *options, "--",
                           "sh", "-c", "echo ran; read end") for _ in range(3)]
        for recorder in recorders:
            tell(recorder)
        (winner,) = [recorder for recorder in recorders if recorder.stdout.readline()]
        for loser in set(recorders) - {winner}:
            assert "another recording is writing" in finish(loser, status=125)[1]
        tell(winner)
        finish(winner)
        assert sorted(os.listdir()) == [name, f"{name}.old"]
        assert summary(f"{name}.old")["command"] == "earlier" and summary(name)["finished"]


def test_rotating_recorder_keeps_all_its_numbers(start):
    recorder = start(CGATTACH, "-q", "--rotate", "100ms", "--", "sh", "-c", "read end")
    wait_until(Path("cgattach.0003.cgp").exists, "a third file")
    for _ in range(2):
        assert "another recording" in launch("--rotate", 1, "--", "true", status=125).stderr
        Path("cgattach.0001.cgp").unlink(missing_ok=True)
    tell(recorder)
    finish(recorder)
    assert not list(Path().glob("*.old"))


def test_recording_at_the_old_name_is_not_replaced(start):
    shop().write("run")
    ready(start(CGATTACH, "-o", "run.old", "--", build("threads.c"), "mix"))
    wait_until(Path("run.old").exists, "the profile")
    assert "another recording" in launch("-o", "run", "--", "true", status=125).stderr


def test_rotation_sets_all_of_an_earlier_recording_aside():
    launch("--", "sleep", 0.01)
    for name in ["run.0001.cgp", "run.0003.cgp", "run.12345.cgp", "run.7.cgp", "other.0002.cgp"]:
        shutil.copy("cgattach.cgp", name)
    Path("run.0004.cgp").write_text("notes")
    before = contents()
    refusal = launch("--rotate", "1h", "-o", "run.cgp", "--", "touch", "ran", status=125)
    assert "run.0004.cgp: it exists, and is not a profile" in refusal.stderr
    assert contents() == before
    os.rename("run.0004.cgp", "run.0004.txt")
    launch("--rotate", "1h", "-o", "run.cgp", "--", "true")
    assert set(os.listdir()) == {"cgattach.cgp", "other.0002.cgp", "run.0001.cgp", "run.0004.txt",
                                 "run.7.cgp", "run.0001.cgp.old", "run.0003.cgp.old",
                                 "run.12345.cgp.old"}


OBSTACLES = {
    "source": "echo 'int main;' > out",
    "another database": "cp profile out; printf else | dd of=out bs=1 seek=68 conv=notrunc",
    "link to source": "echo 'int main;' > main.c; ln -s main.c out",
    "hard link to source": "echo 'int main;' > main.c; ln main.c out",
    "link to nothing": "ln -s nothing out",
    "pipe": "mkfifo out",
    "directory": "mkdir out",
    "old notes": "cp profile out; echo notes > out.old",
    "old link": "cp profile out; ln -s profile out.old",
    "old pipe": "cp profile out; mkfifo out.old",
    "old directory": "cp profile out; mkdir out.old",
    "diary": "echo notes > out-journal",
    "old diary": "cp profile out; echo notes > out.old-journal",
    "wal": "cp profile out; echo notes > out-wal",
    "shm": "ln -s profile out-shm",
    "draft": "echo notes > .out.draft",
    "draft link": "ln -s profile .out.draft",
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_what_is_not_a_profile_is_never_moved_or_replaced(obstacle):
    shop().write("profile")
    run("sh", "-c", OBSTACLES[obstacle])
    before = contents()
    for words in [["-o", "out", "--", "touch", "ran"], ["merge", "profile", "-o", "out"]]:
        (line,) = cgattach(*words, status=125).stderr.splitlines()
        assert line.startswith("cgattach: cannot write out: ")
        assert contents() == before


@pytest.mark.parametrize("output, redirection", [("/dev/stdout", ">>log"), ("/dev/stdout", ">log"),
                                                 ("/dev/fd/7", "7>log"), ("log", ">log")])
def test_log_that_output_goes_to_is_left_alone(output, redirection):
    Path("log").write_text("an earlier line\n")
    script = f'exec {redirection}; "$0" -o {output} -- true; echo status $? >> log'
    assert "redirected" in run("sh", "-c", script, CGATTACH).stderr
    assert os.listdir() == ["log"] and Path("log").read_text().endswith("status 125\n")


def test_output_without_room_is_refused_before_the_command_runs():
    refusal = run("prlimit", "--fsize=512", CGATTACH, "--", "touch", "ran", status=125)
    assert "File too large" in refusal.stderr and not os.listdir()


def test_file_that_appears_before_the_first_save_is_left_alone():
    refusal = launch("--paused", "-o", "out", "--", "sh", "-c", "echo mine > out", status=125)
    assert "not a profile" in refusal.stderr
    assert os.listdir() == ["out"] and Path("out").read_text() == "mine\n"


def test_empty_file_gives_way_and_leaves_the_old_profile():
    earlier_profiles("out")
    os.truncate("out", 0)
    launch("-o", "out", "--", "true")
    assert (summary("out")["command"], summary("out.old")["command"]) == ("true", "oldest")


@pytest.mark.parametrize("other", ["kept", "out.old"])
def test_hard_link_keeps_the_earlier_profile(other):
    shop(command="earlier").write("out")
    os.link("out", other)
    launch("-o", "out", "--", "true")
    assert [summary(name)["command"] for name in ["out", "out.old", other]] == \
        ["true", "earlier", "earlier"]


def test_draft_of_a_killed_recorder_is_cleared_away(start):
    earlier_profiles()
    before = contents()
    recorder = attach(start, start("sleep", 60).pid, "--paused")
    finish(recorder, signal.SIGKILL, status=-signal.SIGKILL)
    assert contents().items() > before.items()
    launch("--", "true")
    assert contents().keys() == before.keys()


def test_profile_that_is_deleted_meanwhile_is_an_error():
    script = "until rm out 2>/dev/null; do sleep 0.01; done"
    assert "removed" in launch("-q", "-o", "out", "--", "sh", "-c", script, status=125).stderr


def test_lone_copy_opens_after_a_kill(start):
    """A preloaded library kills the recorder within a write of its file that the seed picks."""
    target = start(build("shares.c"), 100)
    chance = random.Random(9)
    interrupted = 0
    for _ in range(12):
        dying = preloading("dies_writing.c", LAST_WRITE=chance.randrange(24))
        record = [CGATTACH, "-q", "-d", "30ms", "-p", target.pid]
        run(*record, env=dying, status=-signal.SIGKILL)
        assert os.listdir() == ["cgattach.cgp"]
        os.rename(shutil.copy("cgattach.cgp", "copy"), "cgattach.cgp")
        interrupted += Path("cgattach.cgp").read_bytes().endswith(b"CGATundo")
        assert "shares" in summary()["command"]
        os.remove("cgattach.cgp")
    assert interrupted > 0


def test_lone_copy_opens_after_a_kill_at_any_time(start):
    target = start(build("shares.c"), 100)
    chance = random.Random(14)
    for _ in range(12):
        recorder = attach(start, target.pid, "-d", "20ms")
        time.sleep(chance.uniform(0, 0.06))
        recorder.kill()
        recorder.wait()
        assert "shares" in summary(shutil.copy("cgattach.cgp", "copy"))["command"]


def owner_and_mode(path):
    status = os.stat(path)
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


@pytest.mark.parametrize("umask", [0, 0o277], ids=oct)
def test_profiles_are_private_from_the_start(start, umask):
    Path("made").touch(0o666)
    launch("-o", "made", "--", "true", umask=umask)
    launch("--rotate", "100ms", "--", "sleep", 0.3, umask=umask)
    cgattach("merge", "made", "-o", "merged", umask=umask)
    start(CGATTACH, "--paused", "-o", "paused", "--", "sleep", 60, umask=0)
    wait_until(Path(".paused.draft").exists, "the draft")
    assert len(os.listdir()) > 4
    assert {owner_and_mode(name)[2] for name in os.listdir()} == {0o600}


@as_root
def test_under_sudo_profiles_belong_to_the_caller():
    shop().write("cgattach.cgp")
    Path("made").touch()
    os.chown("made", 1234, 4321)
    for words in [["--", "true"], ["-o", "made", "--", "true"], ["merge", "made", "-o", "merged"],
                  ["--rotate", "100ms", "--", "sleep", 0.3],
                  ["compare", "--runs", 1, "--keep", ".", "--metric", "wall",
                   "--cmd", "sleep 0.1", "--cmd", "sleep 0.1"]]:
        cgattach(*words, env=SUDO)
    assert owner_and_mode("cgattach.cgp.old") == (0, 0, 0o600)
    os.remove("cgattach.cgp.old")
    assert {"cgattach.0002.cgp", "after-01.cgp"} < {*os.listdir()}
    assert {owner_and_mode(name) for name in os.listdir()} == {(1234, 4321, 0o600)}


@as_root
def test_sudo_gives_no_other_file_away():
    Path("empty").touch()
    Path("secret").write_text("root's")
    for name, link in [("empty", "a"), ("secret", "b"), ("secret", ".c.draft"),
                       ("secret", "d-journal")]:
        os.symlink(name, link)
    for name, status in zip("abcd", [0, 125, 125, 125]):
        launch("-o", name, "--", "true", env=SUDO, status=status)
    assert owner_and_mode("empty")[0] == owner_and_mode("secret")[0] == 0
    for wrong in ["", "-1", "4294967295", "12x"]:
        launch("--", "true", env={**SUDO, "SUDO_UID": wrong})
        assert owner_and_mode("cgattach.cgp") == (0, 0, 0o600)


def test_only_root_heeds_sudo(ordinary_user):
    launch("--", "true", env=SUDO)
    assert owner_and_mode("cgattach.cgp")[0] == int(run("id", "-u").stdout)


def test_compare_removes_only_its_own_runs():
    cgattach("compare", "--runs", 1, "--keep", ".", "--cmd", "echo mine > after-01.cgp",
             "--cmd", "true", status=125)
    assert Path("after-01.cgp").read_text() == "mine\n"


def test_two_comparisons_do_not_share_a_directory(start):
    words = ["compare", "--keep", "kept", "--warmup", 1, "--cmd", "touch ran; sleep 60",
             "--cmd", "true"]
    start(CGATTACH, *words)
    wait_until(Path("ran").exists, "the warm-up")
    refusal = cgattach(*words, status=125)
    assert "another comparison" in refusal.stderr


@pytest.mark.parametrize("command", ["report", "export --format svg", "compare a --vs b"])
def test_no_output_overwrites_a_profile(command):
    for name in ["cgattach.cgp", "a", "b", "kept"]:
        launch("-o", name, "--", "true")
    os.symlink("a", "link")
    os.link("a", "twin")
    before = contents()
    for name in ["kept", "link", "twin", "cgattach.cgp"]:
        assert "it is a profile" in cgattach(*command.split(), "-o", name, status=125).stderr
    assert contents() == before


def test_tilde_after_an_equals_sign_is_the_home_directory(monkeypatch):
    home = Path("my home").resolve()
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    launch("--output=~/run", "--debug-dir=~", "--", build("shares.c"), 0.1)
    assert os.listdir(home) == ["run"]
    for words in [["--source-map", f"{TARGETS}=~/src"], [f"--source-map={TARGETS}=~/src"]]:
        assert f"{home}/src/shares.c" in cgattach("report", home / "run", "--format", "csv",
                                                  *words).stdout


def test_mistyped_pattern_never_pushes_the_earlier_profile_out():
    """The shell may yet run other programs, so the error comes only at the end."""
    earlier_profiles()
    for _ in range(3):
        launch("--time", "wrok", "--", "sh", "-c", ":", status=125)
    assert (summary()["command"], summary("cgattach.cgp.old")["command"]) == ("sh -c :", "earlier")
    launch("--", "true")
    assert (summary()["command"], summary("cgattach.cgp.old")["command"]) == ("true", "earlier")


@as_root
@pytest.mark.parametrize("foreign", ["out", "out.old"])
def test_profile_that_cannot_be_renamed_is_refused_before_the_command_runs(foreign, ordinary_user):
    os.chmod(".", 0o1777)
    for _ in range(2):
        launch("-o", "out", "--", "true")
    os.chown(foreign, 0, 0)
    os.chmod(foreign, 0o666)
    before = contents()
    assert "sticky" in launch("-o", "out", "--", "touch", "ran", status=125).stderr
    assert contents() == before


@pytest.mark.parametrize("options", [[], ["--rotate", "1h"]], ids=str)
def test_output_of_a_killed_recorder_can_be_claimed_at_once(start, options):
    for _ in range(4):
        target = start(build("calls.c"), 10 ** 12)
        recorder = attach(start, target.pid, "--leaks", "--time", "tiny", *options)
        recorder.kill()
        recorder.wait()
        launch(*options, "--", "true")
        target.kill()


def test_claim_waits_for_a_lock_that_is_about_to_go(start):
    """Each attempt creates and removes a draft, which changes the directory's time."""
    shop().write("out")
    with open("out", "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX, 1)
        os.utime(".", (0, 0))
        recorder = start(CGATTACH, "-q", "-o", "out", "--", "true")
        wait_until(lambda: os.stat(".").st_mtime and not Path(".out.draft").exists(), "an attempt")
    finish(recorder)
