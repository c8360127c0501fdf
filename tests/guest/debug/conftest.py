# SPDX-License-Identifier: GPL-2.0
"""Orders a run on the debug kernel."""

import pytest


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """After a report of the stock kernel's, lockdep sees no later test and fails its check."""
    items.sort(key=lambda item: item.get_closest_marker("stock_report") is not None)
