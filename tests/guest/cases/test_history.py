# SPDX-License-Identifier: GPL-2.0
"""Findings about programs that have gone, about refused verbs and about connects."""

import os
import signal
import time

import pytest
from pyverbs import enums as e

from harness import links
from harness.cm import CmId
from harness.connecting import client, server
from harness.job import Job, enter, killed_after
from harness.links import FAR, NEAR
from harness.refusals import CASES, refused
from harness.shell import run
from harness.stalls import PATIENT
from harness.verbs import SEND, WRITE, Device, poll
from harness.wait import wait_until

# Status 12 comes after a tenth of a second.
HASTY = {"timeout": 12, "retry_cnt": 2}


def status_12(link):
    endpoint = Device(link).endpoint()
    endpoint.connect(address=link.silent_address, **HASTY).post(WRITE, length=24)
    assert poll(endpoint.send_cq) == [e.IBV_WC_RETRY_EXC_ERR]
    yield endpoint.qpn


def test_the_ranks_of_a_job_fail_with_status_12(link, save):
    jobs = [killed_after(status_12(link), "train 0") for _ in range(3)]
    time.sleep(1.5)
    (first, qpn), (second, _) = jobs[:2]
    expected = {"kind": "qp_failed", "cause": "retry_exceeded", "detail": "never_answered"}
    expected |= {"comm": "train 0", "peer": f"::ffff:{link.silent_address}", "over": True}
    says = ["RDMA_WRITE of 24 B", f"The other end, {link.silent_address} qp"]
    saved = save().expect(expected | {"pid": first.pid, "qpn": qpn, "count": 3}, says=says)
    saved.expect(expected | {"pid": second.pid, "count": 1}, pid=second.pid)
    saved.expect(since_ms=1000, all_clear=True)


def end(link, other, opcode=WRITE, **path):
    """Yields its QPN and takes its peer's. Then it sends, and yields once that is stuck or over."""
    made = Device(link).endpoint()
    made.connect(address=other.address, dest_qpn=(yield made.qpn), **path)
    yield
    made.post(opcode)
    is_over = path.get("retry_cnt", 7) < 7
    yield poll(made.send_cq) if is_over else wait_until(made.attributes, is_stuck)["sq_wait"]


def is_stuck(qp):
    return qp["idle_ms"] > 1500


def join(one, other):
    qpns = one.step(), other.step()
    one.step(qpns[1])
    other.step(qpns[0])
    return qpns


def test_a_watchdog_has_killed_both_ends_of_a_hang(link, save):
    with (
        Job(end(link, link, **PATIENT), "lazy") as lazy,
        Job(end(link, link, SEND, **PATIENT), "eager") as eager,
    ):
        join(lazy, eager)
        assert eager.step() == "rnr"
    expected = {"kind": "qp_abandoned", "cause": "rnr", "pid": eager.pid, "peer_pid": lazy.pid}
    save().expect(expected, says=[f"lazy (pid {lazy.pid}) had no receive posted"])


def test_a_peer_that_is_killed_after_it_fell_silent(link_pair, save):
    with Job(end(NEAR, FAR)) as near, Job(end(FAR, NEAR)) as far:
        join(near, far)
        with NEAR.netem("loss", "100%"):
            assert near.step() == "ack"
        far.kill()
        save().expect({"kind": "qp_stuck", "root": None, "peer_pid": far.pid})


@pytest.mark.parametrize("first", ["the peer", "the path"])
def test_status_12_and_a_kill_after(link_pair, first, save):
    with Job(end(NEAR, FAR, **HASTY)) as near, Job(end(FAR, NEAR, **HASTY)) as far:
        join(near, far)
        with NEAR.netem("loss", "100%" if first == "the path" else "0%"):
            if first == "the peer":
                far.kill()
            assert near.step() == [e.IBV_WC_RETRY_EXC_ERR]
            time.sleep(0.02)
    root = "killed" if first == "the peer" else None
    save().expect({"cause": "retry_exceeded", "pid": near.pid, "peer_pid": far.pid, "root": root})


def test_a_kill_across_hosts_whose_clocks_differ(link_pair, case):
    def relay():
        device = Device(NEAR)
        ends = device.endpoint(), device.endpoint()
        for made in ends:
            made.connect(address=FAR.address, dest_qpn=(yield made.qpn), **HASTY)
            yield
        ends[0].post(WRITE)
        yield poll(ends[0].send_cq)

    with (
        Job(relay(), "rank0") as rank0,
        Job(end(FAR, NEAR, **HASTY), "rank1") as rank1,
        Job(end(FAR, NEAR, **HASTY), "rank2") as rank2,
    ):
        join(rank0, rank1)
        join(rank0, rank2)
        rank1.kill()
        time.sleep(1)
        for job in rank0, rank2:
            assert job.step() == [e.IBV_WC_RETRY_EXC_ERR]
            job.kill()
    saved, near = case().hosts(NEAR, FAR), f"{NEAR.name}.tar.gz"
    found = {"pid": rank0.pid, "peer_pid": rank1.pid, "count": 2}
    saved.expect(found | {"root": "killed"}, files=[near, f"{FAR.name}.tar.gz"])
    for seconds in 3, 30:
        files, says = (
            [near, saved.shifted(FAR.name, seconds)],
            [f"rank1 (pid {rank1.pid})", "clocks"],
        )
        saved.expect(found | {"culprit": None}, files=files, says=says)


def test_two_jobs_with_the_same_qpns(link_pair, save):
    def anew():
        links.delete_all()
        links.add_pair()

    def never_connects():
        made = Device(FAR).endpoint()
        yield made.qpn
        yield

    anew()
    with Job(end(FAR, NEAR), "old server") as passive, Job(end(NEAR, FAR), "old client") as active:
        old_qpns = join(active, passive)
    anew()
    with Job(never_connects(), "server") as passive, Job(end(NEAR, FAR, **HASTY)) as active:
        assert join(active, passive) == old_qpns
        assert active.step() == [e.IBV_WC_RETRY_EXC_ERR]
    alone = {"cause": "retry_exceeded", "pid": active.pid, "peer_pid": None, "root": None}
    save().expect(alone)
    links.delete_all()
    save("and_no_devices").expect(alone)


def test_every_refused_verb(link, link_pair, save):
    def steps(name):
        yield from refused(CASES[name](Device(link)))

    jobs = [killed_after(steps(name), "app") for name in CASES]
    saved = save()
    for job, (_, fault) in jobs:
        words = {"cause": fault["cause"], "detail": fault["detail"], "dev": link.name}
        saved.expect({"kind": "verb_refused", **words}, pid=job.pid, never=["does not know"])


def test_an_object_that_is_still_in_use(link, save):
    with Job(refused_on(link, "pd_in_use"), "daemon") as job:
        job.step()
        save("just_now").expect(all_clear=True)
        time.sleep(4.5)
        save().expect({"cause": "dealloc_pd", "detail": "busy", "pid": job.pid})


def refused_on(link, name):
    yield from refused(CASES[name](Device(link)))


def test_the_server_rejects(link_pair, save):
    with Job(server("reject"), "server") as passive, Job(client(), "client") as active:
        passive.step()
        active.step()
        passive.step()
        assert active.step() == ("rejected", 28)
    ends = {"pid": active.pid, "peer_pid": passive.pid, "count": 2}
    save().expect({"kind": "cm_failed", "cause": "rejected", "detail": "by_application", **ends})


def test_a_firewall_eats_the_request(link_pair, save):
    with NEAR.netem("loss", "0%"), Job(client()) as active:
        run("ping", "-c1", FAR.address)
        run("tc", "qdisc", "change", "dev", NEAR.netdev, "root", "netem", "loss", "100%")
        active.step()
        time.sleep(1)
        hanging = {"kind": "cm_waiting", "cause": "peer", "pid": active.pid}
        saved = save().expect(hanging, says=[f"{FAR.address}:7471", "4791"])
        saved.dump(NEAR, "later").expect(hanging, files=["host.tar.gz", "later.json"])
    given_up = {"kind": "cm_failed", "cause": "abandoned", "detail": "no_answer", "pid": active.pid}
    save("given_up").expect(given_up)


def test_a_listener_that_is_stopped(link_pair, save):
    with Job(server("accept"), "server") as passive, Job(client()) as active:
        passive.step()
        os.kill(passive.pid, signal.SIGSTOP)
        active.step()
        time.sleep(1)
        says = [f"server (pid {passive.pid}) is stopped, and 1 process"]
        save().expect({"kind": "cm_waiting", "root": "stopped", "count": 2}, says=says)


def test_a_full_backlog(link_pair, save):
    def listening():
        enter(FAR)
        yield CmId().listen(FAR.address, backlog=1) and None

    with Job(listening(), "server") as passive, Job(client()) as first, Job(client()) as second:
        for job in passive, first, second:
            job.step()
        time.sleep(1)
        unread = {"kind": "cm_waiting", "cause": "application", "pid": passive.pid, "count": 2}
        full = {"kind": "cm_failed", "detail": "backlog", "pid": passive.pid, "count": 2}
        save().expect(unread, full, never=["4791"])


def test_a_killed_process_that_loses_its_mr_before_its_qp(link, save):
    """The kernel closes the newest objects first, so those between the two keep the QP alive."""

    def target():
        device = Device(link)
        made = device.endpoint()
        made.connect(dest_qpn=(yield made.qpn))
        between = [device.cq(1) for _ in range(2000)]
        mr = device.mr()
        yield mr.rkey, mr.buf, len(between)

    with Device(link) as device, Job(target(), "target") as job:
        writer = device.endpoint()
        writer.connect(dest_qpn=job.step())
        rkey, va, _ = job.step(writer.qpn)
        status = e.IBV_WC_SUCCESS
        os.kill(job.pid, signal.SIGKILL)
        while status == e.IBV_WC_SUCCESS:
            writer.post(WRITE, rkey=rkey, va=va)
            (status,) = poll(writer.send_cq)
        assert status == e.IBV_WC_REM_ACCESS_ERR
        job.kill()
        save().expect({"root": "killed", "cause": "rkey_unknown", "pid": job.pid, "count": 2})
