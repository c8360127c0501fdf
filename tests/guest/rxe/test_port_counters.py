# SPDX-License-Identifier: GPL-2.0
"""Port counters, over netlink and in sysfs. The tests of each fault check its own counters."""

import json
import re
import time

import pytest
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import rdma, reference, roce
from harness.shell import AS_NOBODY, run
from harness.verbs import ATOMIC, READ, SEND, UC, UD, WRITE
from harness.wait import wait_equal, wait_for, wait_until

COUNTS = ("tx_pkts", "tx_bytes", "rx_pkts", "rx_bytes")
TROUBLE = [name.removeprefix("qp_") for name in reference.set_counters()][len(COUNTS) :]
# IPv4, UDP, the base transport header and the ICRC; then the headers that only some packets have.
PACKET, RETH, AETH, DETH, ATOMIC_ETH, ATOMIC_ACK_ETH = 44, 16, 4, 8, 28, 8


def test_every_sysfs_file_is_one_integer(link):
    files = {path.name: path.read_text() for path in rdma.counter_folder(link.name).iterdir()}
    assert {name: text for name, text in files.items() if not re.fullmatch(r"\d+\n", text)} == {}
    del files["lifespan"]
    assert {name: int(text) for name, text in files.items()} == rdma.counters(link.name)


def test_anyone_may_read_them(link):
    (port,) = json.loads(run(*AS_NOBODY, "rdma", "-j", "stat", "show", "link", "rxe0/1"))
    assert set(reference.port_counters()) <= set(port)


def test_objects_made_and_destroyed(link, device):
    before = rdma.counters(link.name)
    mrs = [device.mr() for _ in range(5)]
    qps = [device.endpoint(mr=mrs[-1]).qp for _ in range(4)]
    for doomed in (*mrs[:2], *qps[:3], PD(device.context)):
        doomed.close()
    with pytest.raises(PyverbsRDMAError):
        device.endpoint(mr=mrs[-1], max_send_sge=1000)

    assert rdma.growth(before, rdma.counters(link.name)) == {
        "qps_created": 4,
        "qps_destroyed": 3,
        "mrs_registered": 5,
        "mrs_deregistered": 2,
        "verbs_refused": 1,
    }


def test_healthy_traffic(link, device, faults):
    before = rdma.counters(link.name)
    (rc, _), (uc, _), (ud, _) = device.pair(), device.pair(UC), device.pair(UD)
    rc.transfer(SEND, 3, length=100)
    rc.transfer(WRITE, length=2048)
    rc.transfer(READ, length=3072)
    rc.transfer(ATOMIC)
    uc.transfer(SEND, 2, length=1500)
    ud.transfer(SEND, 5, length=61)

    requests = (7, 7 * PACKET + 300 + RETH + 2048 + RETH + ATOMIC_ETH)
    responses = (8, 8 * PACKET + 7 * AETH + 3072 + ATOMIC_ACK_ETH)
    connected, datagrams, nothing = (4, 4 * PACKET + 3000), (5, 5 * (PACKET + DETH + 64)), (0, 0)
    expected = [
        requests + responses,
        responses + requests,
        connected + nothing,
        nothing + connected,
        datagrams + nothing,
        nothing + datagrams,
    ]
    # A UC or UD packet is counted only after its completion.
    qps = wait_until(
        lambda: device.resources("qp"), lambda qps: [qp.pick(*COUNTS) for qp in qps] == expected
    )
    assert {qp.pick("sq_wait", "err_cause") for qp in qps} == {("none", "none")}
    assert not any(qp[name] for qp in qps for name in TROUBLE)
    assert faults() == {}

    sums = [sum(qp[name] for qp in qps) for name in COUNTS]
    rxe = dict(zip(("sent_pkts", "sent_bytes", "rcvd_pkts", "rcvd_bytes"), sums, strict=True))
    wait_for(lambda: rdma.growth(before, rdma.counters(link.name)), **rxe)


def test_one_sequence_nak_for_each_gap(link, device, faults):
    receiver = device.endpoint().connect(address=link.silent_address)
    receiver.post_recv()
    for psn in (5, 6, 0, 7):
        roce.inject(link, roce.RC_SEND_ONLY, receiver.qpn, psn, b"ping")
    wait_for(receiver.attributes, rx_pkts=4, seq_naks_sent=2, seq_naks_rcvd=0, resp_psn=1)
    assert faults() == {"out_of_sequence": 2}


def test_a_resend_after_a_nak_is_no_timeout(link, device, faults):
    sender = device.endpoint().connect(address=link.silent_address)
    sender.post(WRITE, length=3000)
    wait_for(sender.attributes, req_psn=3)
    roce.inject(link, roce.RC_ACKNOWLEDGE, sender.qpn, 1, roce.aeth(roce.SEQUENCE_NAK))
    wait_for(sender.attributes, seq_naks_rcvd=1, retrans_pkts=2, tx_pkts=5, unacked_psn=1)
    wait_equal(faults, {"packet_seq_err": 1, "retrans_pkts": 2})


@pytest.fixture
def lifespan(link):
    file = rdma.counter_folder(link.name) / "lifespan"
    original = file.read_text()
    yield lambda milliseconds: file.write_text(str(milliseconds))
    file.write_text(original)


def test_freshness(link, lifespan, device):
    def from_sysfs():
        return int((rdma.counter_folder(link.name) / "mrs_registered").read_text())

    start = rdma.counters(link.name)["mrs_registered"]
    lifespan(10000)
    for registered in (1, 2):
        device.mr()
        assert rdma.counters(link.name)["mrs_registered"] == start + registered

    for registered, milliseconds in ((3, 100), (4, 0)):
        lifespan(milliseconds)
        from_sysfs()
        device.mr()
        time.sleep(milliseconds / 1000 + 0.1)  # And a tick, which a busy host delays.
        assert from_sysfs() == start + registered


@pytest.mark.parametrize(
    ("answered", "gaps"), [([10, 11, 12], 0), ([10, 12], 1), ([10, 10, 11], 0)]
)
def test_read_responses_that_come_after_a_gap(scene, answered, gaps):
    before = rdma.counters(scene.lone.name)
    requester = scene.facing_silence(psn=10)
    requester.post(READ, 3)
    wait_for(requester.attributes, tx_pkts=3)
    for count, psn in enumerate(answered, 1):
        response = roce.aeth(roce.ACK) + bytes(8)
        roce.inject(scene.lone, roce.RC_READ_RESPONSE_ONLY, requester.qpn, psn, response)
        wait_for(requester.attributes, rx_pkts=count)
    grown = rdma.growth(before, rdma.counters(scene.lone.name))
    assert grown.get("implied_nak_seq_err", 0) == gaps
