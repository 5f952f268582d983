"""Kernel frames in reports, exports, merges and the browser, on profiles with known contents."""

import pytest

import export_readers as readers
from profiles import MS, Builder
from recording import rows, stacks
from support import cgattach

NO_SOURCE = "Kernel code has no source lines or machine code"


def reader(**fields):
    """100 ms under main: 60 in vfs_read, 20 in a loadable module, and 10 at no known function."""
    b = Builder(mode="snapshot, kernel", **fields)
    kernel = b.module("[kernel]", "kallsyms", build_id="")
    entry, vfs, ext4, unknown = (
        b.at((b.function(name, module=kernel), 0), address=address) for name, address in [
            ("__x64_sys_read", 0x7d1720), ("vfs_read", 0x7d0000), ("ext4_read", 2 ** 63 - 5),
            ("[kernel]", None)])
    b.sample(["main", entry, vfs], 60).sample(["main", entry, vfs, ext4], 20)
    return b.sample(["main", unknown], 10).sample(["main"], 10)


def test_kernel_code_is_not_mine():
    reader().write()
    assert stacks("--mine") == dict(main=100)
    assert sum(stacks("--module", "[kernel]").values()) == 90


@pytest.mark.parametrize("view", ["source", "asm"])
def test_listings_say_why_they_are_empty(view):
    reader().write()
    assert NO_SOURCE in cgattach("report", "--view", view, "--function", "vfs_read").stdout


def test_browser_says_so_too(terminal):
    reader().write()
    terminal.view().expect("Enter", NO_SOURCE)
    terminal.expect("a", "kernel code, of which a profile has only the name")


@pytest.mark.parametrize("kind", readers.READERS)
def test_exports(kind):
    reader().write()
    functions = readers.read(kind)[1]
    assert functions["vfs_read"] == (60 * MS, 80 * MS)
    assert functions["ext4_read"] == (20 * MS, 20 * MS)


def test_merge():
    for run in (1, 2):
        reader(started_us=run).write(f"{run}.cgp")
    cgattach("merge", "1.cgp", "2.cgp", "-o", "cgattach.cgp")
    assert rows("--view", "modules", key="module")["[kernel]"]["self"] == 0.18
    assert stacks()["main;__x64_sys_read;vfs_read;ext4_read"] == 40


def test_the_kernel_at_work_for_a_probe_is_not_part_of_a_call():
    b = Builder()
    b.probe("step", 10, b.function("step"))
    probe, fault = (b.at((b.function(name, module=b.module(module)), 0))
                    for name, module in [("[probe]", "[probe]"), ("exc_page_fault", "[kernel]")])
    b.sample(["step", fault], 10).sample(["step", probe, fault], 30).write()
    assert rows("--view", "calls")["step"]["per_call_s"] == 0.001
