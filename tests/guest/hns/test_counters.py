# SPDX-License-Identifier: GPL-2.0
"""Counters and tracepoints."""

import struct
from pathlib import Path

import pytest
from pyverbs import enums as e
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import hip08, rdma, trace
from harness.wait import wait_equal, wait_until

QUERY_COUNTER = 0x8206
CREATE_MPT = 0x0D
HIP09_COUNTERS = 22
LIFECYCLE = ["qps_created", "qps_destroyed", "mrs_registered", "mrs_deregistered"]

FATAL = {
    0x05: "wq_catastrophic",
    0x06: "invalid_request",
    0x07: "access_violation",
    0x16: "xrcd_violation",
    0x17: "invalid_xrceth",
}
HARMLESS = {
    0x01: "path_mig",
    0x02: "path_mig_failed",
    0x03: "comm_est",
    0x04: "sq_drained",
    0x08: "srq_limit",
    0x09: "srq_last_wqe",
    0x0A: "srq_catastrophic",
    0x0B: "cq_access_error",
    0x0C: "cq_overflow",
    0x12: "db_overflow",
    0x15: "function_reset",
    0x7F: "other",
}


def counters():
    return rdma.counters(hip08.NAME)


def drivers_counts():
    text = Path("/sys/kernel/debug/hns_roce/hip08_model/sw_stat/sw_stat").read_text()
    return {line.split()[0]: int(line.split()[-1]) for line in text.splitlines()}


def test_ours_follow_the_chips_own(chip, link):
    hardware = range(1000, 1000 + HIP09_COUNTERS)
    (hip08.CONTROLS / "counters").write_bytes(struct.pack(f"<{HIP09_COUNTERS}Q", *hardware))

    found = counters()
    own = {"hip08": 0, "hip09": HIP09_COUNTERS}[chip]
    assert list(found.values())[:own] == list(hardware)[:own]
    assert {path.name for path in rdma.counter_folder(link.name).iterdir()} == {*found, "lifespan"}
    assert (QUERY_COUNTER in hip08.seen("commands")) == (chip == "hip09")


def test_software_counters_are_the_drivers(chip, device):
    before = counters()
    device.endpoint().connect().qp.close()
    with hip08.fault("error", CREATE_MPT, count=2):
        for _ in range(2):
            with pytest.raises(PyverbsRDMAError):
                device.mr()

    after, drivers = counters(), drivers_counts()
    assert len(drivers) == 19
    assert {name: after[name] for name in drivers} == drivers
    assert after["posted_mbx"] == hip08.seen("mailboxes").total()
    grown = rdma.growth(before, after)
    assert [grown.get(name, 0) for name in [*LIFECYCLE, "mr_reg_err"]] == [1, 1, 1, 0, 2]


def test_each_asynchronous_event_has_its_counter(chip, device):
    qpn = device.endpoint().connect().qpn
    before, expected = counters(), {}
    for times, (code, name) in enumerate((FATAL | HARMLESS).items(), start=1):
        expected[f"ae_{name}"] = times
        for _ in range(times):
            hip08.raise_event(code, qpn)

    def grown():
        growth = rdma.growth(before, counters())
        return {name: count for name, count in growth.items() if name.startswith("ae_")}

    wait_equal(grown, expected)


def test_a_qp_fails_once_until_reset(device):
    endpoint = device.endpoint()
    causes = []

    def fail_by_event(code):
        handled = counters()[f"ae_{FATAL[code]}"]
        hip08.raise_event(code, endpoint.qpn)
        wait_until(lambda: counters()[f"ae_{FATAL[code]}"] > handled)

    with trace.tracing("dfx_qp_error") as events:
        for code, cause in FATAL.items():
            endpoint.connect(dest_qpn=100 + code)
            hip08.raise_event(0x04, endpoint.qpn)
            hip08.raise_event(code, endpoint.qpn)
            causes.append((100 + code, cause))
            wait_until(lambda: len(events()) == len(causes))
            endpoint.move_to(e.IBV_QPS_ERR)
            endpoint.move_to(e.IBV_QPS_RESET)
        endpoint.connect(until=e.IBV_QPS_INIT).move_to(e.IBV_QPS_ERR)
        fail_by_event(0x05)
        found = trace.select(events(), "dfx_qp_error", dev=hip08.NAME, qpn=endpoint.qpn)

    assert [(event["dest_qpn"], event["cause"]) for event in found] == [*causes, (0, "modify")]


def test_lifecycle_events(device):
    verbs = ["qp_create", "qp_modify", "qp_destroy", "mr_reg", "mr_dereg", "pd_alloc", "pd_dealloc"]
    (pd,) = device.resources("pd")
    with trace.tracing(*(f"dfx_{verb}" for verb in verbs)) as events:
        endpoint = device.endpoint().connect(until=e.IBV_QPS_INIT)
        qpn, mrn = endpoint.qpn, endpoint.mr.lkey >> 8
        endpoint.qp.close()
        endpoint.mr.close()
        PD(device.context).close()
        found = events()

    expected = [
        {"event": "dfx_mr_reg", "mrn": mrn, "pdn": pd["pdn"], "len": 8192},
        {"event": "dfx_qp_create", "qpn": qpn, "pdn": pd["pdn"], "type": "RC"},
        {"event": "dfx_qp_modify", "qpn": qpn, "from": "RESET", "to": "INIT", "err": 0},
        {"event": "dfx_qp_destroy", "qpn": qpn},
        {"event": "dfx_mr_dereg", "mrn": mrn, "len": 8192},
        {"event": "dfx_pd_alloc", "pdn": pd["pdn"] + 1},
        {"event": "dfx_pd_dealloc", "pdn": pd["pdn"] + 1},
    ]
    for event, wanted in zip(found, expected, strict=True):
        assert {"dev": hip08.NAME, **wanted}.items() <= event.items()


def test_each_context_query_is_an_event(device):
    endpoint = device.endpoint(srq=device.srq()).connect()
    with trace.tracing("dfx_ctx_query") as events:
        qp = rdma.resource("qp", hip08.place("qp"), lqpn=endpoint.qpn)
        (srq,) = device.resources("srq")
        cqs = rdma.resources("cq", hip08.NAME)
        with hip08.fault("error", hip08.QUERY["mr"]):
            device.resources("mr")
        found = events()

    assert qp["srqn"] == srq["srqn"]
    assert [(event["type"], event["number"], event["err"]) for event in found] == [
        ("qp", endpoint.qpn, 0),
        ("srq", srq["srqn"], 0),
        *(("cq", cq["cqn"], 0) for cq in cqs),
        ("mr", endpoint.mr.lkey >> 8, 5),
    ]
