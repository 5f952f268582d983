"""Profiles of busy servers, against perf's of the same run. `make bench BENCH=servers` has more."""

import pytest

from perf_comparison import OURSELVES, compare
from recording import as_root, two_cpus
from server_loads import LOADS
from starvation import judges_accuracy
from support import need, run

pytestmark = [as_root, two_cpus]  # perf must see the kernel, and one CPU gives too few samples

# Enough at the default rate for a sampler that keeps only half of its ticks. Shares near a half
# need the most.
SECONDS = {"server 8 500": 3, "server 32 100": 10, "pool": 6, "postgres 8": 12}
KERNEL_SECONDS = 6
CHANCE_MOST = 0.001 / (2 * len(SECONDS) + 1)  # once in a thousand runs of this whole file


@pytest.fixture(autouse=True)
def working_perf():
    need("perf")
    if run(*"perf stat -e cpu-clock:k true".split(), status=None, **OURSELVES).returncode:
        pytest.skip("needs perf_event")


def assert_agrees_with_perf(load, seconds, *options, **settings):
    comparison = compare(LOADS[load](seconds), seconds, *options, **settings)
    details = (f"{comparison.our_samples} samples, and {comparison.perf_samples} of perf's\n"
               f"{comparison.table()}")
    assert not comparison.misses(), details
    assert comparison.chance_of_a_miss() < CHANCE_MOST, f"too few to judge by: {details}"


@pytest.mark.parametrize("load", SECONDS)
@judges_accuracy
def test_shares_agree_with_perf(either_user, load):
    assert_agrees_with_perf(load, SECONDS[load])


@judges_accuracy
def test_shares_with_kernel_stacks_agree_closely():
    # The goal of 2 points takes six times the samples, which a higher rate gives sooner. Both
    # take it: of two perfs on one run, the slower reads the calls that sleep a point or two higher.
    assert_agrees_with_perf("server 32 100", KERNEL_SECONDS, "--kernel", "-F", 2000, perf_rate=1999)
