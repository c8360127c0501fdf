# SPDX-License-Identifier: GPL-2.0
"""Every way in which a QP gets stuck or fails is one finding, which names the end at fault."""

import os

import pytest
from pyverbs import enums as e

from harness import links, tool
from harness.failures import FAILURES
from harness.job import Job
from harness.stalls import PATIENT, RESENDING, STALLS
from harness.tool import assert_all_well, only_finding, why
from harness.verbs import SEND, WRITE, Device, connect, poll
from harness.wait import wait_for, wait_until

# Where the other end shows who is to blame.
ROOTS = {
    "peer_in_init": "not_connected",
    "peer_destroyed": "closed",
    "no_receive": "no_receive",
    "no_receive_and_then_no_peer": "closed",
}
ADVICE = {
    "peer_missing": "destination QPN",
    "path_loses_large_packets": "MTU",
    "back_from_sqd": "Post only in RTS",
    "no_receive": "must post",
    "timeout_during_rnr_wait": "min_rnr_timer",
    "address_added_again": "GID table",
    "path_mtu_over_the_links": "path_mtu",
    "rkey_page_fault": "mapped",
}


@pytest.mark.parametrize("name", STALLS)
def test_a_stall(scene, name):
    outcome = STALLS[name](scene)
    outcome.check()
    victim = outcome.victim
    verdict = outcome.verdicts[victim]
    found = only_finding(
        **{"kind": "qp_stuck", "cause": verdict["sq_wait"], "detail": verdict["wait_detail"]},
        **{"dev": victim.device.link.name, "qpn": victim.qpn, "pid": os.getpid()},
        **{"peer_qpn": victim.dest_qpn, "root": ROOTS.get(name), "count": 1, "missing": None},
    )
    assert f"{verdict['wr_opcode']} of {verdict['wr_len']} B" in found["text"]
    assert ADVICE.get(name, "") in found["advice"]
    if outcome.remedy:
        outcome.remedy()
        assert [it for it in why() if it["kind"] != "packet_loss"] == []


@pytest.mark.parametrize("name", [name for name in FAILURES if name != "owner_asks"])
def test_a_failure_while_it_exists_and_afterwards(scene, name):
    outcome = FAILURES[name](scene)
    outcome.check()
    failed = [end for end, verdict in outcome.verdicts.items() if verdict["err_cause"] != "none"]
    # A responder that has failed knows why, and its requester does not.
    at_fault = failed[-1]
    verdict = outcome.verdicts[at_fault]
    expected = {"kind": "qp_failed", "cause": verdict["err_cause"], "detail": verdict["err_detail"]}
    expected |= {"qpn": at_fault.qpn, "pid": os.getpid(), "count": len(failed)}
    # The CQ has a fault of its own.
    expected["count"] += verdict["err_cause"] == "cq_overflow"

    found = only_finding(**expected)
    assert "does not know" not in found["text"]
    assert ADVICE.get(name, "") in found["advice"]
    scene.__exit__()
    only_finding(**expected)


def test_a_qp_that_its_owner_moved_to_err_is_no_finding(scene):
    FAILURES["owner_asks"](scene).check()
    assert_all_well()


def test_a_wait_that_ends_between_the_looks_is_no_finding(device):
    requester, responder = device.pair(**PATIENT)
    requester.post(SEND, 20)
    wait_until(requester.attributes, lambda qp: qp["idle_ms"] > 1000)

    def slow_receiver():
        yield
        for _ in range(20):
            responder.post_recv()
            wait_until(requester.attributes, lambda qp: qp["idle_ms"] < 300)
            wait_until(requester.attributes, lambda qp: qp["idle_ms"] > 400)

    with Job(slow_receiver()) as job:
        job.step()
        job.begin_step()
        assert why("--interval", "3s") == []
        assert requester.attributes()["sq_used"] > 0


def test_both_ends_of_a_cut_path_are_one_finding(scene):
    one, other = scene.wired_pair()
    one.transfer(WRITE)
    other.transfer(WRITE)
    for link, end in (scene.near, one), (scene.far, other):
        scene.harm(link.netem("loss", "100%"))
        end.adjust(**RESENDING)
    one.post(WRITE)
    other.post(WRITE)
    found = only_finding(cause="ack", detail="peer_went_silent", root=None, count=2)
    assert {it["qpn"] for it in found["all"]} == {one.qpn, other.qpn}


def test_two_ends_that_each_have_a_cause_of_their_own_are_two_findings(device):
    draining, failing = device.pair()
    draining.move_to(e.IBV_QPS_SQD)
    draining.post(WRITE)
    failing.post(WRITE, lkey=0xFFFFFFFF)
    found = wait_until(why, lambda all: "state" in str(all) and "lkey_unknown" in str(all))
    assert {it["qpn"] for it in found} == {draining.qpn, failing.qpn}


def test_a_peer_that_is_connected_elsewhere(device):
    lost, (taken, third) = device.endpoint(), device.pair()
    lost.connect(taken, psn=0x1000).post(WRITE)
    found = wait_until(why)[0]
    assert f"that QP is connected to {device.link.address} qp {third.qpn}" in found["text"]


def test_a_thousand_qps_with_one_cause_are_one_finding(spare):
    def hang():
        device = Device(spare)
        shared = {"send_cq": device.cq(), "recv_cq": device.cq(), "mr": device.mr()}
        for _ in range(1000):
            device.endpoint(**shared).connect(address=spare.silent_address).post(WRITE)
        bad_key, _ = device.pair()
        bad_key.post(WRITE, rkey=0xBAD00)
        yield poll(bad_key.send_cq)

    with Job(hang(), "many") as job:
        job.begin_step()
        assert job.end_step(300) == [e.IBV_WC_REM_ACCESS_ERR]
        found = wait_until(why, lambda all: all[0]["count"] == 1000 and len(all) == 2)
        assert [it["cause"] for it in found] == ["ack", "rkey_unknown"]
        assert found[0]["missing"].startswith(spare.silent_address)
        text = tool.why_text()
    assert "1000 QPs of many" in text
    assert text.count("\n") < 20


def test_pid_keeps_the_findings_of_either_end(link):
    def half(does_send):
        end = Device(link).endpoint()
        end.connect(dest_qpn=(yield end.qpn), **PATIENT)
        yield
        if does_send:
            end.post(SEND)
        yield

    with Job(half(True), "sender") as sender, Job(half(False), "receiver") as receiver:
        qpns = sender.step(), receiver.step()
        sender.step(qpns[1])
        receiver.step(qpns[0])
        sender.step()
        ends = {"qpn": qpns[0], "pid": sender.pid, "peer_qpn": qpns[1], "peer_pid": receiver.pid}
        for job in sender, receiver:
            found = only_finding("--pid", job.pid, **ends, peer=f"::ffff:{link.address}")
        assert found["text"].startswith(f"receiver (pid {receiver.pid}) has no receive posted")
        assert_all_well("--pid", os.getpid(), *tool.QUICK)


def test_a_link_flap_leaves_the_gsi_qp_as_a_finding_of_its_own(spare, open_device):
    device = open_device(spare)
    one, _ = connect(device.endpoint(), device.endpoint())
    links.ip(f"link set {spare.netdev} down")
    wait_for(one.attributes, err_cause="link_down")
    links.ip(f"link set {spare.netdev} up")
    found = wait_until(why, lambda all: {it["kind"] for it in all} == {"device", "gsi_failed"})
    down, gsi = found
    assert tool.has(down, {"dev": spare.name, "cause": "port_down", "count": 3})
    assert tool.has(gsi, {"dev": spare.name, "qpn": 1, "count": 1})
    assert "add it again" in gsi["advice"]
