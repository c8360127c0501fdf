# SPDX-License-Identifier: GPL-2.0
"""Failures that any RDMA device reports in the same way, from the verbs' own rules.

Each takes a Device, posts what will fail without polling for it, and returns a Mishap.
"""

from functools import partial
from typing import NamedTuple

from pyverbs import enums as e
from pyverbs.wr import SGE

from harness.verbs import (
    ATOMIC,
    BUFFER_SIZE,
    FULL_ACCESS,
    READ,
    REMOTE_ACCESS,
    SEND,
    WRITE,
    WRITE_IMM,
    connect,
)
from harness.verdict import OPCODE_NAMES

QUICK_TIMEOUT = 10


class Mishap(NamedTuple):
    # The endpoint whose request fails, and its peer if it has one.
    requester: object
    # The causes that each failing endpoint may have. Drivers differ only where there are several.
    causes: dict
    # For the endpoints that have one, the opcode and the length of the request at fault.
    requests: dict


def _after_some_traffic(device, **path):
    """The request at fault is then not the first of its ring."""
    requester, responder = device.pair(**path)
    requester.transfer(SEND, 3)
    return requester, responder


def _post(endpoint, opcode, length, **more):
    endpoint.post(opcode, length=length, **more)
    return {endpoint: (OPCODE_NAMES[opcode], length)}


def no_peer(device):
    lost = device.endpoint().connect(timeout=QUICK_TIMEOUT, retry_cnt=2)
    return Mishap(lost, {lost: {"retry_exceeded"}}, _post(lost, WRITE, 24))


def peer_was_reset(device):
    requester, responder = device.pair(timeout=16, retry_cnt=1)
    responder.move_to(e.IBV_QPS_RESET)
    return Mishap(requester, {requester: {"retry_exceeded"}}, _post(requester, READ, 700))


def no_receive(device, opcode=SEND):
    requester, _ = _after_some_traffic(device, rnr_retry=2, min_rnr_timer=1)
    return Mishap(requester, {requester: {"rnr_retry_exceeded"}}, _post(requester, opcode, 33))


def bad_source(device):
    requester, _ = _after_some_traffic(device)
    request = _post(requester, SEND, 41, lkey=requester.mr.lkey ^ 1)
    return Mishap(requester, {requester: {"local_protection"}}, request)


def read_only_destination(device):
    requester, _ = _after_some_traffic(device)
    requester.mr = device.mr(access=0)
    return Mishap(requester, {requester: {"local_protection"}}, _post(requester, READ, 52))


def bad_rkey(device, flaw):
    requester, responder = _after_some_traffic(device)
    mr, cause = {
        "key": (responder.mr, "rkey_unknown"),
        "pd": (device.mr(pd=device.other_pd()), "rkey_unknown"),
        "range": (responder.mr, "rkey_range"),
        "rights": (device.mr(access=FULL_ACCESS & ~e.IBV_ACCESS_REMOTE_WRITE), "rkey_rights"),
    }[flaw]
    rkey, va = mr.rkey ^ (flaw == "key"), mr.buf + (BUFFER_SIZE - 63) * (flaw == "range")
    # hns says that it has refused an access, and not why.
    causes = {requester: {"remote_access"}, responder: {cause, "access_violation"}}
    return Mishap(requester, causes, _post(requester, WRITE, 64, rkey=rkey, va=va))


def _invalid(requester, request, cause="invalid_request"):
    causes = {requester: {"remote_invalid_request"}, requester.peer: {cause, "invalid_request"}}
    return Mishap(requester, causes, request)


def qp_allows_no_atomics(device):
    requester, _ = _after_some_traffic(device, access=REMOTE_ACCESS & ~e.IBV_ACCESS_REMOTE_ATOMIC)
    return _invalid(requester, _post(requester, ATOMIC, 8))


def path_mtus_differ(device):
    requester, responder = device.endpoint(), device.endpoint()
    requester.connect(responder, mtu=e.IBV_MTU_1024)
    responder.connect(requester, mtu=e.IBV_MTU_256)
    return _invalid(requester, _post(requester, WRITE, 1000), "length")


def bad_receive(device, flaw, on_srq):
    srq = device.srq(max_sge=2) if on_srq else None
    requester, responder = connect(device.endpoint(), device.endpoint(srq=srq, max_recv_sge=2))
    requester.transfer(SEND, 2)
    mr = responder.mr
    responder.post_recv(sges=[SGE(mr.buf, 20, mr.lkey), SGE(mr.buf, 50, mr.lkey ^ (flaw == "key"))])
    requests = _post(requester, SEND, 70 + (flaw == "short")) | {responder: ("RECV", 70)}
    # The specification has a short receive answered as an invalid request, and rxe does not.
    answers = {"remote_operation"} | ({"remote_invalid_request"} if flaw == "short" else set())
    cause = {"short": "length", "key": "local_protection"}[flaw]
    return Mishap(requester, {requester: answers, responder: {cause}}, requests)


MISHAPS = {
    **{
        mishap.__name__: mishap
        for mishap in (
            no_peer,
            peer_was_reset,
            no_receive,
            bad_source,
            read_only_destination,
            qp_allows_no_atomics,
            path_mtus_differ,
        )
    },
    "no_receive_for_a_write": partial(no_receive, opcode=WRITE_IMM),
    **{f"rkey_{flaw}": partial(bad_rkey, flaw=flaw) for flaw in ("key", "pd", "range", "rights")},
    **{
        f"receive_{flaw}_on_{queue}": partial(bad_receive, flaw=flaw, on_srq=queue == "srq")
        for flaw in ("short", "key")
        for queue in ("rq", "srq")
    },
}
