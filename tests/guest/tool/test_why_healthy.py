# SPDX-License-Identifier: GPL-2.0
"""Programs that nobody here wrote have no finding, while they run and afterwards."""

import mmap
import os

import pytest

from harness import links, nvme, outside, programs, rdma, tool
from harness.links import FAR, NEAR
from harness.tool import assert_all_well
from harness.wait import repeating, wait_until


def test_a_machine_without_devices_and_an_idle_one(loaded):
    assert "0 QPs on 0 devices" in assert_all_well()
    links.add()
    assert "1 QP on 1 device" in assert_all_well()


def sent():
    return rdma.counters(NEAR.name)["sent_pkts"]


def assert_well_while(client):
    before = sent()
    wait_until(lambda: sent() > before + 200)
    assert_all_well()
    assert client.poll() is None


@pytest.mark.parametrize("program", outside.PROGRAMS)
def test_a_stock_program(link_pair, program):
    outside.run_to_the_end(program, 50)
    assert_all_well(*tool.QUICK)
    with outside.running(program, 100_000_000) as (_, client):
        assert_well_while(client)


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_lat"])
def test_perftests_other_kinds_of_traffic(link_pair, program):
    def on(link):
        many = () if program.endswith("lat") else ("-q", 4, "-s", 16384)
        return [program, "-d", link.name, "-x", link.gid_index(), "-D", 600, *many]

    tool.forget()
    with programs.running(FAR, on(FAR), [*on(NEAR), FAR.address]) as (_, client):
        assert_well_while(client)


def test_nvme(spare, tmp_path):
    with nvme.target(spare, tmp_path) as address, nvme.connected(address) as disk:
        assert_all_well(*tool.QUICK)
        with repeating(lambda: os.preadv(disk, [mmap.mmap(-1, 65536)], 0)) as rounds:
            assert_all_well()
            assert rounds() > 0
    assert_all_well(*tool.QUICK)
