# SPDX-License-Identifier: GPL-2.0
"""QPs that failed, or were stuck when they were given up."""

import threading
import time

import pytest
from pyverbs import enums as e

from harness import history, links, rdma, trace
from harness.failures import FAILURES
from harness.history import assert_only, having
from harness.job import Job, killed_after
from harness.scene import Scene
from harness.shell import run
from harness.stalls import STALLS, wait_count
from harness.verbs import SEND, UD, UNUSED_QPN, WRITE, Device, poll
from harness.wait import most_ms_since, wait_for, wait_until


def unanswered_write(link):
    endpoint = Device(link).endpoint()
    endpoint.connect(address=link.silent_address, timeout=10, retry_cnt=2).post(WRITE, length=24)
    assert poll(endpoint.send_cq) == [e.IBV_WC_RETRY_EXC_ERR]
    yield endpoint.qpn


@pytest.mark.parametrize("end", ["kill", "finish"])
def test_status_12_is_alike_in_the_event_the_history_and_the_log(link, faults, kernel_log, end):
    began = int(time.time())
    with trace.Recording("-e", "dfx_fault", "-f", 'kind == "qp_failed" && qpn > 1') as recording:
        with Job(unanswered_write(link), "train 0") as job:
            qpn = job.step()
            getattr(job, end)()
        found = faults()

    fault = assert_only(
        found,
        **{"dev": "rxe0", "kind": "qp_failed", "pid": job.pid, "comm": "train 0", "qpn": qpn},
        **{"peer": f"::ffff:{link.silent_address}", "peer_qpn": UNUSED_QPN},
        **{"cause": "retry_exceeded", "detail": "never_answered"},
        info={"opcode": "RDMA_WRITE", "len": 24, "tx_pkts": 3, "rx_pkts": 0},
    )
    assert began <= fault["time"] <= time.time()
    assert history.logged(kernel_log) == found
    (event,) = recording.events
    assert event | {"info": trace.fields(event["info"])} == fault


def in_scene(cause, link, link_pair):
    """Yields each endpoint's QPN and verdict, once the module shows that verdict."""
    scene = Scene(link, *link_pair)
    outcome = cause(scene)
    outcome.check()
    yield {endpoint.qpn: verdict for endpoint, verdict in outcome.verdicts.items()}
    wait_until(outcome.victim.attributes, lambda qp: qp["idle_ms"] > 1000)
    yield outcome.victim.qpn


@pytest.mark.parametrize(
    "name",
    ["owner_asks", "rkey_range", "buffer_lkey_unknown", "receive_too_short", "read_on_uc"],
)
def test_each_failed_end_has_its_fault(link, link_pair, faults, name):
    job, verdicts = killed_after(in_scene(FAILURES[name], link, link_pair))
    expected = {
        (job.pid, qpn, "qp_failed", verdict["err_cause"], verdict["err_detail"])
        for qpn, verdict in verdicts.items()
        if verdict["err_cause"] not in ("none", "modify")
    }
    found = [(it["pid"], it["qpn"], it["kind"], it["cause"], it["detail"]) for it in faults()]
    assert sorted(found, key=str) == sorted(expected, key=str)


@pytest.mark.parametrize("name", ["peer_missing", "no_receive", "left_in_sqd", "no_reads_allowed"])
def test_a_watchdog_kills_a_stuck_job(link, link_pair, faults, name):
    with Job(in_scene(STALLS[name], link, link_pair)) as job:
        verdicts = job.step()
        qpn = job.step()
    verdict = verdicts[qpn]
    fault = assert_only(
        faults(),
        **{"kind": "qp_abandoned", "pid": job.pid, "qpn": qpn, "peer": f"::ffff:{link.address}"},
        **{"cause": verdict["sq_wait"], "detail": verdict["wait_detail"]},
        info={"opcode": verdict["wr_opcode"], "len": verdict["wr_len"]},
    )
    assert fault["info"]["idle_ms"] >= 1000


@pytest.mark.parametrize("state", [e.IBV_QPS_ERR, e.IBV_QPS_RESET], ids=["ERR", "RESET"])
def test_a_job_gives_up_by_itself_and_that_is_one_fault(link, faults, state):
    def steps():
        sender, _ = Device(link).pair()
        sender.post(SEND, 3)
        wait_until(sender.attributes, lambda qp: qp["idle_ms"] > 1000)
        sender.move_to(state)
        yield sender.qpn

    _, qpn = killed_after(steps())
    assert_only(faults(), kind="qp_abandoned", qpn=qpn, cause="rnr", info={"sq_used": 3})


def test_work_in_progress_and_idle_qps_are_not_abandoned(link, faults):
    def steps():
        device = Device(link)
        (sender, _), (idle, waiting) = device.pair(), device.pair()
        idle.transfer()
        waiting.post_recv()
        time.sleep(1.2)
        # It has been idle for over a second, but its work is young.
        start = time.monotonic()
        sender.post(SEND)
        time.sleep(0.05)
        sender.qp.close()
        yield sender.qpn, most_ms_since(start)

    _, (qpn, oldest_ms) = killed_after(steps())
    # A guest that stalls before the close lets the work grow old after all.
    if found := faults():
        fault = assert_only(found, kind="qp_abandoned", qpn=qpn)
        assert 1000 <= fault["info"]["idle_ms"] <= oldest_ms


def test_the_owner_is_the_process_and_not_its_thread(link, faults):
    def steps():
        inner = unanswered_write(link)
        thread = threading.Thread(target=next, args=(inner,))
        thread.start()
        thread.join()
        yield

    job, _ = killed_after(steps(), "leader")
    assert_only(faults(), kind="qp_failed", pid=job.pid, comm="leader")


def test_a_cq_that_overflows_is_one_fault(link, faults):
    def steps():
        device = Device(link)
        sender = device.endpoint(UD, send_cq=device.cq(1)).connect()
        sender.post(count=9)
        wait_count(sender, tx_pkts=9)
        cqn = sender.attributes()["tx_cq_id"]
        wait_for(lambda: rdma.resource("cq", link.name, cqn=cqn), overflows=8)
        yield sender.qpn, cqn

    job, (qpn, cqn) = killed_after(steps())
    figures = {"id": cqn, "cqe": 1}
    assert_only(faults(), kind="cq_overflow", pid=job.pid, qpn=qpn, cause=None, info=figures)


def test_a_port_that_goes_down(link, faults):
    spare = links.add("rxe1", links.SECOND_ADDRESS)
    try:
        assert faults() == []
        # Its carrier goes, and no QP is touched.
        links.ip(f"link set {spare.wire} down")
        found = wait_until(lambda: having(faults(), kind="device"))
    finally:
        spare.delete()
    assert_only(found, dev="rxe1", pid=None, comm=None, cause="port_down", info={"port": 1})
    assert having(faults(), kind="device") == found


def test_a_device_that_is_added_while_down_is_no_fault(link, faults):
    links.ip("link add dark type dummy")
    run("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "dark")
    run("rdma", "link", "delete", "rxe1")
    links.ip("link delete dark")
    assert faults() == []
