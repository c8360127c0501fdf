# SPDX-License-Identifier: GPL-2.0
"""Rings that their owner has overwritten, and packets that make no sense.

rxe itself spins on a bad producer index (see Documentation/security.md), so it never gets to act on
one. The module is shown anything.
"""

import contextlib
import ctypes
import random
import re
import struct
from pathlib import Path

import pytest
from pyverbs import enums as e

from harness import links, module, rdma, roce, trace
from harness.shell import run
from harness.verbs import SEND, UD, WRITE, poll
from harness.wait import wait_until
from safety import workloads
from safety.racing import SEED, scaled

FIRST_SLOT = 384


@pytest.fixture
def chance():
    return random.Random(SEED)


def rings():
    """The rings that this process has mapped, oldest first."""
    ring = re.compile(r"^(\w+)-(\w+) \S+ (\w+) .*/uverbs\d+$", re.MULTILINE)
    found = ring.findall(Path("/proc/self/maps").read_text())
    spans = sorted([int(number, 16) for number in reversed(mapping)] for mapping in found)
    return [(ctypes.c_char * (end - start)).from_address(start) for _, end, start in spans]


@contextlib.contextmanager
def overwritten(fill):
    # rxe's workers must be done with the rings first.
    wait_until(lambda: "R" not in run("ps", "--ppid", 2, "-o", "state="))
    originals = [(ring, ring.raw) for ring in rings()]
    assert originals
    for ring, original in originals:
        ring.raw = fill(len(original))
    try:
        yield
    finally:
        for ring, original in originals:
            ring.raw = original


def ring_states():
    """Each (index or count, size of its ring) that a dump shows."""
    qps, _, cqs, srqs, *_ = workloads.batch(workloads.DUMPS, "-dd")
    workloads.batch(workloads.RAW_DUMPS, "-r")
    sized = [(qp, "sq", 32) for qp in qps] + [(qp, "rq", 32) for qp in qps if "drv_rq_pi" in qp]
    sized += [(cq, "cq", 256) for cq in cqs] + [(srq, "srq", 16) for srq in srqs]
    return [
        (entry[f"drv_{ring}_{what}"], size)
        for entry, ring, size in sized
        for what in ("pi", "ci", "used")
        if "pid" in entry
    ]


def test_dumps_of_overwritten_rings_stay_in_bounds(device, chance):
    device.endpoint(srq=device.srq()).connect()
    device.endpoint(UD).connect()
    device.pair()[0].transfer()
    for fill in [lambda size: b"\xff" * size] + [chance.randbytes] * scaled(4):
        with overwritten(fill):
            states = ring_states()
        assert all(value < size for value, size in states)
        assert any(value > 2 for value, _ in states), "the dump did not see the bytes"


def test_loading_over_overwritten_rings(bare, open_device, chance):
    """The module searches the ring of a QP that has already failed for the cause."""
    device = open_device(links.add())
    for _ in range(scaled(8)):
        device.endpoint().connect().move_to(e.IBV_QPS_ERR)

    def plausible(size):
        # Small numbers get further than random ones: 2 is the status that has buffers looked up.
        words = chance.choices([2, 2, 0x16, 0x7FFF_FFF6], k=256)
        return struct.pack("256I", *words) * (size // 1024)

    with overwritten(plausible):
        module.load()
        causes = {qp["err_cause"] for qp in device.resources("qp")}
    assert causes == {"unknown", "local_operation"}


def post_spoilt(sender, chance):
    # In SQD rxe leaves the request alone until it has been spoilt.
    sender.move_to(e.IBV_QPS_SQD)
    sender.post(chance.choice([SEND, WRITE]))
    wait_until(lambda: not sender.qp.query(e.IBV_QP_STATE)[0].sq_draining)
    buffer = struct.pack("QI", sender.mr.buf, 8)
    (ring,) = [ring for ring in rings() if buffer in ring.raw]
    entry = ring.raw.index(buffer)
    # The scatter entry, its key, the number of entries, or everything: see rdma_user_rxe.h.
    parts = [(entry, 16), (entry + 12, 4), (entry - 12, 4), (FIRST_SLOT, entry + 16 - FIRST_SLOT)]
    start, length = chance.choice(parts)
    ring[start : start + length] = chance.randbytes(length)
    sender.move_to(e.IBV_QPS_RTS)
    sender.post()


def test_spoilt_work_requests_fail_only_their_qp(device, chance):
    bystander, _ = device.pair()
    victims = []
    for _ in range(scaled(10)):
        sender, _ = device.pair()
        post_spoilt(sender, chance)
        assert e.IBV_WC_SUCCESS not in poll(sender.send_cq, 2)
        victims.append(sender.qpn)
    causes = {qp.entry["lqpn"]: qp["err_cause"] for qp in device.resources("qp")}
    assert {causes[qpn] for qpn in victims} <= {"local_protection", "local_operation"}
    bystander.transfer()


def test_malformed_packets(link, device, chance):
    """Every opcode of RC, with a body that is cut short, too long, or just random.

    No request is outstanding, because stock rxe warns of a response that does not fit its request.
    """
    cq, mr = device.cq(4095), device.mr()
    targets = []
    before = rdma.counters(link.name)
    with trace.tracing("dfx_rx", "dfx_nak", "dfx_qp_error") as events:
        for opcode in [*range(0x20)] * scaled(1):
            target = device.endpoint(send_cq=cq, recv_cq=cq, mr=mr)
            target.connect(address=link.silent_address)
            target.post_recv(4)
            for words in 0, chance.randint(1, 6), chance.randint(7, 300):
                roce.inject(link, opcode, target.qpn, 0, chance.randbytes(4 * words))
            targets.append(target)

        def accepted():
            """By rxe's own count, by what is not dropped, by ours and by the events."""
            grown = rdma.growth(before, rdma.counters(link.name))
            # rxe also counts what it throws away for a QP that has failed.
            taken = grown["rcvd_pkts"] - grown.get("rx_drop_qp_state", 0)
            kept = 3 * len(targets) - sum(rdma.drops_since(before, link.name).values())
            counted = sum(qp["rx_pkts"] for qp in device.resources("qp"))
            return {taken, kept, counted, len(trace.select(events(), "dfx_rx"))}

        (count,) = wait_until(accepted, lambda counts: len(counts) == 1)
    assert len(targets) / 2 < count < 3 * len(targets)
    failed = [qp for qp in device.resources("qp") if qp.entry["state"] == "ERR"]
    assert {"rkey_unknown", "invalid_request", "length"} <= {qp["err_cause"] for qp in failed}
    device.pair()[0].transfer()
