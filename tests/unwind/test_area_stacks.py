"""Stacks that land in probes, whose areas the target builds by hand."""

import collections
import re

import pytest

from recording import ready, record, rows, stacks, summary
from support import build, wait_until

IN_PROBE = {"to_hook": ";[probe]", "to_agent": ";[probe]", "to_copy": "", "to_island": ""}


@pytest.mark.parametrize("unwind", ["snapshot", "live"])
def test_stacks_stay_whole(start, unwind):
    agent = build("area_agent.c", "-shared", "-fPIC", "-nostdlib", "-g0",
                  "-Wl,-e,hook,-z,noseparate-code")
    target = ready(start(build("areas.c", "-fno-omit-frame-pointer"), agent, 60))
    seen = collections.Counter()

    def has_seen_every_place():
        record(target.pid, 0.6, "--unwind", unwind)
        for stack, count in stacks("--no-inline").items():
            assert stack.startswith("_start;"), stack
            if found := re.search(r";main;(to_\w+);probed(.*?)(;__restore_rt.*)?$", stack):
                assert found[2] in ("", IN_PROBE[found[1]]), stack
                if found[2] == IN_PROBE[found[1]]:
                    seen[found[1]] += count
                    seen["handler above" + found[2]] += count if found[3] else 0
        assert summary()["incomplete_stacks"] == 0
        return len(seen) == 6 and min(seen.values()) >= 3 and "[probe]" in rows()

    wait_until(has_seen_every_place, "samples in each part of a probe")
    assert rows()["[probe]"]["module"] == "[probe]"
    assert "[jit]" not in rows()
