# SPDX-License-Identifier: GPL-2.0
"""Whole jobs, of whose ranks `why` names the one to blame."""
