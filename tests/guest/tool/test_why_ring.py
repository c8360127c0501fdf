# SPDX-License-Identifier: GPL-2.0
"""Eight processes pass messages round a ring, over two devices, and one of them is at fault."""

import contextlib
import mmap
import os
import signal
import time

import pytest

from harness import tool
from harness.job import Job
from harness.links import FAR, NEAR
from harness.shell import run
from harness.tool import assert_all_well, why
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


def assert_named_first(job, deed, *files):
    (first, *rest) = why(*files)
    assert rest == []
    assert (first["culprit"]["pid"], first["culprit"]["comm"]) == (job.pid, job.name), first
    headline = tool.why_text(*files).splitlines()[0]
    assert headline.startswith(f"{job.name} (pid {job.pid}) "), headline
    assert deed in headline
    return first


def test_a_ring_that_turns_has_no_finding(link_pair, tmp_path):
    with ring():
        assert_all_well()
        assert_all_well(*(tool.bundle_as_host(link, tmp_path) for link in link_pair))


@pytest.mark.parametrize(("how", "culprit"), [("stopped", 3), ("killed", 6), ("lazy", 5)])
def test_the_one_at_fault_comes_first(link_pair, tmp_path, how, culprit):
    deed = {
        "stopped": "is stopped",
        "killed": "was killed by signal 9",
        "lazy": "has no receive posted",
    }[how]
    with ring() as (jobs, is_lazy):
        job = jobs[culprit]
        if how == "lazy":
            is_lazy[culprit] = 1
        else:
            os.kill(job.pid, signal.SIGSTOP if how == "stopped" else signal.SIGKILL)
        # Those before it in the ring get stuck one after the other.
        wait_until(why, lambda found: found and found[0]["count"] >= 3 + 5 * (how == "lazy"))
        time.sleep(2)
        live = assert_named_first(job, deed)
        assert (live["peer_pid"], live["root"]) == (job.pid, "circle" if how == "lazy" else how)
        bundles = [tool.bundle_as_host(link, tmp_path) for link in link_pair]
        dumps = [tool.dump(link, tmp_path / f"{link.name}.json") for link in link_pair]
        # These two are of one machine, and each has both devices.
        twins = [tmp_path / "here.tar.gz", tmp_path / "there.tar.gz"]
        for link, path in zip(link_pair, twins, strict=True):
            run(*link.inside("rdma-dfx", "bundle", *tool.QUICK, "-o", path))

    for files in bundles, bundles[::-1], twins:
        assert assert_named_first(job, deed, *files)["count"] == live["count"]
    assert why(*bundles)[0]["culprit"]["host"] == f"host_{link_of(culprit).name}"
    if how != "killed":
        assert why(*dumps)[0]["peer_pid"] == job.pid

    # Without the culprit's host, there is only the way to it.
    other = bundles[(culprit + 1) % 2]
    first = why(other)[0]
    assert (first["culprit"], first["peer_pid"]) == (None, None)
    assert first["missing"].startswith(link_of(culprit).address)


def test_a_kill_that_brings_every_rank_down_in_turn(link_pair):
    with ring(retry_cnt=2, timeout=18) as (jobs, _):
        jobs[4].kill()
        wait_until(why, lambda found: sum(it["count"] for it in found) >= 3)
    found = why()[0]
    assert (found["culprit"]["pid"], found["root"]) == (jobs[4].pid, "killed")
    assert {jobs[3].pid, jobs[2].pid} <= {it["pid"] for it in found["all"]}


def test_a_chain_ends_at_the_one_that_waits_for_nobody(link):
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
        found = tool.only_finding(root="no_receive", peer_pid=jobs[2].pid, count=3)
    assert [it["pid"] for it in found["all"]] == [jobs[n].pid for n in (1, 0, 3)]
    assert "3 processes wait for it" in found["text"]
