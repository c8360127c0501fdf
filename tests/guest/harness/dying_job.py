# SPDX-License-Identifier: GPL-2.0
"""A job whose processes have many connected QPs each, and die one after the other."""

import contextlib

from pyverbs import enums as e

from harness import history
from harness.job import Job
from harness.verbs import Device


def connected_qps(link, count):
    """The steps of a Job that makes that many, and yields their numbers."""
    device = Device(link)
    cq = device.cq()
    shared = {"send_cq": cq, "recv_cq": cq, "mr": device.mr(), "max_send_wr": 1, "max_recv_wr": 1}
    endpoints = [device.endpoint(**shared).connect(until=e.IBV_QPS_RTR) for _ in range(count)]
    yield {endpoint.qpn for endpoint in endpoints}


def check_that_each_end_is_kept(link, processes, qps_each):
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(Job(connected_qps(link, qps_each))) for _ in range(processes)]
        made = {}
        for job in jobs:
            job.begin_step()
            made[job.pid] = job.end_step(deadline=900)
        for job in jobs:
            job.kill()

    kept = history.kept()
    assert kept.header["closings_lost_ms"] is None
    killed = [closing for closing in kept.closings if closing["signal"] == 9]
    assert {pid: {it["qpn"] for it in killed if it["pid"] == pid} for pid in made} == made
