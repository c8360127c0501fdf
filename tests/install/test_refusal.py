# SPDX-License-Identifier: GPL-2.0
"""The module leaves alone a driver that is not the one it was built for."""

import os
from pathlib import Path

import pytest

from harness import links, module, other_build, rdma
from harness.shell import run
from harness.verbs import SEND, WRITE, Device

GROWN_KO = Path(os.environ["KO"]).parent / "grown module/rdma_dfx.ko"


def without_a_function(driver):
    return driver.replace(b"rxe_qp_error\0", b"rxe_qp_other\0")


@pytest.fixture(
    params=[
        (other_build.with_other_build_id, os.environ["KO"], "rdma_rxe has another build ID"),
        (without_a_function, os.environ["KO"], "cannot probe rxe_qp_error"),
        (bytes, GROWN_KO, "rdma_rxe has other structure sizes"),
    ],
    ids=["build ID", "probe target", "grown rxe_qp"],
)
def mismatch(request, bare, tmp_path):
    """Loads a copy of rxe. Yields a build of the module that does not fit it, and the cause."""
    alter, ours, cause = request.param
    run("modprobe", "rdma_rxe")
    run("rmmod", "rdma_rxe")
    other_build.load("rdma_rxe", alter, tmp_path)
    yield ours, cause
    links.delete_all()
    run("rmmod", "rdma_rxe")


def behaviour(link):
    """The names that rdmatool shows for a device, and what some traffic adds to its counters."""
    before = rdma.counters(link.name)
    with Device(link) as device:
        one, _ = device.pair()
        one.transfer(SEND, 3)
        one.transfer(WRITE, 2)
        names = {kind: set(device.resources(kind)[0].entry) for kind in ("qp", "mr", "cq", "pd")}
    return names, list(before), rdma.growth(before, rdma.counters(link.name))


def test_a_mismatch_is_logged_once_and_the_device_stays_stock(mismatch, kernel_log):
    ours, cause = mismatch
    older = links.add("older")
    stock = behaviour(older)
    assert stock[2]["rdma_recvs"] == 3

    run("insmod", ours)
    newer = links.add("newer", "203.0.113.1")
    assert behaviour(older) == stock
    assert behaviour(newer) == stock

    lines = [line for line in kernel_log.messages() if line.startswith("rdma_dfx: ")]
    lines = [line for line in lines if "taint" not in line]
    assert [line.split(": ")[1:3] for line in lines] == [
        ["older", "left alone"],
        ["newer", "left alone"],
    ]
    assert all(cause in line for line in lines)
    # Neither device pins it.
    module.unload()


def test_the_driver_that_it_was_built_for_is_served(device):
    assert "sq_wait" in device.pair()[0].attributes()
