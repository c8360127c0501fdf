# SPDX-License-Identifier: GPL-2.0
"""Why a send queue is not moving: `sq_wait` and `idle_ms`."""

import errno
import time

import pytest
from pyverbs import enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import roce
from harness.verbs import ATOMIC, OPERATIONS, RC, READ, SEND, UC, WRITE, connect, poll
from harness.wait import most_ms_since, wait_for, wait_until


def wait_idle(endpoint, milliseconds):
    return wait_until(endpoint.attributes, lambda qp: qp["idle_ms"] >= milliseconds)


def assert_progress_since(endpoint, start):
    """rxe's task may act on a post only after the first look."""
    wait_until(endpoint.attributes, lambda qp: qp["idle_ms"] <= most_ms_since(start))


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_silent_peer(device, operation):
    stuck = device.endpoint().connect(psn=500, timeout=11, retry_cnt=7)
    stuck.post(OPERATIONS[operation], 2)

    qp = wait_until(stuck.attributes, lambda qp: qp["retrans_pkts"] >= 4)
    assert qp.entry["state"] == "RTS"
    assert qp.pick("unacked_psn", "sq_used", "rx_pkts", "err_cause") == (500, 2, 0, "none")
    wait_for(stuck.attributes, sq_wait="ack", retry_cnt=7)


@pytest.mark.parametrize("shared", [False, True], ids=["rq", "srq"])
def test_a_receiver_that_posts_nothing(device, shared):
    srq = device.srq() if shared else None
    sender, receiver = connect(device.endpoint(), device.endpoint(srq=srq))
    sender.post(SEND, 5)

    wait_until(sender.attributes, lambda qp: qp["rnr_naks_rcvd"] >= 2)
    assert sender.attributes().pick("sq_wait", "sq_used", "rnr_cnt") == ("rnr", 5, 7)
    starved = receiver.attributes()
    assert (device.resources("srq")[0]["srq_used"] if shared else starved["rq_used"]) == 0
    assert starved["rnr_naks_sent"] >= 2

    receiver.post_recv(5)
    assert poll(sender.send_cq, 5) == [e.IBV_WC_SUCCESS] * 5
    assert sender.attributes().pick("sq_wait", "sq_used") == ("none", 0)


def test_rnr_lasts_until_that_request_is_acknowledged(link, device):
    # This timeout never comes. It keeps an RNR NAK in force for 10 s of silence, instead of 1 s.
    sender = device.endpoint().connect(address=link.silent_address, rnr_retry=4, timeout=25)
    sender.post(SEND, 2)
    wait_for(sender.attributes, sq_wait="ack", req_psn=2)

    roce.inject(link, roce.RC_ACKNOWLEDGE, sender.qpn, 0, roce.aeth(roce.RNR_NAK | 1))
    wait_for(sender.attributes, sq_wait="rnr", retrans_pkts=2, req_psn=2, rnr_cnt=3)

    roce.inject(link, roce.RC_ACKNOWLEDGE, sender.qpn, 0, roce.aeth(roce.ACK))
    wait_for(sender.attributes, sq_wait="ack", unacked_psn=1, sq_used=1, rnr_cnt=4)


@pytest.mark.parametrize("qp_type", [RC, UC], ids=["RC", "UC"])
def test_work_posted_in_sqd(device, qp_type):
    sender, _ = device.pair(qp_type)
    sender.move_to(e.IBV_QPS_SQD)
    assert sender.attributes()["sq_wait"] == "none"
    sender.post(WRITE)
    assert sender.attributes().pick("sq_wait", "sq_used", "tx_pkts") == ("state", 1, 0)


@pytest.mark.parametrize(
    ("first", "second", "flags", "reason", "sent"),
    [
        pytest.param(READ, SEND, e.IBV_SEND_FENCE, "fence", 1, id="read"),
        pytest.param(ATOMIC, WRITE, e.IBV_SEND_FENCE, "fence", 1, id="atomic"),
        pytest.param(SEND, e.IBV_WR_LOCAL_INV, 0, "fence", 1, id="invalidate"),
        pytest.param(WRITE, SEND, e.IBV_SEND_FENCE, "ack", 2, id="nothing-to-fence"),
    ],
)
def test_a_fence(device, first, second, flags, reason, sent):
    stuck = device.endpoint().connect()
    stuck.post(first)
    stuck.post(second, flags=flags)
    wait_for(stuck.attributes, sq_wait=reason, sq_used=2, tx_pkts=sent)


@pytest.mark.parametrize("operation", ["read", "atomic"])
def test_too_many_reads(device, operation):
    stuck = device.endpoint().connect(max_rd_atomic=2)
    stuck.post(OPERATIONS[operation], 2)
    wait_for(stuck.attributes, sq_wait="ack", tx_pkts=2)
    stuck.post(OPERATIONS[operation])
    wait_for(stuck.attributes, sq_wait="rd_atomic", tx_pkts=2)


def test_a_full_window(device):
    first = 0xFFFFF0
    stuck = device.endpoint().connect(mtu=e.IBV_MTU_256, psn=first)
    stuck.post(WRITE, 4, length=32 * 256)
    wait_for(stuck.attributes, sq_wait="ack", tx_pkts=128)
    stuck.post(WRITE, length=32 * 256)
    wait_for(stuck.attributes, sq_wait="window", unacked_psn=first, req_psn=first + 129 - 2**24)


@pytest.mark.parametrize("qp_type", [RC, UC], ids=["RC", "UC"])
def test_a_network_that_holds_packets_back(link, device, qp_type):
    stuck = device.endpoint(qp_type).connect(address=link.silent_address, mtu=e.IBV_MTU_256)
    # With "delay", netem would tell the sender that each packet has left.
    with link.netem("slot", "600s"):
        stuck.post(WRITE, 3, length=32 * 256)
        wait_for(stuck.attributes, sq_wait="backpressure", tx_pkts=65)
    wait_for(stuck.attributes, sq_wait="ack" if qp_type == RC else "none", tx_pkts=96)


def test_a_post_that_fails_for_a_full_ring(device):
    stuck = device.endpoint(max_send_wr=15).connect()
    stuck.post(SEND, 15)
    with pytest.raises(PyverbsRDMAError) as refusal:
        stuck.post(SEND)
    assert refusal.value.error_code == errno.ENOMEM
    wait_for(stuck.attributes, sq_used=15, sq_shift=4, sq_wait="ack")


def test_only_an_acknowledgement_ends_a_stall(link, device):
    stuck = device.endpoint().connect(address=link.silent_address, timeout=12)
    stuck.post_recv()
    stuck.post(SEND, 2)
    assert wait_idle(stuck, 600)["retrans_pkts"] > 0

    stuck.post(SEND)
    roce.inject(link, roce.RC_SEND_ONLY, stuck.qpn, 0, b"ping")
    poll(stuck.recv_cq)
    assert stuck.attributes()["idle_ms"] >= 600

    # rxe drops an ACK that arrives just as it starts to resend.
    def acknowledge():
        roce.inject(link, roce.RC_ACKNOWLEDGE, stuck.qpn, 0, roce.aeth(roce.ACK))
        return stuck.send_cq.poll()[0]

    start = time.monotonic()
    wait_until(acknowledge)
    assert_progress_since(stuck, start)


def test_what_ends_the_idleness_of_an_empty_queue(device):
    requester, responder = device.pair()
    datagram_sender, _ = device.pair(e.IBV_QPT_UD)
    starter, modified = device.endpoint().connect(), device.endpoint().connect()
    wait_idle(modified, 900)

    for endpoint, action in (
        (responder, lambda: requester.transfer(WRITE)),
        (datagram_sender, datagram_sender.transfer),
        (starter, starter.post),
        (modified, lambda: modified.move_to(e.IBV_QPS_SQD)),
    ):
        start = time.monotonic()
        action()
        assert_progress_since(endpoint, start)
