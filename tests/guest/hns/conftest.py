# SPDX-License-Identifier: GPL-2.0
"""Here `link`, and so `device`, is hns_0. A test that names `chip` runs on both chips."""

import pytest

from harness import hip08, history


@pytest.fixture(params=hip08.CHIPS, scope="package")
def chip(request):
    return request.param


@pytest.fixture
def link(request, loaded):
    """hns_0, with our counters. It outlives the test."""
    has_chip = "chip" in request.fixturenames
    return hip08.as_chip(request.getfixturevalue("chip") if has_chip else None)


@pytest.fixture
def faults(link):
    """A function that gives the faults since the test began."""
    history.flush(link)
    history.clear()
    return lambda: history.faults(link)


@pytest.fixture(scope="package", autouse=True)
def leave_no_model():
    yield
    hip08.down()
