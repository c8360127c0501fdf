# SPDX-License-Identifier: GPL-2.0
"""Attaching to what is already there, and letting go of it."""

import time

from pyverbs import enums as e

from harness import links, module, rdma, reference, trace
from harness.shell import attempt, run
from harness.verbs import SEND, WRITE, poll
from harness.wait import most_ms_since, repeating, wait_equal, wait_for, wait_until


def everything_about(device):
    """What an administrator sees of a device's objects."""
    return [run("rdma", "-dd", "res", "show", *rdma.selector(kind, device)) for kind in rdma.ID]


def test_qps_older_than_the_module(bare, open_device, kernel_log):
    device = open_device(links.add())
    healthy, _ = device.pair()
    healthy.transfer(SEND, 7)
    stuck, starved = device.endpoint().connect(psn=30), device.pair()[0]
    timed_out = device.endpoint().connect(timeout=10, retry_cnt=0)
    (refused, refuser), (bad_lkey, _) = device.pair(), device.pair()
    stopped = device.endpoint().connect()
    stuck.post(SEND, 2)
    starved.post(SEND)
    timed_out.post(SEND, 3)
    refused.post(WRITE, rkey=0xFFFFFF)
    bad_lkey.post(SEND, lkey=0xFFFFFF)
    stopped.move_to(e.IBV_QPS_ERR)
    wait_equal(lambda: [qp.entry["state"] for qp in device.resources("qp")].count("ERR"), 5)
    stock_counters = list(rdma.counters("rxe0"))
    start = time.monotonic()
    module.load()

    wait_for(starved.attributes, sq_wait="rnr")
    healthy.transfer(SEND, 2)
    qps = {qp.entry["lqpn"]: qp for qp in device.resources("qp")}
    assert qps[healthy.qpn].pick("sq_pi", "tx_pkts", "retrans_pkts") == (9, 2, 0)
    assert qps[stuck.qpn].pick("sq_wait", "sq_used", "unacked_psn") == ("ack", 2, 30)
    assert qps[stuck.qpn]["watched_ms"] <= most_ms_since(start)
    causes = {
        timed_out.qpn: "retry_exceeded",
        refused.qpn: "remote_access",
        bad_lkey.qpn: "unknown",
        refuser.qpn: "unknown",
        stopped.qpn: "unknown",
    }
    assert {qpn: qps[qpn]["err_cause"] for qpn in causes} == causes
    assert not any({"err_ms", "err_order"} & set(qps[qpn]) for qpn in causes)

    # Such a device keeps its own counters, and the log says how to get ours.
    assert list(rdma.counters("rxe0")) == stock_counters
    assert attempt("rdma", "stat", "qp", "bind", "link", "rxe0/1", "lqpn", stuck.qpn).returncode
    assert any("rxe0" in line and "counters" in line for line in kernel_log.messages())

    # A younger one has them after rxe's, and pins the module.
    younger = links.add("rxe1", links.SECOND_ADDRESS)
    names = list(rdma.counters("rxe1"))
    assert names[: len(stock_counters)] == stock_counters
    assert sorted(names[len(stock_counters) :]) == sorted(reference.port_counters())
    assert "in use" in attempt("rmmod", "rdma_dfx").stderr
    younger.delete()
    module.unload()


def test_loading_and_unloading_under_traffic(bare, open_device):
    device = open_device(links.add())
    device.srq()
    sender, _ = device.pair()

    with repeating(lambda: sender.transfer(SEND, 16, length=4096)) as rounds:
        for _ in range(2):
            module.load()
            wait_until(lambda: sender.attributes()["tx_pkts"])
            module.unload()
            wait_until(rounds, rounds().__lt__)

    assert trace.hooked_functions("ib_core") == trace.hooked_functions("rdma_rxe") == set()
    assert "drv_" not in "".join(everything_about("rxe0"))
    assert "Invalid argument" in attempt("rdma", "-r", "res", "show", "qp", "link", "rxe0/1").stderr
    sender.transfer(SEND)


def test_another_drivers_device_is_left_alone(bare, open_device):
    link = links.add_siw()
    device = open_device(link)
    device.endpoint(srq=device.srq())
    stock = everything_about("siw0")
    assert all(stock)

    module.load(generic=0)
    assert everything_about("siw0") == stock
    with trace.tracing("*") as events:
        device.endpoint().qp.close()
        younger = links.add_siw("siw1", links.SECOND_ADDRESS)
        assert events() == []
    assert not rdma.counter_folder(younger.name).exists()
    module.unload()


def test_a_new_qp_inherits_nothing(spare_link, open_device):
    def fail_some(device):
        for _ in range(4):
            sender, receiver = device.pair()
            sender.post(WRITE, rkey=0xFFFFFF)
            poll(sender.send_cq)
            sender.qp.close()
            receiver.qp.close()

    def check_new_ones(device):
        qpns = [device.endpoint().connect().qpn for _ in range(8)]
        for qp in device.resources("qp"):
            assert qp.pick("err_cause", "tx_pkts", "rx_pkts", "error_cqes") == ("none", 0, 0, 0)
            assert not {"err_ms", "err_order", "err_rkey"} & set(qp)
        return qpns

    # The allocator hands out freed addresses first.
    device = open_device(spare_link)
    fail_some(device)
    first_qpn = check_new_ones(device)[0] - 8
    device.context.close()

    # rxe reuses a number only after a million QPs, or on a new device.
    spare_link.delete()
    assert (
        check_new_ones(open_device(links.add(spare_link.name, spare_link.address)))[0] == first_qpn
    )
