# SPDX-License-Identifier: GPL-2.0
"""The model fails as the hardware is documented to, as the stock drivers show it."""

import errno
import os
from pathlib import Path

import pytest
from pyverbs import enums as e
from pyverbs.providers.mlx5 import mlx5_enums
from pyverbs.providers.mlx5.mlx5dv import Mlx5Context, Mlx5DevxObj, Mlx5DVContextAttr
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import mlx5, rdma
from harness.mishaps import MISHAPS
from harness.scene import assert_completes, wait_failed
from harness.verbs import READ, SEND, WRITE, Device, connect
from harness.wait import wait_equal, wait_until

FLUSHED = e.IBV_WC_WR_FLUSH_ERR
# For each mishap: the requester's status, and the counters that must grow by so much.
REFUSED_ACCESS = (
    e.IBV_WC_REM_ACCESS_ERR,
    {"req_remote_access_errors": 1, "resp_remote_access_errors": 1},
)
EXPECTED = {
    "no_peer": (e.IBV_WC_RETRY_EXC_ERR, {"local_ack_timeout_err": 3}),
    "no_receive": (e.IBV_WC_RNR_RETRY_EXC_ERR, {"rnr_nak_retry_err": 3, "out_of_buffer": 3}),
    "bad_source": (e.IBV_WC_LOC_PROT_ERR, {}),
    "read_only_destination": (e.IBV_WC_LOC_PROT_ERR, {}),
    "path_mtus_differ": (e.IBV_WC_REM_INV_REQ_ERR, {"req_remote_invalid_request": 1}),
    "receive_short_on_rq": (e.IBV_WC_REM_INV_REQ_ERR, {"resp_local_length_error": 1}),
    "receive_key_on_srq": (e.IBV_WC_REM_OP_ERR, {"resp_cqe_error": 1}),
    **{f"rkey_{flaw}": REFUSED_ACCESS for flaw in ("key", "pd", "range", "rights")},
}

# The offset and the size of some fields of a QP's context.
QPC = {
    "peer": (0x15, 3),
    "next": (0x79, 3),
    "acked": (0x89, 3),
    "hw": (0xB4, 2),
    "sw": (0xB6, 2),
    "receives": (0xBC, 4),
}


@pytest.fixture
def device(open_device):
    return open_device(mlx5.up()[0])


def next_event(device):
    event = device.context.get_async_event()
    event.ack()
    return event.event_type


@pytest.mark.parametrize("name", EXPECTED)
def test_a_failure(device, name):
    status, counted = EXPECTED[name]
    before = rdma.counters(mlx5.NEAR.name)
    mishap = MISHAPS[name](device)
    assert_completes(mishap.requester.send_cq, status)
    wait_failed(*mishap.causes)
    grown = rdma.growth(before, rdma.counters(mlx5.NEAR.name))
    assert grown.items() >= (counted | {"req_cqe_error": 1}).items()
    peer = mishap.requester.peer
    assert peer is None or peer in mishap.causes or peer.state() == e.IBV_QPS_RTS


def test_a_short_receive_completes_and_the_next_is_flushed(device):
    requester, responder = device.pair()
    responder.post_recv(2, length=10)
    requester.post(SEND, length=11)
    assert_completes(responder.recv_cq, e.IBV_WC_LOC_LEN_ERR, FLUSHED)


def test_err_flushes_both_rings_and_later_posts(device):
    endpoint = device.endpoint().connect()
    endpoint.post(READ, 2)
    endpoint.post_recv(3)
    endpoint.move_to(e.IBV_QPS_ERR)
    endpoint.post(SEND)
    endpoint.post_recv()
    assert_completes(endpoint.send_cq, *[FLUSHED] * 3)
    assert_completes(endpoint.recv_cq, *[FLUSHED] * 4)


def test_a_send_outlasts_a_cut_wire_and_a_late_receive(device):
    requester, responder = device.pair(timeout=18, min_rnr_timer=20)
    before = rdma.counters(mlx5.NEAR.name)
    with mlx5.switches(cut=1):
        requester.post(SEND)
        assert requester.qp.query(e.IBV_QP_SQ_PSN)[0].sq_psn == 1
    wait_until(lambda: "out_of_buffer" in rdma.growth(before, rdma.counters(mlx5.NEAR.name)))
    responder.post_recv()
    assert_completes(requester.send_cq, e.IBV_WC_SUCCESS)
    assert "local_ack_timeout_err" in rdma.growth(before, rdma.counters(mlx5.NEAR.name))


def test_an_access_error_has_an_event_and_a_syndrome(device, kernel_log):
    responder = MISHAPS["rkey_key"](device).requester.peer
    assert next_event(device) == e.IBV_EVENT_QP_ACCESS_ERR
    # Linux 6.1 does not ask for the syndrome.
    if not os.uname().release.startswith("6.1."):
        (line,) = (line for line in kernel_log.messages() if f"QP {responder.qpn} error" in line)
        assert line.endswith("(0x88 0x0 0x0)")


def test_a_cq_overflows(device):
    requester, _ = connect(device.endpoint(send_cq=device.cq(1)), device.endpoint())
    requester.post(WRITE, 3)
    assert {next_event(device), next_event(device)} == {e.IBV_EVENT_CQ_ERR, e.IBV_EVENT_QP_FATAL}
    wait_failed(requester)


def dumped(endpoint, shift=0):
    """Fields of a QP's context, from the resource's segment of its raw dump."""
    (dump,) = rdma.raw("qp", f"{mlx5.NEAR.name}/1", lqpn=endpoint.qpn)
    assert dump[2:4] == b"\xff\xfe"
    for _ in "info", "command":
        dump = dump[int.from_bytes(dump[:2]) * 4 :]
    assert int.from_bytes(dump[8:12]) == endpoint.qpn
    context = dump[0x28 + shift :]
    return {name: int.from_bytes(context[at : at + size]) for name, (at, size) in QPC.items()}


def test_each_switch_changes_what_it_says_in_the_dump(device):
    """One request has its ACK, and two wait for a receive."""
    requester, responder = device.pair(psn=100, min_rnr_timer=0)
    requester.transfer(WRITE)
    requester.post_recv(3)
    requester.post(SEND, 2)
    usual = {"peer": responder.qpn, "next": 103, "acked": 100, "hw": 3, "sw": 3, "receives": 3}
    assert dumped(requester) == usual
    for switch, changes in {
        "rewind": {"next": 101, "hw": 1},
        "hw_counts_acked": {"hw": 1},
        "acked_is_next": {"acked": 101},
        "sw_rq_lags": {"receives": 0},
    }.items():
        with mlx5.switches(**{switch: 1}):
            assert dumped(requester) == usual | changes, switch
    assert dumped(responder)["acked"] == 99
    with mlx5.switches(qpc_shift=8, acked_starts_at_zero=1):
        assert dumped(requester, shift=8) == usual
        assert dumped(responder, shift=8)["acked"] == 0


def test_a_command_fails(device):
    endpoint, before = device.endpoint().connect(), mlx5.commands(mlx5.QUERY_QP)
    with mlx5.failing(mlx5.QUERY_QP), pytest.raises(PyverbsRDMAError) as refusal:
        endpoint.state()
    assert refusal.value.error_code == errno.EIO
    assert endpoint.state() == e.IBV_QPS_RTS
    assert mlx5.commands(mlx5.QUERY_QP) == before + 2


def test_a_command_times_out_and_a_devx_object_is_made():
    near, _ = mlx5.up(command_timeout_ms=3000, devx=True)
    with Device(near) as device:
        endpoint = device.endpoint().connect()
        with mlx5.hanging(mlx5.QUERY_QP), pytest.raises(PyverbsRDMAError) as refusal:
            endpoint.state()
        assert refusal.value.error_code == errno.ETIMEDOUT
        assert endpoint.state() == e.IBV_QPS_RTS

    before = mlx5.commands(mlx5.ALLOC_PD)
    with Mlx5Context(Mlx5DVContextAttr(mlx5_enums.MLX5DV_CONTEXT_FLAGS_DEVX), near.name) as context:
        Mlx5DevxObj(context, mlx5.ALLOC_PD.to_bytes(2).ljust(16, b"\0"), 16).close()
    assert mlx5.commands(mlx5.ALLOC_PD) == before + 1


def test_the_driver_gives_up_a_dead_firmware():
    near, far = mlx5.up(command_timeout_ms=3000, devx=True)
    mlx5.kill_firmware(near)
    wait_equal(lambda: os.listdir("/sys/class/infiniband").count(near.name), 0)
    assert Path("/sys/class/infiniband", far.name).exists()
    mlx5.down()
