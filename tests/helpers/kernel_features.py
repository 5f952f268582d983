"""What this kernel allows, asked of the kernel itself and never of cgattach, whose own faults would
then skip the tests that should find them."""

import ctypes
import os
import struct

import pytest

from support import need, run

PERF_EVENT_OPEN = 298
HARDWARE, SOFTWARE = 0, 1


def kernel_offers(kind, config, user_only=True):
    """Asks perf_event_open itself whether this thread's events can be sampled."""
    disabled, exclude_kernel, exclude_hv = 1, 1 << 5, 1 << 6
    flags = disabled | exclude_hv | exclude_kernel * user_only
    attributes = struct.pack("IIQQ16xQ16x", kind, 64, config, 100000, flags)
    fd = ctypes.CDLL(None).syscall(PERF_EVENT_OPEN, attributes, 0, -1, -1, ctypes.c_long(0))
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def unshared(*namespaces):
    """The start of a command that runs in a new user namespace, and in those that NAMESPACES ask
    for. Skips the test if the kernel refuses them."""
    need("unshare")
    command = ["unshare", "--user", "--map-root-user", *namespaces]
    if run(*command, "true", status=None).returncode != 0:
        pytest.skip("the kernel refuses this user new namespaces")
    return command
