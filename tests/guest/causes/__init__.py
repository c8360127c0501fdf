# SPDX-License-Identifier: GPL-2.0
"""The causes of failure that every driver must name in the same words."""
