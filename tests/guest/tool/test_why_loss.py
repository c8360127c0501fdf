# SPDX-License-Identifier: GPL-2.0
"""Packets that are lost or dropped, and resends that are no loss."""

import os
import time

import pytest

from harness import roce, tool
from harness.tool import assert_all_well, only_finding
from harness.verbs import BUFFER_SIZE, READ, SEND, UD, UNUSED_QPN, WRITE, poll
from harness.wait import repeating, wait_until

# A resend after 67 ms, for ever.
PATH = {"timeout": 14, "retry_cnt": 7, "max_rd_atomic": 16}


def traffic(requester, opcode):
    return repeating(lambda: requester.transfer(opcode, 16, BUFFER_SIZE))


@pytest.mark.parametrize(
    ("opcode", "lossy", "way"), [(WRITE, "near", "to_peer"), (READ, "far", "from_peer")]
)
def test_one_percent_is_lost(scene, opcode, lossy, way):
    requester, responder = scene.wired_pair(**PATH)
    scene.harm(getattr(scene, lossy).netem("loss", "1%"))
    expected = {
        "kind": "packet_loss",
        "cause": way,
        "qpn": requester.qpn,
        "peer_qpn": responder.qpn,
    }
    with traffic(requester, opcode):
        found = only_finding("--interval", "2s", **expected)
    assert ("way back" in found["text"]) == (way == "from_peer")
    # The counts of the two ends still tell once the traffic is over.
    only_finding(**expected)


def test_resends_for_late_answers_are_no_loss(scene):
    requester, _ = scene.wired_pair(timeout=12, retry_cnt=7)
    scene.harm(scene.far.netem("delay", "50ms"))
    with repeating(lambda: requester.transfer(WRITE)):
        wait_until(requester.attributes, lambda qp: qp["retrans_pkts"] > 20)
        assert_all_well()
    assert_all_well(*tool.QUICK)


def test_resends_for_a_slow_receiver_are_no_loss(scene):
    requester, responder = scene.wired_pair(min_rnr_timer=20)
    for _ in range(10):
        requester.post(SEND, length=3000)
        time.sleep(0.03)
        responder.post_recv()
        poll(requester.send_cq)
    assert requester.attributes()["seq_naks_rcvd"] >= 10
    assert_all_well(*tool.QUICK)


@pytest.mark.parametrize("reason", ["no_recv", "too_long", "qkey", None])
def test_a_datagram_that_its_qp_drops(device, reason):
    sender, receiver = device.endpoint(UD), device.endpoint(UD)
    sender.connect(receiver)
    receiver.connect(sender, **{"qkey": 0x77} if reason == "qkey" else {})
    if reason != "no_recv":
        # It has room for the message, and none for the GRH.
        receiver.post_recv(length=64 if reason == "too_long" else 104)
    sender.post(SEND, length=64)
    if reason:
        only_finding(kind="packets_dropped", cause=reason, qpn=receiver.qpn, pid=os.getpid())
    else:
        poll(receiver.recv_cq)
        assert_all_well(*tool.QUICK)


@pytest.mark.parametrize("reason", ["no_qp", "address"])
def test_datagrams_that_reach_no_qp(scene, reason):
    sender, receiver = scene.ends(UD, links=(scene.lone, scene.lone))
    receiver.connect(sender).post_recv()
    sender.connect(receiver, dest_qpn=UNUSED_QPN)

    def send():
        if reason == "no_qp":
            sender.post(SEND)
            poll(sender.send_cq)
        else:
            datagram, wrong = bytes(16), scene.near.address
            roce.inject(scene.lone, roce.UD_SEND_ONLY, UNUSED_QPN, 0, datagram, destination=wrong)

    with repeating(send):
        only_finding("--interval", "1s", kind="packets_dropped", cause=reason, dev=scene.lone.name)
    assert f"rx_drop_{reason}" in assert_all_well(*tool.QUICK)
