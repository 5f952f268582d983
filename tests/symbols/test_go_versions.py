"""Go's table of functions changes between versions. These tests rewrite the table of whichever Go
is installed into the other forms."""

import struct
from pathlib import Path

import pytest

from recording import launch
from support import BUILD, need, run, source_of

TEXT_START_AT = 24


def build_with_header(change, *flags):
    """Builds ./app and lets change() edit its table's header. Returns the table's address."""
    need("go", "readelf")
    Path("app").unlink(missing_ok=True)  # or go would take it to be up to date
    run("go", "build", *flags, "-o", "app", source_of("busy.go"))
    words = run("readelf", "-SW", "app").stdout.split()
    address, offset = (int(word, 16) for word in words[words.index(".gopclntab") + 2:][:2])
    image = bytearray(Path("app").read_bytes())
    change(memoryview(image)[offset:])
    Path("app").write_bytes(image)
    return address


@pytest.mark.safety
@pytest.mark.parametrize("at, value", [(0, b"\xe0\xff\xff\xff"), (TEXT_START_AT, bytes(8))],
                         ids=["unknown-magic", "no-text-start"])
def test_go_is_refused_whatever_its_table(at, value):
    def change(header):
        header[at:at + len(value)] = value
    build_with_header(change)
    result = launch("--time", "runtime.*", "--", "./app", 0.1, status=125)
    assert "Go's runtime" in result.stderr


def move_section(old_name, new_name, address):
    """Renames a section of ./app, and makes it start at ADDRESS."""
    image = bytearray(Path("app").read_bytes())
    first, size, count, names = struct.unpack_from("<Q10xHHH", image, 0x28)
    (strings,) = struct.unpack_from("<Q", image, first + names * size + 24)
    for header in range(first, first + count * size, size):
        name = strings + struct.unpack_from("<I", image, header)[0]
        if image.startswith(old_name + b"\0", name):
            image[name:name + len(new_name) + 1] = new_name + b"\0"
            struct.pack_into("<Q", image, header + 16, address)
    Path("app").write_bytes(image)


def test_start_of_the_text_comes_from_the_moduledata():
    """As from Go 1.26 on, which has a section for it. The runtime of an older one checks the
    header, so the rewritten program cannot run, and only its names are read."""
    def functions():
        return run(BUILD / "tests" / "tools" / "list_functions", "functions", "app").stdout

    def forget_start(header):
        header[TEXT_START_AT:TEXT_START_AT + 8] = bytes(8)
    build_with_header(lambda header: None, "-ldflags=-s -w")
    expected = functions()
    assert "\tmain.fib\t" in expected
    table = build_with_header(forget_start, "-ldflags=-s -w")
    image = Path("app").read_bytes()
    if b".go.module\0" not in image:
        assert "main.fib" not in functions()
        offset = image.rindex(struct.pack("<Q", table))
        move_section(b".noptrdata", b".go.module", address_of(image, offset))
    assert functions() == expected


def address_of(image, offset):
    first, size, count = struct.unpack_from("<Q14xHH", image, 0x20)
    for header in range(first, first + count * size, size):
        kind, start, address, length = struct.unpack_from("<I4xQQ8xQ", image, header)
        if kind == 1 and start <= offset < start + length:
            return address + offset - start
