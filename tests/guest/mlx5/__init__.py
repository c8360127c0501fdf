# SPDX-License-Identifier: GPL-2.0
"""mlx5, under the real drivers on a device model."""
