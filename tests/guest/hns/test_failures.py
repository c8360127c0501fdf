# SPDX-License-Identifier: GPL-2.0
"""Mailboxes that fail, and resets."""

import errno
import subprocess

import pytest

from harness import hip08, rdma
from harness.shell import attempt
from harness.verbs import Device
from harness.wait import repeating, wait_until

# What an object shows without its context: the driver's attributes, and what software knows.
WITHOUT_CONTEXT = {
    "qp": {"sq_wqe_cnt", "sq_max_gs", "rq_wqe_cnt", "rq_max_gs", "ext_sge_sge_cnt", "ctxn"}
    | {"qp_buf_sz", "sq_buf_sz", "rq_buf_sz", "sge_buf_sz", "tx_cq_id", "rx_cq_id"}
    | {"sq_size", "rq_size", "max_inline", "sq_max_sge", "access", "sgid", "min_rnr_timer"}
    | {"max_rd_atomic", "max_dest_rd_atomic", "retry_limit", "rnr_limit", "err_cause"},
    "mr": {"pbl_hop_num", "ba_pg_shift", "buf_pg_shift", "ctxn", "mrn"},
    "cq": {"cq_depth", "cons_index", "cqe_size", "arm_sn", "cq_buf_sz"},
    "srq": {"srqn", "wqe_cnt", "max_gs", "xrcdn", "ctxn"},
}


def steady(resources):
    """Without the attribute that changes by itself."""
    return [{name: it[name] for name in it if name != "watched_ms"} for it in resources]


def populate(device):
    for _ in range(3):
        device.srq()
        device.endpoint().connect()


def failed(kind, healthy, number):
    kept = {name: value for name, value in healthy.items() if name in WITHOUT_CONTEXT[kind]}
    return kept | {"query_err": number}


def assert_second_query_fails(kind, fault, number):
    first, second, *rest = steady(rdma.resources(kind, hip08.place(kind)))
    # For a QP, a query of the core's comes before each of ours.
    with hip08.fault(fault, hip08.QUERY[kind], skip=3 if kind == "qp" else 1):
        found = rdma.resources(kind, hip08.place(kind))
    assert rest
    assert steady(found) == [first, failed(kind, second, number), *rest]


@pytest.mark.parametrize(("fault", "number"), [("error", errno.EIO), ("stall", errno.EAGAIN)])
def test_a_failed_mailbox_spoils_only_its_object(device, fault, number):
    populate(device)
    for kind in hip08.QUERY:
        assert_second_query_fails(kind, fault, number)


@pytest.mark.parametrize(("fault", "number"), [("timeout", errno.EBUSY), ("deaf", errno.ETIMEDOUT)])
def test_after_a_timeout_nothing_is_asked_until_a_mailbox_is_answered(device, fault, number):
    populate(device)
    healthy = {kind: device.resources(kind) for kind in ("mr", "cq", "srq")}
    with hip08.fault(fault, hip08.QUERY["mr"], count=100):
        first, *rest = device.resources("mr")
        assert first == failed("mr", healthy["mr"][0], number)
        assert rest == [failed("mr", mr, errno.ETIMEDOUT) for mr in healthy["mr"][1:]]
        commands = hip08.seen("commands")
        for kind, objects in healthy.items():
            assert device.resources(kind) == [failed(kind, it, errno.ETIMEDOUT) for it in objects]
        assert hip08.seen("commands") == commands

    device.cq()
    assert device.resources("mr") == healthy["mr"]


def test_a_dump_that_is_killed_asks_nothing_more(device):
    def posted():
        return hip08.seen("mailboxes")[hip08.QUERY["mr"]]

    populate(device)
    before = posted()
    dump = ["rdma", "-dd", "res", "show", "mr", "dev", hip08.NAME]
    with hip08.fault("timeout", hip08.QUERY["mr"], count=100), subprocess.Popen(dump) as process:
        wait_until(lambda: posted() > before)
        process.kill()
        # Other mailboxes are answered all the while, so only the signal can spare the other MRs.
        with repeating(lambda: attempt("rdma", "res", "show", "qp", "link", hip08.place("qp"))):
            process.wait()
    assert posted() == before + 1
    device.cq()


def test_our_counters_outlast_the_firmware(chip, link):
    before = rdma.counters(link.name)
    with hip08.fault("deaf"):
        during = rdma.counters(link.name)
        in_sysfs = int((rdma.counter_folder(link.name) / "qps_created").read_text())
    assert in_sysfs == before["qps_created"]
    # Only hip09 has counters in its firmware.
    assert rdma.growth(before, during) == {"hip08": {}, "hip09": {"cmds": 1, "cmds_err": 1}}[chip]


def test_the_core_ends_a_dump_when_its_own_query_fails(device):
    """The limit that hns.md states."""
    endpoint = device.endpoint().connect()
    with hip08.fault("error", hip08.QUERY["qp"]):
        dump = attempt("rdma", "-dd", "res", "show", "qp", "link", hip08.place("qp"))
    assert "Invalid argument" in dump.stderr
    assert "sq_pi" in endpoint.attributes()


def test_a_reset(chip, link):
    with Device(link) as device:
        populate(device)
        healthy = {kind: device.resources(kind) for kind in hip08.QUERY}
        try:
            for stage, kinds in {
                "down": list(hip08.QUERY),
                # Here the core's own query would fail and end a dump of QPs.
                "busy": ["mr", "cq", "srq"],
                "wiped": list(hip08.QUERY),
            }.items():
                hip08.reset(stage)
                for kind in kinds:
                    expected = [failed(kind, each, errno.EBUSY) for each in healthy[kind]]
                    assert steady(device.resources(kind)) == expected, (stage, kind)
        finally:
            hip08.reset()

    assert rdma.counters(link.name)["mrs_registered"] == 0
    with Device(link) as device:
        assert device.endpoint().connect(retry_cnt=2).attributes()["retry_cnt"] == 2
        assert rdma.counters(link.name)["mrs_registered"] == 1


def test_dumps_racing_resets_show_the_truth_or_an_error(link):
    script = "".join(f"res show {kind}\n" for kind in rdma.ID) + "stat show\n"
    lines = []

    def dump():
        done = attempt("rdma", "-dd", "-f", "-b", "-", stdin=script * 5)
        lines.extend(done.stdout.splitlines())

    def count(text):
        return sum(text in line for line in list(lines))

    with repeating(dump):
        for _ in range(3):
            with Device(link) as device:
                device.endpoint(mr=device.mr(4321)).connect(timeout=13)
                whole = count("drv_len 4321 ")
                wait_until(lambda whole=whole: count("drv_len 4321 ") > whole)
                hip08.reset("wiped")
                refused = count("drv_query_err")
                wait_until(lambda refused=refused: count("drv_query_err") > refused)
                hip08.reset()

    assert count("drv_len ") == count("drv_len 4321 ") == count("drv_status ")
    assert count("drv_ack_timeout ") == count("drv_ack_timeout 13 ")
    assert count("drv_query_err ") == count(f"drv_query_err {errno.EBUSY} ")
