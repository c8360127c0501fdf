# SPDX-License-Identifier: GPL-2.0
"""Fixtures of the suite of whole jobs."""

import pytest

from harness import guest, module, ranks, tool
from harness.shell import run


@pytest.fixture(scope="module")
def cluster():
    """Six devices on a bridge, under a module that no storm has used up."""
    guest.clear()
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm")
    module.load()
    with ranks.bridged(6) as made:
        yield made
    guest.clear()


@pytest.fixture
def nodes(cluster):
    tool.forget()
    return cluster
