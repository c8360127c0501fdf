# SPDX-License-Identifier: GPL-2.0
"""The scatter entry at fault: `err_lkey`, `err_va` and `err_len`."""

import pytest
from pyverbs import enums as e
from pyverbs.wr import SGE

from harness import buffers
from harness.scene import assert_completes, wait_failed
from harness.verbs import BUFFER_SIZE, SEND, UC, UD, WRITE
from harness.verdict import HEALTHY, expect, failed, receive

SUCCESS, FLUSHED = e.IBV_WC_SUCCESS, e.IBV_WC_WR_FLUSH_ERR
LATER_ENTRIES = [
    (detail, place, position)
    for detail in buffers.DETAILS
    for place, position in {"write": 2, "read": 1, "rq": 2, "srq": 1}.items()
    if place in buffers.places(detail)
]


def at_fault(sge):
    return {"err_lkey": sge.lkey, "err_va": sge.addr, "err_len": sge.length}


@pytest.mark.parametrize(("detail", "place", "position"), LATER_ENTRIES)
def test_a_later_entry(scene, detail, place, position):
    buffers.bad_buffer(scene, detail, place, position).check()


@pytest.mark.parametrize("place", ["send_imm", "atomic", "rq", "srq"])
def test_the_first_entry(scene, place):
    buffers.bad_buffer(scene, "lkey_unknown", place, 0).check()


@pytest.mark.parametrize("place", ["send", "rq"])
@pytest.mark.parametrize("qp_type", [UC, UD], ids=["UC", "UD"])
def test_an_unreliable_qp(scene, qp_type, place):
    buffers.bad_buffer(scene, "lkey_range", place, 1, qp_type).check()


def test_what_only_looks_bad(scene):
    sender, receiver = scene.pair()
    read_only, own = sender.device.mr(access=0), receiver.mr
    # rxe ignores the key of an empty entry, and of one that the message does not reach.
    receiver.post_recv(sges=[SGE(own.buf, 100, own.lkey), SGE(own.buf, 100, own.lkey ^ 1)])
    to_the_end = SGE(read_only.buf + BUFFER_SIZE - 100, 100, read_only.lkey)
    sender.post(SEND, sges=[SGE(0, 0, 0), to_the_end])
    assert_completes(sender.send_cq, SUCCESS)
    assert_completes(receiver.recv_cq, SUCCESS)
    expect(sender, HEALTHY)
    expect(receiver, HEALTHY)


def test_the_first_bad_entry_that_is_not_empty(scene):
    sender, _ = scene.pair()
    first, second = (
        buffers.bad_entry(scene, sender.device, detail, 100)
        for detail in ("page_fault", "lkey_unknown")
    )
    request = scene.post(sender, WRITE, 200, sges=[SGE(0, 0, 0), first, second])
    assert_completes(sender.send_cq, FLUSHED)
    expect(sender, failed("local_protection", "page_fault", **at_fault(first), **request))


def test_the_verdict_outlives_the_mr(scene):
    sender, _ = scene.pair()
    mr = sender.device.mr(100)
    sge = SGE(mr.buf, 101, mr.lkey)
    request = scene.post(sender, WRITE, 101, sges=[sge])
    assert_completes(sender.send_cq, FLUSHED)
    mr.close()
    expect(sender, failed("local_protection", "lkey_range", **at_fault(sge), **request))


def test_a_receive_that_is_both_short_and_bad(scene):
    """rxe compares the lengths before it looks the key up."""
    sender, receiver = scene.pair()
    receiver.post_recv(length=4, lkey=receiver.mr.lkey ^ 1, wr_id=7)
    sender.post(SEND)
    wait_failed(receiver)
    expect(receiver, failed("length", "recv_too_short", **receive(4, 7)))
