# SPDX-License-Identifier: GPL-2.0
"""An Open MPI job of four ranks. tests/guest/long puts the other faults into it."""

from harness import mpi, ranks, tool
from harness.wait import wait_until


def assert_blames(job, rank, *says, **wanted):
    found = tool.only_finding("--interval", "1s", **wanted)
    assert found["culprit"]["pid"] == job.pids[rank], found
    assert found["job"], found
    assert all(words in found["text"] for words in says), found
    return found


def assert_blocked(job, rank, order, says):
    with job.blocked(rank, order):
        ranks.await_still(job.pids, 4000)
        found = assert_blames(job, rank, says, kind="job_stalled", root="blocked")
        assert found["culprit"]["rank"] == rank


def assert_dies(job, rank, order, says):
    job.order(rank, order)
    wait_until(lambda: not ranks.is_alive(job.pids[rank]))
    ranks.await_still(job.pids, 4000)
    assert_blames(job, rank, says, root="killed")


def test_a_rank_sleeps_and_another_crashes(nodes, tmp_path):
    with mpi.running(nodes[:4], tmp_path) as job:
        job.await_rounds(5)
        # Ranks that share two emulated CPUs can take longer to connect than the module waits.
        tool.forget()
        assert tool.why("--interval", "1s") == []
        assert_blocked(job, 2, "sleep", "it sleeps")
        assert_dies(job, 1, "segv", "SIGSEGV")
