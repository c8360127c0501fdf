# SPDX-License-Identifier: GPL-2.0
"""Every way in which a QP gets stuck or fails is one finding, which names the end at fault."""

import os
import time

import pytest
from pyverbs import enums as e

from harness import links
from harness.failures import FAILURES
from harness.job import Job
from harness.scene import wait_failed
from harness.shell import run
from harness.stalls import PATIENT, RESENDING, STALLS
from harness.verbs import SEND, WRITE, Device, poll
from harness.wait import wait_for

# Where the other end shows who is to blame.
ROOTS = {
    "peer_in_init": "not_connected",
    "peer_destroyed": "closed",
    "no_receive": "no_receive",
    "no_receive_and_then_no_peer": "closed",
}
ADVICE = {
    "peer_missing": ["destination QPN"],
    "path_loses_large_packets": ["MTU"],
    "back_from_sqd": ["Post only in"],
}


@pytest.mark.parametrize("name", STALLS)
def test_a_stall(scene, name, save):
    outcome = STALLS[name](scene)
    outcome.check()
    victim = outcome.victim
    verdict = outcome.verdicts[victim]
    expected = {"kind": "qp_stuck", "cause": verdict["sq_wait"], "detail": verdict["wait_detail"]}
    expected |= {"dev": victim.device.link.name, "qpn": victim.qpn, "pid": os.getpid()}
    expected |= {"peer_qpn": victim.dest_qpn, "root": ROOTS.get(name), "count": 1, "missing": None}
    request = f"{verdict['wr_opcode']} of {verdict['wr_len']} B"
    save().expect(expected, says=[request, *ADVICE.get(name, [])])


def failure(outcome):
    """The finding of one of FAILURES."""
    failed = [end for end, verdict in outcome.verdicts.items() if verdict["err_cause"] != "none"]
    # A responder that has failed knows why, and its requester does not.
    verdict = outcome.verdicts[failed[-1]]
    expected = {"kind": "qp_failed", "cause": verdict["err_cause"], "detail": verdict["err_detail"]}
    # A CQ that overflows has a fault of its own.
    count = len(failed) + (verdict["err_cause"] == "cq_overflow")
    return expected | {"qpn": failed[-1].qpn, "count": count}


def test_every_cause_of_failure(scene, save):
    """Each comes in a process of its own, which has gone by the time of the bundle."""
    found = {}
    for name in sorted(FAILURES.keys() - {"owner_asks"}):
        with Job(fail(scene, name), name[:15]) as job:
            found[name] = job.step() | {"pid": job.pid}
    saved = save()
    for _, expected in sorted(found.items()):
        saved.expect(expected, pid=expected["pid"], never=["does not know"])


def fail(scene, name):
    with scene:
        outcome = FAILURES[name](scene)
        outcome.check()
    yield failure(outcome)


def test_a_bad_rkey(scene, save):
    requester, responder = scene.wired_pair()
    requester.post(WRITE, rkey=0xBAD00)
    wait_failed(requester, responder)
    expected = {"kind": "qp_failed", "cause": "rkey_unknown", "qpn": responder.qpn, "count": 2}
    both = save().expect(expected | {"over": False})
    time.sleep(0.3)
    both.dump(scene.far, "later").expect(expected, files=["host.tar.gz", "later.json"])
    names = [link.name for link in (scene.near, scene.far)]
    for name in names:
        run("rdma", "dev", "set", name, "name", f"new_{name}")
    try:
        save("renamed").expect(expected | {"dev": f"new_{scene.far.name}"})
        scene.__exit__()
        save("renamed_and_gone").expect(expected | {"over": True})
    finally:
        for name in names:
            run("rdma", "dev", "set", f"new_{name}", "name", name)


def test_a_qp_that_its_owner_moved_to_err(scene, save):
    FAILURES["owner_asks"](scene).check()
    save().expect(all_clear=True)


def test_both_ends_of_a_cut_path(scene, save):
    one, other = scene.wired_pair()
    one.transfer(WRITE)
    other.transfer(WRITE)
    for link, end in (scene.near, one), (scene.far, other):
        scene.harm(link.netem("loss", "100%"))
        end.adjust(**RESENDING)
    for end in one, other:
        end.post(WRITE)
    wait_for(other.attributes, wait_detail="peer_went_silent")
    save().expect({"cause": "ack", "detail": "peer_went_silent", "root": None, "count": 2})


def test_two_ends_that_each_have_a_cause(device, save):
    draining, failing = device.pair()
    draining.move_to(e.IBV_QPS_SQD)
    draining.post(WRITE)
    failing.post(WRITE, lkey=0xFFFFFFFF)
    wait_failed(failing)
    stuck = {"qpn": draining.qpn, "cause": "state"}
    save().expect(stuck, {"qpn": failing.qpn, "detail": "lkey_unknown"})


def test_a_peer_that_is_connected_elsewhere(device, save):
    lost, (taken, third) = device.endpoint(), device.pair()
    lost.connect(taken, psn=0x1000).post(WRITE)
    where = f"that QP is connected to {device.link.address} qp {third.qpn}"
    save().expect({"kind": "qp_stuck", "qpn": lost.qpn}, says=[where])


def test_many_qps_with_one_cause(spare, save):
    def hang():
        device = Device(spare)
        shared = {"send_cq": device.cq(), "recv_cq": device.cq(), "mr": device.mr()}
        for _ in range(12):
            device.endpoint(**shared).connect(address=spare.silent_address).post(WRITE)
        bad_key, _ = device.pair()
        bad_key.post(WRITE, rkey=0xBAD00)
        yield poll(bad_key.send_cq)

    with Job(hang(), "many") as job:
        assert job.step() == [e.IBV_WC_REM_ACCESS_ERR]
        time.sleep(1.2)
        says = ["12 QPs of many", "and 4 more", f"The other end, {spare.silent_address}"]
        save().expect({"cause": "ack", "count": 12}, {"cause": "rkey_unknown"}, says=says)


def test_either_end_by_its_pid(link, device, save):
    def half(does_send):
        end = Device(link).endpoint()
        end.connect(dest_qpn=(yield end.qpn), **PATIENT)
        yield
        yield does_send and end.post(SEND)

    with Job(half(True), "sender") as sender, Job(half(False), "receiver") as receiver:
        qpns = sender.step(), receiver.step()
        sender.step(qpns[1])
        receiver.step(qpns[0])
        sender.step()
        saved = save()
    ends = {"qpn": qpns[0], "pid": sender.pid, "peer_qpn": qpns[1], "peer_pid": receiver.pid}
    for job in sender, receiver:
        saved.expect(ends, pid=job.pid, says=[f"receiver (pid {receiver.pid}) has no receive"])
    saved.expect(pid=os.getpid(), all_clear=True)


def test_a_link(spare, open_device, save):
    one, _ = open_device(spare).pair()
    links.ip(f"link set {spare.netdev} down")
    wait_for(one.attributes, err_cause="link_down")
    down = {"kind": "device", "dev": spare.name, "cause": "port_down", "count": 3}
    gsi = {"kind": "gsi_failed", "dev": spare.name, "qpn": 1, "count": 1}
    time.sleep(1)
    save("that_is_down").expect(down, gsi).expect(down, gsi, since_ms=500, says=["down for"])
    links.ip(f"link set {spare.netdev} up")
    save("that_has_flapped").expect(down, gsi, says=["add it again"])
