# SPDX-License-Identifier: GPL-2.0
"""These tests need the debug kernel: scripts/vm --debug -- pytest tests/debug"""


def pytest_collection_modifyitems(items):
    """test_reports.py judges the whole run, so it comes last."""
    items.sort(key=lambda item: item.path.name == "test_reports.py")
