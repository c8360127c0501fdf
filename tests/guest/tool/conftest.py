# SPDX-License-Identifier: GPL-2.0
"""Fixtures of the suite of rdma-dfx, which looks at the whole machine and its past."""

import pytest

from harness import guest, history, links, module, tool
from harness.scene import Scene
from harness.shell import run


@pytest.fixture(scope="module", autouse=True)
def new_machine():
    """No earlier suite's device, and a module that no storm has used up."""
    guest.clear()
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm")
    yield
    guest.clear()


@pytest.fixture(autouse=True)
def no_past(new_machine):
    if module.is_loaded() and history.INSTANCE.exists():
        tool.forget()


@pytest.fixture
def scene(link, link_pair):
    with Scene(link, *link_pair) as made:
        yield made


@pytest.fixture
def spare(loaded):
    """A device for a test that ruins it."""
    link = links.add("rxe1", links.SECOND_ADDRESS)
    yield link
    if link.name in links.existing:
        link.delete()
