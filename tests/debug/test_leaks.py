# SPDX-License-Identifier: GPL-2.0
"""What kmemleak has to say about all that has run since boot."""

from pathlib import Path

import pytest

KMEMLEAK = Path("/sys/kernel/debug/kmemleak")


@pytest.mark.timeout(1800)
def test_nothing_leaked(bare):
    """With the module gone, all that it had not freed is unreferenced."""
    # kmemleak suspects an object only if it has not changed since the scan before.
    for _ in range(2):
        KMEMLEAK.write_text("scan")
    assert KMEMLEAK.read_text() == ""
