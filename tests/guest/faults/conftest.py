# SPDX-License-Identifier: GPL-2.0
"""Fixtures of the suite of faults."""

import pytest

from harness import guest, history
from harness.shell import run


@pytest.fixture(scope="module", autouse=True)
def full_credit():
    """A module that is new, so that no earlier storm holds a fault back."""
    guest.clear()
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm")


@pytest.fixture
def faults(link, link_pair):
    """A function that gives the faults since the test began."""
    history.flush(link)
    history.clear()
    return lambda: history.faults(link)
