# SPDX-License-Identifier: GPL-2.0
"""More verbs at once than the module can follow."""

import contextlib
import threading

import pytest

from harness import history, refusals


@pytest.mark.parametrize(("threads", "is_lost"), [(100, False), (800, True)])
def test_the_history_shows_that_calls_went_unfollowed(link, device, threads, is_lost):
    """Each call waits a second for a neighbour that does not answer."""
    ask = refusals.ah(device, 1, 1, device.gid_index, "192.0.2.77")
    together = threading.Barrier(threads)

    def fail():
        together.wait()
        with contextlib.suppress(TimeoutError):
            ask()

    all_threads = [threading.Thread(target=fail) for _ in range(threads)]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in all_threads:
            step(thread)
    assert (history.kept().header["suppressed_ms"] is not None) == is_lost
