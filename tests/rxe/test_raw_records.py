# SPDX-License-Identifier: GPL-2.0
"""`rdma -r`, decoded at the offsets of include/uapi/rdma/rdma_dfx.h."""

import ipaddress
import mmap
import struct

from pyverbs import enums as e
from pyverbs.srq import SrqAttr

from harness import rdma
from harness.verbs import SEND, UD, WRITE, connect, mapped_rings, poll
from harness.wait import wait_for

QP, MR, CQ, SRQ = 1, 2, 3, 4
HAS_RQ, HAS_SRQ, HAS_MTU, HAS_PATH, HAS_REQ_PSN, HAS_RETRIES, HAS_CAUSE, HAS_TRAFFIC = (
    1 << bit for bit in range(8)
)


def at(record, offset, layout):
    return struct.unpack_from(f"<{layout}", record, offset)


def check_header(record, kind, length, number, valid):
    assert at(record, 0, "HHIII") == (1, kind, length, number, valid)
    assert len(record) == length


def qp_record(endpoint):
    (record,) = rdma.raw("qp", "rxe0/1", lqpn=endpoint.qpn)
    return record


def test_qp(device):
    sender = device.endpoint(max_recv_wr=100)
    *_, send_ring, receive_ring = mapped_rings()
    receiver = device.endpoint()
    connect(sender, receiver, mtu=e.IBV_MTU_512, psn=100, timeout=30, retry_cnt=5, rnr_retry=3)
    sender.transfer(SEND, 3, length=20)
    sender.post_recv(9)
    receiver.move_to(e.IBV_QPS_RESET)
    sender.post(SEND, 2, length=20)
    attributes = wait_for(sender.attributes, req_psn=105)

    record = qp_record(sender)
    check_header(record, QP, 240, sender.qpn, 0xFF & ~HAS_SRQ)
    assert at(record, 16, "II") == (e.IBV_QPT_RC, e.IBV_QPS_RTS)
    assert at(record, 24, "II") == attributes.pick("tx_cqn", "rx_cqn")
    assert at(record, 32, "4I") == (5, 3, 5, send_ring)
    assert at(record, 48, "4I") == (9, 0, 7, receive_ring)
    assert at(record, 64, "5I") == (0, e.IBV_MTU_512, receiver.qpn, 100, device.gid_index)
    assert record[84:100] == record[100:116] == ipaddress.ip_address("::ffff:192.0.2.1").packed
    assert at(record, 116, "5I") == (105, 103, 30, 5, 3)
    assert at(record, 136, "II") == (0, 1)  # No cause, and waiting for an ACK.
    assert attributes["idle_ms"] <= at(record, 144, "Q")[0] <= sender.attributes()["idle_ms"]
    assert at(record, 152, "11Q") == (5, 5 * 64, 3, 3 * 48, 0, 0, 0, 0, 0, 0, 0)


def test_failed_qp(device):
    sender, receiver = device.pair(rnr_retry=2, min_rnr_timer=1)
    sender.post(SEND)
    poll(sender.send_cq)
    sender.post_recv(4)
    sender.move_to(e.IBV_QPS_ERR)
    poll(sender.recv_cq, 4)

    record = qp_record(sender)
    assert at(record, 20, "I") == (e.IBV_QPS_ERR,)
    assert at(record, 136, "I") == (5,)  # RNR retries exceeded.
    assert at(record, 184, "7Q") == (2, 3, 0, 0, 0, 1, 4)
    assert at(qp_record(receiver), 184, "7Q") == (0, 0, 3, 0, 0, 0, 0)


def test_what_a_qp_lacks_is_zero_and_not_valid(device):
    endpoint = device.endpoint(UD, srq=device.srq()).connect(psn=77)

    record = qp_record(endpoint)
    valid = HAS_SRQ | HAS_MTU | HAS_REQ_PSN | HAS_CAUSE | HAS_TRAFFIC
    check_header(record, QP, 240, endpoint.qpn, valid)
    assert at(record, 64, "II") == (device.resources("srq")[0]["srqn"], e.IBV_MTU_1024)
    assert at(record, 116, "I") == (77,)
    assert not any(record[48:64] + record[72:116] + record[120:136])


def test_mr(device):
    access = e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_READ
    mr = device.mr(2 * mmap.PAGESIZE + 1, access)

    (record,) = rdma.raw("mr", "rxe0", mrn=device.resources("mr")[0].entry["mrn"])
    check_header(record, MR, 56, mr.lkey >> 8, 1)
    assert at(record, 16, "4I3Q") == (2, mr.lkey, access, 0, mr.length, 3, mr.buf)


def test_cq(device):
    cq = device.cq(3)
    ring = mapped_rings()[-1]
    sender, _ = connect(device.endpoint(send_cq=cq), device.endpoint())
    sender.post(WRITE, 5)
    shown = wait_for(lambda: device.resources("cq")[0], overflows=2)
    poll(cq)
    cq.req_notify()

    (record,) = rdma.raw("cq", "rxe0", cqn=shown.entry["cqn"])
    check_header(record, CQ, 48, shown["cqn"], 1)
    assert at(record, 16, "6IQ") == (3, 1, 2, ring, 1, 0, 2)


def test_srq(device):
    srq = device.srq(15)
    ring = mapped_rings()[-1]
    sender, receiver = connect(device.endpoint(), device.endpoint(srq=srq))
    sender.transfer(SEND, 2)
    receiver.post_recv(7)
    srq.modify(SrqAttr(srq_limit=3), e.IBV_SRQ_LIMIT)

    (record,) = rdma.raw("srq", "rxe0")
    check_header(record, SRQ, 40, device.resources("srq")[0]["srqn"], 0)
    assert at(record, 16, "6I") == (9, 2, 4, ring, 3, 0)
