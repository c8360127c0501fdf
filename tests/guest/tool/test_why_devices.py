# SPDX-License-Identifier: GPL-2.0
"""`why` beyond rxe: the real hns driver on a device model, siw, and devices that tell little."""

import os
import signal
import time

import pytest
from pyverbs import enums as e

from generic.siw.common import SERVER, add_link
from harness import hip08, links, module, tool, vendor
from harness.cm import CmId
from harness.job import Job, killed_after
from harness.mishaps import MISHAPS
from harness.refusals import CASES, refused
from harness.shell import attempt
from harness.stalls import PATIENT
from harness.tool import assert_all_well, only_finding, why
from harness.verbs import SEND, WRITE, Device, poll
from harness.wait import repeating

LOOKS = ("--interval", "1100ms")


@pytest.fixture
def hns(loaded, open_device):
    return open_device(hip08.as_chip(None))


def test_work_on_hns_that_has_not_moved(hns, tmp_path):
    requester, responder = hns.pair(**PATIENT)
    with repeating(lambda: requester.transfer(WRITE, 8)):
        assert_all_well(*LOOKS)
    requester.post(SEND)
    stuck = {"kind": "qp_stuck", "cause": "no_progress", "qpn": requester.qpn}
    assert "that QP has no receive" in only_finding(*LOOKS, **stuck, peer_qpn=responder.qpn)["text"]

    first = tool.dump(hns.link, tmp_path / "first.json")
    time.sleep(1.1)
    second = tool.dump(hns.link, tmp_path / "second.json")
    assert "it takes a second dump" in assert_all_well(first)
    only_finding(second, first, **stuck)

    responder.post_recv()
    poll(requester.send_cq)
    assert_all_well(*LOOKS)


@pytest.mark.parametrize(
    ("name", "cause"), [("no_peer", "retry_exceeded"), ("rkey_key", "access_violation")]
)
def test_a_failure_on_hns(hns, name, cause):
    mishap = MISHAPS[name](hns)
    poll(mishap.requester.send_cq)
    only_finding(kind="qp_failed", cause=cause, dev=hip08.NAME, count=len(mishap.causes))


def test_an_hns_qp_that_its_owner_moved_to_err(hns):
    hns.pair()[0].move_to(e.IBV_QPS_ERR)
    assert_all_well()


def test_a_qp_that_cannot_be_read_is_not_taken_for_healthy(hns):
    hns.pair()
    with hip08.fault("error", hip08.QUERY["qp"], count=1000):
        found = only_finding(kind="unreadable", dev=hip08.NAME)
    assert "QPs are left out" in found["text"]
    with hip08.fault("error", hip08.QUERY["qp"]):
        assert "3 QPs" in assert_all_well()


@pytest.fixture
def siw(bare):
    module.load()
    return add_link()


def connected(is_server):
    cm_id = CmId().listen(SERVER) if is_server else CmId().resolve(SERVER)
    yield
    own = cm_id.request() if is_server else cm_id
    qpn = own.create_qp()
    own.accept() if is_server else own.connect()
    yield qpn
    yield cm_id.event()


def test_a_stopped_and_then_killed_peer_on_siw(siw):
    with Job(connected(True), "server") as passive, Job(connected(False)) as active:
        _, _, ours, theirs = passive.step(), active.step(), active.step(), passive.step()
        assert active.step() == passive.step() == ("established", 0)
        assert "no stuck send can be seen on siw0" in assert_all_well()

        os.kill(passive.pid, signal.SIGSTOP)
        ends = {"pid": active.pid, "qpn": ours, "peer_pid": passive.pid, "peer_qpn": theirs}
        only_finding(root="stopped", **ends)
        passive.kill()
        only_finding(root="killed", pid=passive.pid, detail="killed")


def test_nobody_listens_and_memlock_on_siw(siw):
    def unheard():
        with pytest.raises(ConnectionRefusedError):
            list(connected(False))
        yield

    def limited():
        yield from refused(CASES["memlock"](Device(siw)))

    (active, _), (job, _) = killed_after(unheard()), killed_after(limited())
    assert only_finding("--pid", active.pid)["detail"] == "refused"
    assert only_finding("--pid", job.pid)["detail"] == "memlock"


def test_what_the_parameters_hide_is_said(bare, open_device):
    module.load(generic=0, history=0)
    links.add()
    open_device(links.add_siw(address=links.SECOND_ADDRESS)).endpoint()
    line = assert_all_well()
    assert "history=0" in line
    assert "has left siw0 alone" in line
    tool.assert_refused(attempt("rdma-dfx", "faults"), "history=0")
    assert not tool.CLOSED.exists()


def test_a_failure_from_before_the_module(bare, open_device):
    mishap = MISHAPS["no_peer"](open_device(links.add()))
    poll(mishap.requester.send_cq)
    module.load()
    assert [(it["cause"], it["qpn"]) for it in why()] == [("retry_exceeded", mishap.requester.qpn)]


def test_infiniband_without_a_global_route_is_joined_by_lid(loaded):
    """Each port of the test driver has its number as its LID."""

    def peer(qpn):
        theirs = model.open().qp().connect(port=2, dlid=1, dest_qpn=qpn)
        yield theirs.qpn

    with vendor.Model().up() as model:
        ours = model.open().qp()
        with Job(peer(ours.qpn)) as job:
            ours.connect(port=1, dlid=2, dest_qpn=job.step())
            assert_all_well()
            os.kill(job.pid, signal.SIGSTOP)
            only_finding(root="stopped", qpn=ours.qpn, peer=None, peer_pid=job.pid)
