# SPDX-License-Identifier: GPL-2.0
"""What the kernel's checkers have to say about all that has run since boot."""

import re
from pathlib import Path

# From include/linux/panic.h.
TAINTS = {"a KASAN report": 5, "an oops": 7, "a warning": 9}


def test_lockdep_was_on_throughout():
    """It switches itself off at its first report, and when its tables are full."""
    assert re.search(r"debug_locks: +1$", Path("/proc/lockdep_stats").read_text(), re.MULTILINE)


def test_the_kernel_is_not_tainted_by_a_report():
    tainted = int(Path("/proc/sys/kernel/tainted").read_text())
    assert [name for name, bit in TAINTS.items() if tainted >> bit & 1] == []
