# SPDX-License-Identifier: GPL-2.0
"""Programs that nobody here wrote: silent while they are healthy, and named when a link is cut."""

import contextlib
import mmap
import os

import pytest

from harness import links, nvme, rdma
from harness.history import having
from harness.outside import PROGRAMS, run_to_the_end, running
from harness.shell import run
from harness.wait import wait_until

NEAR, FAR = links.NEAR, links.FAR
LOSS = ["netem", "loss", "100%"]


def our_lines(kernel_log):
    return [line for line in kernel_log.messages() if line.startswith("rdma_dfx")]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_healthy_run_logs_nothing(faults, kernel_log, program):
    before = rdma.counters(NEAR.name)
    run_to_the_end(program, 50)
    assert rdma.counters(NEAR.name)["sent_pkts"] >= before["sent_pkts"] + 50

    others = [it for it in faults() if (it["cause"], it["detail"]) != ("create_qp", "over_limit")]
    assert others == our_lines(kernel_log) == []


def connected_qps(process):
    both = [qp for link in (NEAR, FAR) for qp in rdma.resources("qp", link.name, pid=process.pid)]
    return [qp for qp in both if qp.entry["type"] == "RC"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_cut_link_names_the_process_and_its_peer(faults, program):
    def has_stopped(qp):
        # After slow round trips, it takes over a second until a request counts as held up.
        is_stuck = "wr_opcode" in qp and qp["idle_ms"] > 1100
        return qp["err_cause"] not in ("none", "modify") or is_stuck

    with contextlib.ExitStack() as wire:
        for link in NEAR, FAR:
            wire.enter_context(link.netem("loss", "0%"))
        with running(program, 1_000_000) as (server, client):
            wait_until(lambda: any(qp["tx_pkts"] > 100 for qp in connected_qps(client)))
            for link in NEAR, FAR:
                run(*link.inside("tc", "qdisc", "change", "dev", link.netdev, "root", *LOSS))
            wait_until(
                lambda: (
                    any(map(has_stopped, connected_qps(client) + connected_qps(server)))
                    or client.poll() is not None
                )
            )

    peers = {client.pid: f"::ffff:{FAR.address}", server.pid: f"::ffff:{NEAR.address}"}
    found = [it for it in faults() if it["kind"] in ("qp_failed", "qp_abandoned")]
    assert found
    assert all(it["peer"] == peers[it["pid"]] and it["comm"] for it in found), found


@pytest.fixture
def spare(loaded):
    yield links.add("rxe1", links.SECOND_ADDRESS)
    links.existing["rxe1"].delete()


@pytest.mark.stock_report
def test_nvme_connects_and_disconnects_in_silence(spare, faults, kernel_log, tmp_path):
    with nvme.target(spare, tmp_path) as address, nvme.connected(address) as disk:
        assert os.preadv(disk, [mmap.mmap(-1, 4096)], 0) == 4096
    assert faults() == our_lines(kernel_log) == []


@pytest.mark.stock_report
def test_a_failed_nvme_queue_names_the_module(spare, faults, tmp_path):
    with nvme.target(spare, tmp_path) as address, nvme.connected(address):
        qpns = {qp.entry["lqpn"] for qp in rdma.resources("qp", spare.name)} - {1}
        links.ip(f"link set {spare.netdev} down")
        wait_until(lambda: having(faults(), kind="device"))
    failed = [it for it in having(faults(), kind="qp_failed") if it["qpn"] != 1]
    assert {it["qpn"] for it in failed} == qpns
    assert sorted(it["comm"] for it in failed) == ["nvme_rdma"] * 2 + ["nvmet_rdma"] * 2
    assert {(it["pid"], it["peer"]) for it in failed} == {(None, f"::ffff:{address}")}
