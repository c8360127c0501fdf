# SPDX-License-Identifier: GPL-2.0
"""What the three outputs may hold, who may read them, and the parameters that turn them off."""

import re
from pathlib import Path

import pytest

from harness import history, links, module, trace
from harness.history import assert_only
from harness.job import killed_after
from harness.shell import AS_NOBODY, attempt, run
from harness.storms import refusals
from harness.verbs import SEND, WRITE, Device, mapping, poll
from harness.wait import wait_until

NAMES = ["a\ndfx_fault: k=", 'x" kind=device', "back\\", "\x1b[2J\xff\t", "-", "it's"]


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_a_process_name_forges_nothing(link, faults, kernel_log, name):
    killed_after(refusals(link), name)
    found = faults()
    assert_only(found, comm=name, kind="verb_refused")
    assert history.logged(kernel_log) == found

    lines = [line for line in history.text().split("\n") if line and not line.startswith("#")]
    whole = r" *(rdma_dfx|<\.\.\.>)-\d+ .* dfx_fault: time=[ -~]*"
    assert all(re.fullmatch(whole, line) for line in lines)


def test_nor_does_a_device_name(link, faults, kernel_log):
    def steps():
        device = Device(spare)
        run("rdma", "dev", "set", spare.name, "name", name)
        with pytest.raises(Exception, match="MR"):
            device.mr(access=2)
        yield

    spare, name = links.add("rxe1", links.SECOND_ADDRESS), 'a\tb pid=1 "'
    try:
        killed_after(steps())
        found = faults()
    finally:
        run("rdma", "dev", "set", name, "name", spare.name)
        spare.delete()
    assert_only(found, dev=name, comm="job")
    assert history.logged(kernel_log)[0] == found[0]


def test_no_key_and_no_address_shows(link, faults, kernel_log):
    def steps():
        device = Device(link)
        (writer, target), (sender, _) = device.pair(), device.pair()
        writer.post(WRITE, rkey=0x7BADC0DE, wr_id=0x5EC2E7_5EC2E7)
        sender.post(SEND, lkey=0x7DEFACED)
        poll(writer.send_cq), poll(sender.send_cq)
        with mapping(4096, 0) as hole, pytest.raises(Exception, match="MR"):
            device.mr(4096, address=hole)
        yield [0x7BADC0DE, 0x7DEFACED, 0x5EC2E7_5EC2E7, target.mr.buf, sender.mr.buf, hole]

    _, secrets = killed_after(steps())
    causes = {"remote_access", "rkey_unknown", "local_protection", "reg_mr"}
    assert {fault["cause"] for fault in faults()} == causes
    ours = [line for line in kernel_log.messages() if line.startswith("rdma_dfx")]
    assert len(ours) == len(causes)
    shown = history.text() + "\n".join(ours)
    assert not [it for it in secrets if f"{it:x}" in shown or str(it) in shown]
    assert not re.search(r"[0-9a-f]{12}|\d{13}", shown)


def test_the_history_is_for_root(link):
    assert "Permission denied" in attempt(*AS_NOBODY, "cat", history.INSTANCE / "trace").stderr


def test_recording_and_resetting_leave_the_history_on(link, faults):
    first, _ = killed_after(refusals(link))
    with trace.Recording("-e", "dfx_qp_create"):
        pass
    run("trace-cmd", "reset")
    second, _ = killed_after(refusals(link))
    assert [fault["pid"] for fault in faults()] == [first.pid, second.pid]


def test_the_history_needs_no_event_enabled_and_is_not_doubled_by_one(link, faults):
    """An enabled event has the tracing core note task names at every context switch."""
    switch = history.INSTANCE / "events/enable"
    assert switch.read_text().strip() == "0"
    first, _ = killed_after(refusals(link))
    history.flush(link)
    switch.write_text("1")
    try:
        second, _ = killed_after(refusals(link))
        assert [fault["pid"] for fault in faults()] == [first.pid, second.pid]
    finally:
        switch.write_text("0")


def test_the_history_can_be_extracted(link, faults, tmp_path):
    killed_after(refusals(link))
    history.flush(link)
    shown = trace.parse(history.text())
    run("trace-cmd", "extract", "-B", "rdma_dfx", "-o", tmp_path / "trace.dat")
    assert shown
    assert trace.parse(run("trace-cmd", "report", tmp_path / "trace.dat")) == shown


@pytest.mark.parametrize(("log", "keep"), [(0, 1), (1, 0), (0, 0)])
def test_each_output_can_be_turned_off(bare, kernel_log, log, keep):
    module.load(log=log, history=keep)
    shown = {
        it.name: int(it.read_text()) for it in Path("/sys/module/rdma_dfx/parameters").iterdir()
    }
    assert shown == {"log": log, "history": keep, "datapath": 1, "hw_counters": 1, "generic": 1}

    link = links.add()
    with trace.tracing("dfx_fault") as events:
        killed_after(refusals(link))
        wait_until(events)
    assert history.INSTANCE.exists() == history.FILE.exists() == keep
    assert not keep or len(history.faults(link)) == 1
    link.delete()
    # Unloading writes whatever is still waiting.
    module.unload()
    assert len(history.having(history.logged(kernel_log), kind="verb_refused")) == log
    assert not history.INSTANCE.exists()
