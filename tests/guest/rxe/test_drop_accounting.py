# SPDX-License-Identifier: GPL-2.0
"""Every packet that tcpdump sees arrive is either accepted by a QP or counted as dropped."""

import contextlib

import pytest
from pyverbs import enums as e

from harness import rdma, roce
from harness.capture import capturing
from harness.scene import assert_completes
from harness.verbs import GRH_SIZE, QKEY, RC, READ, SEND, UC, UD, UNUSED_QPN, WRITE
from harness.wait import wait_equal, wait_until

SUCCESS = e.IBV_WC_SUCCESS


@contextlib.contextmanager
def accounted(scene, link, path):
    """Checks the packets that the block sends to the link, some of each fate."""
    before = rdma.counters(link.name)
    with capturing(link, path / "capture") as captured:
        yield

        def tally():
            qps = scene.device(link).resources("qp")
            return {
                "arrived": sum(packet.source != link.address for packet in captured()),
                "accepted": sum(qp["rx_pkts"] for qp in qps),
                "dropped_by_qps": sum(qp["rx_dropped"] for qp in qps),
                "drops": rdma.drops_since(before, link.name),
            }

        def balances(now):
            dropped = sum(now["drops"].values())
            for_no_qp = now["drops"].get("no_qp", 0)
            return (
                now["arrived"] == now["accepted"] + dropped
                and now["dropped_by_qps"] == dropped - for_no_qp
                and all((now["accepted"], now["dropped_by_qps"], for_no_qp))
            )

        wait_until(tally, balances)


def rc_traffic(scene):
    healthy, _ = scene.wired_pair(RC)
    for opcode in (SEND, WRITE, READ):
        healthy.transfer(opcode, 4, 3000)
    unready, _ = scene.wired_pair(RC, theirs={"until": e.IBV_QPS_INIT})
    elsewhere, _ = scene.wired_pair(RC, theirs={"address": scene.far.address})
    for sender in (unready, elsewhere):
        sender.post(WRITE, 3, length=3000)
    # The first of these packets fails the peer, which may have queued the others by then.
    refused, _ = scene.wired_pair(RC)
    refused.post(WRITE, 4, length=8000, rkey=0xFFFFFF)
    assert_completes(refused.send_cq, e.IBV_WC_REM_ACCESS_ERR)


def uc_traffic(scene):
    sender, receiver = scene.wired_pair(UC)
    sender.transfer(SEND, 2, 3000)
    sender.post(WRITE, 2, length=3000, rkey=0xFFFFFF)
    sender.post(SEND, 2, length=3000)
    assert_completes(sender.send_cq, *[SUCCESS] * 4)
    # A message that loses one packet on the way makes the receiver drop the rest of it.
    receiver.post_recv(4)
    with scene.near.netem("loss", "10%"):
        sender.post(WRITE, 10, length=8000)
        sender.post(SEND, 10, length=8000)
        assert_completes(sender.send_cq, *[SUCCESS] * 20)


def ud_traffic(scene):
    sender, receiver = scene.wired_pair(UD)
    sender.transfer(SEND, 5)
    receiver.post_recv(2, length=GRH_SIZE + 8)
    sender.post(SEND, 3, length=9)
    sender.post(SEND, 6, length=8)
    wrong_key, _ = scene.wired_pair(UD, theirs={"qkey": QKEY + 1})
    wrong_key.post(SEND, 4)
    assert_completes(sender.send_cq, *[SUCCESS] * 9)
    assert_completes(wrong_key.send_cq, *[SUCCESS] * 4)


@pytest.mark.parametrize(
    ("qp_type", "traffic"),
    [(RC, rc_traffic), (UC, uc_traffic), (UD, ud_traffic)],
    ids=["RC", "UC", "UD"],
)
def test_unicast(scene, tmp_path, qp_type, traffic):
    with accounted(scene, scene.far, tmp_path):
        lost = scene.endpoint(scene.near, qp_type)
        lost.connect(address=scene.far.address, dest_qpn=UNUSED_QPN).post(SEND, 3)
        traffic(scene)


def test_multicast(scene, tmp_path):
    """With one member, a packet that arrives is one packet for a QP."""
    member = scene.endpoint(scene.lone, UD).connect()
    member.post_recv(2, length=GRH_SIZE + 4)
    ping = roce.deth(QKEY, 77) + b"ping"
    before = rdma.counters(scene.lone.name)

    with accounted(scene, scene.lone, tmp_path):
        roce.multicast(scene.lone, ping)
        wait_until(lambda: rdma.counters(scene.lone.name)["rcvd_pkts"] > before["rcvd_pkts"])
        scene.join(member, roce.ALL_HOSTS)
        for body in (roce.deth(QKEY + 1, 77), ping + b"long", ping, ping, ping):
            roce.multicast(scene.lone, body)
        assert_completes(member.recv_cq, SUCCESS, SUCCESS)

    drops = dict.fromkeys(("no_qp", "qkey", "too_long", "no_recv"), 1)
    wait_equal(lambda: rdma.drops_since(before, scene.lone.name), drops)
