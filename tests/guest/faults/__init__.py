# SPDX-License-Identifier: GPL-2.0
"""Faults, as they are found after their process has died."""
