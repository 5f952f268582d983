"""Go's table of functions changes between versions. These tests rewrite the table of whichever Go
is installed into the other forms."""

from pathlib import Path

import pytest

from recording import launch
from support import need, run, source_of

TEXT_START_AT = 24


def build_with_header(change):
    """Builds ./app and lets change() edit its table's header."""
    need("go", "readelf")
    Path("app").unlink(missing_ok=True)  # or go would take it to be up to date
    run("go", "build", "-o", "app", source_of("busy.go"))
    words = run("readelf", "-SW", "app").stdout.split()
    offset = int(words[words.index(".gopclntab") + 3], 16)
    image = bytearray(Path("app").read_bytes())
    change(memoryview(image)[offset:])
    Path("app").write_bytes(image)


@pytest.mark.safety
@pytest.mark.parametrize("at, value", [(0, b"\xe0\xff\xff\xff"), (TEXT_START_AT, bytes(8))],
                         ids=["unknown-magic", "no-text-start"])
def test_go_is_refused_whatever_its_table(at, value):
    def change(header):
        header[at:at + len(value)] = value
    build_with_header(change)
    result = launch("--time", "runtime.*", "--", "./app", 0.1, status=125)
    assert "Go's runtime" in result.stderr
