# SPDX-License-Identifier: GPL-2.0
"""Nothing here loads the module. The rules' other cases are in tests/host/why, as `stock-*`."""

import pytest

from harness import guest, stock
from harness.shell import run


@pytest.fixture(scope="module", autouse=True)
def new_machine():
    guest.clear()
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm")
    yield
    guest.clear()


@pytest.fixture
def scene():
    with stock.scene() as made:
        yield made
