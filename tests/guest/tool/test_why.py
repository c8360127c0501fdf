# SPDX-License-Identifier: GPL-2.0
"""What only a live kernel can show of `why`. Its rules are tested in tests/host/why."""

import contextlib
import os
import re
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest
from pyverbs import enums as e

from harness import hip08, history, links, module, tool, vendor
from harness.job import Job, killed_after
from harness.shell import attempt, run
from harness.stalls import PATIENT
from harness.tool import only_finding, report, unseen, why, why_text
from harness.verbs import RC, SEND, WRITE, Device, Endpoint, poll
from harness.wait import wait_for, wait_until
from harness.waiting import one_receive_left, until_idle, waiting_for_a_job


def bundle(tmp_path):
    run("rdma-dfx", "bundle", *tool.QUICK, "-o", tmp_path / "b.tar.gz")
    return tmp_path / "b.tar.gz"


def test_a_healthy_host_is_all_clear_for_the_time_that_it_was_seen(bare, open_device):
    began = time.monotonic()
    module.load()
    open_device(links.add()).pair()[0].transfer()
    assert unseen(report()) == {}
    text = why_text("--since", "1d")
    line = r"No problem found in 3 QPs on 1 device, or in the last (\d+) s of the history.\n"
    assert int(re.fullmatch(line, text)[1]) <= time.monotonic() - began + 1
    tool.assert_refused(attempt("rdma-dfx", "why", "--pid", 99999), "pid 99999")

    inside = run("unshare", "--pid", "--fork", "--mount-proc", "rdma-dfx", "why")
    assert inside.startswith("Nothing found in what could be seen")
    assert "pid namespace" in inside


def test_what_the_parameters_hide_is_said(bare, open_device):
    module.load(generic=0, history=0)
    open_device(links.add_siw()).endpoint()
    found = report()
    assert found["findings"] == []
    assert "history=0" in unseen(found)[None, "history"]
    assert "generic=1" in unseen(found)["siw0", "sends"]
    assert "history=0" in attempt("rdma-dfx", "why", "--json").stderr
    tool.assert_refused(attempt("rdma-dfx", "faults"), "history=0")


def test_a_fault_outlasts_a_stopped_tracefs_and_a_step_of_the_clock(link, tmp_path):
    def fail():
        requester, _ = Device(link).pair()
        requester.post(WRITE, rkey=0xBAD00)
        yield poll(requester.send_cq)

    with contextlib.ExitStack() as undo:
        (history.INSTANCE / "tracing_on").write_text("0")
        undo.callback((history.INSTANCE / "tracing_on").write_text, "1")
        job, _ = killed_after(fail())
        time.clock_settime(time.CLOCK_REALTIME, time.time() + 3600)
        undo.callback(lambda: time.clock_settime(time.CLOCK_REALTIME, time.time() - 3600))
        for files in [], [bundle(tmp_path)]:
            found = only_finding(*files, cause="rkey_unknown", pid=job.pid)
            assert re.search(r"failed \d\d? s ago", found["text"])


def test_kprobes_that_are_switched_off_are_a_finding(link, tmp_path):
    switch = Path("/sys/kernel/debug/kprobes/enabled")
    switch.write_text("0")
    try:
        for files in [], [bundle(tmp_path)]:
            only_finding(*files, kind="blind", cause="probes_disabled")
    finally:
        switch.write_text("1")
    assert why() == []


def test_a_history_that_cannot_be_read_is_a_finding(link):
    script = "mount --bind /proc/version /proc/driver/rdma_dfx; rdma-dfx why --json"
    done = attempt("unshare", "--mount", "sh", "-c", script)
    assert (done.returncode, done.stdout.count('"cause": "history_unreadable"')) == (1, 2)


def test_a_wait_that_ends_between_the_looks_is_not_stuck(device):
    requester, responder = device.pair(**PATIENT)

    def slow_receiver():
        yield
        for _ in range(30):
            time.sleep(0.4)
            responder.post_recv()

    with Job(slow_receiver()) as job:
        job.step()
        # A slow fork must not count as a part of the first wait.
        requester.post(SEND, 30)
        job.begin_step()
        # The receiver sets the pace, which is all that may be said of it.
        assert {it["kind"] for it in why("--interval", "1500ms")} <= {"slow"}
    # The last receive may not have been used yet.
    wait_for(responder.attributes, rq_used=0)
    until_idle(requester)
    only_finding(kind="qp_stuck", cause="rnr", qpn=requester.qpn)


def test_an_answer_that_is_not_yet_overdue_is_waited_for(scene):
    """The timeout is 4.3 s, and the answer takes 3."""
    requester, _ = scene.wired_pair(timeout=20)
    requester.transfer(WRITE)
    scene.harm(scene.far.netem("delay", "3s"))
    requester.post(WRITE)
    assert why("--interval", "1s") == []
    assert poll(requester.send_cq) == [e.IBV_WC_SUCCESS]


def test_a_peer_that_is_stopped_or_frozen(device):
    group = Path("/sys/fs/cgroup/paused")
    with contextlib.ExitStack() as undo:
        run("mount", "-t", "cgroup2", "cgroup2", group.parent)
        undo.callback(run, "umount", group.parent)
        group.mkdir()
        undo.callback(group.rmdir)
        _, job = undo.enter_context(waiting_for_a_job(device, in_thread=True))
        (group / "cgroup.procs").write_text(str(job.pid))
        job.stop()
        only_finding(cause="peer_stopped", root="stopped", peer_pid=job.pid)
        os.kill(job.pid, signal.SIGCONT)
        assert why() == []
        (group / "cgroup.freeze").write_text("1")
        wait_until(lambda: "frozen 1" in (group / "cgroup.events").read_text())
        assert "frozen" in only_finding(root="stopped", peer_pid=job.pid)["text"]


def test_a_receive_counts_only_if_its_process_may_wait_for_it(link):
    with Job(one_receive_left(link)) as job:
        qpn = job.step()
        job.until_asleep()
        assert why() == []
        job.begin_step()
        only_finding(kind="qp_waiting", cause="receive", qpn=qpn)


def test_an_srq_that_fits_no_message(spare, tmp_path):
    """Its entry takes 12 bytes for each QP whose neighbours are not on it, and 32 KiB at most."""

    def scatter():
        device = Device(spare)
        cq, crowded, later = device.cq(), device.srq(), device.srq()
        shared = {"send_cq": cq, "recv_cq": cq, "mr": device.mr()}
        shared |= {"max_send_wr": 1, "max_recv_wr": 1}
        made = [Endpoint(device, RC, srq=(None, crowded)[n % 2], **shared) for n in range(5600)]
        device.endpoint(srq=later)
        requester, _ = device.pair(**PATIENT)
        requester.post(SEND)
        yield requester.qpn, len(made)

    with Job(scatter()) as job:
        job.begin_step()
        qpn, _ = job.end_step(300)
        only_finding(kind="qp_stuck", cause="rnr", qpn=qpn)
        with tarfile.open(bundle(tmp_path)) as archive:
            assert archive.extractfile("rdma-dfx/srq-2.json").read().count(b'"srqn"') == 1


def test_hns_is_looked_at_twice_and_a_failed_query_is_not_taken_for_health(loaded, open_device):
    requester, _ = open_device(hip08.as_chip(None)).pair(**PATIENT)
    with hip08.fault("error", hip08.QUERY["qp"], count=1000):
        assert "QPs are left out" in only_finding(kind="unreadable", dev=hip08.NAME)["text"]
    requester.post(SEND)
    with hip08.fault("error", hip08.QUERY["qp"]):
        only_finding(kind="qp_stuck", cause="no_progress", qpn=requester.qpn)


def test_a_driver_without_query_qp_and_with_more_counters_than_fit_a_page(loaded):
    with vendor.Model().up(no_query_qp=1, extra_counters=200) as model:
        model.open().qp()
        found, metrics = report(), attempt("rdma-dfx", "metrics")
    assert found["findings"] == []
    assert "cannot query" in unseen(found)[vendor.NAME, "failures"]
    assert (metrics.stderr, "rdma_dfx_unread{" in metrics.stdout) == ("", False)
    assert metrics.stdout.count(f'rdma_port_stat_total{{device="{vendor.NAME}"') >= 200


@pytest.mark.parametrize(("options", "is_kept"), [((), False), (("--keys",), True)])
def test_a_drivers_own_attribute_counts_as_a_key(loaded, tmp_path, options, is_kept):
    with vendor.Model().up() as model:
        model.open().qp()
        run("rdma-dfx", "bundle", *tool.QUICK, *options, "-o", tmp_path / "b")
    with tarfile.open(tmp_path / "b") as archive:
        assert (b"drv_fw_qpn" in archive.extractfile("rdma-dfx/qp-2.json").read()) == is_kept


def test_a_pause_ends_when_its_reader_does(loaded):
    command = ["rdma-dfx", "top", "--plain", "--interval", "1h"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as top:
        top.stdout.close()
        try:
            assert top.wait(60) == 2
        finally:
            top.kill()
