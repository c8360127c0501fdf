# SPDX-License-Identifier: GPL-2.0
"""Programs that nobody here wrote have no finding, while they run and afterwards."""

import mmap
import os
import time

import pytest

from harness import links, nvme, outside, programs, rdma
from harness.links import FAR, NEAR
from harness.shell import attempt
from harness.wait import repeating, wait_until


def test_a_machine(loaded, save):
    save("without_devices").expect(all_clear=True, says=["0 QPs on 0 devices"])
    links.add()
    save("idle").expect(all_clear=True, says=["1 QP on 1 device"])


def await_traffic():
    def sent():
        return rdma.counters(NEAR.name)["sent_pkts"]

    before = sent()
    wait_until(lambda: sent() > before + 200)


@pytest.mark.parametrize("program", ["perftest", "rping", "libfabric", "ucx"])
def test_a_stock_program(link_pair, program, save):
    """One run has ended, and another goes on."""
    outside.run_to_the_end(program, 50)
    with outside.running(program, 100_000_000) as (_, client):
        await_traffic()
        save(interval="1s").expect(all_clear=True)
        assert client.poll() is None


def test_a_job_that_is_told_to_stop(link_pair, save):
    def on(link):
        return ["ib_write_bw", "-d", link.name, "-x", link.gid_index(), "-D", 60, "-s", 4096]

    with programs.running(FAR, on(FAR), [*on(NEAR), FAR.address]) as (server, client):
        await_traffic()
        server.terminate()
        time.sleep(2)
        client.terminate()
        client.wait()
    save().expect(all_clear=True).expect(pid=client.pid, says=["SIGTERM"])


def test_a_client_that_starts_before_its_server(link_pair, save):
    for _ in range(2):
        assert attempt("rping", "-c", "-C", 1, "-a", FAR.address).returncode
    refused = {"kind": "cm_failed", "detail": "no_listener", "comm": "rping", "count": 4}
    save("fails").expect(refused, says=["Start the server"])
    outside.run_to_the_end("rping", 1)
    save("gets_through").expect(all_clear=True)


def test_nvme(spare, tmp_path, save):
    with (
        nvme.target(spare, tmp_path) as address,
        nvme.connected(address) as disk,
        repeating(lambda: os.preadv(disk, [mmap.mmap(-1, 65536)], 0)) as rounds,
    ):
        wait_until(rounds)
        save().expect(all_clear=True)
