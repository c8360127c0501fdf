# SPDX-License-Identifier: GPL-2.0
"""Beyond rxe: the real hns driver on a device model, siw, and devices that tell little."""

import os
import signal
import socket
import time

import pytest
from pyverbs import enums as e

from generic.siw.common import SERVER, add_link
from harness import hip08, links, module, vendor
from harness.cm import PORT, CmId
from harness.job import Job
from harness.mishaps import MISHAPS
from harness.scene import wait_failed
from harness.shell import run
from harness.stalls import PATIENT
from harness.verbs import SEND, WRITE, Device, poll
from harness.wait import repeating


def test_hns(loaded, open_device, save):
    hns = open_device(hip08.as_chip(None))
    hns.pair()[0].move_to(e.IBV_QPS_ERR)
    requester, responder = hns.pair(**PATIENT)
    with repeating(lambda: requester.transfer(WRITE, 8)):
        save("at_work").expect(unseen=[[hip08.NAME, "loss"]])

    requester.post(SEND)
    stuck = {"kind": "qp_stuck", "cause": "no_progress", "qpn": requester.qpn}
    saved = save("stuck").expect(stuck | {"peer_qpn": responder.qpn}, says=["has no receive"])
    saved.dump(hns.link, "first")
    time.sleep(1.1)
    saved.dump(hns.link, "second").expect(files=["first.json"], says=["second dump"])
    saved.expect(stuck, files=["first.json", "second.json"])
    responder.post_recv()
    poll(requester.send_cq)

    poll(MISHAPS["rkey_key"](hns).requester.send_cq)
    save("failed").expect({"kind": "qp_failed", "cause": "access_violation", "count": 2})


def connected(is_server):
    cm_id = CmId().listen(SERVER) if is_server else CmId().resolve(SERVER)
    yield
    own = cm_id.request() if is_server else cm_id
    qpn = own.create_qp()
    own.accept() if is_server else own.connect()
    yield qpn
    yield cm_id.event()


def test_siw(bare, save):
    """The connection is older than the module, so only its cm_ids join the two QPs."""
    link = add_link()
    with Job(connected(True), "server") as passive, Job(connected(False)) as active:
        _, _, ours, theirs = passive.step(), active.step(), active.step(), passive.step()
        assert active.step() == passive.step() == ("established", 0)
        module.load()
        save("healthy").expect(unseen=[[link.name, "sends"], [link.name, "loss"]])
        os.kill(passive.pid, signal.SIGSTOP)
        ends = {"pid": active.pid, "qpn": ours, "peer_pid": passive.pid, "peer_qpn": theirs}
        save("stopped").expect({"root": "stopped", **ends})

    with socket.create_server((SERVER, PORT + 1)), Job(unanswered()) as active:
        active.step()
        time.sleep(1)
        hanging = {"kind": "cm_waiting", "cause": "peer"}
        save("unanswered").expect(hanging, pid=active.pid, says=["TCP"], never=["4791"])


def unanswered():
    cm_id = CmId().resolve(SERVER, PORT + 1)
    cm_id.create_qp()
    yield cm_id.connect()


def test_a_failure_from_before_the_module(bare, open_device, save):
    mishap = MISHAPS["no_peer"](open_device(links.add()))
    poll(mishap.requester.send_cq)
    module.load()
    save().expect({"cause": "retry_exceeded", "qpn": mishap.requester.qpn})
    module.unload()
    module.load(generic=2)
    save("that_left_no_cause").expect(says=["cannot be told from a disconnect"])


def test_status_12_that_only_the_program_sees(bare, save):
    def fail():
        device = Device(link)
        sender = device.endpoint().connect(device.endpoint(), timeout=12, retry_cnt=2)
        sender.post(SEND)
        wait_failed(sender)
        yield sender.qpn

    module.load(generic=2)
    link = links.add()
    with Job(fail()) as job:
        expected = {"kind": "qp_failed", "cause": "unknown", "qpn": job.step()}
        save().expect(expected, says=["has not been connected"])
    save("afterwards").expect(unseen=[[link.name, "failures"]])


def test_a_device_that_has_lost_its_qp_1(bare, save):
    module.load()
    link = links.add()
    run("rdma", "system", "set", "netns", "exclusive")
    try:
        links.ip("netns add away", "netns attach home 1")
        run("rdma", "dev", "set", link.name, "netns", "away")
        run("ip", "netns", "exec", "away", "rdma", "dev", "set", link.name, "netns", "home")
    finally:
        links.ip("netns delete away", "netns delete home")
        run("rdma", "system", "set", "netns", "shared")
    save().expect({"kind": "gsi_failed", "cause": "missing"}, says=["rdma_cm cannot connect"])


@pytest.mark.parametrize("age", ["younger", "older"])
def test_infiniband_without_a_global_route_and_a_qp_that_is(bare, age, save):
    """Each port of the test driver has its number as its LID."""

    def peer(qpn):
        theirs = model.open().qp().connect(port=2, dlid=1, dest_qpn=qpn)
        yield theirs.qpn

    if age == "younger":
        module.load()
    with vendor.Model().up() as model:
        ours = model.open().qp()
        with Job(peer(ours.qpn)) as job:
            ours.connect(port=1, dlid=2, dest_qpn=job.step())
            if age == "older":
                module.load()
            os.kill(job.pid, signal.SIGSTOP)
            save().expect({"root": "stopped", "qpn": ours.qpn, "peer": None, "peer_pid": job.pid})
