# SPDX-License-Identifier: GPL-2.0
"""Scenarios that save the inputs of tests/host/why. `make cases` runs them, and CI does not."""
