# SPDX-License-Identifier: GPL-2.0
"""The drivers that only the module's kernels have here: hns on its model, and siw."""

import json
import tarfile

import pytest

from harness import hip08, links, stock, tool
from harness.shell import AS_NOBODY, attempt, run
from harness.tool import only_finding, report, unseen, why
from harness.verbs import SEND, WRITE, Device

QUERY = hip08.QUERY["qp"]


@pytest.fixture(params=hip08.CHIPS, scope="module")
def chip(request, new_machine):
    yield hip08.as_chip(request.param)
    hip08.down()


@pytest.fixture
def device(chip):
    with Device(chip) as made:
        yield made


def queries_of(action):
    before = hip08.seen("mailboxes")
    action()
    after = hip08.seen("mailboxes") - before
    assert set(after) <= {QUERY}
    return after[QUERY]


def test_a_look_costs_two_mailboxes_for_a_qp_and_a_second_only_for_suspects(device):
    pairs = [device.pair() for _ in range(3)]
    pairs[0][0].transfer()
    listed = queries_of(lambda: run("rdma", "res", "show", "qp", "link", hip08.place("qp")))
    reports = []
    assert queries_of(lambda: reports.append(report())) == 2 * listed
    assert reports[0]["findings"] == []
    assert (hip08.NAME, "sends") not in unseen(reports[0])

    requester = pairs[1][0]
    requester.post(SEND)
    stuck = {"kind": "qp_stuck", "cause": "no_progress", "qpn": requester.qpn}
    assert queries_of(lambda: only_finding("--interval", "1100ms", **stuck)) == 2 * listed + 2


def test_the_context_tells_root_why_a_qp_failed(device, tmp_path):
    unanswered = device.endpoint().connect(timeout=8, retry_cnt=2)
    unanswered.post(WRITE)
    refused, _ = device.pair(rnr_retry=2, min_rnr_timer=1)
    refused.post(SEND)
    causes = {
        stock.until_failed(unanswered).qpn: "retry_exceeded",
        stock.until_failed(refused).qpn: "rnr_retry_exceeded",
    }
    run("rdma-dfx", "bundle", *tool.QUICK, "-o", tmp_path / "b")
    for files in [], [tmp_path / "b"]:
        assert {it["qpn"]: it["cause"] for it in why(*files)} == causes
    with tarfile.open(tmp_path / "b") as archive:
        entries = json.load(archive.extractfile("rdma-dfx/qp-2.json"))
    assert not any(isinstance(value, list) for entry in entries for value in entry.values())

    done = attempt(*AS_NOBODY, "rdma-dfx", "why", "--json", *tool.QUICK)
    found = {it["qpn"]: it["cause"] for finding in json.loads(done.stdout) for it in finding["all"]}
    assert found == dict.fromkeys(causes, "unknown")
    assert "contexts of hns" in done.stderr


def test_a_disconnect_on_iwarp_is_no_failure():
    link = links.add_siw()
    with stock.disconnected(link):
        assert why() == []
    link.delete()
