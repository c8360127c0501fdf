# SPDX-License-Identifier: GPL-2.0
"""The ways to make a send queue wait for ever.

Each takes a Scene, checks that the stall has happened, and returns the Outcome that the module must
report.
"""

import time
from functools import partial

from pyverbs import enums as e

from harness.scene import OPCODES, assert_completes, wait_failed
from harness.verbs import ATOMIC, NEEDS_RECEIVE, RC, READ, SEND, UC, UD, UNUSED_QPN, WRITE
from harness.verdict import HEALTHY, Outcome, failed, stuck
from harness.wait import wait_until

SUCCESS = e.IBV_WC_SUCCESS
# A resend every 17 ms, for ever.
RESENDING = {"timeout": 12, "retry_cnt": 7}
# A resend 41 ms after each RNR NAK, for ever, and at no other time.
PATIENT = {"timeout": 0, "retry_cnt": 7, "rnr_retry": 7, "min_rnr_timer": 24}


def wait_count(endpoint, **least):
    """Waits until the QP's counts are at least these, and returns its attributes."""
    return wait_until(endpoint.attributes, lambda qp: all(qp[n] >= least[n] for n in least))


def _unanswered(scene, requester, opcode, length=None, **least):
    requester.adjust(**RESENDING)
    request = scene.post(requester, opcode, length)
    qp = wait_count(requester, retrans_pkts=2, **least)
    assert (qp.entry["state"], qp["sq_used"]) == ("RTS", 1)
    return request


def peer_missing(scene):
    requester, bystander = scene.ends()
    requester.connect(bystander, dest_qpn=UNUSED_QPN, **scene.path())
    request = _unanswered(scene, requester, scene.choose(*OPCODES[RC]))
    return Outcome({requester: stuck("ack", "never_answered", **request), bystander: HEALTHY})


def peer_in_init(scene):
    requester, responder = scene.ends()
    path = scene.path()
    requester.connect(responder, **path)
    responder.connect(requester, until=e.IBV_QPS_INIT, **path)
    request = _unanswered(scene, requester, WRITE)

    def remedy():
        responder.connect(requester, **path)
        assert_completes(requester.send_cq, SUCCESS)

    verdict = stuck("ack", "never_answered", **request)
    return Outcome({requester: verdict, responder: HEALTHY}, remedy)


def peer_destroyed(scene):
    requester, responder = scene.pair()
    opcode = scene.choose(*OPCODES[RC])
    length = scene.length_for(opcode)
    # A packet of the very same size got through, so size is not the reason.
    requester.transfer(opcode, length=length)
    responder.qp.close()
    request = _unanswered(scene, requester, opcode, length)
    return Outcome({requester: stuck("ack", "peer_went_silent", **request)})


def _blocked_write(scene, requester, responder, harm, length, detail):
    scene.harm(harm)
    request = _unanswered(scene, requester, WRITE, length)

    def remedy():
        # A packet that is sent while the qdisc is being replaced is refused, which fails the QP.
        requester.adjust(timeout=0)
        time.sleep(0.1)
        scene.mend()
        requester.adjust(**RESENDING)
        requester.post(WRITE)
        assert_completes(requester.send_cq, SUCCESS, SUCCESS)

    return Outcome({requester: stuck("ack", detail, **request), responder: HEALTHY}, remedy)


def path_broken(scene):
    requester, responder = scene.wired_pair()
    # Only its short last packet is acknowledged by name, but the long ones got through as well.
    requester.transfer(WRITE, length=2052)
    harm = scene.choose(scene.near, scene.far).netem("loss", "100%")
    length = scene.between(1024, 3000)
    return _blocked_write(scene, requester, responder, harm, length, "peer_went_silent")


def path_loses_large_packets(scene):
    requester, responder = scene.wired_pair(longest=100)
    requester.transfer(WRITE)
    harm = scene.near.losing_large_packets()
    # It is one packet at any MTU, so no short last one slips through and is answered.
    length = scene.between(200, 256)
    return _blocked_write(scene, requester, responder, harm, length, "larger_than_acked")


def path_loses_all_but_the_last_packet(scene):
    """The short end of the message arrives, and the peer answers it with one sequence NAK."""
    requester, responder = scene.wired_pair(longest=100, retry_cnt=7)
    requester.transfer(WRITE)
    harm = scene.near.losing_large_packets()
    outcome = _blocked_write(scene, requester, responder, harm, 2052, "larger_than_acked")
    wait_count(requester, seq_naks_rcvd=1)
    return outcome


def wrong_psn(scene, ahead):
    """The peer answers a PSN that is ahead with one NAK, and one that is behind with stale ACKs."""
    # rxe's first stale ACK names PSN 0xffffff, which would complete a request in the upper half.
    psn, gap = scene.between(0x100000, 0x600000), scene.between(1000, 0xFFFFF)
    expected = psn - gap if ahead else psn + gap
    requester, responder = scene.pair(opcodes=(), psn=psn, theirs={"rq_psn": expected})
    request = _unanswered(scene, requester, scene.choose(WRITE, SEND), rx_pkts=1)
    return Outcome({requester: stuck("ack", "psn_mismatch", **request), responder: HEALTHY})


def no_receive(scene):
    requester, responder = scene.pair(**PATIENT)
    # With more packets than one, a sequence NAK would follow the RNR NAK.
    request = scene.post(requester, scene.choose(*NEEDS_RECEIVE), scene.between(8, 256))
    wait_count(requester, rnr_naks_rcvd=2)

    def remedy():
        responder.post_recv()
        assert_completes(requester.send_cq, SUCCESS)

    return Outcome({requester: stuck("rnr", **request), responder: HEALTHY}, remedy)


def no_receive_and_then_no_peer(scene):
    requester, responder = scene.pair(**PATIENT)
    requester.transfer(SEND, length=256)
    request = scene.post(requester, SEND, scene.between(8, 256))
    wait_count(requester, rnr_naks_rcvd=1)
    responder.qp.close()
    sent = requester.attributes()["retrans_pkts"]
    requester.adjust(**RESENDING)
    # The last resend may have left already, and then only a post starts the timer.
    requester.post(SEND)
    wait_count(requester, retrans_pkts=sent + 4)
    return Outcome({requester: stuck("ack", "peer_went_silent", **request)})


def read_response_too_large(scene):
    """The responder cannot send the data on its link, and rxe says so with an RNR NAK."""
    requester, responder = scene.wired_pair(mtu=e.IBV_MTU_4096, longest=1024, **PATIENT)
    request = scene.post(requester, READ, scene.between(2000, 4096))
    wait_count(requester, rnr_naks_rcvd=2)
    return Outcome({requester: stuck("rnr", "read_response_failed", **request), responder: HEALTHY})


def _posted_in_sqd(scene, qp_type):
    requester, responder = scene.pair(qp_type or scene.choose(RC, UC, UD))
    responder.post_recv(3)
    opcode = SEND if requester.type == UD else WRITE
    requester.move_to(e.IBV_QPS_SQD)
    wait_until(lambda: not requester.qp.query(e.IBV_QP_STATE)[0].sq_draining)
    request = scene.post(requester, opcode, scene.between(8, 1024))
    requester.post(opcode)

    def remedy():
        requester.move_to(e.IBV_QPS_RTS)
        requester.post(opcode)
        assert_completes(requester.send_cq, SUCCESS, SUCCESS, SUCCESS)

    return requester, responder, request, remedy


def left_in_sqd(scene):
    requester, responder, request, remedy = _posted_in_sqd(scene, None)
    return Outcome({requester: stuck("state", **request), responder: HEALTHY}, remedy)


def back_from_sqd(scene, qp_type=None):
    requester, responder, request, remedy = _posted_in_sqd(scene, qp_type)
    # The posts have woken rxe's task, which must find the QP still in SQD.
    time.sleep(0.1)
    sent = requester.attributes()["tx_pkts"]
    requester.move_to(e.IBV_QPS_RTS)
    assert requester.attributes().pick("tx_pkts", "sq_used") == (sent, 2)
    return Outcome({requester: stuck("doorbell", **request), responder: HEALTHY}, remedy)


def no_reads_allowed(scene):
    requester, responder = scene.pair(opcodes=(SEND, WRITE), max_rd_atomic=0)
    request = scene.post(requester, scene.choose(READ, ATOMIC))
    return Outcome({requester: stuck("rd_atomic", **request), responder: HEALTHY})


def giving_up(stall, scene):
    """The same stall, on a QP whose retries then run out."""
    outcome = stall(scene)
    requester = outcome.victim
    waiting = outcome.verdicts[requester]
    limit, status, cause = {
        "ack": ("retry_cnt", e.IBV_WC_RETRY_EXC_ERR, "retry_exceeded"),
        "rnr": ("rnr_retry", e.IBV_WC_RNR_RETRY_EXC_ERR, "rnr_retry_exceeded"),
    }[waiting["sq_wait"]]
    requester.adjust(**{limit: scene.between(1, 3)})
    assert_completes(requester.send_cq, status)
    wait_failed(requester)
    request = {name: value for name, value in waiting.items() if name.startswith("wr_")}
    return Outcome(outcome.verdicts | {requester: failed(cause, waiting["wait_detail"], **request)})


# The stalls in which the QP resends, so that a limit on its retries makes it fail.
RETRYING = {
    "peer_missing": peer_missing,
    "peer_in_init": peer_in_init,
    "peer_destroyed": peer_destroyed,
    "path_broken": path_broken,
    "path_loses_large_packets": path_loses_large_packets,
    "path_loses_all_but_the_last_packet": path_loses_all_but_the_last_packet,
    "psn_ahead": partial(wrong_psn, ahead=True),
    "psn_behind": partial(wrong_psn, ahead=False),
    "no_receive": no_receive,
    "no_receive_and_then_no_peer": no_receive_and_then_no_peer,
    "read_response_too_large": read_response_too_large,
}
STALLS = RETRYING | {
    "left_in_sqd": left_in_sqd,
    "back_from_sqd": back_from_sqd,
    "no_reads_allowed": no_reads_allowed,
}
