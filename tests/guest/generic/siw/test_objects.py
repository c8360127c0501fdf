# SPDX-License-Identifier: GPL-2.0
"""The attributes and events of QPs, MRs and their owners."""

import os
import time

from pyverbs import enums as e
from pyverbs.pd import PD
from pyverbs.qp import QPAttr

from generic.rights import RIGHTS
from generic.siw.common import NAME, NEW_QP, PAGE, to_init
from harness import reference, trace
from harness.verbs import pinned_bytes
from harness.wait import most_ms_since

# siw's own figure, from siw.h.
MAX_INLINE = 80


def test_a_qp_shows_what_it_was_made_with(device):
    sizes = {"max_send_wr": 16, "max_recv_wr": 64, "max_send_sge": 3, "max_inline_data": MAX_INLINE}
    start = time.monotonic()
    plain = device.endpoint(send_cq=device.cq(4), recv_cq=device.cq(8), **sizes)
    device.srq()
    shared = device.endpoint(srq=device.srq())
    (context,) = device.resources("ctx")

    qp = plain.attributes()
    assert set(qp) == NEW_QP
    assert qp.pick("sq_size", "rq_size", "sq_max_sge", "max_inline") == tuple(sizes.values())
    assert qp.pick("ctxn", "srq_en", "err_cause") == (context.entry["ctxn"], 0, "none")
    assert qp["watched_ms"] <= most_ms_since(start)
    cqs = {cq.entry["cqn"]: cq for cq in device.resources("cq")}
    assert [cqs[cqn].entry["cqe"] for cqn in qp.pick("tx_cq_id", "rx_cq_id")] == [4, 8]
    assert not any(cqs.values())

    qp, srqs = shared.attributes(), device.resources("srq")
    assert set(qp) == NEW_QP - {"rq_size"} | {"srq_id"}
    assert qp.pick("srq_en", "srq_id") == (1, srqs[1].entry["srqn"])
    assert srqs == [{"ctxn": context.entry["ctxn"]}] * 2


def test_of_a_qps_settings_iwarp_has_only_the_access(device):
    endpoint = to_init(device.endpoint(), e.IBV_ACCESS_REMOTE_READ)
    # siw takes these and ignores them, so showing them would mislead.
    attr = QPAttr(path_mtu=e.IBV_MTU_512)
    attr.timeout, attr.retry_cnt = 14, 3
    endpoint.qp.modify(attr, e.IBV_QP_PATH_MTU | e.IBV_QP_TIMEOUT | e.IBV_QP_RETRY_CNT)
    qp = endpoint.attributes()
    assert (set(qp), qp["access"]) == (NEW_QP | {"access"}, e.IBV_ACCESS_REMOTE_READ)

    endpoint.move_to(e.IBV_QPS_RESET)
    assert set(endpoint.attributes()) == NEW_QP


def test_a_qp_that_its_owner_stops_is_no_fault(device, faults):
    first, second, running = (device.endpoint() for _ in range(3))
    start = time.monotonic()
    for endpoint in first, second:
        endpoint.move_to(e.IBV_QPS_ERR)

    qp = first.attributes()
    assert (qp["err_cause"], qp.get("err_detail")) == ("modify", None)
    assert qp["err_ms"] <= most_ms_since(start)
    assert second.attributes()["err_order"] == qp["err_order"] + 1
    assert running.attributes()["err_cause"] == "none"
    assert faults() == []


def test_an_mr_shows_its_range_and_rights(device):
    grants = [[], ["lw_en"], ["rr_en"], ["lw_en", "rw_en"], ["lw_en", "atomic_en"]]
    made = [
        device.mr(1000 + index, sum(RIGHTS[name] for name in granted))
        for index, granted in enumerate(grants)
    ]
    ctxn = device.resources("ctx")[0].entry["ctxn"]

    assert device.resources("mr") == [
        {"ctxn": ctxn, "iova": mr.buf, "len": mr.length, "odp": 0}
        | {name: int(name in granted) for name in RIGHTS}
        for mr, granted in zip(made, grants, strict=True)
    ]


def test_totals(device):
    start, other = pinned_bytes(), device.other_pd()
    whole = device.mr(4 * PAGE)
    straddling = device.mr(2, address=whole.buf + PAGE - 1)
    first = pinned_bytes() - start
    device.mr(100, pd=other)
    both = pinned_bytes() - start
    srq = device.srq()
    ends = [device.endpoint(mr=whole, srq=srq) for _ in range(3)]

    names, pids = ("qps", "mrs", "srqs", "mr_bytes", "pinned_bytes", "pids"), str(os.getpid())
    totals = [(3, 2, 1, 4 * PAGE + 2, first, pids), (0, 1, 0, 100, both - first, pids)]
    assert device.resources("pd") == [dict(zip(names, row, strict=True)) for row in totals]
    assert device.resources("ctx") == [{"qps": 3, "mr_bytes": 4 * PAGE + 102, "pinned_bytes": both}]

    ends[0].qp.close()
    straddling.close()
    left = {"qps": 2, "mr_bytes": 4 * PAGE + 100, "pinned_bytes": pinned_bytes() - start}
    assert device.resources("ctx") == [left]


def test_lifecycle_events_carry_the_cores_ids(device):
    # These put the ids of PDs, MRs and QPs out of step with each other.
    buffer, *_ = (device.mr() for _ in range(5))
    with trace.tracing("*") as recorded:
        pd = PD(device.context)
        mr = device.mr(5000, e.IBV_ACCESS_LOCAL_WRITE, pd=pd)
        own, other = (it.entry["pdn"] for it in device.resources("pd"))
        mrn = device.resources("mr")[-1].entry["mrn"]
        endpoint = to_init(device.endpoint(mr=buffer), 0)
        endpoint.move_to(e.IBV_QPS_ERR)
        for made in endpoint.qp, mr, pd:
            made.close()
        events = [event for event in recorded() if event["event"] not in reference.fault_events()]

    qp = {"qpn": endpoint.qpn}
    expected = [
        ("dfx_pd_alloc", {"pdn": other}),
        ("dfx_mr_reg", {"mrn": mrn, "pdn": other, "len": 5000}),
        ("dfx_qp_create", qp | {"type": "RC", "pdn": own}),
        ("dfx_qp_modify", qp | {"from": "RESET", "to": "INIT", "err": 0}),
        ("dfx_qp_modify", qp | {"from": "INIT", "to": "ERR", "err": 0}),
        ("dfx_qp_error", qp | {"cause": "modify", "dest_qpn": 0}),
        ("dfx_qp_destroy", qp),
        ("dfx_mr_dereg", {"mrn": mrn, "len": 5000}),
        ("dfx_pd_dealloc", {"pdn": other}),
    ]
    assert len(events) == len(expected), events
    for name, fields in expected:
        assert len(trace.select(events, name, dev=NAME, **fields)) == 1, (name, fields, events)
