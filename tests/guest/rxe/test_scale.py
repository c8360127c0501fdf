# SPDX-License-Identifier: GPL-2.0
"""Dumps that take many netlink messages hold each object once, and whole."""

import os

from pyverbs.pd import PD
from pyverbs.qp import QP, QPCap, QPInitAttr

from harness import rdma

COUNT = 2000


def dump(kind):
    entries = rdma.query("-dd", "res", "show", *rdma.selector(kind, "rxe0", pid=os.getpid()))
    assert len({tuple(entry) for entry in entries}) == 1, "some lack attributes that others have"
    return entries


def test_2000_qps(device):
    cq = device.cq()
    attributes = QPInitAttr(scq=cq, rcq=cq, cap=QPCap(max_send_wr=1, max_recv_wr=1))
    qpns = [device.keep(QP(device.pd, attributes)).qp_num for _ in range(COUNT)]

    qps = dump("qp")
    assert [qp["lqpn"] for qp in qps] == qpns
    assert {"drv_sq_pi", "drv_err_cause", "drv_flushed_cqes"} <= set(qps[0])
    (context,) = device.resources("ctx")
    assert context.pick("qps", "qp_buf_sz") == (COUNT, sum(qp["drv_qp_buf_sz"] for qp in qps))


def test_2000_pds_and_mrs(device):
    memory = device.mr(COUNT)
    lengths = range(1, COUNT)
    mrs = [device.mr(n, pd=device.keep(PD(device.context)), address=memory.buf) for n in lengths]

    shown = [(int(mr["drv_lkey"], 16), int(mr["drv_len"])) for mr in dump("mr")]
    assert shown == [(mr.lkey, mr.length) for mr in (memory, *mrs)]
    pds = dump("pd")
    assert [int(pd["drv_mr_bytes"]) for pd in pds] == [COUNT, *lengths]
    assert len({pd["drv_pdn"] for pd in pds}) == COUNT
