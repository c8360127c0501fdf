# SPDX-License-Identifier: GPL-2.0
"""Hangs in which no send is outstanding, each beside the healthy state that is most like it."""

import contextlib
import os
import signal
import threading
import time
from pathlib import Path

import pytest
from pyverbs.cq import CQ, CompChannel

from harness import outside, rdma, tool
from harness.job import Job
from harness.links import FAR, NEAR
from harness.shell import run
from harness.tool import assert_all_well, only_finding, why
from harness.verbs import SEND, WRITE, Device, connect, poll
from harness.wait import repeating, wait_until


def until_idle(endpoint):
    wait_until(endpoint.attributes, lambda qp: qp["idle_ms"] > 1100)


@pytest.mark.parametrize("order", ["message, arm", "arm, message", "message", "arm"])
def test_a_completion_between_the_last_poll_and_the_arming(device, order):
    channel = device.keep(CompChannel(device.context))
    cq = device.keep(CQ(device.context, 15, None, channel))
    sender, receiver = connect(device.endpoint(), device.endpoint(recv_cq=cq))
    receiver.post_recv()
    for step in order.split(", "):
        if step == "arm":
            cq.req_notify()
        else:
            sender.post(SEND)
            poll(sender.send_cq)
    until_idle(receiver)
    if order == "message, arm":
        found = only_finding(kind="cq_unpolled", pid=os.getpid(), dev=device.link.name)
        assert f"cq {receiver.attributes()['rx_cq_id']}: 1 unpolled" in found["text"]
        poll(cq)
    assert_all_well(*tool.QUICK)


def pairs(device, count):
    shared = {"send_cq": device.cq(1023), "recv_cq": device.cq(1023), "mr": device.mr()}
    return [connect(device.endpoint(**shared), device.endpoint(**shared)) for _ in range(count)]


def test_one_of_200_receives_is_never_answered(device):
    connections = pairs(device, 200)
    for _, receiver in connections:
        receiver.post_recv()
    until_idle(connections[-1][1])
    # A server that waits on all of its QPs is idle, and so is one whose clients are half done.
    assert_all_well(*tool.QUICK)
    sender, receiver = connections.pop(77)
    for done, (other, _) in enumerate(connections):
        other.post(SEND)
        if done == 100:
            assert_all_well(*tool.QUICK)

    ends = {"qpn": receiver.qpn, "peer_qpn": sender.qpn, "count": 1}
    found = only_finding(kind="qp_waiting", cause="receive", **ends)
    assert "199 QPs like it have finished" in found["text"]
    sender.post(SEND)
    assert_all_well(*tool.QUICK)


def test_a_control_qp_among_those_that_only_write_is_no_straggler(device):
    connections = pairs(device, 8)
    connections[0][1].post_recv()
    for writer, _ in connections[1:]:
        writer.transfer(WRITE)
    until_idle(connections[0][1])
    assert_all_well(*tool.QUICK)


@contextlib.contextmanager
def waiting_for_a_job(device, in_thread=False):
    """Yields our endpoint, which has a receive posted, and the job at its other end."""

    def steps(qpn):
        theirs, made = Device(device.link), []
        # The core names the thread that has made a QP, and nobody once that has ended.
        thread = threading.Thread(target=lambda: made.append(theirs.endpoint()))
        (thread.start(), thread.join()) if in_thread else thread.run()
        end = made[0].connect(dest_qpn=qpn)
        yield end.qpn, end.mr.rkey, end.mr.buf

    ours = device.endpoint()
    with Job(steps(ours.qpn), "peer") as job:
        qpn, job.rkey, job.va = job.step()
        ours.connect(dest_qpn=qpn).post_recv()
        until_idle(ours)
        yield ours, job


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_stopped_peer(device, in_thread):
    with waiting_for_a_job(device, in_thread) as (ours, job):
        assert_all_well()
        os.kill(job.pid, signal.SIGSTOP)
        ends = {"pid": os.getpid(), "qpn": ours.qpn, "peer_pid": job.pid, "count": 1}
        found = only_finding(kind="qp_waiting", cause="peer_stopped", root="stopped", **ends)
        assert found["text"].startswith(f"peer (pid {job.pid}) is stopped, and 1 process waits")
        assert found["advice"] == f"Continue or end pid {job.pid}."
        os.kill(job.pid, signal.SIGCONT)
        assert_all_well()


def test_a_stopped_process_whose_memory_is_being_written_holds_nobody_up(device):
    def write():
        ours.post(WRITE, rkey=job.rkey, va=job.va)
        poll(ours.send_cq)

    with waiting_for_a_job(device) as (ours, job), repeating(write) as rounds:
        wait_until(rounds)
        os.kill(job.pid, signal.SIGSTOP)
        assert_all_well()


def test_a_peer_in_a_frozen_cgroup(device):
    group = Path("/sys/fs/cgroup/paused")
    with contextlib.ExitStack() as undo:
        run("mount", "-t", "cgroup2", "cgroup2", group.parent)
        undo.callback(run, "umount", group.parent)
        group.mkdir()
        undo.callback(group.rmdir)
        _, job = undo.enter_context(waiting_for_a_job(device))
        (group / "cgroup.procs").write_text(str(job.pid))
        assert_all_well()
        (group / "cgroup.freeze").write_text("1")
        assert "frozen" in only_finding(root="stopped", peer_pid=job.pid)["text"]


@pytest.mark.parametrize("end", ["kill", "finish"])
def test_a_peer_that_was_killed_and_one_that_has_exited(device, end):
    with waiting_for_a_job(device) as (ours, job):
        getattr(job, end)()
    if end == "kill":
        found = only_finding(cause="peer_killed", qpn=ours.qpn, peer_pid=job.pid, root="killed")
        assert found["text"].startswith(f"peer (pid {job.pid}) was killed by signal 9")
        return
    time.sleep(2)
    assert_all_well()
    ours.post(SEND)
    only_finding(kind="qp_stuck", peer_pid=job.pid, peer_comm="peer", root="closed")


def test_ucx_with_its_server_stopped(link_pair, tmp_path):
    with outside.running("ucx", 1_000_000) as (server, client):
        wait_until(
            lambda: rdma.resources("qp", NEAR.name, pid=client.pid),
            lambda qps: any(qp["tx_pkts"] > 100 for qp in qps),
        )
        server.send_signal(signal.SIGSTOP)
        found = only_finding(root="stopped", pid=client.pid, peer_pid=server.pid)
        assert found["culprit"]["pid"] == server.pid

        near, far = (tool.bundle_as_host(link, tmp_path) for link in (NEAR, FAR))
    assert why(near, far)[0]["peer_host"] == f"host_{FAR.name}"
    # The server's host alone still knows that it is stopped, and the client's knows nothing.
    assert tool.has(why(far)[0], {"kind": "process_stopped", "pid": server.pid})
    assert why(near) == []
