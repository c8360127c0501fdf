# SPDX-License-Identifier: GPL-2.0
"""Readers against objects that come, change and go."""

import random
import time

from pyverbs import enums as e

from harness import rdma
from harness.verbs import Device, poll
from harness.wait import wait_equal
from safety import workloads
from safety.racing import SEED, Race, Racer, scaled


def test_dumps_against_create_and_destroy(link):
    with Race(workloads.dumps(link), workloads.raw_dumps(), workloads.lifecycles(link)) as race:
        race.advance(scaled(4))


def test_dumps_against_modify_resize_and_rereg(link):
    with Race(workloads.dumps(link), workloads.raw_dumps(), workloads.changes(link)) as race:
        race.advance(scaled(4))


def flushed_qps(link):
    """Each QP takes a flushed completion with it, into the port's sums."""
    while True:
        with Device(link) as device:
            cq, mr = device.cq(), device.mr()
            for _ in range(10):
                endpoint = device.endpoint(send_cq=cq, recv_cq=cq, mr=mr).connect()
                endpoint.post_recv()
                endpoint.move_to(e.IBV_QPS_ERR)
            poll(cq, 10)
        yield


def test_counters_against_destroy(link):
    before = rdma.counters(link.name)
    with Race(workloads.counter_reads(link), flushed_qps(link)) as race:
        race.advance(scaled(8))
    grown = rdma.growth(before, rdma.counters(link.name))
    assert grown["qps_created"] == grown["qps_destroyed"] == grown["resp_cqe_flush_error"]


def test_dumps_against_processes_killed_mid_traffic(link):
    delays = random.Random(SEED)
    before = rdma.counters(link.name)
    with Race(workloads.dumps(link), workloads.counter_reads(link)):
        for seed in range(scaled(4)):
            victim = Racer(workloads.traffic(link), seed)
            victim.wait_past(0)
            time.sleep(delays.uniform(0, 0.05))
            victim.kill()
    wait_equal(lambda: rdma.resources("ctx", link.name), [])
    grown = rdma.growth(before, rdma.counters(link.name))
    # Each victim has two QPs, and the reader of dumps has one.
    assert grown["qps_created"] == grown["qps_destroyed"] == 2 * scaled(4) + 1
