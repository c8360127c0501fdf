# SPDX-License-Identifier: GPL-2.0
"""How iWARP connections are made, fail and end."""

import errno
import os
import signal
import socket

import pytest

from generic.siw.common import CLIENT, CM_ACCESS, NAME, SERVER, logged, mapped, to_init
from harness import rdma
from harness.cm import PORT, CmId
from harness.history import assert_only, having
from harness.job import Job, killed_after
from harness.verbs import BUFFER_SIZE, READ, SEND, WRITE, Device
from harness.wait import wait_until


def cm_ids(pid):
    found = rdma.query("-dd", "res", "show", "cm_id", "link", f"{NAME}/1", "pid", pid)
    return [rdma.Resource(entry) for entry in found if entry["state"] != "LISTEN"]


def client():
    """Yields its QPN once it has asked, and the answer. Then it can wait, disconnect or exit."""
    cm_id = CmId().resolve(SERVER)
    qpn = cm_id.create_qp()
    cm_id.connect()
    yield qpn
    while order := (yield cm_id.event()):
        if order == "disconnect":
            cm_id.disconnect()


def server(answer):
    """Yields once it listens, its QPN once it has answered, and then each event."""
    listener = CmId().listen(SERVER)
    yield
    cm_id = listener.request()
    qpn = cm_id.create_qp()
    getattr(cm_id, answer)()
    yield qpn
    while True:
        yield listener.event()


def establish(passive, active):
    """Returns the QPNs of the client and the server."""
    passive.step()
    qpns = active.step(), passive.step()
    assert active.step() == passive.step() == ("established", 0)
    return qpns


def assert_not_connected(found, job, qpn, cause, detail, code):
    figures = {"side": "active", "src": mapped(CLIENT), "port": PORT, "errno": code}
    where = {"dev": NAME, "kind": "cm_failed", "pid": job.pid, "qpn": qpn, "peer": mapped(SERVER)}
    assert_only(found, **where, cause=cause, detail=detail, info=figures)


def test_a_clean_connection_is_no_fault(faults, kernel_log):
    with Job(server("accept")) as passive, Job(client()) as active:
        ours, theirs = establish(passive, active)
        for job, qpn, peer in (active, ours, SERVER), (passive, theirs, CLIENT):
            assert rdma.resource("qp", NAME, lqpn=qpn)["dgid"] == mapped(peer)
            (cm_id,) = cm_ids(job.pid)
            assert (cm_id["last_event"], cm_id.get("cm_wait")) == ("established", None)
        assert active.step("disconnect") == passive.step() == ("disconnected", 0)
    # Both were killed, but only after their connection had ended.
    assert faults() == logged(kernel_log) == []


def test_exiting_with_a_connection_open_is_no_fault(faults, kernel_log):
    with Job(server("accept")) as passive, Job(client()) as active:
        establish(passive, active)
        active.finish()
        assert passive.step() == ("disconnected", 0)
    assert faults() == logged(kernel_log) == []


@pytest.mark.parametrize("status", [signal.SIGKILL, 128 + signal.SIGKILL])
def test_an_exit_status_that_looks_like_a_signal_is_no_fault(faults, status):
    def exiting():
        steps = client()
        yield next(steps)
        yield next(steps)
        os._exit(status)

    with Job(server("accept")) as passive, Job(exiting()) as active:
        establish(passive, active)
        active.begin_step()
        assert passive.step() == ("disconnected", 0)
    assert faults() == []


def test_a_connect_waits_for_the_server(faults):
    with Job(server("accept")) as passive, Job(client()) as active:
        passive.step()
        active.step()
        assert [cm_id["cm_wait"] for cm_id in cm_ids(active.pid)] == ["peer"]
        wait_until(lambda: [it.get("cm_wait") for it in cm_ids(passive.pid)] == ["application"])


def test_the_server_rejects(faults, kernel_log):
    with Job(server("reject")) as passive, Job(client()) as active:
        passive.step()
        qpn = active.step()
        passive.step()
        # siw reports a reject as a reset, where other drivers say ECONNREFUSED.
        assert active.step() == ("rejected", -errno.ECONNRESET)
        assert "dgid" not in rdma.resource("qp", NAME, lqpn=qpn)

    found = faults()
    own = having(found, pid=active.pid)
    assert_not_connected(own, active, qpn, "rejected", "unknown", errno.ECONNRESET)
    figures = {"side": "passive", "src": mapped(SERVER), "port": PORT}
    words = {"kind": "cm_failed", "cause": "rejected", "detail": "by_application"}
    assert_only(having(found, pid=passive.pid), **words, peer=mapped(CLIENT), info=figures)
    assert len(found) == 2
    assert logged(kernel_log) == found


def test_nobody_listens(faults, kernel_log):
    def steps():
        cm_id = CmId().resolve(SERVER)
        qpn = cm_id.create_qp()
        # siw makes the TCP connection inside the call.
        with pytest.raises(ConnectionRefusedError):
            cm_id.connect()
        yield qpn

    job, qpn = killed_after(steps())
    found = faults()
    assert_not_connected(found, job, qpn, "connect_error", "refused", errno.ECONNREFUSED)
    assert logged(kernel_log) == found


def test_a_server_that_speaks_no_iwarp_has_not_refused(faults):
    with Job(client()) as active, socket.create_server((SERVER, PORT)) as listener:
        qpn = active.step()
        with listener.accept()[0] as accepted:
            assert accepted.recv(4096).startswith(b"MPA ID Req Frame")
        assert active.step() == ("rejected", -errno.ECONNRESET)
    assert_not_connected(faults(), active, qpn, "rejected", "unknown", errno.ECONNRESET)


@pytest.mark.parametrize(
    ("side", "number", "is_logged"),
    [
        ("active", signal.SIGKILL, True),
        ("passive", signal.SIGKILL, True),
        ("active", signal.SIGTERM, False),
    ],
)
def test_a_peer_dies_of_a_signal(faults, kernel_log, side, number, is_logged):
    with Job(server("accept"), "server") as passive, Job(client(), "client") as active:
        ours, theirs = establish(passive, active)
        victim, survivor, qpn, peer = {
            "active": (active, passive, ours, SERVER),
            "passive": (passive, active, theirs, CLIENT),
        }[side]
        os.kill(victim.pid, number)
        assert survivor.step("wait") == ("disconnected", 0)
        assert [cm_id["last_event"] for cm_id in cm_ids(survivor.pid)] == ["disconnected"]

    found = faults()
    who = {"dev": NAME, "pid": victim.pid, "comm": victim.name, "qpn": qpn, "peer": mapped(peer)}
    words = {"kind": "cm_failed", "cause": "abandoned", "detail": "killed"}
    assert_only(found, **who, **words, info={"signal": number, "side": side})
    assert logged(kernel_log) == (found if is_logged else [])


# siw raises each event for two mistakes, of which one is the peer's and one is the QP's own.
MISTAKES = {
    "write_past_the_end": ("far", "QP_ACCESS_ERR"),
    "read_with_a_bad_lkey": ("near", "QP_ACCESS_ERR"),
    "write_with_a_bad_lkey": ("near", "QP_FATAL"),
    "receive_too_short": ("far", "QP_FATAL"),
}
# The end that fails sends a TERMINATE. If that finds the other still sending, siw fails it too.
ECHOES = {
    "write_past_the_end": "QP_FATAL",
    "read_with_a_bad_lkey": "QP_REQ_ERR",
    "receive_too_short": "QP_FATAL",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_asynchronous_event_is_told_and_not_taken_for_a_cause(link, faults, mistake):
    def steps():
        device = Device(link)
        near, far = (to_init(device.endpoint(), CM_ACCESS) for _ in range(2))
        CmId().listen(SERVER).join(SERVER, near, far)
        for opcode in SEND, WRITE, READ:
            near.transfer(opcode, length=BUFFER_SIZE)
        yield {"near": (near.qpn, SERVER), "far": (far.qpn, CLIENT)}
        if mistake == "write_past_the_end":
            near.post(WRITE, va=far.mr.buf + BUFFER_SIZE - 7)
        elif mistake == "receive_too_short":
            far.post_recv(length=8)
            near.post(SEND, length=BUFFER_SIZE)
        else:
            opcode = READ if mistake.startswith("read") else WRITE
            near.post(opcode, length=BUFFER_SIZE, lkey=near.mr.lkey ^ 1)
        yield

    end, event = MISTAKES[mistake]
    with Job(steps()) as job:
        ends = job.step()
        qpn, peer = ends.pop(end)
        assert faults() == []
        job.step()
        found = wait_until(faults)
        assert rdma.resource("qp", NAME, lqpn=qpn)["err_cause"] == "unknown"
    common = {"kind": "qp_failed", "cause": "unknown", "pid": job.pid}
    assert_only(found[:1], {"event": event}, **common, qpn=qpn, peer=mapped(peer))
    if echo := found[1:]:
        assert mistake in ECHOES, found
        ((qpn, peer),) = ends.values()
        assert_only(echo, {"event": ECHOES[mistake]}, **common, qpn=qpn, peer=mapped(peer))
