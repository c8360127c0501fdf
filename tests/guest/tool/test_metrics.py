# SPDX-License-Identifier: GPL-2.0
"""The metrics that are new with rdma-dfx, and what a bad device or object costs the others."""

import contextlib
import re

import pytest
from pyverbs import enums as e

from harness import hip08, history, links, rdma
from harness.job import Job, killed_after
from harness.mishaps import MISHAPS
from harness.refusals import CASES, refused
from harness.shell import attempt, run
from harness.verbs import SEND, UD, Device, pinned_bytes, poll
from harness.wait import repeating, wait_equal, wait_for


def parsed(text):
    return {name: int(value) for name, value in re.findall(r"^(\w.*) (\d+)$", text, re.MULTILINE)}


def metrics(family):
    """The samples of one family, by the text of their labels."""
    found = parsed(run("rdma-dfx", "metrics")).items()
    return {name[len(family) + 1 : -1]: n for name, n in found if name.startswith(family + "{")}


def test_faults_by_kind_and_cause_without_the_routine_ones(link):
    def steps(name):
        yield from refused(CASES[name](Device(link)))

    for name in "memlock", "memlock", "inline_data":
        killed_after(steps(name), "app")
    history.flush(link)
    labels = 'cause="reg_mr",comm="app",detail="memlock",device="rxe0",kind="verb_refused"'
    assert metrics("rdma_dfx_recent_faults") == {labels: 2}


def test_drops_and_pinned_bytes_by_process(link):
    def steps():
        device = Device(link)
        device.mr(3 << 20)
        device.mr(1 << 30, e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_ON_DEMAND, address=1 << 32)
        sender, receiver = device.pair(UD)
        sender.post(SEND, 5)
        wait_for(receiver.attributes, rx_dropped=5)
        yield pinned_bytes()

    before = rdma.counters(link.name)["rx_drop_no_recv"]
    with Job(steps(), "cache") as job:
        assert metrics("rdma_dfx_pinned_bytes") in ({}, {'comm="cache",device="rxe0"': 0})
        pinned = job.step()
        assert metrics("rdma_dfx_pinned_bytes") == {'comm="cache",device="rxe0"': pinned}
        assert metrics("rdma_dfx_qp_dropped_packets") == {'comm="cache",device="rxe0"': 5}
        run("promtool", "check", "metrics", stdin=run("rdma-dfx", "metrics"))
    labels = 'device="rxe0",direction="rx",port="1",reason="no_recv"'
    assert metrics("rdma_dfx_drops_total")[labels] == before + 5


def test_process_names_are_bounded_and_the_sum_stays(link):
    def pin(pages):
        device = Device(link)
        device.mr(pages << 12)
        yield pinned_bytes()

    with contextlib.ExitStack() as stack:
        pinned = [stack.enter_context(Job(pin(2 * n), f"job{n}")).step() for n in range(1, 24)]
        found = metrics("rdma_dfx_pinned_bytes")
    assert found.pop('comm="",device="rxe0"') == sum(pinned[:3])
    assert sorted(found.values()) == pinned[3:]


@pytest.mark.parametrize("name", ["a\tb", 'q"\\\n', "e\x1bsc"], ids=["tab", "quote", "escape"])
def test_any_name_of_a_device_or_a_process_is_a_valid_label(link, spare, name):
    def steps():
        mr = Device(link).mr()
        yield mr.lkey

    with Job(steps(), name) as job:
        job.step()
        run("rdma", "dev", "set", spare.name, "name", name)
        try:
            text = run("rdma-dfx", "metrics")
        finally:
            run("rdma", "dev", "set", name, "name", spare.name)
    run("promtool", "check", "metrics", stdin=text)
    label = {"a": "a\tb", "q": r"q\"\\\n", "e": r"e\\u{1b}sc"}[name[0]]
    assert f'rdma_port_stat_total{{device="{label}",name="sent_pkts",port="1"}}' in text
    assert f'rdma_dfx_pinned_bytes{{comm="{label}",device="rxe0"}}' in text


def test_a_device_that_comes_and_goes_costs_no_other_its_metrics(link):
    def cycle():
        links.add("rxe1", links.SECOND_ADDRESS).delete()

    with repeating(cycle) as rounds:
        while rounds() < 5:
            done = attempt("rdma-dfx", "metrics")
            assert done.returncode == 0, done.stderr
            assert '{device="rxe0",name="qps_failed",port="1"}' in done.stdout


@pytest.fixture
def hns(link, open_device):
    """It has ten healthy QPs, one that has failed and one that its owner has moved to ERR."""
    device = open_device(hip08.as_chip(None))
    for _ in range(5):
        device.pair()
    poll(MISHAPS["no_peer"](device).requester.send_cq)
    device.endpoint().connect().move_to(e.IBV_QPS_ERR)
    return device


FAILED = {'cause="modify",device="hns_0"': 1, 'cause="retry_exceeded",device="hns_0"': 1}


def test_hns_is_asked_only_for_what_is_used(hns):
    wait_equal(lambda: metrics("rdma_dfx_failed_qps"), FAILED)
    before = hip08.seen("mailboxes")
    run("rdma-dfx", "metrics")
    # The core asks once for each QP's state, the GSI QP's too. One in ERR takes two more.
    assert hip08.seen("mailboxes") - before == {hip08.QUERY["qp"]: 13 + 2 * 2}


@pytest.mark.parametrize("count", [1, 2])
def test_a_mailbox_that_fails_costs_one_qp_at_most(hns, count):
    with hip08.fault("error", hip08.QUERY["qp"], count=count):
        done = attempt("rdma-dfx", "metrics")
    found = parsed(done.stdout)
    assert done.returncode == 0
    assert all(found[f"rdma_dfx_failed_qps{{{labels}}}"] == 1 for labels in FAILED)
    assert 'rdma_port_stat_total{device="rxe0",name="sent_pkts",port="1"}' in found
    # The first ends the dump. The second is the query for one QP alone.
    assert ('rdma_dfx_unread{device="hns_0",part="device"}' in found) == (count == 2)
    assert ("hns_0: cannot read its qp list: 1 of 13 QPs" in done.stderr) == (count == 2)
