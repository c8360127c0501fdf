# SPDX-License-Identifier: GPL-2.0
"""A kernel user of RDMA: NVMe over RDMA, with a RAM disk as its target."""

import mmap
import os
import re

import pytest

from harness import nvme, rdma, trace
from harness.shell import run
from harness.wait import repeating, wait_until

IO_SIZE = 256 * 1024


@pytest.fixture
def target(link, tmp_path):
    with nvme.target(link, tmp_path) as address:
        yield address


def connections():
    return {qp.entry["lqpn"]: qp for qp in rdma.resources("qp", "rxe0") if qp.entry["type"] == "RC"}


def ends_agree(qps):
    return all(
        qp.pick("tx_pkts", "tx_bytes", "req_psn")
        == qps[qp.entry["rqpn"]].pick("rx_pkts", "rx_bytes", "resp_psn")
        and qp.pick("sq_wait", "err_cause") == ("none", "none")
        for qp in qps.values()
    )


def check_qps():
    qps = wait_until(connections, ends_agree).values()
    assert len(qps) == 4  # Both ends of the admin queue and of one I/O queue.
    assert sum(qp["tx_bytes"] > IO_SIZE for qp in qps) == 2
    for qp in qps:
        assert qp.pick("req_psn", "resp_psn") == (qp.entry["sq-psn"], qp.entry["rq-psn"])
        assert qp.pick("dgid", "error_cqes") == ("::ffff:192.0.2.1", 0)
        assert qp["rq_used"] > 0
        assert "ctxn" not in qp


def check_mrs(read):
    def in_use(mrs):
        return [mr for mr in mrs if mr["status"] == "valid" and mr["len"] == IO_SIZE]

    def all_free(mrs):
        return {mr["status"] for mr in mrs} == {"free"}

    with repeating(read):
        mr = in_use(wait_until(lambda: rdma.resources("mr", "rxe0"), in_use))[0]
    assert mr.pick("size", "rw_en", "atomic_en") == (IO_SIZE // 4096, 1, 0)
    assert mr["lkey"] >> 8 == mr["mrn"]

    mrs = wait_until(lambda: rdma.resources("mr", "rxe0"), all_free)
    assert not any("iova" in mr or "ctxn" in mr for mr in mrs)
    return {mr["mrn"] for mr in mrs}


def check_that_no_address_shows():
    for kind in ("qp", "mr", "pd", "cq"):
        text = run("rdma", "-dd", "res", "show", kind)
        assert "drv_" in text
        assert not re.search(r"\bff[0-9a-f]{14}\b|0xff[0-9a-f]{14}\b|\d{20}", text)
    for record in rdma.raw("mr", "rxe0"):
        assert not any(record[12:16] + record[48:56])  # The valid bits, and the iova.


@pytest.mark.stock_report
def test_nvme_over_rdma(target):
    data = os.urandom(IO_SIZE)
    written, read = mmap.mmap(-1, IO_SIZE), mmap.mmap(-1, IO_SIZE)
    written.write(data)
    before = rdma.counters("rxe0")

    with trace.tracing("dfx_mr_reg") as events, nvme.connected(target) as disk:
        os.pwrite(disk, written, 0)
        mrns = check_mrs(lambda: os.preadv(disk, [read], 0))
        assert read[:] == data
        check_qps()
        check_that_no_address_shows()
        assert {event["mrn"] for event in trace.select(events(), "dfx_mr_reg", len=0)} == mrns

    def all_gone(grown):
        return grown.get("qps_destroyed") == 4 and grown.get("mrs_deregistered") == len(mrns)

    grown = wait_until(lambda: rdma.growth(before, rdma.counters("rxe0")), all_gone)
    assert (grown["qps_created"], grown["mrs_registered"]) == (4, len(mrns))
