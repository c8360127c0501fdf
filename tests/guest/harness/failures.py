# SPDX-License-Identifier: GPL-2.0
"""The ways to make a QP fail.

Each takes a Scene, checks that the failure has happened, and returns the Outcome that the module
must report.
"""

import contextlib
from functools import partial

from pyverbs import enums as e
from pyverbs.mr import MW, MWBind, MWBindInfo
from pyverbs.wr import SendWR

from harness import buffers, links, roce, stalls
from harness.scene import assert_completes, wait_failed
from harness.stalls import wait_count
from harness.verbs import (
    ATOMIC,
    BUFFER_SIZE,
    FULL_ACCESS,
    RC,
    READ,
    REMOTE_ACCESS,
    SEND,
    UC,
    UD,
    WRITE,
)
from harness.verdict import HEALTHY, Outcome, failed, receive
from harness.wait import wait_until

FLUSHED = e.IBV_WC_WR_FLUSH_ERR
RIGHTS = {
    WRITE: e.IBV_ACCESS_REMOTE_WRITE,
    READ: e.IBV_ACCESS_REMOTE_READ,
    ATOMIC: e.IBV_ACCESS_REMOTE_ATOMIC,
}
REFUSALS = {
    "remote_access": e.IBV_WC_REM_ACCESS_ERR,
    "remote_invalid_request": e.IBV_WC_REM_INV_REQ_ERR,
    "remote_operation": e.IBV_WC_REM_OP_ERR,
}
BAD_KEY = 0xFFFFFFFF


def _not_carried_out(requester, responder, detail, request):
    assert_completes(requester.send_cq, FLUSHED)
    wait_failed(requester)
    return Outcome({requester: failed("local_operation", detail, **request), responder: HEALTHY})


def _refused(requester, cause, request, verdict):
    assert_completes(requester.send_cq, REFUSALS[cause])
    wait_failed(requester, requester.peer)
    return Outcome({requester: failed(cause, **request), requester.peer: verdict})


def _retries_exceeded(requester, detail, request):
    assert_completes(requester.send_cq, e.IBV_WC_RETRY_EXC_ERR)
    wait_failed(requester)
    return failed("retry_exceeded", detail, **request)


def owner_asks(scene):
    one, other = scene.pair(scene.choose(RC, UC, UD))
    one.move_to(e.IBV_QPS_ERR)
    return Outcome({one: failed("modify", wr_opcode=None), other: HEALTHY})


def timeout_during_rnr_wait(scene, timeout=16, retry_cnt=0):
    """The peer asks for a pause of 655 ms, and the ACK timer runs on meanwhile."""
    requester, responder = scene.pair(retry_cnt=retry_cnt, rnr_retry=7, min_rnr_timer=0)
    requester.adjust(timeout=timeout)
    request = scene.post(requester, SEND, scene.between(8, 256))
    verdict = _retries_exceeded(requester, "peer_not_ready", request)
    wait_count(requester, rnr_naks_rcvd=retry_cnt + 1)
    return Outcome({requester: verdict, responder: HEALTHY})


def sequence_nak_after_rnr(scene):
    """The peer has no receive for the first packet, so it takes the second as out of sequence."""
    requester, responder = scene.pair(**stalls.PATIENT | {"retry_cnt": 0})
    request = scene.post(requester, SEND, scene.between(1025, 3000))
    verdict = _retries_exceeded(requester, "peer_not_ready", request)
    wait_count(requester, rnr_naks_rcvd=1, seq_naks_rcvd=1)
    return Outcome({requester: verdict, responder: HEALTHY})


def read_response_lost(scene):
    """The peer answers, but the first of two responses is lost. No detail describes that."""
    requester = scene.facing_silence(psn=5, retry_cnt=0, max_rd_atomic=2)
    request = scene.post(requester, READ, 8)
    requester.post(READ)
    wait_count(requester, tx_pkts=2)
    response = roce.aeth(roce.ACK) + bytes(8)
    roce.inject(scene.lone, roce.RC_READ_RESPONSE_ONLY, requester.qpn, 6, response)
    return Outcome({requester: _retries_exceeded(requester, None, request)})


def address_added_again(scene):
    here = scene.harm(scene.near.alias("198.51.100.7"))
    requester, responder = scene.pair(scene.choose(RC, UC, UD), links=(here, scene.far))
    index = requester.device.gid_index
    links.ip(here.address_command("delete"), here.address_command("add"))
    # The QP holds on to the old slot, so the address comes back in another.
    wait_until(lambda: here.gid_index() != index)
    return _not_carried_out(requester, responder, "sgid_removed", scene.post(requester, SEND, 8))


def path_mtu_over_the_links(scene):
    requester, responder = scene.wired_pair(scene.choose(RC, UC), mtu=e.IBV_MTU_4096, longest=1024)
    request = scene.post(requester, scene.choose(WRITE, SEND), scene.between(1460, BUFFER_SIZE))
    return _not_carried_out(requester, responder, "exceeds_link_mtu", request)


@contextlib.contextmanager
def _ip_entry(kind, entry):
    links.ip(f"{kind} add {entry}")
    try:
        yield
    finally:
        links.ip(f"{kind} delete {entry}")


def route_withdrawn(scene):
    """This needs IPv6, since IPv4 takes a destination without a route to be on the link."""
    here, peer = scene.harm(scene.lone.alias("2001:db8:7::1")), "2001:db8:7::99"
    scene.harm(_ip_entry("neighbour", f"{peer} lladdr {links.SILENT_MAC} dev {here.netdev}"))
    requester = scene.endpoint(here).connect(address=peer, **scene.path())
    # This one stays unanswered, so the request at fault is not the oldest.
    requester.post(SEND)
    wait_count(requester, tx_pkts=1)
    scene.harm(_ip_entry("route", f"unreachable {peer}/128"))
    request = scene.post(requester, WRITE)
    assert_completes(requester.send_cq, FLUSHED, FLUSHED)
    wait_failed(requester)
    return Outcome({requester: failed("local_operation", "no_route", **request)})


def qdisc_full(scene):
    # The path MTU may be over the link's, but this packet is not.
    mtu = scene.choose(e.IBV_MTU_4096, e.IBV_MTU_1024)
    requester, responder = scene.wired_pair(scene.choose(RC, UC), mtu=mtu, longest=1024)
    scene.harm(scene.near.netem("limit", 0))
    request = scene.post(requester, scene.choose(WRITE, SEND), 1440 - scene.between(0, 1400))
    return _not_carried_out(requester, responder, "tx_refused", request)


def bind_without_the_right(scene):
    requester, responder = scene.pair()
    device, mr, wr_id = requester.device, requester.mr, scene.wr_id()
    window = device.keep(MW(device.pd, e.IBV_MW_TYPE_1))
    info = MWBindInfo(mr, mr.buf, 64, e.IBV_ACCESS_REMOTE_READ)
    requester.qp.bind_mw(window, MWBind(info, e.IBV_SEND_SIGNALED, wr_id))
    request = {"wr_opcode": "BIND_MW", "wr_id": wr_id}
    return _not_carried_out(requester, responder, "bad_bind", request)


def invalidate_of_a_bad_key(scene):
    requester, responder = scene.pair()
    # Only a fast-registration MR can be invalidated, so the key of a plain one is bad too.
    rkey = scene.choose(BAD_KEY, requester.mr.rkey)
    request = scene.post(requester, e.IBV_WR_LOCAL_INV, 0, rkey=rkey)
    del request["wr_len"]
    return _not_carried_out(requester, responder, "bad_invalidate", request)


def read_on_uc(scene):
    requester, responder = scene.pair(UC)
    return _not_carried_out(requester, responder, None, scene.post(requester, READ))


def bad_rkey(scene, flaw, opcode=None):
    requester, responder = scene.pair()
    device, opcode = responder.device, scene.choose(*RIGHTS) if opcode is None else opcode
    make, cause, detail = {
        "unknown": (device.mr, "rkey_unknown", None),
        "range": (device.mr, "rkey_range", None),
        "rights": (lambda: device.mr(access=FULL_ACCESS & ~RIGHTS[opcode]), "rkey_rights", None),
        "other_pd": (lambda: device.mr(pd=device.other_pd()), "rkey_unknown", "other_pd"),
        "page_fault": (lambda: scene.on_demand_mr(device), "rkey_rights", "page_fault"),
    }[flaw]
    mr = make()
    rkey, va = mr.rkey ^ (flaw == "unknown"), mr.buf + BUFFER_SIZE * (flaw == "range")
    request = scene.post(requester, opcode, rkey=rkey, va=va)
    verdict = failed(cause, detail, err_rkey=rkey, err_va=va, err_len=request["wr_len"])
    return _refused(requester, "remote_access", request, verdict)


def path_mtus_differ(scene, ours, theirs):
    requester, responder = scene.pair(longest=256, mtu=ours, theirs={"mtu": theirs})
    responder.post_recv()
    request = scene.post(requester, scene.choose(SEND, WRITE), scene.between(1000, 3000))
    return _refused(requester, "remote_invalid_request", request, failed("length", "mtu_mismatch"))


def receive_too_short(scene, srq=None):
    requester, responder = scene.pair(srq=srq)
    room, wr_id = scene.choose(1500, scene.between(1, 3000)), scene.wr_id()
    responder.post_recv(length=room, wr_id=wr_id)
    request = scene.post(requester, SEND, room + scene.between(1, 2000))
    verdict = failed("length", "recv_too_short", **receive(room, wr_id))
    return _refused(requester, "remote_operation", request, verdict)


def _invalid(requester, request, detail):
    return _refused(requester, "remote_invalid_request", request, failed("invalid_request", detail))


def qp_without_the_right(scene, opcode=None):
    opcode = scene.choose(*RIGHTS) if opcode is None else opcode
    allowed = [SEND, *(other for other in RIGHTS if other != opcode)]
    requester, _ = scene.pair(opcodes=allowed, theirs={"access": REMOTE_ACCESS & ~RIGHTS[opcode]})
    return _invalid(requester, scene.post(requester, opcode), "qp_access")


def responder_takes_no_reads(scene):
    requester, _ = scene.pair(opcodes=(SEND, WRITE), theirs={"max_dest_rd_atomic": 0})
    request = scene.post(requester, scene.choose(READ, ATOMIC))
    return _invalid(requester, request, "too_many_reads")


def atomic_on_a_misaligned_window(scene):
    """The address in the packet is aligned, but it counts from the start of the window."""
    requester, responder = scene.pair()
    device = responder.device
    mr = device.mr(access=FULL_ACCESS | e.IBV_ACCESS_MW_BIND)
    # A QP cannot be destroyed while such a window is bound through it.
    window = scene.close_first(MW(device.pd, e.IBV_MW_TYPE_2))
    access = e.IBV_ACCESS_REMOTE_ATOMIC | e.IBV_ACCESS_ZERO_BASED
    bind = SendWR(opcode=e.IBV_WR_BIND_MW)
    bind.set_bind_wr(window, MWBindInfo(mr, mr.buf + 4, 64, access))
    responder.qp.post_send(bind)
    assert_completes(responder.send_cq, e.IBV_WC_SUCCESS)
    return _invalid(requester, scene.post(requester, ATOMIC, rkey=bind.rkey, va=8), "misaligned")


def send_that_invalidates_a_bad_key(scene):
    """rxe acknowledges the send, and then fails the receiver."""
    requester, responder = scene.pair()
    responder.post_recv()
    requester.post(e.IBV_WR_SEND_WITH_INV, rkey=BAD_KEY)
    assert_completes(requester.send_cq, e.IBV_WC_SUCCESS)
    assert_completes(responder.recv_cq, e.IBV_WC_REM_INV_REQ_ERR)
    wait_failed(responder)
    return Outcome({requester: HEALTHY, responder: failed("invalid_request", "bad_invalidate")})


def _played(scene, packets, verdict):
    """Sends what no rxe requester would. `packets` makes opcodes and bodies for the target MR."""
    responder = scene.facing_silence(psn=0, mtu=e.IBV_MTU_1024)
    responder.post_recv()
    for psn, (opcode, body) in enumerate(packets(responder.mr)):
        roce.inject(scene.lone, opcode, responder.qpn, psn, body)
    wait_failed(responder)
    return Outcome({responder: verdict})


def misaligned_atomic(scene):
    def packets(mr):
        yield roce.RC_FETCH_ADD, roce.atomic_eth(mr.buf + scene.between(1, 7), mr.rkey)

    return _played(scene, packets, failed("invalid_request", "misaligned"))


def message_without_a_start(scene):
    def packets(_):
        yield roce.RC_SEND_MIDDLE, bytes(1024)

    return _played(scene, packets, failed("invalid_request", "out_of_order"))


def message_without_an_end(scene):
    def packets(mr):
        yield roce.RC_SEND_FIRST, bytes(1024)
        # It is misaligned too, but rxe refuses it before it looks at that.
        yield roce.RC_FETCH_ADD, roce.atomic_eth(mr.buf + 4, mr.rkey)

    return _played(scene, packets, failed("invalid_request", "out_of_order"))


def write_shorter_than_it_says(scene):
    def packets(mr):
        yield roce.RC_WRITE_ONLY, roce.reth(mr.buf, mr.rkey, 64) + bytes(32)

    return _played(scene, packets, failed("length"))


def read_response_to_a_send(scene):
    requester = scene.facing_silence(psn=0)
    request = scene.post(requester, SEND, 8)
    wait_count(requester, tx_pkts=1)
    roce.inject(scene.lone, roce.RC_READ_RESPONSE_ONLY, requester.qpn, 0, roce.aeth(roce.ACK))
    assert_completes(requester.send_cq, e.IBV_WC_FATAL_ERR)
    wait_failed(requester)
    return Outcome({requester: failed("bad_response", **request)})


def receive_cq_full(scene):
    requester = scene.endpoint(scene.lone, UC)
    responder = scene.endpoint(scene.lone, UC, recv_cq=requester.device.cq(1))
    path = scene.path()
    requester.connect(responder, **path)
    responder.connect(requester, **path).post_recv(2)
    requester.post(SEND, 2)
    wait_failed(responder)
    return Outcome({requester: HEALTHY, responder: failed("cq_overflow")})


RKEY_FLAWS = ("unknown", "range", "rights", "other_pd", "page_fault")
FAILURES = {
    **{
        cause.__name__: cause
        for cause in (
            owner_asks,
            timeout_during_rnr_wait,
            sequence_nak_after_rnr,
            read_response_lost,
            address_added_again,
            path_mtu_over_the_links,
            route_withdrawn,
            qdisc_full,
            bind_without_the_right,
            invalidate_of_a_bad_key,
            read_on_uc,
            receive_too_short,
            qp_without_the_right,
            responder_takes_no_reads,
            atomic_on_a_misaligned_window,
            send_that_invalidates_a_bad_key,
            misaligned_atomic,
            message_without_a_start,
            message_without_an_end,
            write_shorter_than_it_says,
            read_response_to_a_send,
            receive_cq_full,
        )
    },
    "path_mtu_larger": partial(path_mtus_differ, ours=e.IBV_MTU_1024, theirs=e.IBV_MTU_256),
    "path_mtu_smaller": partial(path_mtus_differ, ours=e.IBV_MTU_256, theirs=e.IBV_MTU_1024),
    **{f"rkey_{flaw}": partial(bad_rkey, flaw=flaw) for flaw in RKEY_FLAWS},
    **{f"buffer_{name}": partial(buffers.bad_buffer, detail=name) for name in buffers.DETAILS},
    **{f"{name}_gives_up": partial(stalls.giving_up, s) for name, s in stalls.RETRYING.items()},
}
