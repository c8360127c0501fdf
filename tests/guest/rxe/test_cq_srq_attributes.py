# SPDX-License-Identifier: GPL-2.0
"""Completion queues and shared receive queues."""

from pyverbs import enums as e
from pyverbs.srq import SrqAttr

from harness import rdma, trace
from harness.verbs import SEND, WRITE, connect, mapped_rings, poll
from harness.wait import wait_equal, wait_for

CQ_RING = ("cq_pi", "cq_ci", "cq_used")
SRQ_RING = ("srq_pi", "srq_ci", "srq_used")


def sender_on(device, cq):
    return connect(device.endpoint(send_cq=cq), device.endpoint())[0]


def first_cq(device):
    return device.resources("cq")[0]


def test_a_cq_fills_wraps_and_is_resized(device):
    cq = device.cq(7)
    small = mapped_rings()[-1]
    sender = sender_on(device, cq)
    sender.post(WRITE, 6)
    wait_for(lambda: first_cq(device), cq_pi=6, cq_ci=0, cq_used=6, cq_buf_sz=small)

    poll(cq, 5)
    sender.post(WRITE, 4)
    wait_for(lambda: first_cq(device), cq_pi=2, cq_ci=5, cq_used=5, overflows=0)

    cq.resize(1000)
    large = mapped_rings()[-1]
    assert large > small
    assert first_cq(device).pick(*CQ_RING, "cq_buf_sz") == (5, 0, 5, large)


def test_a_completion_disarms_a_cq(device):
    cq = device.cq()
    sender = sender_on(device, cq)
    assert first_cq(device)["armed"] == 0
    cq.req_notify()
    assert first_cq(device)["armed"] == 1
    sender.transfer(WRITE)
    wait_for(lambda: first_cq(device), armed=0)


def test_completions_lost_to_a_full_cq_are_counted(device, faults):
    sender = sender_on(device, device.cq(1))
    sender.peer.post_recv(16)
    with trace.tracing("dfx_cq_overflow") as events:
        sender.post(SEND, 16)
        cq = wait_for(lambda: first_cq(device), overflows=15, cq_used=1)
        lost = {"event": "dfx_cq_overflow", "dev": "rxe0", "qpn": sender.qpn, "cqn": cq["cqn"]}
        wait_equal(events, [lost] * 15)

    assert faults() == {"cq_overflows": 15}
    assert [other["overflows"] for other in device.resources("cq")[1:]] == [0, 0, 0]


def test_lost_completions_stay_counted_on_their_own_port(device, spare_link, faults):
    sender = sender_on(device, device.cq(1))
    sender.post(WRITE, 4)
    wait_for(lambda: first_cq(device), overflows=3)
    assert rdma.counters(spare_link.name)["cq_overflows"] == 0

    sender.qp.close()
    sender.send_cq.close()
    assert faults() == {"cq_overflows": 3}


def test_an_srq_and_its_qps(device):
    srq, _ = device.srq(15), device.srq()
    sender, receiver = connect(device.endpoint(), device.endpoint(srq=srq))
    receiver.post_recv(9)
    sender.post(SEND, 4)
    poll(receiver.recv_cq, 4)

    used, unused = device.resources("srq")
    assert used.pick(*SRQ_RING, "srq_limit") == (9, 4, 5, 0)
    assert unused.pick(*SRQ_RING) == (0, 0, 0)
    qp = receiver.attributes()
    assert qp.pick("srq_en", "srqn", "ctxn") == (1, used["srqn"], used["ctxn"])
    assert used["srqn"] != unused["srqn"]
    assert [name for name in qp if name.startswith("rq_")] == []
    assert qp["qp_buf_sz"] == qp["sq_buf_sz"] == mapped_rings()[-1]


def test_an_srq_wraps_is_resized_and_reaches_its_limit(device):
    srq = device.srq(7)
    sender, receiver = connect(device.endpoint(), device.endpoint(srq=srq))
    sender.transfer(SEND, 6)
    receiver.post_recv(5)
    srq.modify(SrqAttr(srq_limit=3), e.IBV_SRQ_LIMIT)
    assert device.resources("srq")[0].pick(*SRQ_RING, "srq_limit") == (3, 6, 5, 3)

    sender.post(SEND, 3)
    poll(receiver.recv_cq, 3)
    srq.modify(SrqAttr(max_wr=100), e.IBV_SRQ_MAX_WR)
    assert device.resources("srq")[0].pick(*SRQ_RING, "srq_limit") == (2, 0, 2, 0)
