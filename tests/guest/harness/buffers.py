# SPDX-License-Identifier: GPL-2.0
"""The ways to fail a QP with a scatter entry that rxe cannot use."""

from pyverbs import enums as e
from pyverbs.wr import SGE

from harness.scene import MAX_SGE, assert_completes, wait_failed
from harness.verbs import ATOMIC, BUFFER_SIZE, GRH_SIZE, RC, READ, SEND, SEND_IMM, UD, WRITE
from harness.verdict import HEALTHY, Outcome, failed, receive

DETAILS = ("lkey_unknown", "lkey_range", "lkey_rights", "other_pd", "page_fault")
SOURCES = {"send": SEND, "send_imm": SEND_IMM, "write": WRITE}
DESTINATIONS = {"read": READ, "atomic": ATOMIC}
RECEIVES = ("rq", "srq")


def places(detail):
    """Where an entry can have that flaw. Any MR may be read by its own side."""
    return (*(() if detail == "lkey_rights" else SOURCES), *DESTINATIONS, *RECEIVES)


def bad_entry(scene, device, detail, length):
    if detail == "page_fault":
        mr = scene.on_demand_mr(device)
    elif detail == "other_pd":
        mr = device.mr(pd=device.other_pd())
    elif detail == "lkey_rights":
        mr = device.mr(access=e.IBV_ACCESS_REMOTE_READ)
    else:
        mr = device.mr()
    offset = scene.choose(BUFFER_SIZE - length + 1, -1) if detail == "lkey_range" else 16
    return SGE(mr.buf + offset, length, mr.lkey ^ (detail == "lkey_unknown"))


def bad_buffer(scene, detail, place=None, position=None, qp_type=RC):
    """`position` is that of the bad entry among good ones. An atomic has no other."""
    place = place or scene.choose(*places(detail))
    position = scene.between(0, MAX_SGE - 1) if position is None else position
    requester, responder = scene.pair(qp_type, srq={"rq": False, "srq": True}.get(place))
    owner = responder if place in RECEIVES else requester

    longest = 300 if qp_type == UD else 1500
    lengths = [scene.between(longest // 2 + index, longest) for index in range(MAX_SGE)]
    if place == "atomic":
        lengths, position = [8], 0
    sges = [SGE(owner.mr.buf, length, owner.mr.lkey) for length in lengths]
    bad = sges[position] = bad_entry(scene, owner.device, detail, lengths[position])
    entry = {"err_lkey": bad.lkey, "err_va": bad.addr, "err_len": bad.length}
    total = sum(lengths)

    if place in RECEIVES:
        wr_id = scene.wr_id()
        responder.post_recv(sges=sges, wr_id=wr_id)
        request = scene.post(requester, SEND, total - GRH_SIZE * (qp_type == UD))
        assert_completes(responder.recv_cq, e.IBV_WC_LOC_QP_OP_ERR)
        wait_failed(responder)
        if qp_type == RC:
            assert_completes(requester.send_cq, e.IBV_WC_REM_OP_ERR)
            wait_failed(requester)
        sender = failed("remote_operation", **request) if qp_type == RC else HEALTHY
        receiver = failed("local_protection", detail, **entry, **receive(total, wr_id))
        return Outcome({requester: sender, responder: receiver})

    responder.post_recv()
    request = scene.post(requester, (SOURCES | DESTINATIONS)[place], total, sges=sges)
    # rxe flushes a request that it could not send, and so hides the status that it gave it.
    status = e.IBV_WC_WR_FLUSH_ERR if place in SOURCES else e.IBV_WC_LOC_PROT_ERR
    assert_completes(requester.send_cq, status)
    wait_failed(requester)
    verdict = failed("local_protection", detail, **entry, **request)
    return Outcome({requester: verdict, responder: HEALTHY})
