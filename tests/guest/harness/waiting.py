# SPDX-License-Identifier: GPL-2.0
"""Processes that wait for a message, with no send outstanding."""

import contextlib
import threading
import time

from harness.job import Job
from harness.verbs import SEND, Device, connect, poll
from harness.wait import wait_until


def until_idle(endpoint):
    wait_until(endpoint.attributes, lambda qp: qp["idle_ms"] > 1100)


def pairs(device, count):
    shared = {"send_cq": device.cq(1023), "recv_cq": device.cq(1023), "mr": device.mr()}
    return [connect(device.endpoint(**shared), device.endpoint(**shared)) for _ in range(count)]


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
        yield ours, job


def one_receive_left(link):
    """Steps for a Job: of 5 receives, it gets 4. Yields the last one's QPN, and then polls."""
    (_, last), *others = pairs(Device(link), 5)
    last.post_recv()
    for sender, receiver in others:
        receiver.post_recv()
        sender.post(SEND)
    poll(last.recv_cq, len(others))
    until_idle(receiver)
    yield last.qpn
    while not last.recv_cq.poll(1)[0]:
        time.sleep(0.2)
