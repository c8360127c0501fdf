# SPDX-License-Identifier: GPL-2.0
"""Binds that fail, full backlogs, and two listeners that connect to each other at once."""

import contextlib
import errno
import socket
import time

import pytest

from harness import history, links
from harness.cm import MPA_REQUEST, PORT, UDP, CmId
from harness.history import assert_only, having
from harness.job import Job, enter, killed_after
from harness.shell import attempt
from harness.silence import silence
from harness.wait import wait_until

NEAR, FAR = links.NEAR, links.FAR
NOWHERE, WILDCARD = "203.0.113.9", "0.0.0.0"


@pytest.fixture(params=["roce", "iwarp"])
def ends(request, link_pair, faults):
    """The links of two processes."""
    if request.param == "roce":
        return link_pair
    return (links.existing.get("siw1") or links.add_siw("siw1", links.SECOND_ADDRESS),) * 2


def logged(kernel_log):
    return [it for it in history.logged(kernel_log) if it["comm"] != history.MARKER]


def refusal(call):
    with pytest.raises(OSError, match=r"bind_addr|listen|resolve_addr") as error:
        call()
    return error.value.errno


def test_a_server_at_an_address_that_no_link_has(faults, kernel_log):
    assert attempt("rping", "-s", "-a", NOWHERE, "-p", PORT).returncode != 0
    figures = {"errno": errno.EADDRNOTAVAIL, "src": f"::ffff:{NOWHERE}", "port": PORT}
    words = {"kind": "cm_failed", "cause": "bind", "detail": "no_address"}
    assert [assert_only(faults(), figures, **words, comm="rping")] == logged(kernel_log)


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        (NEAR.address, NEAR.address, errno.EADDRINUSE),
        # rdma_cm answers these as it does an address that nobody has.
        (WILDCARD, NEAR.address, errno.EADDRNOTAVAIL),
        (NEAR.address, WILDCARD, errno.EADDRNOTAVAIL),
        ("::", "::", errno.EADDRNOTAVAIL),
    ],
)
def test_a_port_that_is_in_use(faults, first, second, code):
    def steps():
        CmId().listen(first)
        yield refusal(lambda: CmId().bind(second))

    job, found = killed_after(steps())
    assert found == code
    assert_only(faults(), {"errno": code, "port": PORT}, pid=job.pid, cause="bind", detail="in_use")


@pytest.mark.parametrize("ends", ["iwarp"], indirect=True)
@pytest.mark.parametrize("is_wildcard", [False, True])
def test_a_port_that_tcp_has_fails_only_the_listen(ends, faults, is_wildcard):
    address = ends[0].address

    def steps():
        with socket.create_server((address, PORT + 9)):
            yield refusal(lambda: CmId().listen(WILDCARD if is_wildcard else address, PORT + 9))

    job, _ = killed_after(steps())
    assert_only(faults(), {"port": PORT + 9}, pid=job.pid, cause="bind", detail="in_use")


def test_a_link_without_rdma_is_a_fault_only_for_a_server(faults):
    """libfabric binds to port 0 of every address, to find those that have a device."""

    def steps():
        yield [refusal(lambda at=port: CmId().bind(NOWHERE, at)) for port in (0, PORT)]

    links.ip("link add plain up type dummy", f"address add {NOWHERE}/24 dev plain")
    try:
        _, codes = killed_after(steps())
    finally:
        links.ip("link delete plain")
    assert codes == [errno.ENODEV] * 2
    assert_only(faults(), {"port": PORT}, cause="bind", detail="no_device")


def test_a_client_at_an_address_that_no_link_has(faults):
    def steps():
        refusal(lambda: CmId().bind(NOWHERE, 0))
        yield refusal(lambda: CmId().resolve_addr(FAR.address, source=NOWHERE))

    killed_after(steps())
    found = [(it["cause"], it["detail"]) for it in faults()]
    assert found == [("bind", "no_address"), ("addr_error", "no_address")]


def deaf_server(link, address, backlog, **space):
    enter(link)
    CmId(**space).listen(address, backlog=backlog)
    yield


def clients(address, count, **space):
    cm_ids = [CmId(**space).resolve(address) for _ in range(count)]
    qpns = [cm_id.create_qp() for cm_id in cm_ids]
    for cm_id in cm_ids:
        cm_id.connect()
        # iWARP has a second queue, which only a burst fills.
        time.sleep(0.1)
    yield qpns


@pytest.mark.parametrize("is_wildcard", [False, True])
def test_a_full_backlog(ends, faults, kernel_log, is_wildcard):
    near, far = ends
    # The server goes first, or siw would keep each client for its 10 s of patience.
    with (
        Job(clients(far.address, 2)) as early,
        Job(clients(far.address, 1)) as late,
        Job(deaf_server(far, WILDCARD if is_wildcard else far.address, 2)) as server,
    ):
        server.step()
        early.step()
        assert faults() == []
        (qpn,) = late.step()
        fault, *_ = wait_until(lambda: having(faults(), pid=server.pid), deadline=10)
    words = {"kind": "cm_failed", "cause": "rejected", "detail": "backlog", "dev": far.name}
    peer = {"peer": f"::ffff:{near.address}", "peer_qpn": None if near == far else qpn}
    assert_only([fault], {"side": "passive", "port": PORT}, **words, **peer)
    wait_until(lambda: logged(kernel_log), lambda lines: fault in lines)


@pytest.mark.parametrize("ends", ["iwarp"], indirect=True)
def test_each_request_of_a_burst_that_iwarp_turns_away_is_told(ends, faults):
    """These overtake iw_cm's worker, so that some never reach rdma_cm."""
    address, count = ends[0].address, 8
    with Job(deaf_server(ends[0], address, 1)) as server, contextlib.ExitStack() as stack:
        server.step()
        sockets = []
        for _ in range(count):
            sockets.append(stack.enter_context(socket.create_connection((address, PORT))))
            time.sleep(0.02)
        for each in sockets:
            each.send(MPA_REQUEST)
        found = wait_until(faults, lambda found: len(found) >= count - 1, deadline=10)
    assert [(it["detail"], it["info"]["port"]) for it in found] == [("backlog", PORT)] * (count - 1)


def test_a_datagram_service_with_a_full_backlog(faults):
    with Job(deaf_server(FAR, FAR.address, 1, space=UDP)) as server:
        server.step()
        with Job(clients(FAR.address, 2, space=UDP)) as active:
            active.step()
            found = wait_until(lambda: having(faults(), pid=server.pid), deadline=10)
    assert_only(found, detail="backlog")


def party(link, port, peer, peer_port):
    """Listens, and then takes one order at a time."""
    enter(link)
    listener = CmId().listen(link.address, port)
    order = yield
    while order:
        answer = None
        if order == "connect":
            own = CmId().resolve(peer.address, peer_port)
            own.create_qp()
            own.connect()
        elif order == "hear":
            answer, _ = own.event()
        elif order == "withdraw":
            own.destroy()
        elif order == "receive":
            request = listener.request()
            request.create_qp()
        else:
            getattr(request, order)()
        order = yield answer


@contextlib.contextmanager
def playing(ends, script):
    """Gives the processes `a` and `b` their orders. They exit by themselves."""
    near, far = ends
    with (
        Job(party(near, PORT + 1, far, PORT + 2), "a") as a,
        Job(party(far, PORT + 2, near, PORT + 1), "b") as b,
    ):
        a.step(), b.step()
        for name, order, *expected in map(str.split, script.split(",")):
            answer = {"a": a, "b": b}[name].step(order)
            assert [answer] == (expected or [None]), (name, order)
        yield
        a.finish(), b.finish()


BOTH_ASK = "a connect, b connect, a receive, b receive"
A_IS_ACCEPTED, B_IS_REJECTED = "b accept, a hear established", "a reject, b hear rejected"
CROSSINGS = {
    "reject_first": f"{BOTH_ASK}, {B_IS_REJECTED}, {A_IS_ACCEPTED}",
    "accept_first": f"{BOTH_ASK}, {A_IS_ACCEPTED}, {B_IS_REJECTED}",
}


def words(found):
    return sorted((it["comm"], it["info"]["side"], it["cause"], it["detail"]) for it in found)


@pytest.mark.parametrize("order", CROSSINGS)
def test_both_connect_and_one_connection_is_made(link, ends, kernel_log, order):
    with silence(link, kernel_log) as found, playing(ends, CROSSINGS[order]):
        wait_until(lambda: history.text().count("cause=rejected") == 2)
    sides = [("a", "passive"), ("b", "active")]
    assert words(having(found, cause="rejected")) == [
        (*side, "rejected", "simultaneous") for side in sides
    ]


def test_the_end_that_accepts_withdraws_its_own_request(link_pair, faults, kernel_log):
    """libfabric's RxM does so, which reaches the other end as a reject."""
    excused = ("a", "passive", "rejected", "simultaneous")
    with playing(link_pair, f"{BOTH_ASK}, b withdraw, {A_IS_ACCEPTED}"):
        # A request that had waited for a second is a fault of b's too, which may come first.
        wait_until(faults, lambda found: excused in words(found))
    assert logged(kernel_log) == []


def test_both_connect_and_both_reject(ends, faults, kernel_log):
    with playing(ends, f"{BOTH_ASK}, {B_IS_REJECTED}, b reject, a hear rejected"):
        found = wait_until(faults, lambda found: len(found) == 4)
    assert "simultaneous" not in [it["detail"] for it in found]
    assert logged(kernel_log) == found


def test_a_listener_whose_request_is_rejected_with_no_other_under_way(link_pair, faults):
    with playing(link_pair, f"b connect, a receive, {B_IS_REJECTED}"):
        found = wait_until(faults, lambda found: len(found) == 2)
    assert [it["detail"] for it in found] == ["by_application"] * 2


def test_a_connection_excuses_no_later_request(link_pair, faults):
    script = f"{CROSSINGS['accept_first']}, b connect, a receive, {B_IS_REJECTED}"
    with playing(link_pair, script):
        found = wait_until(faults, lambda found: len(found) == 4)
    assert sorted(it["detail"] for it in found) == ["by_application"] * 2 + ["simultaneous"] * 2
