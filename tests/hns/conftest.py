# SPDX-License-Identifier: GPL-2.0
"""Here `link`, and so `device`, is hns_0. A test that names `chip` runs on both chips."""

import pytest

from harness import hip08, links


@pytest.fixture(params=hip08.CHIPS, scope="package")
def chip(request):
    return request.param


@pytest.fixture
def link(request, loaded):
    """hns_0, with our counters. It outlives the test."""
    wanted = request.getfixturevalue("chip") if "chip" in request.fixturenames else None
    if hip08.NAME in links.existing:
        if wanted in (None, hip08.chip()):
            return hip08.LINK
        hip08.LINK.delete()
    return hip08.up(wanted or "hip08")


@pytest.fixture(scope="package", autouse=True)
def leave_no_model():
    yield
    if hip08.NAME in links.existing:
        hip08.LINK.delete()
