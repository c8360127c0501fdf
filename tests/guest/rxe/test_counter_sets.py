# SPDX-License-Identifier: GPL-2.0
"""`rdma stat qp`: counters for chosen QPs."""

import os
import re

import pytest
from pyverbs import enums as e

from harness import rdma, reference
from harness.shell import attempt, run
from harness.verbs import RC, SEND, UD, WRITE, poll
from harness.wait import wait_for

PORT = ("link", "rxe0/1")
NAMES = reference.set_counters()


def stat_qp(verb, *arguments):
    run("rdma", "stat", "qp", verb, *PORT, *arguments)


def sets():
    return rdma.query("stat", "qp", "show", *PORT)


def counts(counter_set):
    return {name: counter_set[name] for name in NAMES if counter_set[name]}


@pytest.fixture
def auto_mode(link):
    yield lambda criterion: stat_qp("set", "auto", criterion, "on")
    stat_qp("set", "auto", "off")


def test_a_set_counts_what_its_qps_do_while_bound(device):
    one, other = device.pair()[0], device.pair()[0]
    one.transfer(SEND, 5)
    stat_qp("bind", "lqpn", one.qpn)
    (fresh,) = sets()
    assert (fresh["lqpn"], counts(fresh)) == ([one.qpn], {})

    stat_qp("bind", "lqpn", other.qpn, "cntn", fresh["cntn"])
    one.transfer(SEND, 2)
    other.transfer(SEND, 1)
    three_sends = {"qp_tx_pkts": 3, "qp_tx_bytes": 156, "qp_rx_pkts": 3, "qp_rx_bytes": 144}
    (both,) = sets()
    assert (both["lqpn"], counts(both)) == ([one.qpn, other.qpn], three_sends)

    stat_qp("unbind", "cntn", fresh["cntn"], "lqpn", one.qpn)
    one.transfer(SEND, 4)
    (left,) = sets()
    assert (left["lqpn"], counts(left)) == ([other.qpn], three_sends)
    assert one.attributes()["tx_pkts"] == 11

    stat_qp("bind", "lqpn", one.qpn, "cntn", fresh["cntn"])
    other.qp.close()
    assert [counts(survivor) for survivor in sets()] == [three_sends]
    stat_qp("unbind", "cntn", fresh["cntn"])
    assert sets() == []


def test_a_set_agrees_with_the_attributes(device):
    sender, receiver = device.pair(rnr_retry=2, min_rnr_timer=1)
    for endpoint in (sender, receiver):
        stat_qp("bind", "lqpn", endpoint.qpn)
    sender.post_recv(4)
    sender.post(SEND)
    poll(sender.recv_cq, 4)

    of_sender, of_receiver = sets()
    assert of_sender["qp_rnr_naks_rcvd"] == of_receiver["qp_rnr_naks_sent"] == 3
    assert (of_sender["qp_error_cqes"], of_sender["qp_flushed_cqes"]) == (1, 4)
    for counter_set, qp in zip((of_sender, of_receiver), device.resources("qp"), strict=True):
        assert {n: counter_set[n] for n in NAMES} == {n: qp[n.removeprefix("qp_")] for n in NAMES}


def test_port_totals_ignore_sets(link, device):
    start = rdma.counters(link.name)
    sender, receiver = device.pair(rnr_retry=1, min_rnr_timer=1)
    stat_qp("bind", "lqpn", sender.qpn)
    sender.transfer(WRITE, 3)
    sender.post(SEND)
    wait_for(lambda: rdma.growth(start, rdma.counters(link.name)), sent_pkts=10, qps_failed=1)
    totals = rdma.counters(link.name)
    assert totals["rnr_nak_retry_err"] - start["rnr_nak_retry_err"] == 2

    stat_qp("bind", "lqpn", receiver.qpn)
    assert rdma.counters(link.name) == totals
    stat_qp("unbind", "cntn", sets()[1]["cntn"])
    assert rdma.counters(link.name) == totals
    sender.qp.close()
    assert rdma.growth(totals, rdma.counters(link.name)) == {"qps_destroyed": 1}


def test_the_names_are_optional_on_the_port(link):
    supported = run("rdma", "stat", "mode", "supported", *PORT)
    assert re.findall(r"\bqp_\w+", supported) == NAMES
    assert not set(NAMES) & set(rdma.counters(link.name))


def test_automatic_sets_by_type(auto_mode, device):
    auto_mode("type")
    reliable, datagram = device.pair(RC), device.pair(UD)
    reliable[0].transfer(SEND, 2)
    datagram[0].transfer(SEND, 7)

    assert [(each["lqpn"], each["qp_tx_pkts"]) for each in sets()] == [
        ([endpoint.qpn for endpoint in reliable], 4),
        ([endpoint.qpn for endpoint in datagram], 7),
    ]


def test_automatic_sets_by_pid(auto_mode, device):
    auto_mode("pid")
    endpoints = device.pair(RC) + device.pair(UD)
    (only,) = sets()
    assert (only["pid"], only["lqpn"]) == (os.getpid(), [endpoint.qpn for endpoint in endpoints])


def test_a_full_set_refuses(auto_mode, device, faults):
    auto_mode("type")
    cq, mr = device.cq(), device.mr()
    endpoints = [device.endpoint(send_cq=cq, recv_cq=cq, mr=mr) for _ in range(201)]
    qpns = [endpoint.connect(until=e.IBV_QPS_INIT).qpn for endpoint in endpoints]
    (full,) = sets()
    assert full["lqpn"] == qpns[:200]
    assert faults() == {"counter_binds_refused": 1}

    stat_qp("set", "auto", "off")
    last = ("lqpn", qpns[200], "cntn", full["cntn"])
    assert "No space left" in attempt("rdma", "stat", "qp", "bind", *PORT, *last).stderr
    assert faults() == {"counter_binds_refused": 2}

    endpoints[0].qp.close()
    stat_qp("bind", *last)
    assert sets()[0]["lqpn"] == qpns[1:]
