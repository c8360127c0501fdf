# SPDX-License-Identifier: GPL-2.0
"""Fields that only hardware writes, from random contexts.

The offsets here are (32-bit word, first bit, width), and share nothing with the decoder's.
"""

import ipaddress
import random
import struct

from harness import hip08

OBJECTS = 12

QP = {
    "sq_shift": (4, 8, 4),
    "rq_shift": (4, 12, 4),
    "vid": (5, 16, 12),
    "mtu": (5, 28, 4),
    "sq_tx_err": (13, 24, 1),
    "sq_rx_err": (13, 25, 1),
    "rq_tx_err": (13, 26, 1),
    "rq_rx_err": (13, 27, 1),
    "sq_db_doing": (14, 27, 1),
    "rq_db_doing": (14, 28, 1),
    "srq_en": (18, 24, 1),
    "rq_rty_tx_err": (18, 31, 1),
    "rx_cqn": (19, 0, 24),
    "rq_pi": (20, 0, 16),
    "rq_ci": (20, 16, 16),
    "resp_psn": (26, 8, 24),
    "req_psn": (42, 8, 24),
    "unacked_psn": (60, 0, 24),
    "sq_pi": (39, 0, 16),
    "sq_ci": (39, 16, 16),
    "sq_maxidx": (49, 0, 16),
    "chk_flg": (52, 27, 2),
    "retry_cnt": (52, 29, 3),
    "rnr_cnt": (60, 27, 3),
    "sq_rty_tx_err": (61, 29, 1),
    "tx_cqn": (62, 0, 24),
    "err_type": (62, 25, 7),
    "rq_cqeidx": (63, 0, 16),
    "flush_idx": (63, 16, 16),
}
SOURCE = {
    "hip08": {"sgid_idx": (4, 16, 8), "mac_idx": (4, 24, 8)},
    "hip09": {"sgid_idx": (4, 16, 16), "gmv_idx": (4, 16, 16)},
}
QP_STATE, ACK_TIMEOUT, SRQN = (14, 29, 3), (6, 27, 5), (18, 0, 24)
RTS = 3

MR = {
    "ra": (1, 0, 1),
    "ri": (1, 1, 1),
    "li": (1, 2, 1),
    "atomic_en": (1, 4, 1),
    "rr_en": (1, 5, 1),
    "rw_en": (1, 6, 1),
    "lw_en": (1, 7, 1),
    "len": (4, 0, 64),
    "lkey": (6, 0, 32),
    "iova": (7, 0, 64),
    "size": (9, 0, 32),
    "pbl_buf_pgsz": (15, 28, 4),
}
MR_STATE = (0, 0, 2)

CQ = {"cqn": (1, 0, 24), "cq_pi": (6, 0, 24), "cq_ci": (7, 0, 24)}
CQ_SHIFT = (0, 8, 5)
SRQ = {"srq_limit": (1, 0, 16), "srq_pi": (3, 0, 16), "srq_ci": (3, 16, 16)}
SRQ_SHIFT = (0, 4, 4)


def get(context, field):
    word, first, width = field
    (bits,) = struct.unpack_from("<Q", context + bytes(4), 4 * word)
    return bits >> first & (1 << width) - 1


def scramble(kind, numbers, settings):
    """Gives each object a random context, the first of all ones, with settings() on top."""
    size = hip08.MEMORIES[kind][1]
    contexts = {}
    for seed, number in enumerate(numbers):
        rng = random.Random(f"{kind} {hip08.chip()} {seed}")
        bits = rng.getrandbits(8 * size) if seed else (1 << 8 * size) - 1
        for (word, first, width), value in settings(seed, rng).items():
            mask, shift = (1 << width) - 1, 32 * word + first
            bits = bits & ~(mask << shift) | (value & mask) << shift
        contexts[number] = bits.to_bytes(size, "little")
        hip08.set_context(kind, number, contexts[number])
    return contexts


def assert_fields(shown, context, fields):
    expected = {name: get(context, field) for name, field in fields.items()}
    assert {name: shown.get(name) for name in fields} == expected


def test_qps(chip, device):
    cq, mr = device.cq(), device.mr()
    made = [device.endpoint(send_cq=cq, recv_cq=cq, mr=mr).connect() for _ in range(OBJECTS)]
    contexts = scramble("qp", [each.qpn for each in made], lambda *_: {QP_STATE: RTS})

    found = device.resources("qp")
    assert len(found) == OBJECTS
    for qp in found:
        context = contexts[qp.entry["lqpn"]]
        assert_fields(qp, context, QP | SOURCE[chip])
        assert ipaddress.ip_address(qp["dgid"]).packed == context[28:44]
        assert qp.get("srqn") == (get(context, SRQN) if qp["srq_en"] else None)
        timeout = get(context, ACK_TIMEOUT) - {"hip08": 10, "hip09": 0}[chip]
        assert qp.get("ack_timeout") == (timeout if timeout >= 0 else None)
        used = (qp["sq_pi"] - qp["sq_ci"]) % 2**16
        assert qp.get("sq_used") == (used if used <= 2 ** qp["sq_shift"] else None)


def test_mrs(chip, device):
    numbers = [device.mr().lkey >> 8 for _ in range(OBJECTS)]
    states = [1] * (OBJECTS - 3) + [0, 2, 3]
    contexts = scramble("mr", numbers, lambda seed, _: {MR_STATE: states[seed]})

    found = {mr["mrn"]: mr for mr in device.resources("mr")}
    for number, state in zip(numbers, states, strict=True):
        status, names = {
            1: ("valid", MR),
            2: ("free", ["ra", "ri", "li", "pbl_buf_pgsz"]),
        }.get(state, ("invalid", []))
        assert found[number]["status"] == status
        assert set(found[number]) & set(MR) == set(names)
        assert_fields(found[number], contexts[number], {name: MR[name] for name in names})


def ring(producer, consumer, shift):
    """Settings for a ring of 64 with `seed` entries, whose indices straddle their wrap at times."""

    def settings(seed, rng):
        start = rng.choice([rng.randrange(1000, 2000), -3])
        return {shift: 6, consumer: start, producer: start + seed}

    return settings


def test_cqs(chip, device):
    for _ in range(OBJECTS):
        device.cq()
    numbers = [cq["cqn"] for cq in device.resources("cq")]
    contexts = scramble("cq", numbers, ring(CQ["cq_pi"], CQ["cq_ci"], CQ_SHIFT))

    found = device.resources("cq")
    for used, (cq, context) in enumerate(zip(found, contexts.values(), strict=True)):
        assert_fields(cq, context, CQ)
        # libhns's record doorbell says that the consumer is at 0, which counts once it can be so.
        assert cq["cq_used"] == min(used, cq["cq_pi"])


def test_srqs(chip, device):
    for _ in range(OBJECTS):
        device.srq()
    numbers = [srq["srqn"] for srq in device.resources("srq")]
    contexts = scramble("srq", numbers, ring(SRQ["srq_pi"], SRQ["srq_ci"], SRQ_SHIFT))

    found = device.resources("srq")
    for used, (srq, context) in enumerate(zip(found, contexts.values(), strict=True)):
        assert_fields(srq, context, SRQ)
        # hip09 has a record doorbell, which says that the producer is at 0.
        recorded = 3 if chip == "hip09" and srq["srq_ci"] == 2**16 - 3 else 0
        assert srq["srq_used"] == max(used, recorded)
