"""The profile file: where it is written, and what happens when it is not what it should be."""

import contextlib
import os
import re
import shutil
import sqlite3
import stat
import struct
import sys
from pathlib import Path

import pytest

from profiles import MAKE_PROFILE, shop
from support import CGATTACH, ROOT, cgattach, need, report, run

PROFILE = Path("cgattach.cgp")


def edit(script):
    with contextlib.closing(sqlite3.connect(PROFILE)) as db:
        db.executescript(script)


def assert_refused(cause, path=PROFILE):
    result = cgattach("report", path, status=125)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("cgattach: ") and str(path) in line and cause in line


def interrupt_a_commit():
    """Leaves changed pages in the profile, and the journal that undoes them beside it."""
    run(sys.executable, "-c", f"""if True:
        import os, sqlite3
        db = sqlite3.connect('{PROFILE}', isolation_level=None)
        db.executescript('''PRAGMA cache_size = 1; BEGIN; UPDATE samples SET count = 7;
                            CREATE TABLE filler AS SELECT zeroblob(1000000)''')
        os._exit(0)""")
    assert Path(f"{PROFILE}-journal").stat().st_size > 0


def test_the_documented_schema_is_the_real_one():
    shop().write()
    page = (ROOT / "docs" / "format.md").read_text()
    with contextlib.closing(sqlite3.connect(PROFILE)) as db:
        assert db.execute("PRAGMA application_id").fetchone() == (0x43474154,)
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA table_info({table})"))
            assert f"| `{table}` | `{columns}` |" in page
        for (name,) in db.execute("SELECT name FROM counters UNION SELECT name FROM properties"):
            assert f"`{name}`" in page
        example = re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1]
        assert db.execute(example).fetchone() == ("recurse", 0.5)
    assert os.listdir() == [str(PROFILE)]


def test_files_that_are_not_profiles():
    assert_refused("No such file")
    assert_refused("directory", "/tmp")
    os.mkfifo("pipe")
    assert_refused("not a regular file", "pipe")
    PROFILE.write_text("")
    assert_refused("empty")
    edit("CREATE TABLE other (x)")
    assert_refused("not a cgattach profile")
    PROFILE.write_text("some text\n" * 100)
    assert_refused("not a cgattach profile")


def test_permissions():
    """Root drops the capabilities that override them."""
    need("setpriv")
    ordinary = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    shop().write()
    PROFILE.chmod(0)
    assert "Permission denied" in run(*ordinary, CGATTACH, "report", status=125).stderr
    PROFILE.chmod(0o644)
    interrupt_a_commit()
    PROFILE.chmod(0o444)
    os.chmod(".", 0o555)
    assert "in 1000 samples" in run(*ordinary, CGATTACH, "report").stdout
    refusal = run(*ordinary, MAKE_PROFILE, "new", input="[]", status=1)
    assert refusal.stderr == "cannot write new: Permission denied\n"


def test_cut_short():
    shop().write()
    size = PROFILE.stat().st_size
    for length in [size - 1, size - 4096, size // 2, 4096, 100, 50, 5]:
        os.truncate(PROFILE, length)
        assert_refused("cut short")


def test_newer_format():
    shop().write()
    edit("PRAGMA user_version = 5")
    assert_refused("newer format")


@pytest.mark.parametrize("damage", [
    "UPDATE stacks SET parent = id WHERE id = 3",
    "UPDATE stacks SET parent = 4 WHERE id = 2",
    "UPDATE stacks SET layer = 3 WHERE id = 2",
    "DELETE FROM functions WHERE id = 3",
    "UPDATE frames SET function = 4294967298 WHERE id = 2",
    "UPDATE frames SET location = 1 WHERE id = 5",
    "UPDATE samples SET cpu_ns = -1",
    "UPDATE samples SET wall_ns = 9223372036854775807",
    "UPDATE samples SET thread = 2",
    "UPDATE samples SET stack = 0",
    "UPDATE samples SET state = 3",
    "UPDATE samples SET holds = 1",
    "INSERT INTO holds VALUES (1, 1, 1)",
    "INSERT INTO holds VALUES (1, 0, 1), (2, 1, 1)",
    "UPDATE waits SET role = 100",
    "INSERT INTO labels VALUES (0, 99, 0, 0, 'f', '')",
    "UPDATE samples SET count = 'many'",
    "UPDATE counters SET value = -5 WHERE name = 'ticks'",
    "INSERT INTO events VALUES (0, 0, 1, 1, 0, 1, 99)",
    "INSERT INTO events VALUES (0, 0, 1, 1, 0, 1, 4294967296)",
    "DROP TABLE waits",
    "DROP TABLE gauges",
    "ALTER TABLE code DROP COLUMN module",
    "ALTER TABLE threads DROP COLUMN tid",
    "DROP TABLE notes; CREATE VIEW notes AS WITH RECURSIVE n(id) AS "
    "(SELECT 0 UNION ALL SELECT id + 1 FROM n) SELECT id, id AS rowid, 'x' AS text FROM n",
    "DROP TABLE notes; CREATE VIRTUAL TABLE notes USING fts5(id, text)",
    "DROP TABLE notes; CREATE TABLE notes (id INTEGER PRIMARY KEY, text AS (zeroblob(1e8)))",
    "UPDATE files SET text = x'28b52ffde00000000000010000' WHERE id = 1",  # claims 1 TiB
])
def test_damage(damage):
    shop().write()
    edit(damage)
    assert_refused("is damaged")


def test_additions_of_a_later_release_are_ignored():
    shop().write()
    before = report()
    edit("""INSERT INTO counters VALUES ('later', 1); CREATE TABLE later (x);
            ALTER TABLE samples ADD COLUMN later INTEGER; DELETE FROM counters WHERE value = 0""")
    assert report() == before


def test_an_interrupted_commit_is_undone_without_touching_the_file():
    shop().write()
    before = report()
    interrupt_a_commit()
    contents = PROFILE.read_bytes()
    assert report() == before
    assert PROFILE.read_bytes() == contents


def test_a_journal_at_the_end_is_played_back_and_not_trusted():
    shop().write()
    before, image = report(), PROFILE.read_bytes()
    interrupt_a_commit()
    torn, journal = PROFILE.read_bytes(), Path(f"{PROFILE}-journal").read_bytes()
    os.remove(f"{PROFILE}-journal")

    def append(pages, tail, start):
        PROFILE.write_bytes(pages + tail + struct.pack("<Q8s", start, b"CGATundo"))
    append(torn, journal, len(torn))
    assert report() == before
    for start in [0, 4096, len(image) + 100, 2**63, 2**64 - 1]:
        append(image, b"x" * 100, start)
        assert report() == before
    append(image, journal + journal[:8], len(image))  # so it names another file to delete
    assert_refused("journal is damaged")


def test_the_earlier_profile_is_kept_with_its_journal():
    shop(command="first").write()
    interrupt_a_commit()
    shop(command="second").write()
    assert sorted(os.listdir()) == [f"{PROFILE}{end}" for end in ("", ".old", ".old-journal")]
    assert report()["summary"]["command"] == "second"
    old = report(f"{PROFILE}.old")["summary"]
    assert (old["command"], old["samples"]) == ("first", 1000)
    shop(command="third").write()
    assert not Path(f"{PROFILE}.old-journal").exists()


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=memory", "a b%20#?.cgp", "\udcff"])
def test_odd_names_are_plain_files(name):
    shop().write(name)
    assert os.listdir() == [name]
    assert report(name)["summary"]["samples"] == 1000


@pytest.mark.parametrize("path, cause", [
    (".", "is a directory"), ("missing/x.cgp", "No such file"), ("missing/", "No such file"),
    ("pipe", "regular file"), ("pipe/x", "Not a directory"), ("x" * 250, "too long"), ("", "empty"),
])
def test_unwritable_outputs(path, cause):
    os.mkfifo("pipe")
    assert cause in shop().write(path, status=1).stderr
    assert os.listdir() == ["pipe"]


def test_links_are_followed_and_the_null_device_is_left_alone():
    os.symlink("/dev/null", "nothing")
    shop().write("nothing")
    assert os.listdir() == ["nothing"] and stat.S_ISCHR(os.stat("nothing").st_mode)
    shop().write()
    shutil.move(PROFILE, "real")
    os.symlink("real", PROFILE)
    shop().write()
    assert PROFILE.is_symlink() and Path("real.old").exists()
