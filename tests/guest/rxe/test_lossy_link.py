# SPDX-License-Identifier: GPL-2.0
"""Counts on a link that loses packets, against tcpdump and against rxe's own counters."""

import contextlib

import pytest
from pyverbs import enums as e

from harness import rdma, roce
from harness.capture import capturing
from harness.verbs import BUFFER_SIZE, SEND, WRITE, connect, poll
from harness.wait import wait_until

MESSAGES = 16
# Port counters, rxe's and then ours, and the QP attribute whose sum each one is.
SUMS = {
    "sent_pkts": "tx_pkts",
    "sent_bytes": "tx_bytes",
    "rcvd_pkts": "rx_pkts",
    "rcvd_bytes": "rx_bytes",
    "out_of_seq_request": "seq_naks_sent",
    "out_of_sequence": "seq_naks_sent",
    "packet_seq_err": "seq_naks_rcvd",
    "retrans_pkts": "retrans_pkts",
}


@pytest.fixture
def vlans(link_pair):
    """tcpdump on a VLAN sees a packet before netem, on the device below, can drop it."""
    near, far = link_pair
    with near.vlan(7, "198.18.0.1") as tagged_near, far.vlan(7, "198.18.0.2") as tagged_far:
        yield tagged_near, tagged_far


def on_the_wire(endpoint, packets):
    address = endpoint.device.link.address
    sent = [p for p in packets if p.source == address and p.dest_qpn == endpoint.peer.qpn]
    received = [p for p in packets if p.source != address and p.dest_qpn == endpoint.qpn]
    request_psns = [p.psn for p in sent if p.opcode != roce.RC_ACKNOWLEDGE]
    return {
        "tx_pkts": len(sent),
        "tx_bytes": sum(p.length for p in sent),
        "rx_pkts": len(received),
        "rx_bytes": sum(p.length for p in received),
        "retrans_pkts": len(request_psns) - len(set(request_psns)),
        "seq_naks_sent": sum(p.syndrome == roce.SEQUENCE_NAK for p in sent),
        "seq_naks_rcvd": sum(p.syndrome == roce.SEQUENCE_NAK for p in received),
    }


def agreed_counts(endpoints, captured, counters_before):
    """Waits for the last duplicates to land and tcpdump to catch up, then the three must agree."""
    device = endpoints[0].device

    def compare():
        packets = captured()
        wire = [on_the_wire(endpoint, packets) for endpoint in endpoints]
        shown = [{name: qp[name] for name in wire[0]} for qp in device.resources("qp")]
        counters = rdma.counters(device.link.name)
        port = {name: counters[name] - counters_before[name] for name in SUMS}
        sums = {name: sum(qp[attribute] for qp in shown) for name, attribute in SUMS.items()}
        return (wire, port), (shown, sums)

    return wait_until(compare, lambda sides: sides[0] == sides[1])[0][1]


def test_counts_agree_with_a_capture(link_pair, vlans, open_device, tmp_path):
    near, far = (open_device(link) for link in vlans)
    before = [rdma.counters(link.name) for link in vlans]
    pairs = [connect(near.endpoint(), far.endpoint(), timeout=14, psn=0xFFFFC0) for _ in range(4)]
    senders, receivers = zip(*pairs, strict=True)

    with contextlib.ExitStack() as stack:
        captures = [stack.enter_context(capturing(link, tmp_path / link.name)) for link in vlans]
        for link in link_pair:
            stack.enter_context(link.netem("loss", "3%"))
        for (sender, receiver), opcode in zip(pairs, (WRITE, WRITE, SEND, SEND), strict=True):
            receiver.post_recv(MESSAGES)
            sender.post(opcode, MESSAGES, length=BUFFER_SIZE)
        for sender in senders:
            assert poll(sender.send_cq, MESSAGES) == [e.IBV_WC_SUCCESS] * MESSAGES

        sending = agreed_counts(senders, captures[0], before[0])
        receiving = agreed_counts(receivers, captures[1], before[1])

    # Of 512 packets, all arrive once in six million runs.
    assert sending["sent_pkts"] > receiving["rcvd_pkts"]
    assert sending["retrans_pkts"] == sending["sent_pkts"] - 4 * MESSAGES * BUFFER_SIZE // 1024
    assert receiving["out_of_sequence"] >= sending["packet_seq_err"] > 0
