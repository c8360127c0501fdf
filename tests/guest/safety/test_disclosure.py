# SPDX-License-Identifier: GPL-2.0
"""What must not get out: kernel addresses, payload, and our attributes to the unprivileged."""

import mmap
import os
import re

import pytest
from pyverbs import enums as e

from harness import nvme, rdma, trace
from harness.shell import AS_NOBODY
from harness.verbs import ATOMIC, BUFFER_SIZE, READ, SEND, UD, WRITE, poll
from safety import workloads
from safety.racing import Race, scaled

# Four of these in a row are in no count, size or key of these tests.
PAYLOAD = b"\xa7"
# Both x86_64 and arm64 keep the kernel above this.
KERNEL_SPACE = 0xFFFF << 48
NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|[0-9a-f]{16}|\d+)\b")


def all_that_is_shown(events):
    """Every attribute, event and raw record, as bytes."""
    entries = [entry for dump in workloads.batch(workloads.DUMPS, "-dd") for entry in dump]
    texts = {
        str(value) for entry in entries for name, value in entry.items() if name.startswith("drv_")
    }
    texts |= {str(value) for event in events for value in event.values()}
    shown = {text.encode() for text in texts}
    for word in NUMBER.findall(" ".join(texts)):
        base = 10 if word.isdigit() else 16
        shown.add(int(word, base).to_bytes(8, "little"))
    dumps = workloads.batch(workloads.RAW_DUMPS, "-r")
    return shown | {bytes(entry["data"]) for dump in dumps for entry in dump}


def has_kernel_address(data):
    return any(
        int.from_bytes(data[start : start + 8], "little") > KERNEL_SPACE
        for start in range(0, len(data) - 7, 4)
    )


def check_discretion(shown):
    assert [data for data in shown if has_kernel_address(data) or PAYLOAD * 4 in data] == []


def test_user_objects(link, open_device):
    with trace.tracing("*") as events:
        device = open_device(link)
        device.srq()
        near, far = device.pair()
        datagrams, _ = device.pair(UD)
        waiting = device.endpoint(max_inline_data=64).connect(address=link.silent_address)
        for endpoint in near, far, datagrams, waiting:
            endpoint.mr.write(PAYLOAD * BUFFER_SIZE, BUFFER_SIZE)
        for opcode in SEND, WRITE, READ:
            near.transfer(opcode, length=2048)
        near.transfer(ATOMIC)
        datagrams.transfer(length=512)
        waiting.post(length=64, flags=e.IBV_SEND_INLINE)
        near.post(WRITE, length=512, rkey=0xBAD)
        assert poll(near.send_cq) == [e.IBV_WC_REM_ACCESS_ERR]
        shown = all_that_is_shown(events())
    assert far.mr.buf.to_bytes(8, "little") in shown, "the search would miss an address"
    assert b"RC_WRITE_FIRST" in shown
    check_discretion(shown)


@pytest.mark.stock_report
def test_kernel_objects(link, device, tmp_path):
    """NVMe registers kernel addresses, and tells them to its peer."""
    block = mmap.mmap(-1, 256 * 1024)
    block.write(PAYLOAD * len(block))
    with (
        nvme.target(link, tmp_path),
        trace.tracing("*") as events,
        nvme.connected(link.address) as disk,
    ):
        os.pwrite(disk, block, 0)
        os.preadv(disk, [block], 0)
        assert any(mr["len"] == len(block) for mr in rdma.resources("mr", link.name))
        check_discretion(all_that_is_shown(events()))


def unprivileged_dumps():
    while True:
        dumps = workloads.batch(workloads.DUMPS * 5, "-dd", caller=AS_NOBODY)
        assert all(dumps)
        assert "drv_" not in str(dumps)
        yield


def privileged_dumps():
    while True:
        dumps = workloads.batch(workloads.DUMPS * 5, "-dd")
        assert all("drv_" in str(entry) for dump in dumps for entry in dump)
        yield


def test_an_unprivileged_dump_beside_an_administrators(device):
    device.srq()
    for _ in range(4):
        device.pair()
    with Race(privileged_dumps(), unprivileged_dumps()) as race:
        race.advance(scaled(3))
