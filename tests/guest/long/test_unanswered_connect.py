# SPDX-License-Identifier: GPL-2.0
"""rdma_cm takes over a minute to give up on a request."""

import errno

from harness import history
from harness.cm import CmId
from harness.job import Job
from harness.shell import run


def test_a_request_that_nobody_answers(link):
    def steps():
        cm_id = CmId().resolve(link.silent_address)
        cm_id.create_qp()
        cm_id.connect()
        yield cm_id.event()

    run("modprobe", "rdma_ucm")
    with Job(steps()) as job:
        job.begin_step()
        assert job.end_step(deadline=300) == ("unreachable", -errno.ETIMEDOUT)
    found = history.having(history.faults(link), pid=job.pid)
    peer = f"::ffff:{link.silent_address}"
    fault = history.assert_only(found, cause="unreachable", detail="timeout", peer=peer)
    assert fault["info"]["waited_ms"] > 60_000
