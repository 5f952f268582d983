"""CPython's frames, in place of the interpreter's."""

import json
import re

import pytest

from runtimes import PYTHONS, python
from support import build, cgattach, source_of

DEBIANS = {"stripped": "/usr/bin/python3", "debug": "/usr/bin/python3.11d"}
FRAME = re.compile(r"^  #\d+ +(.+?)(?:  (.+):(\d+))?  \((.+?)(?:, inlined)?\)$", re.M)


def interpreter(name):
    return DEBIANS.get(name) or python(name)


def dump(pid, *options):
    """Maps each thread's id to its frames: (function, file, line, module), innermost first."""
    parts = re.split(r"^Thread (\d+)", cgattach("dump", "-p", pid, *options).stdout, flags=re.M)
    assert "[incomplete]" not in "".join(parts)
    return {int(tid): FRAME.findall(text) for tid, text in zip(parts[1::2], parts[2::2])}


def pythons_own(frames):
    return [(name, file, int(line)) for name, file, line, module in frames if module == "[python]"]


@pytest.mark.parametrize("version", [*PYTHONS, *DEBIANS])
def test_sleepers_have_the_frames_that_python_gives(start, version):
    target = start(interpreter(version), "-BSc", "import parked; parked.main()",
                   build("callbacks.c", "-shared", "-fPIC"), cwd=source_of("parked.py").parent)
    expected = json.loads(target.stdout.readline())
    threads = dump(target.pid)

    assert len(expected) == 13
    for tid, truth in expected.items():
        found = pythons_own(threads[int(tid)])
        assert [frame[1:] for frame in found] == [(file, line) for _, file, line in truth]
        assert [frame[0] for frame, (name, *_) in zip(found, truth) if name is not None] == \
            [name for name, *_ in truth if name is not None]
        assert [frame[0] for frame in found[-3:]] == \
            ["Thread.run", "Thread._bootstrap_inner", "Thread._bootstrap"]
        assert not [frame for frame in threads[int(tid)] if frame[3].startswith("python")]
    mixed = ["park", "called_back", "through_c", "calls_c", "called_back", "through_c", "calls_c"]
    assert mixed in [[name for name, *_ in frames if name in mixed] for frames in threads.values()]
