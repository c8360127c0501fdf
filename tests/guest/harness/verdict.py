# SPDX-License-Identifier: GPL-2.0
"""What the module must say about a QP, and the check that it says so."""

from collections.abc import Callable
from typing import NamedTuple

from pyverbs import enums as e

from harness.wait import wait_for

OPCODE_NAMES = {
    getattr(e, f"IBV_WR_{name}"): name
    for name in (
        "SEND",
        "SEND_WITH_IMM",
        "SEND_WITH_INV",
        "RDMA_WRITE",
        "RDMA_WRITE_WITH_IMM",
        "RDMA_READ",
        "ATOMIC_FETCH_AND_ADD",
        "LOCAL_INV",
        "BIND_MW",
    )
}
NO_REQUEST = dict.fromkeys(("wr_opcode", "wr_len", "wr_id"))
NO_KEY = dict.fromkeys(("err_lkey", "err_rkey", "err_va", "err_len"))

# A verdict maps attributes to their values, and to None where they must be absent.
NO_WORDS = {"err_cause": "none", "err_detail": None, "sq_wait": "none", "wait_detail": None}
HEALTHY = NO_WORDS | NO_REQUEST | NO_KEY


class Outcome(NamedTuple):
    """The verdict on each endpoint of a fault. The first is the one whose request suffers."""

    verdicts: dict
    # Where a stall can be ended, this does so and waits for the work to complete.
    remedy: Callable | None = None

    @property
    def victim(self):
        return next(iter(self.verdicts))

    def check(self):
        for endpoint, verdict in self.verdicts.items():
            expect(endpoint, verdict)


def request(opcode, length, wr_id):
    return {"wr_opcode": OPCODE_NAMES[opcode], "wr_len": length, "wr_id": wr_id}


def receive(length, wr_id):
    return {"wr_opcode": "RECV", "wr_len": length, "wr_id": wr_id}


def stuck(wait, detail=None, **evidence):
    return NO_WORDS | NO_KEY | {"sq_wait": wait, "wait_detail": detail} | evidence


def failed(cause, detail=None, **evidence):
    return NO_WORDS | NO_KEY | {"err_cause": cause, "err_detail": detail} | evidence


def expect(endpoint, verdict):
    """Waits for the verdict. A word may take time to appear, but no wrong one may come first."""

    def read():
        qp = endpoint.attributes()
        assert qp["err_cause"] == verdict["err_cause"], qp
        assert qp.get("err_detail") == verdict["err_detail"], qp
        assert qp.get("wait_detail") in (None, verdict["wait_detail"]), qp
        return qp

    return wait_for(read, **verdict)
