# SPDX-License-Identifier: GPL-2.0
"""Packets that rxe throws away in silence: the port's counters, the QP's and `dfx_drop`."""

import contextlib
import socket

import pytest
from pyverbs import enums as e

from harness import rdma, roce, trace
from harness.scene import UD_MTU, assert_completes
from harness.stalls import wait_count
from harness.verbs import GRH_SIZE, QKEY, RC, SEND, UC, UD, UNUSED_QPN, WRITE, WRITE_IMM
from harness.verdict import HEALTHY, expect
from harness.wait import wait_equal, wait_for, wait_until

SUCCESS = e.IBV_WC_SUCCESS
STRANGER_QPN = 0x123456
DATAGRAM = roce.deth(QKEY, STRANGER_QPN) + b"ping"


@contextlib.contextmanager
def dropping(link, reason, *, qpn, src, src_qpn=0, count=1):
    """The block must make the port drop that many such packets, and no other."""
    before = rdma.counters(link.name)
    with trace.tracing("dfx_drop") as events:
        yield
        wait_equal(lambda: rdma.drops_since(before, link.name), {reason: count})
        event = {"event": "dfx_drop", "dev": link.name, "qpn": qpn, "reason": reason}
        wait_equal(events, [event | {"src": f"::ffff:{src}", "src_qpn": src_qpn}] * count)


@contextlib.contextmanager
def dropping_for(receiver, reason, sender=None, count=1, src_qpn=0):
    """The same for a QP that has had no packet yet, from a sender or the silent neighbour."""
    link = receiver.device.link
    src = sender.device.link.address if sender else link.silent_address
    src_qpn = sender.qpn if sender and sender.type == UD else src_qpn
    with dropping(link, reason, qpn=receiver.qpn, src=src, src_qpn=src_qpn, count=count):
        yield
    wait_for(receiver.attributes, rx_dropped=count, drop_reason=reason, rx_pkts=0, rx_bytes=0)


def send(sender, opcode=SEND, **more):
    """UC and UD complete a request whatever becomes of it."""
    sender.post(opcode, **more)
    assert_completes(sender.send_cq, SUCCESS)


@pytest.mark.parametrize("qp_type", [RC, UD], ids=["RC", "UD"])
def test_a_qp_that_does_not_exist(scene, qp_type):
    sender, bystander = scene.ends(qp_type, links=(scene.near, scene.far))
    sender.connect(bystander, dest_qpn=UNUSED_QPN)
    source = {"src": scene.near.address, "src_qpn": sender.qpn if qp_type == UD else 0}
    with dropping(scene.far, "no_qp", qpn=UNUSED_QPN, count=2, **source):
        sender.post(SEND, 2)
        wait_count(sender, tx_pkts=2)
    wait_for(bystander.attributes, rx_dropped=0, drop_reason=None)


@pytest.mark.parametrize("state", ["RESET", "INIT", "ERR"])
def test_a_qp_that_is_not_ready(scene, state):
    sender, receiver = scene.ends(links=(scene.near, scene.far))
    sender.connect(receiver)
    if state == "INIT":
        receiver.connect(sender, until=e.IBV_QPS_INIT)
    elif state == "ERR":
        receiver.connect(sender).move_to(e.IBV_QPS_ERR)
    with dropping_for(receiver, "qp_state", sender):
        sender.post(WRITE)
        wait_for(sender.attributes, tx_pkts=1, rx_pkts=0)


def test_rtr_is_ready_for_requests_but_not_for_responses(scene):
    receiver = scene.facing_silence(until=e.IBV_QPS_RTR)
    receiver.post_recv()
    with dropping_for(receiver, "qp_state"):
        roce.inject(scene.lone, roce.RC_ACKNOWLEDGE, receiver.qpn, 0, roce.aeth(roce.ACK))
    roce.inject(scene.lone, roce.RC_SEND_ONLY, receiver.qpn, 0, b"ping")
    assert_completes(receiver.recv_cq, SUCCESS)
    wait_for(receiver.attributes, rx_pkts=1, rx_dropped=1, drop_reason="qp_state")


def test_a_qp_that_is_connected_elsewhere(scene):
    sender, receiver = scene.ends(links=(scene.near, scene.far))
    sender.connect(receiver)
    receiver.connect(address=scene.far.address)
    with dropping_for(receiver, "address", sender):
        sender.post(WRITE)
        wait_for(sender.attributes, tx_pkts=1, rx_pkts=0)
    assert "heard_ms" not in receiver.attributes()


def test_a_datagram_to_an_address_of_another_device(scene):
    receiver = scene.endpoint(scene.lone, UD).connect()
    receiver.post_recv()
    with dropping_for(receiver, "address", src_qpn=STRANGER_QPN):
        elsewhere = scene.near.address
        roce.inject(scene.lone, roce.UD_SEND_ONLY, receiver.qpn, 0, DATAGRAM, destination=elsewhere)


@pytest.mark.parametrize("wired", [False, True], ids=["loopback", "wire"])
def test_a_wrong_qkey(scene, wired):
    sender, receiver = (scene.wired_pair if wired else scene.pair)(UD, theirs={"qkey": QKEY + 1})
    receiver.post_recv()
    with dropping_for(receiver, "qkey", sender):
        send(sender)
        port = receiver.device.context.query_port
        wait_until(lambda: port(1).qkey_viol_cntr)


def test_a_source_that_is_ipv6(scene):
    here = scene.harm(scene.lone.alias("2001:db8:7::1"))
    sender, receiver = scene.pair(UD, links=(here, here))
    with trace.tracing("dfx_drop") as events:
        send(sender)
        (event,) = wait_until(events)
    assert (event["qpn"], event["src"]) == (receiver.qpn, here.address)


@pytest.mark.parametrize(
    ("reason", "opcode", "body", "flaws"),
    [
        pytest.param("icrc", roce.RC_SEND_ONLY, b"ping", {"icrc_error": 1}, id="icrc"),
        pytest.param("malformed", 0x1F, b"ping", {}, id="opcode"),
        pytest.param("malformed", roce.RC_WRITE_ONLY, b"ping", {}, id="truncated"),
        pytest.param("malformed", roce.RC_SEND_ONLY, b"ping", {"version": 1}, id="version"),
        pytest.param("malformed", roce.RC_SEND_ONLY, b"ping", {"pkey": 0x8001}, id="pkey"),
        pytest.param("malformed", roce.UC_SEND_ONLY, b"ping", {}, id="transport"),
    ],
)
def test_a_damaged_packet(scene, reason, opcode, body, flaws):
    receiver = scene.facing_silence()
    receiver.post_recv()
    with dropping_for(receiver, reason):
        roce.inject(scene.lone, opcode, receiver.qpn, 0, body, **flaws)

    roce.inject(scene.lone, roce.RC_SEND_ONLY, receiver.qpn, 0, b"ping")
    assert_completes(receiver.recv_cq, SUCCESS)
    wait_for(receiver.attributes, rx_pkts=1, rx_dropped=1)


def test_a_packet_too_short_to_name_a_qp(scene):
    with (
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp,
        dropping(scene.far, "malformed", qpn=0, src=scene.near.address),
    ):
        udp.sendto(b"ping", (scene.far.address, roce.UDP_PORT))


@pytest.mark.parametrize(
    ("qp_type", "srq", "opcode", "length", "packets"),
    [
        pytest.param(UD, False, SEND, 8, 1, id="UD"),
        pytest.param(UD, True, SEND, 8, 1, id="UD-srq"),
        pytest.param(UC, False, SEND, 3000, 3, id="UC"),
        pytest.param(UC, False, WRITE_IMM, 8, 1, id="UC-write_imm"),
    ],
)
def test_no_receive(scene, qp_type, srq, opcode, length, packets):
    sender, receiver = scene.wired_pair(qp_type, srq=srq)
    with dropping_for(receiver, "no_recv", sender, packets):
        send(sender, opcode, length=length)

    sender.transfer(opcode, length=length)
    wait_for(receiver.attributes, rx_pkts=packets, rx_dropped=packets, **HEALTHY)


def test_rc_answers_where_the_others_drop(scene):
    before = rdma.counters(scene.lone.name)
    receiver = scene.facing_silence(psn=10)
    for psn in (10, 9, 12):
        roce.inject(scene.lone, roce.RC_SEND_ONLY, receiver.qpn, psn, b"ping")
    wait_for(receiver.attributes, rnr_naks_sent=1, seq_naks_sent=1, tx_pkts=3)
    wait_for(receiver.attributes, rx_pkts=3, rx_dropped=0, drop_reason=None)
    assert rdma.drops_since(before, scene.lone.name) == {}


@pytest.mark.parametrize("srq", [False, True], ids=["rq", "srq"])
def test_no_room_for_the_grh(scene, srq):
    sender, receiver = scene.wired_pair(UD, srq=srq)
    receiver.post_recv(2, length=100 + GRH_SIZE)
    with dropping_for(receiver, "too_long", sender):
        send(sender, length=101)
        # An SRQ cannot take the receive back, so rxe completes it in error.
        if srq:
            assert_completes(receiver.recv_cq, e.IBV_WC_REM_INV_REQ_ERR)

    send(sender, length=100)
    assert_completes(receiver.recv_cq, SUCCESS)
    wait_for(receiver.attributes, rx_pkts=1, rx_dropped=1, **HEALTHY)


def test_a_uc_packet_over_the_path_mtu(scene):
    sender, receiver = scene.wired_pair(UC, theirs={"mtu": e.IBV_MTU_256})
    receiver.post_recv()
    with dropping_for(receiver, "too_long", sender):
        send(sender, length=257)

    send(sender, length=256)
    assert_completes(receiver.recv_cq, SUCCESS)
    wait_for(receiver.attributes, rx_pkts=1, rx_dropped=1, **HEALTHY)


@pytest.mark.parametrize(
    ("theirs", "write"),
    [({}, {"rkey": 0xFFFFFF}), ({}, {"va": 8}), ({"access": 0}, {})],
    ids=["rkey", "range", "qp"],
)
def test_a_uc_write_that_is_not_allowed(scene, theirs, write):
    sender, receiver = scene.wired_pair(UC, theirs=theirs)
    with dropping_for(receiver, "access", sender, count=2):
        send(sender, WRITE, length=2000, **write)
    sender.transfer(SEND)
    wait_for(receiver.attributes, rx_pkts=1, rx_dropped=2, **HEALTHY)


def test_a_uc_message_that_has_lost_a_packet(scene):
    receiver = scene.endpoint(scene.lone, UC)
    receiver.connect(address=scene.lone.silent_address, mtu=e.IBV_MTU_256)
    receiver.post_recv()

    def message(first_psn, last_psn):
        roce.inject(scene.lone, roce.UC_SEND_FIRST, receiver.qpn, first_psn, bytes(256))
        roce.inject(scene.lone, roce.UC_SEND_LAST, receiver.qpn, last_psn, b"ping")

    with dropping(scene.lone, "sequence", qpn=receiver.qpn, src=scene.lone.silent_address, count=3):
        message(0, 2)
        # rxe drops this one too, since the one before it never ended.
        message(3, 4)
        message(5, 6)
        assert_completes(receiver.recv_cq, SUCCESS)
    wait_for(receiver.attributes, rx_pkts=3, rx_dropped=3, drop_reason="sequence", **HEALTHY)


def test_a_uc_write_that_is_allowed(scene):
    sender, receiver = scene.wired_pair(UC)
    sender.transfer(WRITE, length=2000)
    sender.transfer(SEND)
    wait_for(receiver.attributes, rx_pkts=3, rx_dropped=0, drop_reason=None)


def test_a_datagram_over_the_mtu_is_never_sent(scene):
    sender, receiver = scene.wired_pair(UD)
    before = rdma.counters(scene.near.name)
    receiver.post_recv(2)
    send(sender, length=UD_MTU + 1)
    send(sender, length=UD_MTU)
    assert_completes(receiver.recv_cq, SUCCESS)

    grown = rdma.growth(before, rdma.counters(scene.near.name))
    assert (grown["sent_pkts"], grown["tx_drop_too_long"]) == (1, 1)
    expect(sender, HEALTHY)


@pytest.mark.parametrize(("qps", "reads"), [(1, 1), (40, 3)])
def test_reads_find_a_last_datagram_that_was_never_sent(device, qps, reads):
    """Each read looks at 16 UD QPs."""
    receiver = device.endpoint(UD).connect()
    before = rdma.counters(device.link.name)
    for _ in range(qps):
        sender = device.endpoint(UD).connect(receiver)
        send(sender, length=UD_MTU + 1)
    for _ in range(reads):
        grown = rdma.growth(before, rdma.counters(device.link.name))
    assert grown["tx_drop_too_long"] == qps


def test_a_group_without_members(scene):
    source = {"src": scene.lone.silent_address, "src_qpn": STRANGER_QPN}
    with dropping(scene.lone, "no_qp", qpn=roce.MULTICAST_QPN, **source):
        roce.multicast(scene.lone, DATAGRAM)


@pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])
def test_a_member_that_misses_what_another_gets(scene, order):
    deaf, served = (scene.endpoint(scene.lone, UD).connect(qkey=key) for key in (QKEY + 1, QKEY))
    for member in (deaf, served)[::order]:
        member.post_recv()
        scene.join(member, roce.ALL_HOSTS)
    with dropping_for(deaf, "qkey", src_qpn=STRANGER_QPN):
        roce.multicast(scene.lone, DATAGRAM)
        assert_completes(served.recv_cq, SUCCESS)
    wait_for(served.attributes, rx_pkts=1, rx_dropped=0)


def test_the_reason_is_the_last_and_the_count_survives_reset(scene):
    receiver = scene.endpoint(scene.lone, UD).connect()
    roce.inject(scene.lone, roce.UD_SEND_ONLY, receiver.qpn, 0, DATAGRAM)
    wait_for(receiver.attributes, rx_dropped=1, drop_reason="no_recv")
    roce.inject(scene.lone, roce.UD_SEND_ONLY, receiver.qpn, 0, DATAGRAM, icrc_error=1)
    wait_for(receiver.attributes, rx_dropped=2, drop_reason="icrc")
    receiver.move_to(e.IBV_QPS_RESET)
    assert receiver.attributes()["rx_dropped"] == 2


def test_a_dropped_packet_is_not_progress(scene):
    unready, short, wrong_key = (
        scene.pair(UC),
        scene.pair(UD),
        scene.pair(UD, theirs={"qkey": QKEY + 1}),
    )
    short[1].post_recv(length=8)
    wait_count(wrong_key[1], idle_ms=500)

    for sender, receiver in (unready, short, wrong_key):
        idle = receiver.attributes()["idle_ms"]
        send(sender)
        qp = wait_for(receiver.attributes, rx_dropped=1)
        assert qp["idle_ms"] >= idle
