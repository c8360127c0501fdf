# SPDX-License-Identifier: GPL-2.0
"""Holds the manual, and the scripts that it describes, to the module."""
