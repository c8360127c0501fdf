# SPDX-License-Identifier: GPL-2.0
"""Connections that rdma_cm does not make, seen from both sides."""

import errno
import time

import pytest
from pyverbs import enums as e

from harness import history, links, nvme, rdma, reference
from harness.cm import PORT, UDP, CmId
from harness.connecting import client, server
from harness.history import assert_only, having
from harness.job import Job, killed_after
from harness.shell import AS_NOBODY, run
from harness.wait import wait_for, wait_until

NEAR, FAR = links.NEAR, links.FAR


def mapped(link):
    return f"::ffff:{link.address}"


def qp(link, qpn):
    return rdma.resource("qp", link.name, lqpn=qpn)


def cm_ids(link, job):
    found = rdma.query("-dd", "res", "show", "cm_id", "link", f"{link.name}/1", "pid", job.pid)
    return [rdma.Resource(entry) for entry in found if entry["state"] != "LISTEN"]


def assert_active(found, job, qpn, cause, detail, **figures):
    figures |= {"side": "active", "src": mapped(NEAR), "port": PORT}
    where = {"dev": NEAR.name, "kind": "cm_failed", "qpn": qpn, "peer": mapped(FAR)}
    mine = having(found, pid=job.pid)
    return assert_only(mine, **where, cause=cause, detail=detail, info=figures)


def assert_passive(found, pid, cause, detail, address=FAR.address, **more):
    figures = {"side": "passive", "src": f"::ffff:{address}", "port": PORT}
    where = {"kind": "cm_failed", "pid": pid, "peer": mapped(NEAR)}
    theirs = having(found, dev=FAR.name)
    assert_only(theirs, **where, **more, cause=cause, detail=detail, info=figures)


def test_a_clean_connection_is_no_fault_and_its_end_is_no_reject(faults, kernel_log):
    with Job(server("accept")) as passive, Job(client()) as active:
        passive.step()
        ours, theirs = active.step(), passive.step()
        assert active.step() == passive.step() == ("established", 0)
        for link, job, event in (NEAR, active, "connect_response"), (FAR, passive, "established"):
            (cm_id,) = cm_ids(link, job)
            assert (cm_id["last_event"], cm_id.get("cm_wait")) == (event, None)
        assert qp(NEAR, ours).get("err_detail") is None

        active.begin_step()
        assert passive.step() == active.end_step() == ("disconnected", 0)
        for link, qpn in (NEAR, ours), (FAR, theirs):
            assert qp(link, qpn).pick("err_cause", "err_detail") == ("modify", "cm_disconnected")
    assert faults() == history.logged(kernel_log) == []


def test_the_server_rejects(faults, kernel_log):
    before = rdma.counters(NEAR.name)
    with Job(server("reject")) as passive, Job(client()) as active:
        passive.step()
        qpn = active.step()
        passive.step()
        assert active.step() == ("rejected", 28)
        assert qp(NEAR, qpn).pick("err_cause", "err_detail") == ("modify", "cm_rejected")

    found = faults()
    assert_active(found, active, qpn, "rejected", "by_application", status=28)
    assert_passive(found, passive.pid, "rejected", "by_application")
    assert history.logged(kernel_log) == found
    assert rdma.counters(NEAR.name)["cm_failures"] == before["cm_failures"] + 1


def test_nobody_listens(faults):
    with Job(client()) as active:
        qpn = active.step()
        assert active.step() == ("rejected", 8)
    found = faults()
    assert_active(found, active, qpn, "rejected", "no_listener", status=8)
    assert_passive(found, None, "rejected", "no_listener", peer_qpn=qpn)


def test_the_server_listens_at_another_address(faults):
    """The client cannot tell this from a reject, so the server's side has to."""
    with (
        FAR.alias("198.51.100.8") as other,
        Job(server("accept", address=other.address)) as passive,
        Job(client()) as active,
    ):
        passive.step()
        qpn = active.step()
        assert active.step() == ("rejected", 28)
    assert_passive(faults(), None, "rejected", "no_listener", peer_qpn=qpn)


@pytest.mark.parametrize(
    ("answer", "detail"), [(None, "no_listener"), ("reject", "by_application")]
)
def test_a_datagram_service_that_is_not_there(faults, answer, detail):
    with Job(server(answer, UDP)) as passive, Job(client(UDP)) as active:
        if answer:
            passive.step()
            passive.begin_step()
        qpn = active.step()
        assert active.step()[0] == "unreachable"
    assert_active(faults(), active, qpn, "unreachable", detail)


@pytest.mark.stock_report
def test_a_kernel_server_that_rejects_has_listened(link, faults, tmp_path):
    def steps():
        cm_id = CmId().resolve(link.address, 4420)
        cm_id.create_qp()
        # It is no request of NVMe's.
        cm_id.connect(private_bytes=32)
        yield cm_id.expect("rejected")

    with nvme.target(link, tmp_path):
        job, _ = killed_after(steps())
    found = [(it["pid"], it["comm"], it["detail"]) for it in faults()]
    assert found == [(None, "nvmet_rdma", "by_application"), (job.pid, "job", "by_application")]


def test_a_qpn_that_is_connected_already(faults):
    def steps():
        first = CmId().resolve(FAR.address)
        qpn = first.create_qp()
        first.connect()
        yield qpn
        first.expect("established")
        second = CmId().resolve(FAR.address)
        second.connect(qpn=qpn)
        yield second.expect("rejected")

    with Job(server("accept")) as passive, Job(steps()) as active:
        passive.step()
        qpn = active.step()
        passive.step()
        assert active.step() == 10
    found = faults()
    assert_active(found, active, qpn, "rejected", "stale_connection")
    assert len(found) == 1


def test_a_firewall_eats_the_request(faults):
    with NEAR.netem("loss", "0%"), Job(client()) as active:
        run("ping", "-c1", FAR.address)
        run("tc", "qdisc", "change", "dev", NEAR.netdev, "root", "netem", "loss", "100%")
        began = time.monotonic()
        qpn = active.step()
        (cm_id,) = wait_until(lambda: cm_ids(NEAR, active), lambda ids: ids[0]["state_ms"] > 1200)
        assert cm_id.pick("last_event", "cm_wait") == ("route_resolved", "peer")
        assert cm_id["state_ms"] <= (time.monotonic() - began) * 1000 + 200
        assert set(cm_id) == set(reference.attributes("cm_id"))
        assert "drv_" not in run(*AS_NOBODY, "rdma", "-dd", "res", "show", "cm_id")
        active.kill()
        # rdma_cm may close its part a moment after the process has gone.
        found = wait_until(faults)
    fault = assert_active(found, active, qpn, "abandoned", "no_answer")
    assert fault["info"]["waited_ms"] > 1200


def test_the_client_gives_up_on_a_server_that_never_accepts(faults):
    with Job(server(None)) as passive, Job(client()) as active:
        passive.step()
        active.step()
        passive.step()
        wait_for(
            lambda: cm_ids(FAR, passive)[0], last_event="connect_request", cm_wait="application"
        )
        active.kill()
        # The server itself is told nothing, as it has not accepted.
        found = wait_until(faults, lambda found: having(found, pid=passive.pid))
    assert_passive(found, passive.pid, "rejected", "timeout")


def test_a_server_is_killed_before_it_accepts(faults):
    with Job(server(None)) as passive, Job(client()) as active:
        passive.step()
        active.step()
        passive.step()
        time.sleep(1.2)
        passive.kill()
        assert active.step()[0] == "rejected"
    assert_passive(faults(), passive.pid, "abandoned", "not_accepted")


def failing(call):
    try:
        call()
    except OSError as error:
        return error.errno
    return None


def test_an_address_without_a_route(faults):
    def steps():
        yield failing(lambda: CmId().resolve_addr("203.0.113.9"))

    job, code = killed_after(steps())
    assert code == errno.ENETUNREACH
    words = {"cause": "addr_error", "detail": "no_route", "peer": "::ffff:203.0.113.9"}
    assert_only(faults(), dev=None, pid=job.pid, **words, info={"errno": code, "port": PORT})


def address_error(address):
    cm_id = CmId()
    cm_id.resolve_addr(address, timeout_ms=500)
    yield cm_id.expect("addr_error")


def test_an_address_that_nobody_has(faults):
    job, status = killed_after(address_error("198.51.100.77"))
    assert status == -errno.ETIMEDOUT
    assert_only(faults(), pid=job.pid, cause="addr_error", detail="timeout")


def test_an_address_behind_a_link_without_rdma(faults):
    links.ip("link add plain up type dummy", "address add 203.0.113.1/24 dev plain")
    try:
        job, status = killed_after(address_error("203.0.113.9"))
    finally:
        links.ip("link delete plain")
    assert status == -errno.ENODEV
    assert_only(faults(), dev=None, pid=job.pid, cause="addr_error", detail="no_device")


def test_a_route_on_a_link_that_is_too_narrow(faults):
    def steps():
        yield failing(lambda: CmId().resolve(spare.silent_address))

    spare = links.add("rxe1", links.SECOND_ADDRESS)
    try:
        links.ip(f"link set {spare.netdev} mtu 200")
        spare.gid_index()
        job, code = killed_after(steps())
        found = faults()
    finally:
        spare.delete()
    assert code == errno.EINVAL
    assert_only(found, dev="rxe1", pid=job.pid, cause="route_error", info={"errno": code})


def test_a_connect_with_too_much_private_data_is_one_fault(faults):
    def steps():
        cm_id = CmId().resolve(FAR.address)
        yield cm_id.create_qp(), failing(lambda: cm_id.connect(private_bytes=100))
        time.sleep(1.2)
        yield

    with Job(steps()) as job:
        qpn, code = job.step()
        job.step()
    assert_active(faults(), job, qpn, "connect_error", "unknown", errno=code)


def test_a_connection_says_nothing_of_a_qp_that_is_not_its_own(faults, open_device):
    def steps():
        cm_id = CmId().resolve(FAR.address)
        cm_id.connect(qpn=bystander.qpn)
        yield cm_id.expect("rejected")

    bystander = open_device(NEAR).endpoint().connect()
    killed_after(steps())
    bystander.move_to(e.IBV_QPS_ERR)
    shown = bystander.attributes()
    assert (shown["err_cause"], shown.get("err_detail")) == ("modify", None)
