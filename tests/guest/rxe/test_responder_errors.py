# SPDX-License-Identifier: GPL-2.0
"""Why a QP refused a request, and what the QP that sent it says."""

import pytest
from pyverbs import enums as e
from pyverbs.pd import PD

from harness import roce
from harness.verbs import (
    ATOMIC,
    BUFFER_SIZE,
    FULL_ACCESS,
    OPERATIONS,
    READ,
    SEND,
    UC,
    UD,
    WRITE,
    connect,
    poll,
)
from harness.wait import wait_for, wait_until

RIGHT = {
    "write": e.IBV_ACCESS_REMOTE_WRITE,
    "read": e.IBV_ACCESS_REMOTE_READ,
    "atomic": e.IBV_ACCESS_REMOTE_ATOMIC,
}
REQUESTER_STATUS = {
    "remote_access": e.IBV_WC_REM_ACCESS_ERR,
    "remote_invalid_request": e.IBV_WC_REM_INV_REQ_ERR,
    "remote_operation": e.IBV_WC_REM_OP_ERR,
}


def refusal(requester, cause):
    """Checks the requester's side of a refusal, and returns the responder's attributes."""
    assert poll(requester.send_cq) == [REQUESTER_STATUS[cause]]

    def both_failed(qps):
        return all(qp.entry["state"] == "ERR" for qp in qps)

    qps = wait_until(lambda: requester.device.resources("qp"), both_failed)
    by_qpn = {qp.entry["lqpn"]: qp for qp in qps}
    assert by_qpn[requester.qpn]["err_cause"] == cause
    assert "err_rkey" not in by_qpn[requester.qpn]
    return by_qpn[requester.peer.qpn]


def assert_refused(requester, opcode, cause, rkey, va, length=8):
    requester.post(opcode, rkey=rkey, va=va, length=length)
    responder = refusal(requester, "remote_access")
    assert responder.pick("err_cause", "err_rkey", "err_va", "err_len") == (cause, rkey, va, length)


@pytest.mark.parametrize("operation", RIGHT)
def test_a_wrong_rkey(device, faults, operation):
    requester, responder = device.pair()
    target = responder.mr
    assert_refused(requester, OPERATIONS[operation], "rkey_unknown", target.rkey ^ 1, target.buf)
    assert faults() == {
        "qps_failed": 2,
        "req_remote_access_errors": 1,
        "resp_remote_access_errors": 1,
        "req_cqe_error": 1,
    }


def test_the_rkey_of_another_pd(device):
    foreign = device.mr(pd=device.keep(PD(device.context)))
    assert_refused(device.pair()[0], WRITE, "rkey_unknown", foreign.rkey, foreign.buf)


def test_the_rkey_of_a_deregistered_mr(device):
    requester, responder = device.pair()
    rkey, va = responder.mr.rkey, responder.mr.buf
    requester.transfer(READ)
    responder.mr.close()
    responder.mr = device.mr()
    assert_refused(requester, READ, "rkey_unknown", rkey, va)


def test_values_too_wide_for_a_json_number(device):
    assert_refused(device.pair()[0], WRITE, "rkey_unknown", 0xFFFFFF01, 0xFEDCBA9876543210)


@pytest.mark.parametrize("operation", RIGHT)
def test_an_mr_without_the_right(device, operation):
    target = device.mr(access=FULL_ACCESS & ~RIGHT[operation])
    assert_refused(device.pair()[0], OPERATIONS[operation], "rkey_rights", target.rkey, target.buf)


@pytest.mark.parametrize(
    ("opcode", "offset", "length"),
    [
        pytest.param(WRITE, BUFFER_SIZE - 2999, 3000, id="write"),
        pytest.param(READ, -1, 100, id="read"),
        pytest.param(ATOMIC, BUFFER_SIZE, 8, id="atomic"),
        pytest.param(e.IBV_WR_RDMA_WRITE_WITH_IMM, BUFFER_SIZE, 4, id="write_imm"),
    ],
)
def test_a_range_outside_the_mr(device, opcode, offset, length):
    requester, responder = device.pair()
    responder.post_recv()
    target = responder.mr
    assert_refused(requester, opcode, "rkey_range", target.rkey, target.buf + offset, length)


@pytest.mark.parametrize(
    ("opcode", "flipped", "cause"),
    [
        pytest.param(WRITE, 0, "rkey_rights", id="rights"),
        pytest.param(READ, 1, "rkey_unknown", id="unknown"),
    ],
)
def test_a_memory_window(device, opcode, flipped, cause):
    requester, responder = device.pair()
    target = device.mr(access=FULL_ACCESS | e.IBV_ACCESS_MW_BIND)
    window = responder.bind_window(target, 64, e.IBV_ACCESS_REMOTE_READ)
    assert_refused(requester, opcode, cause, window.rkey ^ flipped, target.buf)


@pytest.mark.parametrize("operation", ["send", "write"])
def test_path_mtus_that_differ(device, faults, operation):
    requester, responder = device.endpoint(), device.endpoint()
    requester.connect(responder, mtu=e.IBV_MTU_1024)
    responder.connect(requester, mtu=e.IBV_MTU_256)
    receives = int(operation == "send")
    responder.post_recv(receives)
    requester.post(OPERATIONS[operation], length=1000)

    qp = refusal(requester, "remote_invalid_request")
    assert qp.pick("err_cause", "error_cqes") == ("length", receives)
    assert "err_rkey" not in qp
    assert faults() == {
        "qps_failed": 2,
        "req_remote_invalid_request": 1,
        "resp_local_length_error": 1,
        "req_cqe_error": 1,
    } | ({"resp_cqe_error": 1} if receives else {})


def test_a_write_that_is_shorter_than_it_says(link, device):
    responder = device.endpoint().connect(address=link.silent_address)
    header = roce.reth(responder.mr.buf, responder.mr.rkey, 64)
    roce.inject(link, roce.RC_WRITE_ONLY, responder.qpn, 0, header + bytes(32))
    wait_for(responder.attributes, err_cause="length")


@pytest.mark.parametrize("operation", RIGHT)
def test_a_qp_without_the_right(device, operation):
    requester, _ = device.pair(access=FULL_ACCESS & ~RIGHT[operation])
    requester.post(OPERATIONS[operation])
    assert refusal(requester, "remote_invalid_request")["err_cause"] == "invalid_request"


def test_a_misaligned_atomic(link, device):
    responder = device.endpoint().connect(address=link.silent_address)
    header = roce.atomic_eth(responder.mr.buf + 4, responder.mr.rkey)
    roce.inject(link, roce.RC_FETCH_ADD, responder.qpn, 0, header)
    wait_for(responder.attributes, err_cause="invalid_request")


def test_the_middle_of_a_message_that_never_began(link, device):
    responder = device.endpoint().connect(address=link.silent_address)
    responder.post_recv()
    roce.inject(link, roce.RC_SEND_MIDDLE, responder.qpn, 0, bytes(1024))
    wait_for(responder.attributes, err_cause="invalid_request")


def test_a_send_that_invalidates_a_bad_key(device):
    sender, receiver = device.pair()
    receiver.post_recv()
    sender.post(e.IBV_WR_SEND_WITH_INV, rkey=0xFFFFFFFF)
    wait_for(receiver.attributes, err_cause="invalid_request", error_cqes=1)


@pytest.mark.parametrize(
    ("receive", "cause"),
    [({"length": 4}, "length"), ({"lkey": 0xFFFFFF}, "local_protection")],
    ids=["short", "bad_lkey"],
)
def test_a_receive_that_cannot_take_the_message(device, receive, cause):
    sender, receiver = device.pair()
    receiver.post_recv(**receive)
    sender.post(SEND)
    assert refusal(sender, "remote_operation")["err_cause"] == cause


@pytest.mark.parametrize("qp_type", [UC, UD], ids=["UC", "UD"])
def test_a_bad_receive_on_an_unreliable_qp(device, qp_type):
    sender, receiver = device.pair(qp_type)
    receiver.post_recv(lkey=0xFFFFFF)
    sender.post(SEND)
    wait_for(receiver.attributes, err_cause="local_protection", error_cqes=1)
    assert sender.attributes()["err_cause"] == "none"


def test_uc_drops_what_rc_refuses(device, faults):
    sender, receiver = device.pair(UC)
    sender.post(WRITE, rkey=0xFFFFFF)
    poll(sender.send_cq)
    sender.transfer(SEND)
    wait_for(receiver.attributes, err_cause="none", rx_pkts=1, rx_dropped=1)
    assert faults() == {"rx_drop_access": 1}


def test_a_full_receive_cq(device, faults):
    sender, receiver = connect(device.endpoint(), device.endpoint(recv_cq=device.cq(1)))
    receiver.post_recv(2)
    sender.post(SEND, 2)
    wait_for(receiver.attributes, err_cause="cq_overflow")
    assert faults() == {"qps_failed": 1, "cq_overflows": 1}
