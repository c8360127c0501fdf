# SPDX-License-Identifier: GPL-2.0
"""Jobs that crawl or leak, each beside the healthy job that is most like it."""

import contextlib
import mmap
import os
import time

import pytest
from pyverbs.cq import CQ, CompChannel
from pyverbs.enums import IBV_WC_RECV
from pyverbs.pyverbs_error import PyverbsError

from harness import links, module, ranks, rdma
from harness.job import Job
from harness.verbs import SEND, Device, connect, poll
from harness.wait import repeating, wait_until


@pytest.fixture(scope="module")
def nodes(new_machine):
    module.load()
    with ranks.bridged(4) as made:
        yield made


def slow(cause, **more):
    return {"kind": "slow", "cause": cause, **more}


@pytest.mark.parametrize("wait", ["spin", "nap", "event"])
def test_a_job_that_turns(nodes, wait, save):
    with ranks.running(nodes, size=5, wait=wait, nice=10):
        save(interval="2s").expect(all_clear=True)


@pytest.mark.parametrize(("fault", "wait"), [("late", "spin"), ("busy", "spin"), ("busy", "event")])
def test_a_straggler(nodes, fault, wait, case):
    options = {"launcher": "torchrun", "size": 5, "nice": 10, "round": 1}
    with ranks.running(nodes[:2], fault=fault, faulty=[3], wait=wait, **options) as ring:
        found = slow("straggler", rank=3, culprit=ring.culprit(3))
        says = ["it sleeps" if fault == "late" else "it computes"]
        case().bundle().expect(found, says=says).expect(found, pid=ring.pids[0])
        if fault == "late":
            case("on_two_hosts").hosts(*nodes[:2]).expect(found)


def test_a_job_whose_ranks_are_all_as_slow(nodes, save):
    with (
        ranks.running(nodes, fault="late", faulty=range(4), wait="event", round=1),
        ranks.running(nodes, name="78", fault="busy", faulty=range(4), nice=10, round=1),
    ):
        save(interval="2s").expect(all_clear=True)


def test_a_link_that_is_throttled(nodes, save):
    with (
        ranks.running(nodes, wait="event", bytes=16384, pace=20) as job,
        nodes[2].throttled("256kbit"),
    ):
        wait_until(
            lambda: rdma.resources("qp", nodes[2].name, pid=job.pids[2]),
            lambda qps: any(qp.get("rtt_us", 0) > 300_000 for qp in qps),
        )
        save(interval="2s").expect(slow("link", dev=nodes[2].name, culprit=None))


def test_a_link_that_delays_past_the_timeout(nodes, save):
    with (
        ranks.running(nodes, pattern="all", wait="event", timeout=14, pace=20) as job,
        nodes[1].netem("delay", "400ms"),
    ):
        wait_until(
            lambda: rdma.resources("qp", nodes[1].name, pid=job.pids[1]),
            lambda qps: not any("rtt_us" in qp for qp in qps),
        )
        save(interval="2s").expect(slow("link", dev=nodes[1].name), never=["most likely"])


def test_a_link_that_delays_for_8_s(nodes, save):
    """Both sends have completed, and their copies are still on the way."""
    with Device(nodes[0]) as near, Device(nodes[3]) as far:
        ends = connect(near.endpoint(), far.endpoint(), timeout=14)
        for end, other in (nodes[0], nodes[3]), (nodes[3], nodes[0]):
            entry = f"{other.address} dev {end.netdev} nud permanent"
            links.ip(f"neighbour change {entry}", namespace=end.namespace)
        with nodes[0].netem("delay", "8s"):
            for end in ends:
                end.post_recv()
                end.post(SEND)
            for end in ends:
                poll(end.send_cq)
            save(interval="2s").expect(all_clear=True)


def test_a_rank_that_keeps_one_receive(nodes, case):
    options = {"wait": "event", "burst": 8, "rnr_timer": 28, "round": 1}
    with ranks.running(nodes, fault="one_receive", faulty=[2], **options) as ring:
        found = slow("rnr", rank=2, culprit=ring.culprit(2), peer_pid=ring.pids[1])
        case().bundle().expect(found, says=["163 ms"]).expect(found, pid=ring.pids[0])


@pytest.mark.parametrize("timer", [0, 1])
def test_late_receives_with_min_rnr_timer(nodes, timer, save):
    def send():
        sender.post(SEND)
        time.sleep(0.02)
        receiver.post_recv()
        poll(sender.send_cq)
        poll(receiver.recv_cq)
        time.sleep(0.05)

    with Device(nodes[0]) as device:
        sender, receiver = device.pair(min_rnr_timer=timer)
        with repeating(send) as rounds:
            wait_until(rounds)
            if timer:
                save().expect(all_clear=True)
            else:
                save().expect(slow("rnr", pid=os.getpid()), says=["0 means 655 ms"])


@pytest.mark.parametrize("kind", ["qp", "cq", "mr"])
def test_a_rank_that_leaks(nodes, kind, save):
    options = {"wait": "event", "pace": 50, "round": 1}
    with ranks.running(nodes, fault=f"leak_{kind}", faulty=[1], **options) as ring:
        found = {"kind": "leak", "cause": kind, "culprit": ring.culprit(1)}
        save().expect(found).expect(pid=ring.pids[0])


def test_many_objects_that_no_longer_grow(nodes, save):
    with Device(nodes[0]) as device:
        for _ in range(1000):
            device.mr(1)
            device.cq(1)
        save().expect(all_clear=True)


def test_a_send_queue_that_is_full(nodes, save):
    with Device(nodes[0]) as near, Device(nodes[1]) as far:
        sender, receiver = connect(near.endpoint(max_send_wr=16), far.endpoint())
        receiver.post_recv(31)
        with nodes[0].netem("delay", "900ms"):
            sender.post(SEND, 31)
            saved = save().expect(all_clear=True)
            saved.expect(pid=os.getpid(), says=["was full", "31 requests"])


def destroys_its_cq(link):
    device = Device(link)
    channel = CompChannel(device.context)
    cq = CQ(device.context, 15, None, channel)
    ends = [device.endpoint(send_cq=cq, recv_cq=cq) for _ in range(2)]
    sender, receiver = connect(*ends)
    cq.req_notify()
    receiver.post_recv()
    sender.post(SEND)
    # pyverbs acknowledges an event by itself, unless it was for another CQ than it was told.
    with contextlib.suppress(PyverbsError):
        channel.get_cq_event(other := device.cq())
    for end in ends:
        end.qp.close()
    other.close()
    yield
    cq.close()


def test_a_cq_that_is_destroyed_with_an_event_left(nodes, save):
    with Job(destroys_its_cq(nodes[0]), "app") as job:
        job.step()
        job.begin_step()
        wait_until(lambda: not rdma.resources("cq", nodes[0].name, pid=job.pid))
        saved = save().expect(all_clear=True, says=["blocked on a futex"])
        saved.expect({"kind": "process_blocked"}, pid=job.pid, says=["ibv_ack_cq_events"])


def python_rank(number, link, orders):
    """An interpreter spends little of its polling in the libraries of RDMA."""
    device = Device(link)
    cq = device.cq()
    inbound, outbound = (device.endpoint(send_cq=cq, recv_cq=cq) for _ in range(2))
    before, after = yield inbound.qpn, outbound.qpn
    inbound.connect(dest_qpn=before)
    outbound.connect(dest_qpn=after)
    inbound.post_recv(16)
    yield
    while True:
        end = time.monotonic() + 0.5 * orders[number]
        while time.monotonic() < end:
            sum(range(1000))
        outbound.post(SEND)
        while not any(done.opcode == IBV_WC_RECV for done in cq.poll(1)[1]):
            pass
        inbound.post_recv()


def test_python_ranks(nodes, save):
    orders = mmap.mmap(-1, 4)
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(Job(python_rank(n, nodes[0], orders))) for n in range(4)]
        qpns = [job.step() for job in jobs]
        for n, job in enumerate(jobs):
            job.step((qpns[n - 1][1], qpns[(n + 1) % 4][0]))
        for job in jobs:
            job.begin_step()
        save("that_turn", interval="2s").expect(all_clear=True)
        orders[2] = 1
        save("with_a_straggler").expect(slow("straggler", pid=jobs[2].pid))
        orders[2] = 255
        ranks.await_still([job.pid for job in jobs], 4000)
        save("of_which_one_computes").expect({"kind": "job_stalled", "pid": jobs[2].pid})
