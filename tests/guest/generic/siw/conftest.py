# SPDX-License-Identifier: GPL-2.0
"""Fixtures that put siw in the place of rxe."""

import pytest

from generic.siw.common import NAME, add_link
from harness import guest, history, links


@pytest.fixture(scope="module", autouse=True)
def alone():
    """A module that no storm has used up, and no other device with these addresses."""
    guest.clear()
    yield
    links.delete_all()


@pytest.fixture
def link(loaded):
    return links.existing.get(NAME) or add_link()


@pytest.fixture
def faults(link):
    """A function that gives the faults since the test began."""
    history.flush(link)
    history.clear()
    return lambda: history.faults(link)
