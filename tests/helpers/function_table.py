"""Where a module's functions begin, by its unwind table, which a stripped program has too."""

import bisect
import struct
from collections import namedtuple
from pathlib import Path

Segment = namedtuple("Segment", "type flags offset address physical_address file_size")
PT_LOAD, PT_GNU_EH_FRAME = 1, 0x6474E550
# Version 1, with 32-bit numbers and addresses relative to the header: what every linker writes.
EH_FRAME_HEADER = bytes([0x01, 0x1B, 0x03, 0x3B])


class FunctionTable:
    """A module with no file, such as the vDSO, is one function that begins at 0. So are all the
    stubs of a PLT, at its address."""

    def __init__(self, path):
        self.segments, self.starts = [], [0]
        if not (path.startswith("/") and Path(path).is_file()):
            return
        image = Path(path).read_bytes()
        headers, size, count = struct.unpack_from("<Q14xHH", image, 32)
        segments = [Segment(*struct.unpack_from("<IIQQQQ", image, headers + n * size))
                    for n in range(count)]
        self.segments = [segment for segment in segments if segment.type == PT_LOAD]
        (index,) = [segment for segment in segments if segment.type == PT_GNU_EH_FRAME]
        encoding, _, entries = struct.unpack_from("<4siI", image, index.offset)
        assert encoding == EH_FRAME_HEADER, f"{path} has an unusual .eh_frame_hdr"
        pairs = struct.unpack_from(f"<{2 * entries}i", image, index.offset + 12)
        self.starts += [index.address + start for start in pairs[::2]]

    def address_of(self, offset):
        """The link-time address of an offset in the file."""
        for segment in self.segments:
            if 0 <= offset - segment.offset < segment.file_size:
                return offset - segment.offset + segment.address
        assert not self.segments, f"offset {offset:#x} is in no segment"
        return offset

    def start_of(self, address):
        return self.starts[bisect.bisect_right(self.starts, max(address, 0)) - 1]
