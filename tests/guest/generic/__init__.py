# SPDX-License-Identifier: GPL-2.0
"""The generic driver, on siw, on a test device like mlx5, and in place of the others."""
