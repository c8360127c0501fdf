# SPDX-License-Identifier: GPL-2.0
"""The hns backend, under the real driver on a device model."""
