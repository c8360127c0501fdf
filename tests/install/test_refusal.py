# SPDX-License-Identifier: GPL-2.0
"""The module leaves alone a driver that is not the one it was built for."""

import lzma
import os
from pathlib import Path

import pytest

from harness import links, module, rdma
from harness.shell import run
from harness.verbs import SEND, WRITE, Device

GROWN_KO = Path(os.environ["KO"]).parent / "grown module/rdma_dfx.ko"
SIGNATURE_MARK = b"~Module signature appended~\n"
BUILD_ID_NOTE = b"\4\0\0\0\x14\0\0\0\3\0\0\0GNU\0"


def with_other_build_id(driver):
    at = driver.index(BUILD_ID_NOTE) + len(BUILD_ID_NOTE) + 19
    return driver[:at] + bytes([driver[at] ^ 1]) + driver[at + 1 :]


def without_a_function(driver):
    return driver.replace(b"rxe_qp_error\0", b"rxe_qp_other\0")


@pytest.fixture(
    params=[
        (with_other_build_id, os.environ["KO"], "rdma_rxe has another build ID"),
        (without_a_function, os.environ["KO"], "cannot probe rxe_qp_error"),
        (bytes, GROWN_KO, "rdma_rxe has other structure sizes"),
    ],
    ids=["build ID", "probe target", "grown rxe_qp"],
)
def mismatch(request, bare, tmp_path):
    """Loads a copy of rxe. Yields a build of the module that does not fit it, and the cause."""
    alter, ours, cause = request.param
    stock = lzma.decompress(Path(run("modinfo", "-n", "rdma_rxe").strip()).read_bytes())
    (tmp_path / "rxe.ko").write_bytes(alter(stock).removesuffix(SIGNATURE_MARK))
    run("modprobe", "rdma_rxe")
    run("rmmod", "rdma_rxe")
    run("insmod", tmp_path / "rxe.ko")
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
