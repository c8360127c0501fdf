# SPDX-License-Identifier: GPL-2.0
"""Packets that are lost or dropped, and resends that are no loss."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import roce, tool
from harness.job import killed_after
from harness.refusals import CASES, refused
from harness.verbs import BUFFER_SIZE, READ, SEND, UD, UNUSED_QPN, WRITE, Device, poll
from harness.wait import repeating, wait_until

# A resend after 67 ms, for ever.
PATH = {"timeout": 14, "retry_cnt": 7, "max_rd_atomic": 16}


@pytest.mark.parametrize(
    ("opcode", "lossy", "way"),
    [(WRITE, "near", "to_peer"), (READ, "far", "from_peer")],
    ids=["writes", "reads"],
)
def test_loss_under(scene, opcode, lossy, way, save):
    def refusal():
        yield from refused(CASES["memlock"](Device(scene.lone)))

    job, _ = killed_after(refusal(), "app")
    over = {"kind": "verb_refused", "pid": job.pid}
    requester, responder = scene.wired_pair(**PATH)
    scene.harm(getattr(scene, lossy).netem("loss", "3%"))
    loss = {"kind": "packet_loss", "cause": way, "qpn": requester.qpn, "peer_qpn": responder.qpn}
    with repeating(lambda: requester.transfer(opcode, 16, BUFFER_SIZE)):
        wait_until(requester.attributes, lambda qp: qp["retrans_pkts"] > 200)
        save(interval="1500ms").expect(loss | {"over": False}, over, says=["is losing"])
    time.sleep(2.5)
    ended = save("has_ended").expect(over, loss | {"over": True}, says=["lost packets", "the last"])
    ended.expect(since_ms=2000, all_clear=True)


@pytest.mark.parametrize(
    ("lossy", "way"), [("near", "to_peer"), ("far", "from_peer")], ids=["requests", "answers"]
)
def test_loss_of_single(scene, lossy, way, case):
    """With one packet under way at a time there is no NAK, and the ends are never at rest."""
    requester, responder = scene.wired_pair(**PATH)
    scene.harm(getattr(scene, lossy).netem("loss", "10%"))
    loss = {"kind": "packet_loss", "cause": way, "qpn": requester.qpn, "peer_qpn": responder.qpn}
    with repeating(lambda: requester.transfer(WRITE)):
        wait_until(requester.attributes, lambda qp: qp["retrans_pkts"] > 50)
        tool.only_finding("--interval", "2s", **loss)
        case().bundle("2s").expect(loss | {"over": False}, says=["is losing"])

        hosts = case("on_two_hosts")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda link: hosts.hosts(link, interval="3s"), [scene.near, scene.far]))
        hosts.expect(loss)

        dumps = case("one_end").dump(scene.near, "first")
        time.sleep(2)
        dumps.dump(scene.near, "second")
        unseen = [(scene.near.name, "loss")]
        dumps.expect(files=["first.json", "second.json"], unseen=unseen, says=["or only late"])


@pytest.mark.parametrize("opcode", [WRITE, READ], ids=["writes", "reads"])
def test_a_delay_that_begins_between_the_looks(scene, opcode, case):
    """The copies that are on their way are missing at the other end, and none is lost."""
    requester, _ = scene.wired_pair(**PATH)
    with repeating(lambda: requester.transfer(opcode, length=BUFFER_SIZE)):
        dumps = case()
        for link in scene.near, scene.far:
            dumps.dump(link, f"first-{link.name}")
        scene.harm(scene.far.netem("delay", "400ms"))
        time.sleep(2)
        for link in scene.near, scene.far:
            dumps.dump(link, f"second-{link.name}")
    dumps.expect(files=sorted(it.name for it in dumps.folder.glob("*-*.json")))


def test_resends_for_late_answers(scene, save):
    requester, _ = scene.wired_pair(timeout=12, retry_cnt=7)
    scene.harm(scene.far.netem("delay", "50ms"))
    with repeating(lambda: requester.transfer(WRITE)):
        wait_until(requester.attributes, lambda qp: qp["retrans_pkts"] > 20)
        save().expect(all_clear=True)


def test_copies_that_are_still_on_their_way(scene, save):
    requester, _ = scene.wired_pair(**PATH)
    requester.transfer(WRITE)
    scene.harm(scene.far.netem("delay", "3s"))
    requester.transfer(WRITE)
    saved = save(interval="100ms")
    saved.expect(all_clear=True)


def test_resends_for_a_slow_receiver(scene, save):
    requester, responder = scene.wired_pair(min_rnr_timer=20)
    for _ in range(10):
        requester.post(SEND, length=3000)
        time.sleep(0.03)
        responder.post_recv()
        poll(requester.send_cq)
    assert requester.attributes()["seq_naks_rcvd"] >= 10
    save().expect(all_clear=True)


def test_datagrams_without_a_receive(device, save):
    sender, receiver = device.pair(UD)

    def send():
        sender.post(SEND)
        poll(sender.send_cq)
        time.sleep(0.05)

    drops = {"kind": "packets_dropped", "cause": "no_recv", "qpn": receiver.qpn}
    with repeating(send):
        save().expect(drops | {"over": False}, says=["are dropped"])
    for _ in range(2):
        sender.transfer(SEND, 25)
    time.sleep(2)
    ended = save("earlier").expect(drops | {"over": True}, says=["were dropped", "s ago"])
    ended.expect(since_ms=1500, all_clear=True)


@pytest.mark.parametrize("reason", ["no_qp", "address"])
def test_datagrams_that_reach_no_qp(scene, reason, save):
    sender, receiver = scene.ends(UD, links=(scene.lone, scene.lone))
    sender.connect(receiver, dest_qpn=UNUSED_QPN)

    def send():
        if reason == "no_qp":
            sender.post(SEND)
            poll(sender.send_cq)
        else:
            datagram, wrong = bytes(16), scene.near.address
            roce.inject(scene.lone, roce.UD_SEND_ONLY, UNUSED_QPN, 0, datagram, destination=wrong)

    with repeating(send):
        drops = {"kind": "packets_dropped", "cause": reason, "dev": scene.lone.name}
        save(interval="1s").expect(drops)
    save("earlier").expect(all_clear=True, says=["at some earlier time"])
