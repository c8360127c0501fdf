# SPDX-License-Identifier: GPL-2.0
"""The generic driver on siw, an iWARP driver of which the module knows nothing."""
