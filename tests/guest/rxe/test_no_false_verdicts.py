# SPDX-License-Identifier: GPL-2.0
"""Loss and delay slow healthy traffic down, and must not get it a verdict that is false."""

import json

from pyverbs import enums as e

from harness import rdma
from harness.shell import run
from harness.verbs import READ, SEND, WRITE
from harness.verdict import HEALTHY, expect
from harness.wait import wait_until

TIMEOUT = 15
TIMEOUT_MS = 4.096e-3 * 2**TIMEOUT
TICK_MS = 10
DEPTH = 16
SAMPLES = 20


class Stream:
    """Keeps a QP busy with one kind of request, each with its receive if it needs one.

    Reads are of one packet and have a QP to themselves, since a duplicate ACK amid the responses
    to a long read makes rxe itself fail the QP.
    """

    def __init__(self, scene, opcode, length):
        self.requester, self.responder = scene.wired_pair(max_rd_atomic=DEPTH)
        self.opcode, self.length, self.outstanding = opcode, length, 0
        # From here on, the peer has answered, and has acknowledged a packet of the largest size.
        self.requester.transfer(opcode, length=length)
        self.requester.adjust(timeout=TIMEOUT)

    def collect(self):
        count, completions = self.requester.send_cq.poll(DEPTH)
        assert [wc.status for wc in completions] == [e.IBV_WC_SUCCESS] * count
        self.responder.recv_cq.poll(DEPTH)
        self.outstanding -= count
        return self.outstanding

    def refill(self):
        count = DEPTH - self.collect()
        if self.opcode == SEND:
            self.responder.post_recv(count)
        self.requester.post(self.opcode, count, length=self.length)
        self.outstanding = DEPTH


def assert_nothing_false(qp):
    assert (qp["err_cause"], qp.get("err_detail")) == ("none", None), qp
    assert qp["sq_wait"] in ("none", "ack", "window", "backpressure", "rd_atomic"), qp
    if qp.get("wait_detail") is not None:
        # One lost packet explains one timeout. Only an unanswered resend is silence.
        assert qp["wait_detail"] == "peer_went_silent", qp
        assert qp["heard_ms"] >= 2 * (TIMEOUT_MS - TICK_MS), qp


def has_lost_a_packet(link):
    shown = run(*link.inside("tc", "-j", "-s", "qdisc", "show", "dev", link.netdev))
    return any(qdisc["drops"] for qdisc in json.loads(shown))


def watch(scene, streams):
    """Samples the requesters until each has had to resend, and then lets them finish."""

    def sample():
        for stream in streams:
            stream.refill()
        qps = scene.device(scene.near).resources("qp")
        for qp in qps:
            assert_nothing_false(qp)
        return all(qp["retrans_pkts"] for qp in qps)

    for _ in range(SAMPLES):
        sample()
    # On a slow machine a resend alone may be a timeout's, with nothing lost.
    wait_until(lambda: sample() and has_lost_a_packet(scene.far))
    wait_until(lambda: not any(stream.collect() for stream in streams))
    for stream in streams:
        expect(stream.requester, HEALTHY)
        expect(stream.responder, HEALTHY)


def test_loss_and_delay(scene):
    streams = [Stream(scene, *kind) for kind in ((WRITE, 3000), (SEND, 3000), (READ, 1000))]
    scene.harm(scene.near.netem("loss", "2%", "delay", "20ms"))
    scene.harm(scene.far.netem("loss", "2%"))
    watch(scene, streams)


def test_loss_on_the_way_back(scene):
    stream = Stream(scene, READ, 1000)
    before = rdma.counters(scene.far.name)
    scene.harm(scene.far.netem("loss", "1%"))
    watch(scene, [stream])

    # The peer missed no request, and was asked again for what it had answered.
    assert rdma.growth(before, rdma.counters(scene.far.name))["duplicate_request"] > 0
    requester, responder = stream.requester.attributes(), stream.responder.attributes()
    assert (requester["seq_naks_rcvd"], responder["seq_naks_sent"]) == (0, 0)
    assert responder["tx_pkts"] > requester["rx_pkts"]
