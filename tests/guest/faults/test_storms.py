# SPDX-License-Identifier: GPL-2.0
"""Faults in a loop, and many at once. Each test has a new module, with full credit."""

import re

import pytest
from pyverbs import enums as e
from pyverbs.qp import QP, QPCap, QPInitAttr

from harness import history, links, module, rdma, trace
from harness.history import having
from harness.job import Job, killed_after
from harness.storms import forking, refusals
from harness.verbs import RC, Device
from harness.wait import wait_equal, wait_until

SUMMARY = re.compile(r"rdma_dfx: (\d+) faults were left out of this log, and (\d+) out of")


@pytest.fixture
def link(bare):
    module.load()
    return links.add()


def left_out_of_the_history():
    events = trace.parse((history.INSTANCE / "trace").read_text())
    return sum(event["faults"] for event in trace.select(events, "dfx_suppressed"))


def left_out_of_the_log(kernel_log):
    return sum(int(found[1]) for found in map(SUMMARY.match, kernel_log.messages()) if found)


def test_a_burst_of_100_is_whole(link):
    job, _ = killed_after(refusals(link, 100))
    assert len(having(history.faults(link), pid=job.pid)) == 100
    assert rdma.counters(link.name)["faults_suppressed"] == 0


def test_a_loop_pushes_nothing_out_and_is_counted(link, kernel_log):
    before, _ = killed_after(refusals(link))
    noisy, _ = killed_after(refusals(link, 3000))
    after, _ = killed_after(refusals(link))

    counters = rdma.counters(link.name)
    found = history.faults(link)
    assert [fault["pid"] for fault in found] == [before.pid, *[noisy.pid] * 128, after.pid]
    assert (counters["verbs_refused"], counters["faults_suppressed"]) == (3002, 3000 - 128)
    wait_equal(left_out_of_the_history, 3000 - 128)

    logged = history.logged(kernel_log)
    assert [fault["pid"] for fault in logged] == [before.pid, *[noisy.pid] * 10, after.pid]
    wait_equal(lambda: left_out_of_the_log(kernel_log), 3000 - 10)
    assert len(kernel_log.messages()) < 30


def test_nor_does_a_loop_of_new_processes(link):
    before, _ = killed_after(refusals(link))
    with Job(forking(link, 500, 65534)) as noisy:
        noisy.begin_step()
        noisy.end_step(deadline=500)
    after, _ = killed_after(refusals(link))

    suppressed = rdma.counters(link.name)["faults_suppressed"]
    found = history.faults(link)
    assert (found[0]["pid"], found[-1]["pid"]) == (before.pid, after.pid)
    assert len(found) + suppressed == 502
    assert len(found) >= 448


def test_a_link_fails_10000_qps(link, kernel_log):
    def many():
        device = Device(link)
        cq = device.cq()
        attributes = QPInitAttr(RC, scq=cq, rcq=cq, cap=QPCap(max_send_wr=1, max_recv_wr=1))
        qps = [QP(device.pd, attributes) for _ in range(10_000)]
        yield
        yield sum(qp.query(e.IBV_QP_STATE)[0].qp_state == e.IBV_QPS_ERR for qp in qps)

    witness = links.add("rxe1", links.SECOND_ADDRESS)
    before, _ = killed_after(refusals(witness))
    with Job(many()) as job, trace.tracing("dfx_qp_error") as events:
        job.begin_step()
        job.end_step(deadline=500)
        links.ip(f"link set {link.netdev} down")
        assert job.step() == 10_000
        first = next(event["qpn"] for event in events() if event["qpn"] != 1)

    found = history.faults(witness)
    assert found[0]["pid"] == before.pid
    failed = having(found, pid=job.pid, kind="qp_failed", cause="link_down")
    assert (failed[0]["qpn"], len(failed)) == (first, 128)
    assert rdma.counters(link.name)["faults_suppressed"] == 10_000 - 128
    assert having(found, qpn=1, pid=None, comm="ib_core")
    assert having(found, kind="device", dev=link.name)
    wait_until(lambda: left_out_of_the_log(kernel_log))
    assert len([line for line in kernel_log.messages() if "rdma_dfx" in line]) < 30


def test_the_worst_storm_fits_the_history_of_one_cpu(link):
    size = int((history.INSTANCE / "buffer_size_kb").read_text())
    assert 200 <= size <= 256

    def kill_each():
        device = Device(link)
        endpoints = [device.endpoint() for _ in range(50)]
        for endpoint in endpoints:
            endpoint.connect(address=link.silent_address, timeout=8, retry_cnt=1).post()
        wait_until(lambda: all(it.state() == e.IBV_QPS_ERR for it in endpoints))
        yield

    killed_after(kill_each(), "fifteen-letters")
    assert len(history.faults(link)) == 50
    stats = "".join(path.read_text() for path in history.INSTANCE.glob("per_cpu/*/stats"))
    used = sum(map(int, re.findall(r"^bytes: (\d+)", stats, re.MULTILINE)))
    assert used / 50 * 640 < size * 1024
