# SPDX-License-Identifier: GPL-2.0
"""Each runs on rxe, and on the real hns driver with the model of each chip.

tests/guest/mlx5/test_shared_causes.py runs them on mlx5, which needs a guest of its own.
"""

import time

import pytest
from pyverbs import enums as e

from harness import guest, hip08, history, links, mlx5, module, rdma
from harness.job import Job
from harness.mishaps import MISHAPS
from harness.scene import wait_failed
from harness.shell import run
from harness.verbs import OPERATIONS, READ, SEND, Device, poll
from harness.wait import most_ms_since, wait_for

STATUSES = {
    "retry_exceeded": {e.IBV_WC_RETRY_EXC_ERR},
    "rnr_retry_exceeded": {e.IBV_WC_RNR_RETRY_EXC_ERR},
    # rxe flushes a request that it could not send.
    "local_protection": {e.IBV_WC_LOC_PROT_ERR, e.IBV_WC_WR_FLUSH_ERR},
    "remote_access": {e.IBV_WC_REM_ACCESS_ERR},
    "remote_invalid_request": {e.IBV_WC_REM_INV_REQ_ERR},
    "remote_operation": {e.IBV_WC_REM_OP_ERR},
}


def load_afresh():
    """A new module, so that no earlier storm holds a fault back."""
    guest.clear()
    run("modprobe", "ib_uverbs")
    module.load()


@pytest.fixture(scope="module", params=["rxe", *hip08.CHIPS])
def link(request):
    load_afresh()
    yield links.add() if request.param == "rxe" else hip08.up(request.param)
    links.delete_all()


@pytest.fixture
def faults(link):
    history.flush(link)
    history.clear()
    return lambda: history.faults(link)


def assert_named(mishap):
    """Checks both ends, and returns the requester's attributes."""
    ends = {end: end.attributes() for end in (mishap.requester.peer, mishap.requester) if end}
    for end, qp in ends.items():
        assert qp["err_cause"] in mishap.causes.get(end, {"none"}), qp
        assert (qp.get("wr_opcode"), qp.get("wr_len")) == mishap.requests.get(end, (None, None))
    return ends[mishap.requester]


@pytest.mark.parametrize("name", MISHAPS)
def test_a_program_that_polls(link, device, name):
    before, start = rdma.counters(link.name), time.monotonic()
    mishap = MISHAPS[name](device)
    (status,) = poll(mishap.requester.send_cq)
    wait_failed(*mishap.causes)

    qp = assert_named(mishap)
    assert status in STATUSES[qp["err_cause"]]
    assert qp["err_ms"] <= most_ms_since(start)
    grown = rdma.growth(before, rdma.counters(link.name))
    # mlx5 keeps its own counters, and gets none of ours.
    assert grown.get("qps_failed") == (None if link in mlx5.LINKS else len(mishap.causes))
    assert grown.get("req_remote_access_errors", 0) == (status == e.IBV_WC_REM_ACCESS_ERR)
    assert grown.get("req_remote_invalid_request", 0) == (status == e.IBV_WC_REM_INV_REQ_ERR)

    for end in mishap.causes:
        end.move_to(e.IBV_QPS_RESET)
        assert {name for name in end.attributes() if name.startswith(("err_", "wr_"))} == {
            "err_cause"
        }
        assert end.attributes()["err_cause"] == "none"


def test_a_program_that_never_polls(device):
    for cause in MISHAPS.values():
        mishap = cause(device)
        wait_failed(*mishap.causes)
        assert_named(mishap)


def test_a_program_that_is_killed(link, faults):
    def steps():
        device, expected = Device(link), {}
        for cause in MISHAPS.values():
            mishap = cause(device)
            wait_failed(*mishap.causes)
            for end, causes in mishap.causes.items():
                expected[end.qpn] = causes, mishap.requests.get(end, (None, None)), end.dest_qpn
        yield expected

    with Job(steps(), "doomed") as job:
        job.begin_step()
        expected = job.end_step(deadline=300)
    found = history.having(faults(), kind="qp_failed", dev=link.name, pid=job.pid, comm="doomed")

    assert sorted(fault["qpn"] for fault in found) == sorted(expected)
    for fault in found:
        causes, request, peer_qpn = expected[fault["qpn"]]
        assert fault["cause"] in causes
        assert (fault["info"].get("opcode"), fault["info"].get("len")) == request
        assert (fault["peer"], fault["peer_qpn"]) == (f"::ffff:{link.address}", peer_qpn)


def test_the_owner_asks_with_work_outstanding(link, device, faults):
    before = rdma.counters(link.name)
    endpoint = device.endpoint().connect()
    endpoint.post_recv(3)
    endpoint.post(READ, 2)
    for _ in range(2):
        endpoint.move_to(e.IBV_QPS_ERR)
    statuses = poll(endpoint.recv_cq, 3) + poll(endpoint.send_cq, 2)

    assert statuses == [e.IBV_WC_WR_FLUSH_ERR] * 5
    assert "wr_opcode" not in wait_for(endpoint.attributes, err_cause="modify")
    assert "qps_failed" not in rdma.growth(before, rdma.counters(link.name))
    assert history.having(faults(), kind="qp_failed") == []


def test_healthy_traffic_gets_no_verdict(link, faults):
    with Device(link) as device:
        requester, responder = device.pair()
        for opcode in OPERATIONS.values():
            requester.transfer(opcode, 5)
        # These completions are never polled.
        responder.post_recv(4)
        requester.post(SEND, 4)
        all_acked = {"last_acked_psn": 23} if link in mlx5.LINKS else {"sq_used": 0}
        wait_for(requester.attributes, **all_acked)
        assert [qp["err_cause"] for qp in device.resources("qp")] == ["none"] * 2
    assert faults() == []


def test_the_order_of_failures_on_one_cq(device):
    cq = device.cq()
    ends = [device.endpoint(send_cq=cq).connect(timeout=10, retry_cnt=0) for _ in range(4)]
    for end in ends[2], ends[0]:
        end.post(SEND)
        assert poll(cq) == [e.IBV_WC_RETRY_EXC_ERR]
        wait_failed(end)
    ends[1].move_to(e.IBV_QPS_ERR)

    found = [end.attributes() for end in ends]
    assert [qp["err_cause"] for qp in found] == [
        "retry_exceeded",
        "modify",
        "retry_exceeded",
        "none",
    ]
    first = found[2]["err_order"]
    assert [qp.get("err_order") for qp in found] == [first + 1, first + 2, first, None]
