# SPDX-License-Identifier: GPL-2.0
"""What kmemleak has to say about all that has run since boot."""

from pathlib import Path

import pytest

KMEMLEAK = Path("/sys/kernel/debug/kmemleak")
# The tracing core loses this when one of its own allocations for a new instance fails.
KERNELS_OWN = "allocate_fgraph_ops+"


@pytest.mark.timeout(1800)
def test_nothing_leaked(bare):
    """With the module gone, all that it had not freed is unreferenced."""
    # kmemleak suspects an object only if it has not changed since the scan before.
    for _ in range(2):
        KMEMLEAK.write_text("scan")
    leaks = KMEMLEAK.read_text().split("unreferenced object")[1:]
    ours = [leak for leak in leaks if KERNELS_OWN not in leak]
    assert not ours, "\n".join(ours)
