# SPDX-License-Identifier: GPL-2.0
"""Scenarios that need no module, not even to see that they have come about."""

import contextlib
import time
from pathlib import Path

from pyverbs import enums as e

from harness import links, rdma
from harness.cm import CmId
from harness.job import Job
from harness.scene import Scene
from harness.shell import run
from harness.verbs import SEND, Device
from harness.wait import wait_equal, wait_until

# rxe resends after 67 ms, and takes 7 retries for no limit.
RESENDING = {"timeout": 14, "retry_cnt": 7}

# A look in the moment of a resend finds nothing outstanding. Resends 164 ms apart make that rare.
SLOW_RNR = {"min_rnr_timer": 28}


@contextlib.contextmanager
def scene(wired=False):
    """A scene whose rxe devices outlive it. Older kernels' rxe works in one namespace only."""
    lone = links.existing.get("rxe0") or links.add()
    if wired and links.FAR.name not in links.existing:
        links.add_pair()
    with Scene(lone, links.NEAR, links.FAR) as made:
        yield made


def until_counted(link, counter, count=1):
    before = rdma.counters(link.name)[counter]
    wait_until(lambda: rdma.counters(link.name)[counter] >= before + count)


def without_receive(requester):
    """Has a QP of rxe send to a peer that posts no receive."""
    requester.post(SEND, 3)
    until_counted(requester.device.link, "rcvd_rnr_err")


@contextlib.contextmanager
def stopped_peer(device):
    """Yields our endpoint, and the stopped job at its other end."""

    def steps(qpn):
        yield Device(device.link).endpoint().connect(dest_qpn=qpn, **SLOW_RNR).qpn

    ours = device.endpoint()
    with Job(steps(ours.qpn), "peer") as job:
        ours.connect(dest_qpn=job.step())
        job.stop()
        yield ours, job


@contextlib.contextmanager
def disconnected(link):
    """Yields a job that has connected two QPs through rdma_cm, and has disconnected both."""

    def steps():
        listener, active = CmId().listen(link.address), CmId().resolve(link.address)
        active.create_qp()
        active.connect()
        passive = listener.request()
        passive.create_qp()
        passive.accept()
        for end in active, passive:
            end.expect("established")
        for end in active, passive:
            with contextlib.suppress(OSError):
                end.disconnect()
        yield active.expect("disconnected")

    with Job(steps(), "leaver") as job:
        job.step()
        yield job


@contextlib.contextmanager
def slow_receiver(responder, count=30):
    """Posts a receive every 0.4 s."""

    def steps():
        yield
        for _ in range(count):
            time.sleep(0.4)
            responder.post_recv()

    with Job(steps()) as job:
        job.step()
        job.begin_step()
        yield


def until_failed(endpoint):
    wait_equal(endpoint.state, e.IBV_QPS_ERR)
    return endpoint


def until_down(link):
    wait_until(lambda: "state DOWN" in run("rdma", "link", "show", f"{link.name}/1"))


def until_pausing(process):
    """Waits for rdma-dfx to begin the pause between its looks."""
    wait_until(lambda: "poll" in Path(f"/proc/{process.pid}/wchan").read_text())
