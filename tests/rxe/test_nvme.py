# SPDX-License-Identifier: GPL-2.0
"""A kernel user of RDMA: NVMe over RDMA, with a RAM disk as its target."""

import contextlib
import mmap
import os
import re
from pathlib import Path

import pytest

from harness import rdma, trace
from harness.shell import run
from harness.wait import repeating, wait_until

NQN = "nqn.2026-01.org.example:rdma-dfx"
HOST_ID = "6c1f7a52-0d0b-4b5e-9a55-3f2b6d1c8e01"
DISK = Path("/dev/nvme0n1")
IO_SIZE = 256 * 1024


@pytest.fixture
def target(link, tmp_path):
    run("modprobe", "-a", "nvmet-rdma", "nvme-rdma")
    run("modprobe", "brd", "rd_nr=1", "rd_size=4096")
    run("mount", "-t", "configfs", "configfs", tmp_path)
    subsystem, port = tmp_path / "nvmet/subsystems" / NQN, tmp_path / "nvmet/ports/1"
    folders = {
        subsystem: {"attr_allow_any_host": "1"},
        subsystem / "namespaces/1": {"device_path": "/dev/ram0", "enable": "1"},
        port: {
            "addr_trtype": "rdma",
            "addr_adrfam": "ipv4",
            "addr_traddr": link.address,
            "addr_trsvcid": "4420",
        },
    }
    with contextlib.ExitStack() as undo:
        undo.callback(run, "umount", tmp_path)
        for folder, settings in folders.items():
            folder.mkdir()
            undo.callback(folder.rmdir)
            for name, value in settings.items():
                (folder / name).write_text(value)
        (port / "subsystems" / NQN).symlink_to(subsystem)
        undo.callback((port / "subsystems" / NQN).unlink)
        yield link.address


@contextlib.contextmanager
def connected(address):
    """Yields a descriptor of the remote disk, for direct I/O."""
    host = ("--hostid", HOST_ID, "--hostnqn", f"nqn.2014-08.org.nvmexpress:uuid:{HOST_ID}")
    queues = ("--nr-io-queues=1", "--queue-size=16", "--keep-alive-tmo=600")
    run("nvme", "connect", "-t", "rdma", "-a", address, "-s", 4420, "-n", NQN, *host, *queues)
    with contextlib.ExitStack() as undo:
        undo.callback(run, "nvme", "disconnect", "-n", NQN)
        wait_until(DISK.exists)
        disk = os.open(DISK, os.O_RDWR | os.O_DIRECT)
        undo.callback(os.close, disk)
        yield disk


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


def test_nvme_over_rdma(target):
    data = os.urandom(IO_SIZE)
    written, read = mmap.mmap(-1, IO_SIZE), mmap.mmap(-1, IO_SIZE)
    written.write(data)
    before = rdma.counters("rxe0")

    with trace.tracing("dfx_mr_reg") as events, connected(target) as disk:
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
