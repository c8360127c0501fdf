# SPDX-License-Identifier: GPL-2.0
"""The same record from the real hns driver on the device model."""

import errno
import mmap
import re
import resource
from pathlib import Path

import pytest
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import hip08
from harness.history import assert_only, having
from harness.job import Job, become, killed_after
from harness.verbs import Device, mapping, pinned_bytes
from harness.wait import wait_until

WQ_CATASTROPHIC = 5


@pytest.fixture
def hns(link):
    yield hip08.up("hip08")
    hip08.LINK.delete()


def test_a_qp_that_the_hardware_fails(hns, faults):
    def steps():
        yield Device(hns).endpoint().connect(dest_qpn=77).qpn

    with Job(steps()) as job:
        qpn = job.step()
        hip08.raise_event(WQ_CATASTROPHIC, qpn)
        wait_until(faults)
    peer = {"peer": f"::ffff:{hns.address}", "peer_qpn": 77}
    assert_only(faults(), dev="hns_0", pid=job.pid, qpn=qpn, cause="wq_catastrophic", **peer)


def test_one_errno_has_three_reasons(hns, faults):
    def steps():
        device = Device(hns)
        doorbell = re.search(r"(\w+)-.*/uverbs\d+", Path("/proc/self/maps").read_text())
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (1 << 20, 1 << 20))
        become(65534)
        with mapping(4096, mmap.PROT_READ) as address:
            for length, place in (4096, address), (2 << 20, None), (8, int(doorbell[1], 16)):
                with pytest.raises(PyverbsRDMAError):
                    device.mr(length, address=place)
        yield

    job, _ = killed_after(steps())
    found = having(faults(), dev="hns_0", pid=job.pid, cause="reg_mr")
    assert [fault["detail"] for fault in found] == ["read_only", "memlock", "device_memory"]
    assert {fault["info"]["errno"] for fault in found} == {errno.ENOMEM}


def test_rings_that_cannot_be_pinned(hns, faults):
    limit = 64 << 10

    def steps():
        device = Device(hns)
        cq, mr = device.cq(1), device.mr(8)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
        become(65534)

        def qp(**sizes):
            device.endpoint(send_cq=cq, recv_cq=cq, mr=mr, **sizes)

        def many_small_qps():
            for _ in range(limit // mmap.PAGESIZE):
                qp(max_send_wr=1, max_recv_wr=1)

        for make in (
            lambda: device.cq(32768),
            lambda: qp(max_send_wr=1024),
            lambda: qp(max_recv_wr=4096),
            lambda: device.srq(4096),
            many_small_qps,
        ):
            with pytest.raises(PyverbsRDMAError):
                make()
        yield pinned_bytes()

    job, pinned = killed_after(steps())
    found = having(faults(), pid=job.pid)
    verbs = ["create_cq", "create_qp", "create_qp", "create_srq", "create_qp"]
    assert [(it["cause"], it["detail"]) for it in found] == [(it, "memlock") for it in verbs]
    assert_only(found[-1:], {"errno": errno.ENOMEM, "pinned": pinned, "limit": limit})
