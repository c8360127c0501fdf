# SPDX-License-Identifier: GPL-2.0
"""Programs that nobody here wrote, healthy and killed."""

import mmap
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from generic.rights import RIGHTS
from generic.siw.common import CLIENT, CM_ACCESS, NAME, NEW_QP, PAGE, SERVER, logged, mapped
from harness import nvme, programs, rdma, trace
from harness.history import having
from harness.wait import wait_until

CONNECTED_QP = NEW_QP | {"access", "dgid"}
ANY_MR = {"ctxn", "iova", "len"}
NEW_MR = ANY_MR | {"odp", *RIGHTS}


def perftest(rounds):
    common = ["ib_write_bw", "-R", "-d", NAME, "-s", 1024, "-t", 32, "-n", rounds]
    return common, [*common, SERVER]


def rping(rounds):
    common = ["rping", "-V", "-a", SERVER, "-C", rounds]
    return [*common, "-s"], [*common, "-c"]


# The commands, and the depth of the send queue that carries the client's traffic.
PROGRAMS = {"perftest": (perftest, 32), "rping": (rping, 16)}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_healthy_program_leaves_no_fault(link, faults, kernel_log, program):
    commands, _ = PROGRAMS[program]
    with trace.tracing("dfx_qp_create") as created:
        with programs.running(link, *commands(50)) as both:
            programs.assert_both_succeed(*both)
        assert len(created()) >= 2
    assert faults() == logged(kernel_log) == []


def check_process(pid, peer, access):
    """Holds what the module shows of a process to what the core and /proc show. Returns its QPs."""
    # The core names the thread that made an object, and rping has two.
    threads = set(map(int, os.listdir(f"/proc/{pid}/task")))
    qps, mrs, contexts, pds = (
        [it for it in rdma.resources(kind, NAME) if it.entry.get("pid") in threads]
        for kind in ("qp", "mr", "ctx", "pd")
    )
    for qp in qps:
        assert set(qp) == CONNECTED_QP
        assert qp.pick("dgid", "access", "err_cause") == (mapped(peer), access, "none")
        assert qp["ctxn"] in [context.entry["ctxn"] for context in contexts]
    assert mrs
    assert [(set(mr), mr["len"]) for mr in mrs] == [(NEW_MR, mr.entry["mrlen"]) for mr in mrs]

    pinned = re.search(r"VmPin:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]
    expected = [len(qps), sum(mr.entry["mrlen"] for mr in mrs), int(pinned) * 1024]
    for owners in contexts, pds:
        totals = [sum(it[name] for it in owners) for name in ("qps", "mr_bytes", "pinned_bytes")]
        assert totals == expected
    return {qp.entry["lqpn"]: qp for qp in qps}


def packets():
    """Both ends are in this machine, so their TCP stream takes the loopback device."""
    return int(Path("/sys/class/net/lo/statistics/rx_packets").read_text())


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_while_it_runs_and_once_it_is_killed(link, faults, program):
    commands, depth = PROGRAMS[program]
    before = packets()
    with programs.running(link, *commands(1_000_000)) as (server, client):
        # Setting up takes far fewer packets than this.
        wait_until(lambda: packets() > before + 500 or client.poll() is not None)
        assert client.poll() is None, client.stdout.read()
        # A client sets its QP up before iw_cm has a part in it, and rdma_cm then grants nothing.
        ours = check_process(client.pid, SERVER, 0)
        theirs = check_process(server.pid, CLIENT, CM_ACCESS)
        assert len(ours) == len(theirs)
        assert depth in [qp["sq_size"] for qp in ours.values()]
        assert faults() == []
        client.kill()
        client.wait()
        own = having(faults(), pid=client.pid)

    # A dying process can lose an MR or its socket amid a transfer, for which siw fails the QP.
    cut_short = having(own, kind="qp_failed", cause="unknown")
    assert {fault["qpn"] for fault in cut_short} <= set(ours)
    found = [fault for fault in own if fault not in cut_short]
    assert sorted(fault["qpn"] for fault in found) == sorted(ours)
    words = {(fault["comm"], fault["cause"], fault["detail"], fault["peer"]) for fault in found}
    assert words == {(commands(1)[1][0], "abandoned", "killed", mapped(SERVER))}


@pytest.mark.stock_report
def test_nvme_over_rdma(link, faults, kernel_log, tmp_path):
    data = os.urandom(16 * PAGE)
    written, read = mmap.mmap(-1, len(data)), mmap.mmap(-1, len(data))
    written.write(data)
    with (
        nvme.target(replace(link, address=SERVER), tmp_path) as address,
        nvme.connected(address) as disk,
    ):
        os.pwrite(disk, written, 0)
        os.preadv(disk, [read], 0)
        assert read[:] == data
        qps, mrs, pds = (rdma.resources(kind, NAME) for kind in ("qp", "mr", "pd"))
        # The core names a QP's kernel user only on its cm_id.
        users = {it.get("lqpn"): it["comm"] for it in rdma.query("res", "show", "cm_id")}

    # Each end has the admin queue and one I/O queue.
    ends = sorted((users[qp.entry["lqpn"]], qp.get("dgid")) for qp in qps)
    assert ends == [("nvme_rdma", mapped(SERVER))] * 2 + [("nvmet_rdma", mapped(CLIENT))] * 2
    for qp in qps:
        assert set(qp) == CONNECTED_QP - {"ctxn"}
        assert qp.pick("access", "err_cause") == (CM_ACCESS, "none")
    assert mrs
    assert not any({"iova", "ctxn"} & set(mr) for mr in mrs)
    assert [sum(pd[name] for pd in pds) for name in ("qps", "mrs")] == [4, len(mrs)]
    assert {(pd["pinned_bytes"], pd.get("pids")) for pd in pds} == {(0, None)}
    assert faults() == logged(kernel_log) == []
