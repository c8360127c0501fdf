# SPDX-License-Identifier: GPL-2.0
"""What a kernel without the module shows. Each case's name begins with `stock`."""

import os

import pytest

from harness import guest, hip08, links, module, stock
from harness.links import FAR, NEAR
from harness.verbs import SEND, WRITE, Device, connect
from harness.wait import repeating, wait_until

NOT_LOADED = {"says": ["module is not loaded"]}


@pytest.fixture
def scene():
    """New devices, since their counters' totals and their first QPNs matter."""
    guest.clear()
    with stock.scene(wired=True) as made:
        yield made


def stuck(endpoint, cause, **more):
    where = {"dev": endpoint.device.link.name, "qpn": endpoint.qpn}
    return {"kind": "qp_stuck", "cause": cause, **where, **more}


def test_stock_idle_ends(scene, case):
    """Two of them were given first PSNs that differ."""
    connect(scene.endpoint(scene.lone), scene.endpoint(scene.lone), psn=5, rq_psn=0)
    scene.wired_pair()[0].transfer(WRITE, 4)
    case().bundle().expect(**NOT_LOADED, never=["stuck:"], unseen=[("rxe0", "sends")])


def test_stock_a_disconnect(scene, case):
    with stock.disconnected(scene.lone):
        saved = case().dump(scene.lone, "qps").bundle()
    saved.expect(**NOT_LOADED).expect(files=["qps.json"], says=["from a disconnect"])


def test_stock_busy_qps(scene, case):
    requester, _ = scene.wired_pair()
    scene.harm(NEAR.netem("delay", "100ms"))
    with repeating(lambda: requester.transfer(WRITE, 4)):
        saved = case().dump(NEAR, "near1").dump(FAR, "far1").hosts(FAR, NEAR)
        saved.dump(NEAR, "near2").dump(FAR, "far2")
    saved.expect().expect(files=["near1.json", "near2.json", "far1.json", "far2.json"])


def test_stock_traffic_between_two_bundles(scene, case):
    requester, _ = scene.wired_pair()
    saved = case().hosts(FAR)
    requester.transfer(WRITE, 4)
    saved.hosts(NEAR).expect(never=["may be stuck"])


def test_stock_no_receive_on_another_host(scene, case):
    requester, _ = scene.wired_pair()
    stock.without_receive(requester)
    saved = case().dump(NEAR, "near1").dump(FAR, "far1").hosts(FAR, NEAR)
    saved.expect(stuck(requester, "rnr", root="no_receive", peer_host="host_rxe_far"))
    saved.expect(stuck(requester, "rnr", peer_host=None), files=["rxe_near.tar.gz"])
    saved.expect(files=["near1.json", "far1.json"], says=["second look"])


@pytest.mark.parametrize(("timeout", "cause"), [(14, "ack"), (0, "no_progress")])
def test_stock_a_cut_path(scene, case, timeout, cause):
    requester, _ = scene.wired_pair(timeout=timeout)
    requester.transfer(WRITE)
    scene.harm(NEAR.netem("loss", "100%"))
    requester.post(WRITE, 2)
    case().bundle().expect(stuck(requester, cause, peer_pid=os.getpid()), says=["2 packets"])


def test_stock_resends_of_one_of_several_qps(scene, case):
    scene.facing_silence()
    scene.facing_silence(**stock.RESENDING).post(WRITE)
    stock.until_counted(scene.lone, "completer_retry_err")
    case().bundle().expect({"kind": "device_errors", "cause": "ack", "dev": "rxe0"})


def test_stock_a_slow_receiver(scene, case):
    requester, responder = scene.pair(min_rnr_timer=20)
    requester.post(SEND, 30)
    with stock.slow_receiver(responder):
        saved = case().bundle("1500ms")
    saved.expect({"kind": "device_errors", "cause": "rnr", "dev": "rxe0"})


def test_stock_a_failed_qp(scene, case):
    requester, responder = scene.pair()
    saved = case().dump(scene.lone, "before")
    requester.post(WRITE, rkey=0xBAD00)
    stock.until_failed(requester), stock.until_failed(responder)
    saved.dump(scene.lone, "after").bundle()
    failed = {"kind": "qp_failed", "cause": "unknown", "count": 2}
    for files in ["host.tar.gz"], ["after.json"], ["after.json", "before.json"]:
        saved.expect(failed, files=files)
    saved.expect(files=["before.json"])


def test_stock_a_stopped_peer(scene, case):
    with stock.stopped_peer(scene.device(scene.lone)) as (ours, job):
        ours.post_recv()
        waiting = {"kind": "qp_waiting", "cause": "peer_stopped", "peer_pid": job.pid}
        case().bundle().expect(waiting | {"root": "stopped"})


def test_stock_and_a_host_with_the_module(scene, case):
    one, other = scene.wired_pair()
    stock.without_receive(one)
    stock.without_receive(other)
    saved = case().hosts(NEAR)
    module.load()
    # The module has not seen this QP begin to wait, so its clock for that starts now.
    wait_until(other.attributes, lambda qp: qp.get("idle_ms", 0) > 1100)
    found = {"kind": "qp_stuck", "cause": "rnr", "count": 2}
    saved.hosts(FAR).expect(found, says=["on host_rxe_near: the rdma_dfx module is not loaded"])


def test_stock_hns_retries(case):
    guest.clear()
    with Device(hip08.up("hip09")) as device:
        refused, _ = device.pair(rnr_retry=6, min_rnr_timer=0)
        refused.post(SEND)
        case().bundle().expect(stuck(refused, "rnr", root="no_receive"))
    links.delete_all()
