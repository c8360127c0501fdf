# SPDX-License-Identifier: GPL-2.0
"""Fixtures of the rxe suite."""

import pytest

from harness import links, rdma, reference
from harness.scene import Scene

LIFECYCLE = {"qps_created", "qps_destroyed", "mrs_registered", "mrs_deregistered"}
# Whether a fault is suppressed depends on the tests before it.
FAULT_COUNTERS = set(reference.port_counters()) - LIFECYCLE - {"faults_suppressed"}


@pytest.fixture
def faults(link):
    """A function that says which of our fault counters on rxe0 grew during the test."""
    before = {name: n for name, n in rdma.counters(link.name).items() if name in FAULT_COUNTERS}
    return lambda: rdma.growth(before, rdma.counters(link.name))


@pytest.fixture
def scene(link, link_pair):
    """A place to cause a fault in, with plain settings."""
    with Scene(link, *link_pair) as made:
        yield made


@pytest.fixture
def spare_link(loaded):
    """A second device, for a test that ruins it."""
    yield links.add("rxe1", links.SECOND_ADDRESS)
    links.existing["rxe1"].delete()
