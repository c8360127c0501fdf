# SPDX-License-Identifier: GPL-2.0
"""The rdma-dfx program, on real faults."""
