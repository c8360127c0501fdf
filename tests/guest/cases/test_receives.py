# SPDX-License-Identifier: GPL-2.0
"""Hangs in which no send is outstanding, each beside the healthy state that is most like it."""

import os
import signal
import time

import pytest
from pyverbs.cq import CQ, CompChannel

from harness import outside, rdma
from harness.job import Job
from harness.links import FAR, NEAR
from harness.verbs import SEND, WRITE, connect, poll
from harness.wait import repeating, wait_until
from harness.waiting import one_receive_left, pairs, until_idle, waiting_for_a_job


@pytest.mark.parametrize("order", ["message, arm", "arm, message", "solicited, message"])
def test_a_completion(device, order, save):
    channel = device.keep(CompChannel(device.context))
    cq = device.keep(CQ(device.context, 15, None, channel))
    sender, receiver = connect(device.endpoint(), device.endpoint(recv_cq=cq))
    receiver.post_recv()
    for step in order.split(", "):
        if step == "message":
            sender.post(SEND)
            poll(sender.send_cq)
        else:
            cq.req_notify(solicited_only=step == "solicited")
    until_idle(receiver)
    if order == "message, arm":
        says = [f"cq {receiver.attributes()['rx_cq_id']}: 1 unpolled"]
        save().expect({"kind": "cq_unpolled", "pid": os.getpid()}, says=says)
    else:
        save().expect(all_clear=True)


def test_one_receive_is_left(link, save):
    with Job(one_receive_left(link), "server") as job:
        qpn = job.step()
        save("of_a_spare").expect(all_clear=True).expect(pid=job.pid, says=["is not waiting"])
        job.begin_step()
        waiting = {"kind": "qp_waiting", "cause": "receive", "qpn": qpn, "count": 1}
        save("and_awaited").expect(waiting, says=["4 QPs like it have finished"])


def test_a_server_whose_clients_are_half_done(device, save):
    """One more of its QPs is for control, beside those that only write."""
    connections = pairs(device, 10)
    for number, (sender, receiver) in enumerate(connections[:6]):
        receiver.post_recv()
        if number < 3:
            sender.post(SEND)
    for writer, _ in connections[6:]:
        writer.transfer(WRITE)
    until_idle(writer)
    save().expect(all_clear=True)


def test_a_peer(device, save):
    def write():
        ours.post(WRITE, rkey=job.rkey, va=job.va)
        poll(ours.send_cq)

    with waiting_for_a_job(device, in_thread=True) as (ours, job):
        os.kill(job.pid, signal.SIGSTOP)
        waiting = {"kind": "qp_waiting", "qpn": ours.qpn, "peer_pid": job.pid, "count": 1}
        says = [f"peer (pid {job.pid}) is stopped, and 1 process waits", f"end pid {job.pid}."]
        stopped = waiting | {"cause": "peer_stopped", "root": "stopped"}
        save("that_is_stopped").expect(stopped, says=says)
        with repeating(write) as rounds:
            wait_until(rounds)
            save("that_is_stopped_and_written_to").expect(all_clear=True)
    time.sleep(2)
    killed = waiting | {"cause": "peer_killed", "root": "killed"}
    save("that_was_killed").expect(killed, says=["SIGKILL"]).expect(killed, since_ms=1000)


def test_a_peer_that_has_exited(device, save):
    with waiting_for_a_job(device) as (ours, job):
        job.finish()
    until_idle(ours)
    save().expect(all_clear=True)
    ours.post(SEND)
    save("and_is_sent_to").expect({"kind": "qp_stuck", "peer_pid": job.pid, "root": "closed"})


def test_ucx_with_its_server_stopped(link_pair, case):
    with outside.running("ucx", 1_000_000) as (server, client):
        wait_until(
            lambda: rdma.resources("qp", NEAR.name, pid=client.pid),
            lambda qps: any(qp["tx_pkts"] > 100 for qp in qps),
        )
        server.send_signal(signal.SIGSTOP)
        time.sleep(1.2)
        saved = case().hosts(NEAR, FAR)
    ends = {"pid": client.pid, "peer_pid": server.pid, "peer_host": f"host_{FAR.name}"}
    saved.expect({"root": "stopped", **ends})
    # The server's host alone still knows that it is stopped, and the client's knows nothing.
    saved.expect({"kind": "process_stopped", "pid": server.pid}, files=[f"{FAR.name}.tar.gz"])
    saved.expect(files=[f"{NEAR.name}.tar.gz"], says=["a host that was not looked at"])
