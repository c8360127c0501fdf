# SPDX-License-Identifier: GPL-2.0
"""Findings about programs that have gone, about refused verbs and about connects."""

import os
import signal
import time

import pytest
from pyverbs import enums as e

from harness import history, links, nvme
from harness.connecting import client, server
from harness.job import Job, killed_after
from harness.links import FAR, NEAR
from harness.refusals import CASES, refused
from harness.shell import run
from harness.stalls import PATIENT
from harness.tool import assert_all_well, only_finding, why
from harness.verbs import SEND, WRITE, Device, poll
from harness.wait import wait_until


def status_12(link):
    endpoint = Device(link).endpoint()
    endpoint.connect(address=link.silent_address, timeout=10, retry_cnt=2).post(WRITE, length=24)
    assert poll(endpoint.send_cq) == [e.IBV_WC_RETRY_EXC_ERR]
    yield endpoint.qpn


def test_a_job_that_failed_with_status_12_and_how_long_that_counts(link):
    job, qpn = killed_after(status_12(link), "train 0")
    found = only_finding(
        **{"kind": "qp_failed", "cause": "retry_exceeded", "detail": "never_answered"},
        **{"pid": job.pid, "comm": "train 0", "qpn": qpn, "peer": f"::ffff:{link.silent_address}"},
    )
    assert "RDMA_WRITE of 24 B" in found["text"]
    assert f"The other end, {link.silent_address} qp" in found["text"]
    time.sleep(2)
    assert_all_well("--since", "1s")


def test_the_ranks_of_a_job_are_one_finding(link):
    pids = [killed_after(status_12(link), "rank")[0].pid for _ in range(3)]
    assert [it["pid"] for it in only_finding(count=3)["all"]] == pids
    only_finding("--pid", pids[1], pid=pids[1], count=1)


def half(link, **path):
    """Yields its QPN and takes its peer's. Then it sends, and waits until that is a hang."""
    end = Device(link).endpoint()
    end.connect(dest_qpn=(yield end.qpn), **path)
    yield
    end.post(SEND)
    yield wait_until(end.attributes, lambda qp: qp["idle_ms"] > 1100)["sq_wait"]


def join(one, other):
    qpns = one.step(), other.step()
    one.step(qpns[1])
    other.step(qpns[0])


def test_a_watchdog_has_killed_both_ends_of_a_hang(link):
    with Job(half(link, **PATIENT), "lazy") as lazy, Job(half(link, **PATIENT), "eager") as eager:
        join(lazy, eager)
        assert eager.step() == "rnr"
    found = only_finding(kind="qp_abandoned", cause="rnr", pid=eager.pid, peer_pid=lazy.pid)
    assert found["text"].startswith(f"lazy (pid {lazy.pid}) had no receive posted")


def test_a_peer_that_is_killed_long_after_it_fell_silent_is_not_the_cause(link_pair):
    def end(link, other):
        made = Device(link).endpoint()
        made.connect(address=other.address, dest_qpn=(yield made.qpn))
        yield
        made.post(WRITE)
        yield wait_until(made.attributes, lambda qp: qp["idle_ms"] > 4000)["wait_detail"]

    with Job(end(NEAR, FAR)) as near, Job(end(FAR, NEAR)) as far:
        join(near, far)
        with NEAR.netem("loss", "100%"):
            assert near.step() == "never_answered"
        far.kill()
        only_finding(kind="qp_stuck", detail="never_answered", root=None, peer_pid=far.pid)


@pytest.mark.parametrize("first", ["the peer", "the path"])
def test_status_12_and_a_kill_in_one_second(link_pair, first):
    def end(link, other):
        made = Device(link).endpoint()
        made.connect(address=other.address, dest_qpn=(yield made.qpn), timeout=12, retry_cnt=2)
        yield
        made.post(WRITE)
        yield poll(made.send_cq)

    with Job(end(NEAR, FAR)) as near, Job(end(FAR, NEAR)) as far:
        join(near, far)
        with NEAR.netem("loss", "100%" if first == "the path" else "0%"):
            time.sleep(1.05 - time.time() % 1)
            if first == "the peer":
                far.kill()
            assert near.step() == [e.IBV_WC_RETRY_EXC_ERR]
            time.sleep(0.02)
            far.kill()
            near.kill()
    root = "killed" if first == "the peer" else None
    only_finding(cause="retry_exceeded", pid=near.pid, peer_pid=far.pid, root=root)


@pytest.mark.parametrize("name", CASES)
def test_a_refused_verb(link, link_pair, name):
    def steps():
        yield from refused(CASES[name](Device(link)))

    job, (_, expected) = killed_after(steps(), "app")
    words = {"cause": expected["cause"], "detail": expected["detail"]}
    found = only_finding(kind="verb_refused", pid=job.pid, dev=link.name, **words)
    for figure, value in expected["info"].items():
        assert (f" {figure}={value or ''}" in found["text"]) == (value is not None)
    assert "does not know" not in found["text"]


def test_the_server_rejects(link_pair):
    with Job(server("reject"), "server") as passive, Job(client(), "client") as active:
        passive.step()
        active.step()
        passive.step()
        assert active.step() == ("rejected", 28)
    ends = {"pid": active.pid, "peer_pid": passive.pid, "count": 2}
    only_finding(kind="cm_failed", cause="rejected", detail="by_application", **ends)


def test_nobody_listens(link_pair):
    with Job(client()) as active:
        active.step()
        assert active.step() == ("rejected", 8)
    found = only_finding(kind="cm_failed", detail="no_listener", pid=active.pid, count=2)
    assert "Start the server" in found["advice"]


def test_a_firewall_eats_the_request(link_pair):
    with NEAR.netem("loss", "0%"), Job(client()) as active:
        run("ping", "-c1", FAR.address)
        run("tc", "qdisc", "change", "dev", NEAR.netdev, "root", "netem", "loss", "100%")
        active.step()
        found = only_finding(kind="cm_waiting", cause="peer", pid=active.pid)
        assert f"{FAR.address}:7471" in found["text"]
        assert "4791" in found["advice"]
    only_finding(kind="cm_failed", cause="abandoned", detail="no_answer", pid=active.pid)


def test_a_listener_that_is_stopped(link_pair):
    with Job(server("accept"), "server") as passive, Job(client()) as active:
        passive.step()
        os.kill(passive.pid, signal.SIGSTOP)
        active.step()
        found = only_finding(kind="cm_waiting", root="stopped", count=2)
        assert found["text"].startswith(f"server (pid {passive.pid}) is stopped, and 1 process")
        os.kill(passive.pid, signal.SIGCONT)
        passive.step()
        assert active.step() == passive.step() == ("established", 0)
        assert_all_well()


def test_a_failed_nvme_queue_is_named_after_its_qp_has_gone(spare, tmp_path):
    with nvme.target(spare, tmp_path) as address, nvme.connected(address):
        links.ip(f"link set {spare.netdev} down")
        wait_until(lambda: " kind=device " in history.text())
    spare.delete()
    found = only_finding(kind="device", root="link_down", dev=spare.name)
    assert {"nvme_rdma", "nvmet_rdma"} <= {it["comm"] for it in found["all"]}
    assert why("--pid", os.getpid()) == []


def test_a_killed_process_that_loses_its_mr_before_its_qp_has_no_bad_key(link):
    """The kernel closes the newest objects first, so those between the two keep the QP alive."""

    def target():
        device = Device(link)
        end = device.endpoint()
        end.connect(dest_qpn=(yield end.qpn))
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
        found = only_finding(root="killed", cause="rkey_unknown", pid=job.pid, count=2)
    assert found["text"].startswith(f"target (pid {job.pid}) was killed by signal 9")
