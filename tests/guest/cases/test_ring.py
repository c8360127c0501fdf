# SPDX-License-Identifier: GPL-2.0
"""Eight processes pass messages round a ring, over two devices, and one of them is at fault."""

import contextlib
import mmap
import os
import signal
import time

import pytest

from harness import history, rdma
from harness.job import Job
from harness.links import FAR, NEAR
from harness.verbs import SEND, Device
from harness.wait import wait_until

RANKS = 8
PATH = {"timeout": 17, "retry_cnt": 7, "rnr_retry": 7, "min_rnr_timer": 26}


def link_of(rank):
    return (NEAR, FAR)[rank % 2]


def await_completion(cq):
    while not (done := cq.poll(1)[1]):
        time.sleep(0.1)
    if done[0].status:
        os._exit(1)


def rank(number, rounds, is_lazy, path):
    device, neighbours = Device(link_of(number)), link_of(number + 1).address
    inbound, outbound = device.endpoint(), device.endpoint()
    before, after = yield inbound.qpn, outbound.qpn
    inbound.connect(address=neighbours, dest_qpn=before, **path)
    outbound.connect(address=neighbours, dest_qpn=after, **path)
    yield
    while True:
        receives = not is_lazy[number]
        if receives:
            inbound.post_recv()
        outbound.post(SEND, length=4096)
        await_completion(outbound.send_cq)
        if receives:
            await_completion(inbound.recv_cq)
        rounds[number] = min(rounds[number] + 1, 255)


@contextlib.contextmanager
def ring(**path):
    """Yields the running ranks, and a flag for each that makes it post no more receives."""
    rounds, is_lazy = mmap.mmap(-1, RANKS), mmap.mmap(-1, RANKS)
    with contextlib.ExitStack() as stack:
        jobs = [
            stack.enter_context(Job(rank(n, rounds, is_lazy, PATH | path), f"rank{n}"))
            for n in range(RANKS)
        ]
        qpns = [job.step() for job in jobs]
        for n, job in enumerate(jobs):
            job.step((qpns[n - 1][1], qpns[(n + 1) % RANKS][0]))
        for job in jobs:
            job.begin_step()
        wait_until(lambda: min(rounds[:]) >= 3)
        yield jobs, is_lazy


def await_stuck(count):
    def stuck():
        qps = [qp for link in (NEAR, FAR) for qp in rdma.resources("qp", link.name)]
        return sum(qp["sq_wait"] != "none" and qp["idle_ms"] > 1500 for qp in qps)

    wait_until(lambda: stuck() >= count)


def test_a_ring_that_turns(link_pair, save):
    with ring():
        save(interval="1s").expect(all_clear=True)


@pytest.mark.parametrize(("how", "culprit"), [("stopped", 3), ("killed", 6), ("lazy", 5)])
def test_a_ring_with_a_rank_that_is(link_pair, case, how, culprit):
    with ring() as (jobs, is_lazy):
        job = jobs[culprit]
        if how == "lazy":
            is_lazy[culprit] = 1
        else:
            os.kill(job.pid, signal.SIGSTOP if how == "stopped" else signal.SIGKILL)
        # Those before it in the ring get stuck one after the other.
        await_stuck(RANKS if how == "lazy" else 3)
        saved = case().hosts(*link_pair)
        for link in link_pair:
            saved.dump(link, link.name)

    named = {"host": f"host_{link_of(culprit).name}", "pid": job.pid, "comm": job.name}
    found = {"culprit": named, "peer_pid": job.pid, "root": "circle" if how == "lazy" else how}
    bundles, dumps = ([f"{link.name}.{end}" for link in link_pair] for end in ("tar.gz", "json"))
    saved.expect(found, files=bundles).expect(found, files=bundles + dumps)
    if how != "killed":
        saved.expect({"peer_pid": job.pid}, files=dumps)
    # Without the culprit's host, there is only the way to it.
    # The QP that gets no answer is not stuck in the same words as those that find no receive.
    unknown = [{"culprit": None, "peer_pid": None}] * (2 if how == "killed" else 1)
    says = [f"The other end, {link_of(culprit).address}"]
    saved.expect(*unknown, files=[bundles[(culprit + 1) % 2]], says=says)


def test_a_kill_that_brings_the_ranks_down_in_turn(link_pair, save):
    with ring(retry_cnt=2, timeout=18) as (jobs, _):
        jobs[4].kill()
        wait_until(lambda: history.text().count("kind=qp_failed") >= 2)
        save().expect({"root": "killed", "peer_pid": jobs[4].pid})


def test_a_chain_ends_at_the_one_that_waits_for_nobody(link, save):
    def step(does_send):
        device = Device(link)
        inbound, outbound = device.endpoint(), device.endpoint()
        before, after = yield inbound.qpn, outbound.qpn
        inbound.connect(dest_qpn=before, **PATH)
        outbound.connect(dest_qpn=after, **PATH)
        yield
        yield does_send and outbound.post(SEND)

    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(Job(step(n != 2), f"rank{n}")) for n in range(4)]
        qpns = [job.step() for job in jobs]
        for n, job in enumerate(jobs):
            job.step((qpns[n - 1][1], qpns[(n + 1) % 4][0]))
        # The oldest wait is the farthest from the root.
        for n in 3, 0, 1:
            jobs[n].step()
        time.sleep(1)
        found = {"root": "no_receive", "pid": jobs[1].pid, "peer_pid": jobs[2].pid, "count": 3}
        save().expect(found, says=["3 processes wait for it"])
