# SPDX-License-Identifier: GPL-2.0
"""`rdma -r`, decoded at the offsets of include/uapi/rdma/rdma_dfx.h."""

import ipaddress
import mmap
import struct

from pyverbs import enums as e
from pyverbs.srq import SrqAttr

from harness import rdma
from harness.verbs import REMOTE_ACCESS, SEND, UD, WRITE, connect, mapped_rings, poll
from harness.wait import wait_for

QP, MR, CQ, SRQ = 1, 2, 3, 4
HAS_RQ, HAS_SRQ, HAS_MTU, HAS_PATH, HAS_REQ_PSN, HAS_RETRIES, HAS_CAUSE, HAS_TRAFFIC = (
    1 << bit for bit in range(8)
)
HAS_SIZES, HAS_RQ_SIZE, HAS_CQ_IDS, HAS_SRQ_ID, HAS_VID, HAS_ACCESS, HAS_RD_ATOMIC = (
    1 << bit for bit in range(8, 15)
)
HAS_RESPONDER, HAS_HEARD, HAS_RTT, HAS_WATCHED, HAS_WAIT_DETAIL, HAS_ERR_DETAIL = (
    1 << bit for bit in range(15, 21)
)
HAS_ERR_TIME, HAS_ERR_RKEY, HAS_ERR_LKEY, HAS_ERR_VA, HAS_ERR_LEN, HAS_WR, HAS_WR_ID = (
    1 << bit for bit in range(21, 28)
)
QP_SIZE = 392
ALWAYS = HAS_SIZES | HAS_CQ_IDS | HAS_WATCHED


def at(record, offset, layout):
    return struct.unpack_from(f"<{layout}", record, offset)


def check_header(record, kind, length, number, valid):
    assert at(record, 0, "HHIII") == (2, kind, length, number, valid)
    assert len(record) == length


def qp_record(endpoint):
    (record,) = rdma.raw("qp", "rxe0/1", lqpn=endpoint.qpn)
    return record


def test_qp(device):
    sender = device.endpoint(max_recv_wr=100)
    *_, send_ring, receive_ring = mapped_rings()
    receiver = device.endpoint()
    connect(sender, receiver, mtu=e.IBV_MTU_512, psn=100, timeout=0, retry_cnt=5, rnr_retry=3)
    sender.transfer(SEND, 3, length=20)
    sender.post_recv(9)
    receiver.move_to(e.IBV_QPS_RESET)
    sender.post(SEND, 2, length=20)
    attributes = wait_for(sender.attributes, req_psn=105, wait_detail="peer_went_silent")

    record = qp_record(sender)
    settings = HAS_RQ_SIZE | HAS_VID | HAS_ACCESS | HAS_RD_ATOMIC | HAS_RESPONDER
    waiting = HAS_HEARD | HAS_RTT | HAS_WAIT_DETAIL | HAS_WR | HAS_WR_ID
    check_header(record, QP, QP_SIZE, sender.qpn, 0xFF & ~HAS_SRQ | ALWAYS | settings | waiting)
    assert at(record, 16, "II") == (e.IBV_QPT_RC, e.IBV_QPS_RTS)
    assert at(record, 24, "II") == attributes.pick("tx_cqn", "rx_cqn")
    assert at(record, 32, "4I") == (5, 3, 5, send_ring)
    assert at(record, 48, "4I") == (9, 0, 7, receive_ring)
    assert at(record, 64, "5I") == (0, e.IBV_MTU_512, receiver.qpn, 100, device.gid_index)
    assert record[84:100] == record[100:116] == ipaddress.ip_address("::ffff:192.0.2.1").packed
    assert at(record, 116, "5I") == (105, 103, 0, 5, 3)
    assert at(record, 136, "II") == (0, 1)  # No cause, and waiting for an ACK.
    assert attributes["idle_ms"] <= at(record, 144, "Q")[0] <= sender.attributes()["idle_ms"]
    assert at(record, 152, "11Q") == (5, 5 * 64, 3, 3 * 48, 0, 0, 0, 0, 0, 0, 0)
    assert at(record, 312, "II") == attributes.pick("tx_cq_id", "rx_cq_id")
    assert at(record, 324, "II") == (31, 127)
    assert at(record, 340, "5I") == (REMOTE_ACCESS, 4, 4, 20, 4095)
    assert at(record, 372, "3I") == (2, e.IBV_WR_SEND, attributes["rtt_us"])  # The peer is silent.
    assert at(record, 280, "Q") == (20,)


def test_the_request_at_fault(device):
    sender, _ = device.pair()
    sender.post(WRITE, length=24, lkey=0xFFFFFFFF, wr_id=0xFEED)
    order = wait_for(sender.attributes, err_cause="local_protection")["err_order"]

    record = qp_record(sender)
    known = HAS_ERR_DETAIL | HAS_ERR_TIME | HAS_ERR_LKEY | HAS_ERR_VA | HAS_ERR_LEN | HAS_WR
    assert at(record, 12, "I")[0] & (known | HAS_ERR_RKEY) == known
    assert at(record, 360, "3I") == (8, 0, 0xFFFFFFFF)  # The lkey is unknown.
    assert at(record, 248, "QQ") == (sender.mr.buf, 24)
    assert at(record, 272, "3Q") == (order, 24, 0xFEED)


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
    check_header(record, QP, QP_SIZE, endpoint.qpn, valid | ALWAYS | HAS_SRQ_ID)
    assert at(record, 64, "II") == (device.resources("srq")[0]["srqn"], e.IBV_MTU_1024)
    assert at(record, 116, "I") == (77,)
    assert not any(record[48:64] + record[72:116] + record[120:136] + record[340:])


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
