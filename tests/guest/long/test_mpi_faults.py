# SPDX-License-Identifier: GPL-2.0
"""The faults that tests/guest/jobs leaves out, one after the other in one Open MPI job."""

import time

from harness import mpi, tool
from jobs.conftest import cluster, nodes  # noqa: F401
from jobs.test_mpi import assert_blames, assert_blocked, assert_dies


def test_each_fault(nodes, tmp_path):  # noqa: F811
    with mpi.running(nodes[:4], tmp_path, first_orders=[(3, "sleep")]) as job:
        with job.blocked(3, "sleep"):
            time.sleep(5)
            assert_blames(job, 3, "never connected", root="not_connected")
        tool.forget()
        assert_blocked(job, 0, "pipe", "a full pipe")
        assert_blocked(job, 1, "flock", "the lock of a file")
        assert_blocked(job, 2, "compute", "it computes")

        job.order(3, "late")
        job.await_rounds(3)
        assert_blames(job, 3, kind="slow", cause="straggler")
        job.order(3, "")

        with nodes[1].netem("delay", "300ms"):
            job.await_rounds(8)
            tool.only_finding("--interval", "2s", kind="slow", cause="link", dev=nodes[1].name)
        job.await_rounds(30)

        job.order(2, "leak")
        job.await_rounds(3)
        assert_blames(job, 2, kind="leak", cause="mr")
        job.order(2, "")
        job.await_rounds(3)
        assert_dies(job, 0, "oom", "lack of memory")
