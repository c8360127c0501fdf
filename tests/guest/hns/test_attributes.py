# SPDX-License-Identifier: GPL-2.0
"""What a program asks of libibverbs comes back in the attributes."""

import os
import random
from collections import Counter

from pyverbs import enums as e
from pyverbs.srq import SrqAttr

from harness import hip08, rdma
from harness.shell import run
from harness.verbs import UD
from harness.wait import wait_for

PATH = {"mtu", "vid", "sgid_idx", "dgid", "mac_idx", "gmv_idx", "resp_psn"}
RETRIES = {"ack_timeout", "retry_cnt", "rnr_cnt", "req_psn", "unacked_psn"}
DRIVERS_OWN = {
    "qp": ["sq_wqe_cnt", "sq_max_gs", "rq_wqe_cnt", "rq_max_gs", "ext_sge_sge_cnt"],
    "mr": ["pbl_hop_num", "ba_pg_shift", "buf_pg_shift"],
    "cq": ["cq_depth", "cons_index", "cqe_size", "arm_sn"],
    "srq": ["srqn", "wqe_cnt", "max_gs", "xrcdn"],
}


def qps(device):
    return {qp.entry["lqpn"]: qp for qp in device.resources("qp")}


def test_a_connected_qp(chip, device):
    cqs = device.cq(64), device.cq(1024)
    endpoint = device.endpoint(send_cq=cqs[0], recv_cq=cqs[1], max_send_wr=128, max_recv_wr=256)
    with device.link.vlan(100, "198.18.0.1") as tagged:
        index = tagged.gid_index()
        path = {"mtu": e.IBV_MTU_2048, "timeout": 17, "retry_cnt": 5, "rnr_retry": 3}
        endpoint.connect(address="198.18.0.7", gid_index=index, **path)
        endpoint.post_recv(5)
        qp = endpoint.attributes()
        endpoint.move_to(e.IBV_QPS_RESET)

    assert index > 0
    assert qp.pick("mtu", "ack_timeout", "retry_cnt", "rnr_cnt") == (4, 17, 5, 3)
    assert qp.pick("vid", "sgid_idx", "dgid") == (100, index, "::ffff:198.18.0.7")
    assert qp.pick("sq_shift", "rq_shift", "srq_en", "rq_used") == (7, 8, 0, 5)
    by_chip = {"hip08": (0, None), "hip09": (None, index)}
    assert (qp.get("mac_idx"), qp.get("gmv_idx")) == by_chip[chip]
    cqn = {cq["cq_depth"]: cq["cqn"] for cq in device.resources("cq")}
    assert qp["tx_cqn"] == cqn[64] != cqn[1024] == qp["rx_cqn"]


def test_a_qp_shows_only_what_has_been_set(chip, device):
    reset = device.endpoint()
    stages = {e.IBV_QPS_INIT: set(), e.IBV_QPS_RTR: PATH, e.IBV_QPS_RTS: PATH | RETRIES}
    expected = {}
    for state, names in stages.items():
        working, failed = (device.endpoint().connect(until=state) for _ in range(2))
        failed.move_to(e.IBV_QPS_ERR)
        expected[working.qpn] = expected[failed.qpn] = names
    if chip == "hip09":
        expected[device.endpoint(UD).connect().qpn] = {"req_psn"}

    found = qps(device)
    other_chips = "gmv_idx" if chip == "hip08" else "mac_idx"
    for qpn, names in expected.items():
        assert set(found[qpn]) & (PATH | RETRIES) == names - {other_chips}
        assert found[qpn].get("vid", 4095) == 4095
        assert "sq_pi" in found[qpn]
    sizes = {"qp_buf_sz", "sq_buf_sz", "rq_buf_sz", "sge_buf_sz"}
    sizes |= {"sq_size", "rq_size", "max_inline", "sq_max_sge"}
    kept = {"ctxn", "tx_cq_id", "rx_cq_id", "srq_en", "err_cause", "watched_ms"}
    assert set(found[reset.qpn]) == {*kept, *sizes, *DRIVERS_OWN["qp"]}


def test_the_indices_before_and_after_a_flush(device):
    endpoint = device.endpoint().connect()
    endpoint.post(count=3)
    endpoint.post_recv(7)
    qp = wait_for(endpoint.attributes, sq_pi=3, sq_ci=0, sq_used=3)
    # Nothing has made the hardware fetch the record doorbell.
    assert qp.pick("rq_pi", "rq_ci", "rq_used") == (0, 0, 7)

    endpoint.move_to(e.IBV_QPS_ERR)
    qp = endpoint.attributes()
    assert qp.pick("sq_pi", "sq_ci", "sq_used") == (3, 3, 0)
    assert qp.pick("rq_pi", "rq_ci", "rq_used") == (7, 7, 0)


def test_libhns_leaves_its_record_doorbell_at_reset(device):
    """The limit that hns.md states."""
    endpoint = device.endpoint().connect()
    endpoint.post_recv(5)
    endpoint.move_to(e.IBV_QPS_RESET)
    assert endpoint.connect().attributes()["rq_used"] == 5
    endpoint.post_recv(2)
    assert endpoint.attributes()["rq_used"] == 2


def test_an_srq_and_its_qp(chip, device):
    device.srq()
    srq = device.srq()
    endpoint = device.endpoint(srq=srq).connect()
    endpoint.post_recv(4)
    srq.modify(SrqAttr(srq_limit=9), e.IBV_SRQ_LIMIT)

    unused, used = device.resources("srq")
    qp = endpoint.attributes()
    assert (unused["srq_limit"], used["srq_limit"]) == (0, 9)
    assert qp.pick("srq_en", "srqn") == (1, used["srqn"])
    assert not {"rq_pi", "rq_ci", "rq_used", "rq_shift", "rq_buf_sz"} & set(qp)
    # hip08 has no record doorbell, and the model looks for a post only when it needs one.
    assert used["srq_used"] == {"hip08": 0, "hip09": 4}[chip]


def test_an_mr_shows_its_rights_and_range(chip, device):
    rights = {
        "lw_en": e.IBV_ACCESS_LOCAL_WRITE,
        "rr_en": e.IBV_ACCESS_REMOTE_READ,
        "rw_en": e.IBV_ACCESS_REMOTE_WRITE,
        "atomic_en": e.IBV_ACCESS_REMOTE_ATOMIC,
    }
    grants = [[], ["lw_en"], ["rr_en"], ["lw_en", "rw_en"], ["lw_en", "atomic_en"]]
    lengths = random.Random(4).sample(range(1, 100_000), len(grants))
    made = [
        device.mr(length, sum(rights[name] for name in granted))
        for length, granted in zip(lengths, grants, strict=True)
    ]

    found = {mr["lkey"]: mr for mr in device.resources("mr")}
    for mr, length, granted in zip(made, lengths, grants, strict=True):
        shown = found[mr.lkey]
        assert shown.pick("status", "iova", "len", "mrn") == ("valid", mr.buf, length, mr.lkey >> 8)
        assert [name for name in rights if shown[name]] == granted
        page = 4096 << shown["pbl_buf_pgsz"]
        assert page == 1 << shown["buf_pg_shift"]
        assert shown["size"] == (mr.buf + length - 1) // page - mr.buf // page + 1


def test_buffer_sizes_and_totals(chip, device):
    cq, mr = device.cq(1024), device.mr(12345)
    shared = {"send_cq": cq, "recv_cq": cq, "mr": mr, "max_recv_sge": 3}
    plain = device.endpoint(max_send_wr=256, max_recv_wr=512, **shared).connect()
    wide = device.endpoint(max_send_wr=512, max_send_sge=6, max_recv_wr=128, **shared)
    device.srq()

    # A send takes 64 bytes with two scatter entries; any other entry takes 16, in fours here.
    names = "sq_buf_sz", "sge_buf_sz", "rq_buf_sz", "qp_buf_sz"
    found = qps(device)
    assert found[plain.qpn].pick(*names) == (16, 0, 32, 48)
    assert found[wide.qpn].pick(*names) == (32, 32, 8, 72)
    (context,) = device.resources("ctx")
    assert context.pick(*names, "qps", "mr_bytes") == (48, 32, 40, 120, 2, 12345)
    assert context["cq_buf_sz"] == {"hip08": 32, "hip09": 64}[chip]
    assert found[plain.qpn]["ctxn"] == context.entry["ctxn"]
    (pd,) = device.resources("pd")
    assert pd.pick("qps", "mrs", "srqs", "mr_bytes", "pids") == (2, 1, 1, 12345, str(os.getpid()))
    assert pd["pdn"] == int.from_bytes(hip08.context("qp", plain.qpn)[13:16], "little") > 0


def test_names_follow_the_drivers_own(chip, device):
    device.endpoint(srq=device.srq()).connect()
    device.endpoint().connect()

    for kind in rdma.ID:
        own = DRIVERS_OWN.get(kind, [])
        found = device.resources(kind)
        assert found
        assert all(list(resource)[: len(own)] == own for resource in found)
        assert all(len(resource) > len(own) for resource in found)


def test_raw_dumps_stay_the_drivers(device):
    endpoint = device.endpoint().connect()

    (raw,) = rdma.raw("qp", hip08.place("qp"), lqpn=endpoint.qpn)
    assert raw[:256] == hip08.context("qp", endpoint.qpn)[:256]
    assert rdma.raw("mr", hip08.NAME) == [hip08.context("mr", endpoint.mr.lkey >> 8)]


def test_only_an_administrator_with_dd_costs_a_mailbox(device):
    device.endpoint(srq=device.srq()).connect()
    script = "set -e\n"
    objects = {kind: rdma.resources(kind, hip08.place(kind)) for kind in hip08.QUERY}
    for kind, found in objects.items():
        dump = " ".join(rdma.selector(kind, hip08.place(kind)))
        number = rdma.ID[kind]
        script += f'"$@" res show {dump}; "$@" res show {dump} {number} {found[0].entry[number]}\n'

    def cost(*command):
        before = hip08.seen("mailboxes")
        output = run("sh", "-s", *command, stdin=script)
        return hip08.seen("mailboxes") - before, "drv_sq_pi" in output

    # The core asks about each QP itself: the GSI QP once, and ours twice.
    stock = Counter({hip08.QUERY["qp"]: 3})
    assert cost("rdma") == (stock, False)
    assert cost("setpriv", "--bounding-set=-net_admin", "rdma", "-dd") == (stock, False)
    ours = Counter({hip08.QUERY[kind]: len(found) + 1 for kind, found in objects.items()})
    assert cost("rdma", "-dd") == (stock + ours, True)
