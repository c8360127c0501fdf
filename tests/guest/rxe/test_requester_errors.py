# SPDX-License-Identifier: GPL-2.0
"""Why a QP failed, when its own requests, its owner or its link are the reason."""

import platform
import time

import pytest
from pyverbs import enums as e

from harness import rdma, roce, trace
from harness.shell import run
from harness.verbs import OPERATIONS, READ, SEND, TYPES, WRITE, poll
from harness.wait import most_ms_since, wait_equal, wait_for

FLUSHED = e.IBV_WC_WR_FLUSH_ERR
QUICK_TIMEOUT = 10


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_peer_that_does_not_exist(device, faults, operation):
    lost = device.endpoint().connect(timeout=QUICK_TIMEOUT, retry_cnt=2)
    lost.post(OPERATIONS[operation])
    assert poll(lost.send_cq) == [e.IBV_WC_RETRY_EXC_ERR]

    qp = wait_for(lost.attributes, err_cause="retry_exceeded")
    assert qp.pick("tx_pkts", "retrans_pkts", "rx_pkts") == (3, 2, 0)
    assert qp.pick("dgid", "retry_cnt", "error_cqes") == ("::ffff:192.0.2.1", 0, 1)
    assert "err_rkey" not in qp
    expected = {"qps_failed": 1, "local_ack_timeout_err": 2, "retrans_pkts": 2, "req_cqe_error": 1}
    assert faults() == expected | {"rx_drop_no_qp": 3}


@pytest.mark.parametrize("opcode", [SEND, e.IBV_WR_RDMA_WRITE_WITH_IMM], ids=["send", "write_imm"])
def test_rnr_retries_run_out(device, faults, opcode):
    sender, receiver = device.pair(rnr_retry=2, min_rnr_timer=1, psn=9)
    with trace.tracing("dfx_nak") as events:
        sender.post(opcode)
        assert poll(sender.send_cq) == [e.IBV_WC_RNR_RETRY_EXC_ERR]
        nak = {"event": "dfx_nak", "dev": "rxe0", "kind": "rnr", "psn": 9}
        assert len(events()) == 6
        assert events().count({**nak, "qpn": receiver.qpn, "dir": "tx"}) == 3
        assert events().count({**nak, "qpn": sender.qpn, "dir": "rx"}) == 3

    wait_for(sender.attributes, err_cause="rnr_retry_exceeded", rnr_naks_rcvd=3, rnr_cnt=0)
    assert receiver.attributes().pick("err_cause", "rnr_naks_sent") == ("none", 3)
    assert faults() == {
        "qps_failed": 1,
        "out_of_buffer": 3,
        "rnr_nak_retry_err": 3,
        "retrans_pkts": 2,
        "req_cqe_error": 1,
    }


@pytest.mark.parametrize("qp_type", TYPES)
def test_a_bad_lkey_that_the_application_sees_only_as_flushes(device, faults, qp_type):
    sender, _ = device.pair(TYPES[qp_type])
    sender.post(SEND, lkey=sender.mr.lkey ^ 1)
    sender.post(SEND, 15)
    assert poll(sender.send_cq, 16) == [FLUSHED] * 16

    qp = sender.attributes()
    assert qp.pick("err_cause", "flushed_cqes", "error_cqes") == ("local_protection", 16, 0)
    assert faults() == {"qps_failed": 1, "req_cqe_error": 16, "req_cqe_flush_error": 16}


@pytest.mark.parametrize("operation", ["read", "atomic"])
def test_a_response_that_has_nowhere_to_go(device, operation):
    requester, responder = device.pair()
    requester.mr = device.mr(access=0)
    requester.post(OPERATIONS[operation])
    assert poll(requester.send_cq) == [e.IBV_WC_LOC_PROT_ERR]
    wait_for(requester.attributes, err_cause="local_protection", error_cqes=1)
    assert responder.attributes()["err_cause"] == "none"


def test_a_buffer_outside_its_mr(device):
    sender, _ = device.pair()
    sender.mr = device.mr(100)
    sender.post(WRITE, length=101)
    wait_for(sender.attributes, err_cause="local_protection", tx_pkts=0)


def test_a_failed_invalidate(device):
    endpoint, _ = device.pair()
    endpoint.post(e.IBV_WR_LOCAL_INV, rkey=0xFFFFFFFF)
    wait_for(endpoint.attributes, err_cause="local_operation")


def test_a_packet_that_the_network_stack_refuses(link, device):
    sender = device.endpoint().connect(address=link.silent_address)
    with link.netem("limit", 1, "slot", "600s"):
        sender.post(SEND, 2)
        wait_for(sender.attributes, err_cause="local_operation")


def test_a_read_response_to_a_send(link, device):
    sender = device.endpoint().connect(address=link.silent_address)
    sender.post(SEND)
    wait_for(sender.attributes, req_psn=1)
    roce.inject(link, roce.RC_READ_RESPONSE_ONLY, sender.qpn, 0, roce.aeth(roce.ACK))
    assert poll(sender.send_cq) == [e.IBV_WC_FATAL_ERR]
    wait_for(sender.attributes, err_cause="bad_response")


def test_the_owner_asks(device, faults):
    endpoint = device.endpoint().connect()
    endpoint.post_recv(3)
    endpoint.post(READ, 2)
    wait_for(endpoint.attributes, tx_pkts=2)
    start = time.monotonic()
    endpoint.move_to(e.IBV_QPS_ERR)
    assert poll(endpoint.recv_cq, 3) + poll(endpoint.send_cq, 2) == [FLUSHED] * 5
    time.sleep(0.3)

    qp = endpoint.attributes()
    assert qp.pick("err_cause", "flushed_cqes", "sq_wait") == ("modify", 5, "none")
    assert 100 <= qp["err_ms"] <= most_ms_since(start)
    assert faults() == {
        "req_cqe_error": 2,
        "req_cqe_flush_error": 2,
        "resp_cqe_error": 3,
        "resp_cqe_flush_error": 3,
        "rx_drop_no_qp": 2,
    }


def test_the_first_cause_stays_until_reset(device):
    endpoint = device.endpoint().connect(timeout=QUICK_TIMEOUT, retry_cnt=0)
    with trace.tracing("dfx_qp_error") as events:
        endpoint.post(SEND)
        wait_for(endpoint.attributes, err_cause="retry_exceeded")
        endpoint.post(SEND, 2)
        endpoint.move_to(e.IBV_QPS_ERR)
        wait_for(endpoint.attributes, err_cause="retry_exceeded", flushed_cqes=2)

        endpoint.move_to(e.IBV_QPS_RESET)
        qp = endpoint.attributes()
        assert qp.pick("err_cause", "tx_pkts", "error_cqes") == ("none", 1, 1)
        assert not {"err_ms", "err_order"} & set(qp)

        # The same PSN on a new connection is no resend.
        endpoint.connect().post(SEND)
        wait_for(endpoint.attributes, tx_pkts=2, retrans_pkts=0, sq_wait="ack")
        endpoint.move_to(e.IBV_QPS_ERR)
        assert [event["cause"] for event in events()] == ["retry_exceeded", "modify"]


def test_the_link_goes_down(spare_link, open_device):
    device = open_device(spare_link)
    device.pair()
    device.endpoint().connect().move_to(e.IBV_QPS_ERR)
    run("ip", "link", "set", spare_link.netdev, "down")

    *running, stopped = sorted(rdma.resources("qp", "rxe1"), key=lambda qp: qp.entry["lqpn"])
    # rxe fails them, the GSI QP too, since Linux 7.3.
    spared = platform.release().startswith("7.2.")
    fate = ("RTS", "none") if spared else ("ERR", "link_down")
    assert [(qp.entry["state"], qp["err_cause"]) for qp in running] == [fate] * 3
    assert stopped.pick("err_cause", "err_order") == ("modify", 1)
    assert rdma.counters(spare_link.name)["qps_failed"] == (0 if spared else 3)


def test_which_of_64_qps_failed_first(device):
    cq, mr = device.cq(), device.mr()
    endpoints = [device.endpoint(send_cq=cq, recv_cq=cq, mr=mr) for _ in range(64)]
    victim, deaf = endpoints[41], endpoints[40]
    for index, endpoint in enumerate(endpoints):
        timeout = QUICK_TIMEOUT if endpoint is victim else 0
        endpoint.connect(endpoints[index ^ 1], timeout=timeout, retry_cnt=1)
    deaf.move_to(e.IBV_QPS_RESET)
    deaf.connect(until=e.IBV_QPS_INIT)

    with trace.tracing("dfx_qp_error") as events:
        for endpoint in endpoints[1::2]:
            endpoint.post(WRITE)
        assert sorted(poll(cq, 32)) == [e.IBV_WC_SUCCESS] * 31 + [e.IBV_WC_RETRY_EXC_ERR]
        wait_equal(lambda: len(events()), 1)
        for endpoint in endpoints:
            endpoint.move_to(e.IBV_QPS_ERR)
        in_order = sorted(device.resources("qp"), key=lambda qp: qp["err_order"])
        device.context.close()
        first, *rest = events()

    others = [endpoint.qpn for endpoint in endpoints if endpoint is not victim]
    assert [qp.entry["lqpn"] for qp in in_order] == [victim.qpn, *others]
    assert first == {
        "event": "dfx_qp_error",
        "dev": "rxe0",
        "qpn": victim.qpn,
        "dest_qpn": deaf.qpn,
        "cause": "retry_exceeded",
    }
    assert [(event["qpn"], event["cause"]) for event in rest] == [(n, "modify") for n in others]
