# SPDX-License-Identifier: GPL-2.0
"""Every command on rxe, on any kernel from 6.1 on."""

import json
import os
import re
import subprocess

from pyverbs import enums as e

from harness import links, rdma, stock, tool
from harness.shell import AS_NOBODY, attempt, run
from harness.tool import only_finding, report, unseen, why, why_text
from harness.verbs import WRITE, Device, poll


def test_a_healthy_host_has_no_finding_and_no_all_clear(scene):
    scene.pair()[0].transfer()
    scene.pair()[0].transfer(WRITE, 5)
    with stock.disconnected(scene.lone):
        before = rdma.counters(scene.lone.name)
        found, text = report(), why_text()
        assert rdma.counters(scene.lone.name) == before
    assert found["findings"] == []
    assert {topic for dev, topic in unseen(found) if dev in (None, "rxe0")} == {
        *("sends", "failures", "loss", "connections", "processes", "history")
    }
    opening, _, _, only_gap = text.splitlines()
    assert opening.startswith("Nothing found in what could be seen")
    assert "module is not loaded" in only_gap
    tool.assert_refused(attempt("rdma-dfx", "faults"), "modprobe rdma_dfx")


def test_every_command_names_a_send_that_waits_for_a_stopped_peer(scene, tmp_path):
    with stock.stopped_peer(scene.device(scene.lone)) as (ours, job):
        stock.without_receive(ours)
        stuck = {"kind": "qp_stuck", "qpn": ours.qpn, "pid": os.getpid(), "peer_pid": job.pid}
        first = tool.dump(scene.lone, tmp_path / "1.json")
        only_finding(**stuck, cause="rnr", root="stopped")
        run("rdma-dfx", "bundle", *tool.QUICK, "-o", tmp_path / "b.tar.gz")
        only_finding(tmp_path / "b.tar.gz", **stuck, cause="rnr", root="stopped")
        assert why(first) == []
        only_finding(first, tool.dump(scene.lone, tmp_path / "2.json"), **stuck)

        assert re.search(rf"rxe0 +{ours.qpn} .* rnr \d+m?s$", run("rdma-dfx", "top"), re.MULTILINE)
        metrics = run("rdma-dfx", "metrics", "--stuck-ms", 1000).splitlines()
        assert 'rdma_dfx_stuck_qps{device="rxe0",wait="rnr"} 1' in metrics
        assert 'rdma_dfx_unread{part="module"} 1' in metrics

        done = attempt(*AS_NOBODY, "rdma-dfx", "why", "--json", *tool.QUICK)
        assert [(it["qpn"], it["root"]) for it in json.loads(done.stdout)] == [
            (ours.qpn, "stopped")
        ]
        assert "Root adds" in done.stderr


def test_a_peer_that_does_not_answer(scene):
    requester = scene.facing_silence(**stock.RESENDING)
    requester.post(WRITE)
    stock.until_counted(scene.lone, "completer_retry_err")
    only_finding(kind="qp_stuck", cause="ack", qpn=requester.qpn, peer_pid=None)


def test_a_failed_qp(scene):
    requester, responder = scene.pair()
    requester.post(WRITE, rkey=0xBAD00)
    assert poll(requester.send_cq) == [e.IBV_WC_REM_ACCESS_ERR]
    stock.until_failed(requester)
    stock.until_failed(responder)
    found = only_finding(kind="qp_failed", cause="unknown", pid=os.getpid())
    assert {it["qpn"] for it in found["all"]} == {requester.qpn, responder.qpn}


def test_a_counter_names_a_failure_between_the_looks(scene):
    """An earlier failure gives the counter a value, which is what calls for a second look."""
    earlier = scene.facing_silence(timeout=8, retry_cnt=0)
    earlier.post(WRITE)
    stock.until_failed(earlier).qp.close()
    requester = scene.facing_silence(timeout=8, retry_cnt=0)
    command = ["rdma-dfx", "why", "--report", "--interval", "3s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as looking:
        stock.until_pausing(looking)
        requester.post(WRITE)
        found = json.load(looking.stdout)["findings"]
    assert [(it["kind"], it["cause"], it["qpn"]) for it in found] == [
        ("qp_failed", "retry_exceeded", requester.qpn)
    ]


def test_a_port_that_goes_down():
    link = links.add("rxe1", links.SECOND_ADDRESS)
    with Device(link) as device:
        device.pair()
        links.ip(f"link set {link.wire} down")
        stock.until_down(link)
        only_finding(root="link_down", dev="rxe1")
    link.delete()
