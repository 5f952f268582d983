"""Debug information that lives outside the module."""

import os
import shutil
from pathlib import Path

import pytest

from support import need, run
from symbolizing import (SYMBOLIZE, build_id, build_places, check_places, identity, in_container,
                         names_in, parse_answer, recorded_places, symbolize)


def split_off(program, debug_file, link=False):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, program)


def by_build_id(directory, program):
    identifier = build_id(program)
    return Path(directory, ".build-id", identifier[:2], f"{identifier[2:]}.debug")


def assert_nameless(program, *arguments):
    answers = symbolize(program, list(recorded_places(program)), *arguments)
    assert all(name.startswith("places+0x") for name in names_in(answers))
    return answers[-1]


def test_build_id_directory():
    program = build_places()
    split_off(program, by_build_id("store", program))
    assert_nameless(program)
    check_places(program, "--debug-dir", "elsewhere", "--debug-dir", "store")


@pytest.mark.parametrize("directory", [".", ".debug", "store", "store/HOME"])
@pytest.mark.parametrize("build_id_style", ["sha1", "none"])
def test_debuglink(directory, build_id_style):
    program = build_places(f"-Wl,--build-id={build_id_style}")
    split_off(program, directory.replace("HOME", str(program.parent)) + "/places.dbg", link=True)
    check_places(program, "--debug-dir", "store")


@pytest.mark.parametrize("build_id_style", ["sha1", "none"])
def test_debuglink_to_another_build_is_refused(build_id_style):
    program = build_places(f"-Wl,--build-id={build_id_style}")
    split_off(program, "places.dbg", link=True)
    split_off(build_places("-O1", f"-Wl,--build-id={build_id_style}", name="other"), "places.dbg")
    assert "places.dbg is damaged or from another build" in assert_nameless(program).warning


def test_file_under_a_build_id_must_have_that_id():
    program = build_places()
    split_off(program, by_build_id("right", program))
    split_off(build_places("-O1", name="other"), by_build_id("wrong", program))
    assert "another build" in assert_nameless(program, "--debug-dir", "wrong").warning
    check_places(program, "--debug-dir", "wrong", "--debug-dir", "right")


def test_fifo_in_place_of_a_debug_file_does_not_block():
    program = build_places()
    split_off(program, "places.dbg", link=True)
    os.remove("places.dbg")
    os.mkfifo("places.dbg")
    assert_nameless(program)


def test_debug_file_within_the_targets_root():
    program = build_places()
    places = recorded_places(program)
    split_off(program, by_build_id("root/usr/lib/debug", program))
    shutil.move(program, "root/places")
    check_places("/places", "--root", "root", places=places)


def run_dwz(*flags):
    need("dwz")
    program = build_places()
    before = check_places(program)
    shutil.copy(program, "sibling")
    run("dwz", *flags, "-m", "common.debug", program, "sibling")
    return program, before


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(flags):
    program, before = run_dwz(*flags)
    assert check_places(program) == before


def test_dwz_package_unpacked_elsewhere():
    program, before = run_dwz("-M", "/usr/lib/debug/.dwz/places-common.debug")
    split_off(program, by_build_id("store", program))
    os.mkdir("store/.dwz")
    os.rename("common.debug", "store/.dwz/places-common.debug")
    assert check_places(program, "--debug-dir", "store") == before


def assert_outer_frames_right(program):
    """Without entries, the real function is still named, and never with another's line."""
    places = recorded_places(program)
    answers = symbolize(program, list(places))
    assert names_in(answers) == [chain[-1][0] for chain in places.values()]
    return answers, places


def test_missing_dwz_file_costs_only_inlined_names():
    program, _ = run_dwz()
    os.remove("common.debug")
    answers, places = assert_outer_frames_right(program)
    assert [a.frames[-1].line for a in answers] == [chain[-1][2] for chain in places.values()]
    assert "dwz" in answers[-1].advice and answers[-1].warning is None


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")])
def test_dwp(compiler, version, packer):
    need(packer)
    program = build_places("-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    parts = list(Path().glob("*.dwo"))
    run(packer, *parts, "-o", "places.dwp")
    for part in parts:
        part.unlink()
    check_places(program)


def test_dwo_files_that_moved_or_went_stale():
    program = build_places("-gsplit-dwarf")
    os.mkdir("moved")
    for part in Path().glob("*.dwo"):
        shutil.move(part, "moved")
    os.rename(program, "kept")
    build_places("-gsplit-dwarf", "-O1")
    os.rename("kept", program)
    answers, _ = assert_outer_frames_right(program)
    assert ".dwo" in answers[-1].advice
    check_places(program, "--debug-dir", "moved")


def test_minidebuginfo():
    need("xz")
    program = build_places("-g0")
    addresses = list(recorded_places(program))
    before = symbolize(program, addresses)
    split_off(program, "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    after = symbolize(program, addresses)
    assert [identity(a.frames[0]) for a in after] == [identity(a.frames[0]) for a in before]
    assert after[-1].symbols == "MiniDebugInfo"


# Debian's server listens on every interface, so it gets a network that has only loopback.
WITH_SERVER = """
ip link set lo up
debuginfod -F -d :memory: -p 8002 served 2>server.log &
export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH="$PWD/cache" no_proxy=127.0.0.1
for id in $IDS; do
    until DEBUGINFOD_CACHE_PATH="$PWD/probe" debuginfod-find debuginfo $id >/dev/null 2>&1; do
        rm -rf probe
        sleep 0.05
    done
done
"$@"
"""


def test_debuginfod():
    need("debuginfod", "debuginfod-find", "ip")
    program, before = run_dwz()
    addresses = "\n".join(f"{address:x}" for address in recorded_places(program)) + "?\n"
    split_off(program, "served/places.debug")
    identifiers = f"{build_id(program)} {build_id('common.debug')}"
    shutil.move("common.debug", "served")
    assert_nameless(program)
    result = run(*in_container("--net"), "sh", "-ec", WITH_SERVER, "sh", SYMBOLIZE, program,
                 input=addresses, env={**os.environ, "IDS": identifiers})
    assert [parse_answer(line) for line in result.stdout.splitlines()] == before
