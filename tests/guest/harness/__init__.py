# SPDX-License-Identifier: GPL-2.0
"""What the guest suites share: stock tools, the module, links and verbs traffic."""
