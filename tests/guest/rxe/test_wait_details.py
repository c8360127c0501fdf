# SPDX-License-Identifier: GPL-2.0
"""Why a send queue is stuck, more exactly: `wait_detail`, `doorbell` and the request that waits."""

import pytest
from pyverbs import enums as e

from harness import rdma, roce, stalls
from harness.scene import assert_completes
from harness.stalls import PATIENT, RESENDING, STALLS, wait_count
from harness.verbs import READ, SEND, UC, UD, WRITE
from harness.verdict import HEALTHY, expect, stuck
from harness.wait import wait_for, wait_until

SUCCESS = e.IBV_WC_SUCCESS


@pytest.mark.parametrize("stall", STALLS)
def test_a_stall_is_named_until_it_ends(scene, stall):
    outcome = STALLS[stall](scene)
    outcome.check()

    if outcome.remedy:
        outcome.remedy()
    else:
        outcome.victim.move_to(e.IBV_QPS_RESET)
    wait_for(outcome.victim.attributes, **HEALTHY)


@pytest.mark.parametrize("qp_type", [UC, UD], ids=["UC", "UD"])
def test_an_unreliable_qp_misses_its_doorbell_too(scene, qp_type):
    stalls.back_from_sqd(scene, qp_type).check()


def test_an_empty_queue_needs_no_doorbell(scene):
    requester, _ = scene.pair()
    requester.move_to(e.IBV_QPS_SQD)
    wait_until(lambda: not requester.qp.query(e.IBV_QP_STATE)[0].sq_draining)
    requester.move_to(e.IBV_QPS_RTS)
    expect(requester, HEALTHY)


def test_a_peer_that_posts_nothing_and_then_dies(scene):
    """With no ACK timeout, the resend after the last RNR NAK is the last packet of all."""
    outcome = stalls.no_receive(scene)
    requester = outcome.victim
    outcome.check()
    requester.peer.qp.close()

    silent = outcome.verdicts[requester] | {"sq_wait": "ack", "wait_detail": "peer_went_silent"}
    heard = expect(requester, silent)["heard_ms"]
    wait_until(requester.attributes, lambda qp: qp["heard_ms"] >= heard + 100)


def test_a_long_rnr_pause_is_not_silence(scene):
    requester, _ = scene.pair(**PATIENT | {"min_rnr_timer": 0})
    requester.adjust(timeout=16)
    request = scene.post(requester, SEND)
    wait_count(requester, rnr_naks_rcvd=1)

    def sample():
        qp = requester.attributes()
        assert (qp["sq_wait"], qp.get("wait_detail")) == ("rnr", None)
        return qp["rnr_naks_rcvd"] >= 3

    wait_until(sample)
    expect(requester, stuck("rnr", **request))


def test_a_request_that_is_never_resent_is_never_answered_too(scene):
    requester = scene.facing_silence(timeout=0)
    request = scene.post(requester, WRITE)
    wait_count(requester, tx_pkts=1)
    assert expect(requester, stuck("ack", "never_answered", **request))["retrans_pkts"] == 0


def test_an_earlier_connection_is_no_evidence(scene):
    requester, _ = scene.pair()
    requester.transfer(WRITE)
    requester.move_to(e.IBV_QPS_RESET)
    requester.connect(**RESENDING)
    request = scene.post(requester, WRITE, 1000)
    wait_count(requester, retrans_pkts=2)
    expect(requester, stuck("ack", "never_answered", **request))


def test_a_long_read_is_a_short_packet(scene):
    requester, responder = scene.pair()
    requester.transfer(WRITE)
    responder.qp.close()
    requester.adjust(**RESENDING)
    request = scene.post(requester, READ, 1000)
    wait_count(requester, retrans_pkts=2)
    expect(requester, stuck("ack", "peer_went_silent", **request))


@pytest.mark.parametrize(
    ("psn", "syndrome"), [(100, roce.ACK), (101, roce.SEQUENCE_NAK)], ids=["duplicate", "gap"]
)
def test_what_loss_causes_is_no_psn_mismatch(scene, psn, syndrome):
    requester = scene.facing_silence(psn=100)
    requester.post(WRITE)
    request = scene.post(requester, WRITE, 8)
    requester.post(WRITE)
    wait_count(requester, tx_pkts=3)
    roce.inject(scene.lone, roce.RC_ACKNOWLEDGE, requester.qpn, 100, roce.aeth(roce.ACK))
    assert_completes(requester.send_cq, SUCCESS)

    requester.adjust(**RESENDING)
    roce.inject(scene.lone, roce.RC_ACKNOWLEDGE, requester.qpn, psn, roce.aeth(syndrome))
    wait_count(requester, rx_pkts=2, retrans_pkts=6)
    expect(requester, stuck("ack", "peer_went_silent", **request))


def test_a_read_behind_a_send_is_not_to_blame(scene):
    requester, _ = scene.pair(**PATIENT)
    request = scene.post(requester, SEND)
    requester.post(READ)
    wait_count(requester, rnr_naks_rcvd=2)
    expect(requester, stuck("rnr", **request))


@pytest.mark.parametrize(
    ("stall", "lacks_receive"), [("no_receive", True), ("read_response_too_large", False)]
)
def test_out_of_buffer_counts_only_missing_receives(scene, stall, lacks_receive):
    before = {link: rdma.counters(link.name) for link in (scene.lone, scene.far)}
    requester = STALLS[stall](scene).victim
    link = requester.peer.device.link
    # Closing both QPs leaves no NAK on its way while the counters are read.
    requester.qp.close()
    requester.peer.qp.close()

    grown = rdma.growth(before[link], rdma.counters(link.name))
    assert grown["send_rnr_err"] >= 2
    assert (grown.get("out_of_buffer", 0) > 0) == lacks_receive
