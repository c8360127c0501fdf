# SPDX-License-Identifier: GPL-2.0
"""rdma-dfx on a kernel without the module."""
