# SPDX-License-Identifier: GPL-2.0
"""When the peer last spoke and how long it takes to answer: `heard_ms` and `rtt_us`."""

import time

from pyverbs import enums as e

from harness import roce, stalls
from harness.scene import assert_completes
from harness.stalls import RESENDING, wait_count
from harness.verbs import SEND, UC, WRITE
from harness.wait import most_ms_since, wait_for, wait_until

SUCCESS = e.IBV_WC_SUCCESS
DELAY_MS = 300


def test_heard_ms_counts_from_the_last_packet(scene):
    requester, responder = scene.pair()
    wait_for(requester.attributes, heard_ms=None, rtt_us=None)

    for _ in range(2):
        start = time.monotonic()
        requester.transfer(WRITE)
        for endpoint in (requester, responder):
            assert endpoint.attributes()["heard_ms"] <= most_ms_since(start)
        wait_count(requester, heard_ms=500)
        assert most_ms_since(start) >= 500
    assert requester.attributes().entry["drv_heard_ms"].isdecimal()

    requester.move_to(e.IBV_QPS_RESET)
    wait_for(requester.attributes, heard_ms=None, rtt_us=None)


def test_sending_is_not_hearing(scene):
    requester = stalls.peer_missing(scene).victim
    assert not {"heard_ms", "rtt_us"} & set(requester.attributes())


def test_a_nak_is_heard_though_it_is_no_progress(scene):
    requester = stalls.no_receive(scene).victim
    wait_until(requester.attributes, lambda qp: qp["idle_ms"] >= qp["heard_ms"] + 300)


def test_the_round_trip_is_the_links_delay(scene):
    requester, responder = scene.wired_pair(min_rnr_timer=0)
    scene.harm(scene.near.netem("delay", f"{DELAY_MS}ms"))
    took_ms = []
    for _ in range(3):
        start = time.monotonic()
        requester.transfer(WRITE, 4)
        took_ms.append((time.monotonic() - start) * 1000)
    rtt_us = requester.attributes().entry["drv_rtt_us"]
    # A guest that stalls makes a round trip longer, but never longer than its transfer.
    assert 0.8 * DELAY_MS <= rtt_us / 1000 <= max(took_ms)
    assert "rtt_us" not in responder.attributes()

    # This one takes two round trips and a pause of 655 ms, and is no sample.
    requester.post(SEND)
    wait_count(responder, rnr_naks_sent=1)
    responder.post_recv()
    assert_completes(requester.send_cq, SUCCESS)
    assert requester.attributes()["rtt_us"] == rtt_us


def test_qps_that_send_in_one_tick_are_all_timed(device):
    requesters = [device.pair()[0] for _ in range(20)]
    for requester in requesters:
        requester.post(WRITE)
    for requester in requesters:
        assert_completes(requester.send_cq, SUCCESS)
        assert requester.attributes()["rtt_us"] > 0


def test_an_ack_after_a_resend_is_no_sample(scene):
    requester = scene.facing_silence(**RESENDING)
    requester.post(WRITE)
    wait_count(requester, retrans_pkts=1)
    requester.adjust(timeout=0)

    # rxe drops an ACK that arrives just as it starts to resend.
    def acknowledge():
        roce.inject(scene.lone, roce.RC_ACKNOWLEDGE, requester.qpn, 0, roce.aeth(roce.ACK))
        return requester.send_cq.poll()[0]

    wait_until(acknowledge)
    assert {"heard_ms", "rtt_us"} & set(requester.attributes()) == {"heard_ms"}


def test_uc_hears_its_peer_but_has_no_round_trip(scene):
    sender, receiver = scene.pair(UC)
    sender.transfer(SEND)
    assert not {"heard_ms", "rtt_us"} & set(sender.attributes())
    # A UC packet is noted only after its completion.
    assert "rtt_us" not in wait_until(receiver.attributes, lambda qp: "heard_ms" in qp)
