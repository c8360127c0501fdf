# SPDX-License-Identifier: GPL-2.0
"""The attribute that shows each of an MR's access flags."""

from pyverbs import enums as e

RIGHTS = {
    "lw_en": e.IBV_ACCESS_LOCAL_WRITE,
    "rr_en": e.IBV_ACCESS_REMOTE_READ,
    "rw_en": e.IBV_ACCESS_REMOTE_WRITE,
    "atomic_en": e.IBV_ACCESS_REMOTE_ATOMIC,
}
