# SPDX-License-Identifier: GPL-2.0
"""Every test that runs in a guest has the harness's fixtures."""

pytest_plugins = ["harness.fixtures"]
