# SPDX-License-Identifier: GPL-2.0
"""Many loads, and many QPs. SOAK=0.05 makes a trial of it."""

from pathlib import Path

import pytest
from pyverbs.qp import QP, QPCap, QPInitAttr

from harness import links, module, rdma
from harness.verbs import RC, Device
from harness.wait import wait_until
from safety import workloads
from safety.racing import Race, scaled

pytestmark = pytest.mark.timeout(0)

HELD = 2000
# What the rest of the kernel may allocate meanwhile. It is half a percent of the QPs.
NOISE = 500


def test_200_load_cycles_lose_no_completion_and_corrupt_no_payload(bare):
    link = links.add()
    with Race(workloads.traffic(link), workloads.queries_that_may_fail()) as race:
        for cycle in range(scaled(200)):
            module.load()
            if cycle % 20 == 0:
                race.advance(2)
            module.unload()
        race.advance()


def allocations():
    """The objects in kmalloc's caches and the module's own, where all of our memory is."""
    for pattern in "kmalloc-[0-9]*", "rdma_dfx_*":
        for cache in Path("/sys/kernel/slab").glob(pattern):
            (cache / "shrink").write_text("1")
    rows = (line.split() for line in Path("/proc/slabinfo").read_text().splitlines())
    return sum(int(row[1]) for row in rows if row[0].startswith(("kmalloc-", "rdma_dfx_")))


def make_qps(device, cq, count):
    smallest = QPInitAttr(RC, scq=cq, rcq=cq, cap=QPCap(max_send_wr=1, max_recv_wr=1))
    return [QP(device.pd, smallest) for _ in range(count)]


def destroy(qps):
    for qp in qps:
        qp.close()


def churn(link):
    with Device(link) as device:
        cq = device.cq()
        while True:
            destroy(make_qps(device, cq, 100))
            yield


def test_100000_qps_leave_our_memory_where_it_began(link, device):
    with Race(churn(link), churn(link)):
        allocations()
    counted, began = rdma.counters(link.name), allocations()

    held = make_qps(device, device.cq(), HELD)
    assert allocations() > began + HELD, "the measure would miss a leak"
    destroy(held)
    with Race(churn(link), churn(link)) as race:
        race.advance(scaled(100_000 / 2 / 100))

    grown = rdma.growth(counted, rdma.counters(link.name))
    assert grown["qps_created"] == grown["qps_destroyed"] >= scaled(100_000)
    ended = wait_until(allocations, lambda now: now < began + NOISE)
    print(f"{grown['qps_created']} QPs; {began} objects before and {ended} after")
