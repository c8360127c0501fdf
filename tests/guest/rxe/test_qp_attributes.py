# SPDX-License-Identifier: GPL-2.0
"""A QP's rings, path and limits."""

import time
from pathlib import Path

import pytest
from pyverbs import enums as e

from harness import rdma
from harness.verbs import RC, SEND, TYPES, UC, UD, WRITE, mapped_rings, poll
from harness.wait import most_ms_since, wait_for

PATH = {"mtu", "vid", "sgid_idx", "sgid", "dgid", "resp_psn"}
RETRIES = {"ack_timeout", "retry_cnt", "rnr_cnt", "unacked_psn"}


@pytest.mark.parametrize("qp_type", TYPES)
def test_rings_follow_the_traffic(device, qp_type):
    sender, receiver = device.pair(TYPES[qp_type])
    receiver.post_recv(11)
    sender.post(SEND, 7)
    assert poll(sender.send_cq, 7) == poll(receiver.recv_cq, 7) == [e.IBV_WC_SUCCESS] * 7

    assert receiver.attributes().pick("rq_pi", "rq_ci", "rq_used", "sq_pi") == (11, 7, 4, 0)
    assert sender.attributes().pick("sq_pi", "sq_ci", "sq_used", "rq_pi") == (7, 7, 0, 0)


def test_wrapped_rings(device):
    sender, receiver = device.pair()
    sender.transfer(SEND, 30)
    receiver.post_recv(6)
    assert receiver.attributes().pick("rq_pi", "rq_ci", "rq_used", "rq_shift") == (4, 30, 6, 5)

    receiver.move_to(e.IBV_QPS_RESET)
    sender.post(SEND, 5)
    assert sender.attributes().pick("sq_pi", "sq_ci", "sq_used", "sq_shift") == (3, 30, 5, 5)


def test_sizes_and_limits(device):
    endpoint = device.endpoint(max_send_wr=100, max_recv_wr=1000, max_inline_data=200)
    *_, send_ring, receive_ring = mapped_rings()
    granted = endpoint.qp.query(e.IBV_QP_CAP)[0].cap

    qp = endpoint.attributes()
    assert qp.pick("sq_shift", "rq_shift") == (7, 10)
    assert qp.pick("sq_buf_sz", "rq_buf_sz") == (send_ring, receive_ring)
    assert qp["qp_buf_sz"] == send_ring + receive_ring
    assert qp.pick("max_inline", "sq_max_sge") == (granted.max_inline_data, granted.max_send_sge)


def test_path_and_retries(link_pair, open_device):
    near, far = (open_device(link).endpoint() for link in link_pair)
    near.connect(far, mtu=e.IBV_MTU_512, timeout=19, retry_cnt=5, rnr_retry=3)

    qp = near.attributes()
    assert qp.pick("sgid", "dgid") == ("::ffff:198.51.100.1", "::ffff:198.51.100.2")
    assert qp.pick("mtu", "vid", "sgid_idx") == (2, 4095, near.device.gid_index)
    assert qp.pick("ack_timeout", "retry_cnt", "rnr_cnt") == (19, 5, 3)


@pytest.fixture
def tagged_link(link):
    with link.vlan(42, "2001:db8::1") as tagged:
        yield tagged


def test_ipv6_on_a_vlan(tagged_link, open_device):
    device = open_device(tagged_link)
    sender, _ = device.pair()
    sender.transfer(SEND, length=100)

    qp = sender.attributes()
    assert qp.pick("vid", "sgid_idx") == (42, device.gid_index)
    assert qp.pick("sgid", "dgid") == ("2001:db8::1", "2001:db8::1")
    ipv6, udp, bth, aeth, icrc = 40, 8, 12, 4, 4
    assert qp["tx_bytes"] == ipv6 + udp + bth + 100 + icrc
    assert qp["rx_bytes"] == ipv6 + udp + bth + aeth + icrc


def test_psns_wrap(device):
    sender, receiver = device.pair(psn=0xFFFFFE)
    sender.transfer(WRITE, length=3000)
    wait_for(sender.attributes, req_psn=1, unacked_psn=1, resp_psn=0xFFFFFE, retrans_pkts=0)
    assert receiver.attributes().pick("req_psn", "resp_psn") == (0xFFFFFE, 1)


def test_what_is_not_set_yet_is_absent(device):
    expected = {
        (RC, e.IBV_QPS_INIT): set(),
        (RC, e.IBV_QPS_RTR): PATH,
        (RC, e.IBV_QPS_RTS): PATH | RETRIES | {"req_psn"},
        (UC, e.IBV_QPS_RTR): PATH,
        (UC, e.IBV_QPS_RTS): PATH | {"req_psn"},
        (UD, e.IBV_QPS_RTS): {"mtu", "req_psn"},
    }
    qpns = {case: device.endpoint(case[0]).connect(until=case[1]).qpn for case in expected}
    never_used, reset = device.endpoint(), device.endpoint().connect()
    reset.move_to(e.IBV_QPS_RESET)

    optional = PATH | RETRIES | {"req_psn"}
    shown = {qp.entry["lqpn"]: optional & set(qp) for qp in device.resources("qp")}
    assert {case: shown[qpn] for case, qpn in qpns.items()} == expected
    assert shown[never_used.qpn] == shown[reset.qpn] == set()


def test_a_qp_names_its_cqs_and_context(link, open_device):
    open_device(link)
    device = open_device(link)
    endpoint = device.endpoint(send_cq=device.cq(3), recv_cq=device.cq(7))
    cqs = {cq.entry["cqe"]: cq for cq in device.resources("cq")}

    qp = endpoint.attributes()
    assert qp.pick("tx_cqn", "rx_cqn") == (cqs[3]["cqn"], cqs[7]["cqn"])
    assert qp["tx_cqn"] != qp["rx_cqn"]
    assert qp["ctxn"] == cqs[3].entry["ctxn"]
    assert qp["srq_en"] == 0
    assert "srqn" not in qp


def test_watched_ms_counts_from_creation(device):
    start = time.monotonic()
    endpoint = device.endpoint()
    time.sleep(0.3)
    watched = endpoint.attributes()["watched_ms"]
    assert 100 <= watched <= most_ms_since(start)


def test_the_kernels_gsi_qp(link):
    (gsi,) = (qp for qp in rdma.resources("qp", link.name) if qp.entry["type"] == "GSI")
    posted = int(Path("/sys/module/ib_core/parameters/recv_queue_size").read_text())

    assert gsi.pick("rq_used", "sq_used", "mtu") == (posted, 0, e.IBV_MTU_1024)
    assert gsi.pick("sq_wait", "err_cause") == ("none", "none")
    assert not {"ctxn", "dgid", "retry_cnt"} & set(gsi)
