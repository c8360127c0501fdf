# SPDX-License-Identifier: GPL-2.0
"""The module's mlx5 driver, beyond the causes that it shares with rxe and hns."""

import os

import pytest
from pyverbs import enums as e

from harness import guest, history, mlx5, module, other_build, rdma, reference, stock, tool, trace
from harness.job import killed_after
from harness.mishaps import MISHAPS
from harness.scene import wait_failed
from harness.shell import run
from harness.verbs import READ, SEND, UD, WRITE, Device, poll
from harness.wait import wait_for, wait_until
from mlx5 import scenes


@pytest.fixture(scope="module", autouse=True)
def new_machine():
    guest.clear()
    run("modprobe", "ib_uverbs")
    yield
    guest.clear()


@pytest.fixture
def devices(loaded):
    mlx5.up(devx=True)
    tool.forget()
    with scenes.both_devices() as both:
        yield both


def failures():
    return history.having(history.faults(mlx5.NEAR), kind="qp_failed")


def test_the_context_has_what_the_qp_was_given_and_has_done(devices):
    requester, responder = scenes.pair(devices, psn=0xFFFFFE, timeout=25, retry_cnt=5, rnr_retry=6)
    # Three sends of one packet and one block each.
    assert requester.attributes().pick(
        "req_psn", "last_acked_psn", "sw_sq_counter", "hw_sq_counter", "ack_timeout", "dgid"
    ) == (1, 0, 3, 3, 25, f"::ffff:{mlx5.FAR.address}")
    assert responder.attributes().pick("resp_psn", "hw_rq_counter") == (1, 3)

    documented = reference.attributes("qp", driver="mlx5")
    assert set(requester.attributes()) <= set(documented)
    for kind in "mr", "ctx", "pd":
        for found in devices[0].resources(kind):
            assert found
            assert set(found) <= set(reference.attributes(kind, driver="mlx5"))


def test_the_syndromes_are_those_that_the_program_gets(devices):
    mishap = MISHAPS["rkey_key"](devices[0])
    wait_failed(*mishap.causes)
    qp = mishap.requester.attributes()
    (completion,) = mishap.requester.send_cq.poll(1)[1]
    assert completion.status == e.IBV_WC_REM_ACCESS_ERR
    assert qp.pick("err_cause", "err_status", "err_substatus", "wr_opcode", "wr_len") == (
        "remote_access",
        0x13,
        completion.vendor_err,
        "RDMA_WRITE",
        64,
    )
    assert wait_for(mishap.requester.peer.attributes, err_cause="access_violation")["err_substatus"]


def test_the_request_at_fault_may_be_inline_a_datagram_or_wrap_around_its_ring(devices):
    near, _ = devices
    inline = near.endpoint(max_inline_data=200, max_send_wr=3)
    inline.connect(near.endpoint().connect(inline), rnr_retry=0)
    for _ in range(3):
        inline.post(WRITE, length=150, flags=e.IBV_SEND_INLINE)
        assert poll(inline.send_cq) == [e.IBV_WC_SUCCESS]
    inline.post(SEND, length=170, flags=e.IBV_SEND_INLINE)
    wait_failed(inline)
    assert inline.attributes().pick("wr_opcode", "wr_len") == ("SEND", 170)

    datagram, _ = near.pair(UD)
    datagram.post(SEND, length=55, lkey=datagram.mr.lkey ^ 1)
    assert poll(datagram.send_cq) == [e.IBV_WC_LOC_PROT_ERR]
    assert datagram.attributes().pick("err_cause", "wr_len") == ("local_protection", 55)


@pytest.mark.parametrize("polls", [False, True])
def test_a_dead_job_leaves_its_fault_in_the_log_at_no_command(devices, kernel_log, polls):
    def steps():
        lost = MISHAPS["no_peer"](Device(mlx5.NEAR)).requester
        if polls:
            assert poll(lost.send_cq) == [e.IBV_WC_RETRY_EXC_ERR]
        else:
            wait_until(lambda: exceeded() > earlier)
        yield lost.qpn

    def exceeded():
        return mlx5.counters(mlx5.NEAR)["req_transport_retries_exceeded"]

    earlier = exceeded()
    before = mlx5.commands(mlx5.QUERY_QP)
    job, qpn = killed_after(steps(), "doomed")
    assert mlx5.commands(mlx5.QUERY_QP) == before
    history.flush(mlx5.NEAR)
    history.assert_only(
        history.having(history.logged(kernel_log), kind="qp_failed"),
        {"opcode": "RDMA_WRITE", "len": 24, "err_status": 0x15},
        pid=job.pid,
        qpn=qpn,
        cause="retry_exceeded",
    )


def test_an_old_completion_does_not_count_after_a_reset(devices):
    mishap = MISHAPS["no_receive"](devices[0])
    requester, responder = mishap.requester, mishap.requester.peer
    wait_failed(requester)
    for end in requester, responder:
        end.move_to(e.IBV_QPS_RESET)
    requester.connect(responder).move_to(e.IBV_QPS_ERR)
    assert requester.attributes()["err_cause"] == "modify"
    history.assert_only(failures(), cause="rnr_retry_exceeded")


def test_a_failure_whose_completion_is_overwritten_is_still_a_fault(devices):
    near, _ = devices
    cq = near.cq(15)
    lost = near.endpoint(send_cq=cq).connect(timeout=8, retry_cnt=0)
    idle = near.endpoint(send_cq=cq).connect()
    busy = near.endpoint(send_cq=cq)
    busy.connect(near.endpoint().connect(busy))
    lost.post(WRITE)
    assert poll(cq) == [e.IBV_WC_RETRY_EXC_ERR]
    for _ in range(3):
        busy.transfer(WRITE, 10)

    costs = [scenes.commands_of(end.qp.close)[0] for end in (lost, idle, busy)]
    assert costs == [1, 1, 0]
    history.assert_only(failures(), qpn=lost.qpn, cause="unknown")


def test_traffic_costs_no_command(devices):
    requester, _ = scenes.pair(devices)
    before = mlx5.commands()
    requester.transfer(SEND, 20)
    assert mlx5.commands() == before


def test_traffic_runs_none_of_the_modules_code(devices):
    """That is reached only from the functions that it hooks, and by a system call of uverbs."""
    requester, _ = scenes.pair(devices)
    hooked = trace.hooked_functions(r"\w+")
    assert {"mlx5_core_qp_query", "rdma_restrack_add"} <= hooked
    with trace.calls_of(*hooked, "ib_uverbs_ioctl", "ib_uverbs_write") as calls:
        for opcode in SEND, WRITE, READ:
            requester.send_cq.req_notify()
            requester.transfer(opcode, 10)
        assert calls() == set()
        requester.state()
        assert {"mlx5_core_qp_query", "ib_uverbs_ioctl"} <= calls()


def test_why_names_stuck_sends(devices):
    assert scenes.assert_stuck_qps_are_named(devices) == "rnr"


def test_quiet_and_disconnected_qps_are_seen_whole_until_there_is_a_devx_object(devices):
    scenes.quiet_qps(devices)
    with stock.disconnected(mlx5.NEAR):
        report = tool.report()
    assert report["findings"] == []
    assert [row for row in tool.unseen(report) if row[1] in ("sends", "failures")] == []

    with scenes.devx_object(mlx5.FAR):
        contexts = rdma.resources("ctx", mlx5.FAR.name, pid=os.getpid())
        unseen = tool.unseen(tool.report())
    assert [it["devx_objs"] for it in contexts] == [0, 1]
    for topic in "sends", "failures":
        assert "has made objects through DEVX" in unseen[mlx5.FAR.name, topic]
        assert (mlx5.NEAR.name, topic) not in unseen


@pytest.mark.parametrize("switch", ["no_syndrome", "no_events"])
def test_a_refused_access_with_less_from_the_device(devices, switch):
    with mlx5.switches(**{switch: 1}):
        mishap = MISHAPS["rkey_key"](devices[0])
        wait_failed(*mishap.causes)
        cause = {"no_syndrome": "access_violation", "no_events": "unknown"}[switch]
        assert "err_substatus" not in wait_for(mishap.requester.peer.attributes, err_cause=cause)
    assert mishap.requester.attributes()["err_cause"] == "remote_access"


def test_what_mlx5_shows_stays_and_qps_from_before_the_module_are_read(devices):
    def shown():
        before = mlx5.commands(mlx5.QUERY_QP)
        entries = rdma.query("-dd", "res", "show", "qp", "link", f"{mlx5.NEAR.name}/1")
        cost = mlx5.commands(mlx5.QUERY_QP) - before
        own = [{k: v for k, v in it.items() if not k.startswith("drv_")} for it in entries]
        return cost, (own, rdma.raw("qp", mlx5.NEAR.name), mlx5.counters(mlx5.NEAR))

    module.unload()
    failed = MISHAPS["no_peer"](devices[0]).requester
    assert poll(failed.send_cq) == [e.IBV_WC_RETRY_EXC_ERR]
    older, _ = scenes.pair(devices, timeout=21)
    stock_cost, before = shown()
    module.load()
    cost, after = shown()
    assert after == before
    # The core queries a QP again if its entry moves to the next message, and ours are longer.
    assert stock_cost <= cost <= stock_cost + 1
    assert failed.attributes().pick("err_cause", "wr_len") == ("retry_exceeded", 24)
    assert older.attributes().pick("dgid", "ack_timeout") == (f"::ffff:{mlx5.FAR.address}", 21)


def test_the_module_needs_no_resource_dump(loaded):
    mlx5.up(no_resource_dump=True, no_qpc_ext=True)
    tool.forget()
    with scenes.both_devices() as devices, mlx5.switches(rewind=1):
        assert scenes.assert_stuck_qps_are_named(devices) == "rnr"


def test_another_build_gets_the_generic_driver(loaded, kernel_log, tmp_path):
    mlx5.down()
    run("modprobe", "mlx5_ib")
    run("rmmod", "mlx5_ib")
    other_build.load("mlx5_ib", other_build.with_other_build_id, tmp_path)
    try:
        mlx5.up()
        tool.forget()
        logged = "\n".join(kernel_log.messages())
        assert "mlx5_0: mlx5_ib has another build ID" in logged
        assert "mlx5_0: attached as a generic" in logged
        with scenes.both_devices() as devices:
            qp = devices[0].endpoint().connect().attributes()
            assert "err_cause" in qp
            assert "sw_sq_counter" not in qp
            assert scenes.assert_stuck_qps_are_named(devices) == "rnr"
    finally:
        mlx5.down()
        if os.path.exists("/sys/module/mlx5_ib"):
            run("rmmod", "mlx5_ib")
