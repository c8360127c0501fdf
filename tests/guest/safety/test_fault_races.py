# SPDX-License-Identifier: GPL-2.0
"""Modules that come and go around ours, and unloading amid faults."""

import contextlib
import subprocess

import pytest

from harness import history, links, module, trace
from harness.cm import CmId
from harness.history import having
from harness.job import killed_after
from harness.shell import run
from harness.storms import refusals, refuse
from harness.verbs import Device

from .racing import Race, scaled

COMPANIONS = ["rdma_ucm", "rdma_cm", "ib_uverbs"]


def unload_companions():
    for name in ["nvmet_rdma", "nvme_rdma", "siw", "hns_roce_hw_v2", "rdma_rxe", *COMPANIONS]:
        if f"\n{name} " in run("lsmod"):
            run("rmmod", name)


def rejected(link):
    cm_id = CmId().resolve(link.address)
    cm_id.create_qp()
    cm_id.connect()
    yield cm_id.expect("rejected")


def assert_both_are_heard():
    run("modprobe", "-a", *COMPANIONS)
    link = links.add()
    refused, _ = killed_after(refusals(link))
    connecting, _ = killed_after(rejected(link))
    found = history.faults(link)
    assert having(found, pid=refused.pid, detail="access_flags")
    assert having(found, pid=connecting.pid, detail="no_listener")
    link.delete()


def test_rdma_cm_and_uverbs_come_before_and_after_us(bare, kernel_log):
    unload_companions()
    module.load()
    for _ in range(2):
        assert_both_are_heard()
        unload_companions()
        assert not trace.hooked_functions("ib_uverbs") | trace.hooked_functions("rdma_cm")
    module.unload()

    run("modprobe", "-a", *COMPANIONS)
    module.load()
    assert_both_are_heard()
    module.unload()
    assert not trace.hooked_functions("ib_uverbs") | trace.hooked_functions("rdma_cm")
    assert not [line for line in kernel_log.messages() if "unreported" in line]


def refusing(link):
    with Device(link) as device:
        while True:
            refuse(device, 5)
            yield


def failing(link):
    while True:
        with Device(link) as device:
            device.pair()[0].post(lkey=0xFFFFFFFF)
        yield


def connecting(link):
    while True:
        killed_after(rejected(link))
        yield


@contextlib.contextmanager
def reader(name):
    with subprocess.Popen(["cat", history.INSTANCE / name], stdout=subprocess.PIPE) as process:
        try:
            assert b"dfx_fault" in process.stdout.read1()
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("with_reader", [False, True])
def test_unloading_under_a_storm(bare, with_reader):
    run("modprobe", "rdma_ucm")
    link = links.add()
    with Race(refusing(link), failing(link), connecting(link)) as race:
        for _ in range(scaled(2)):
            module.load()
            race.advance()
            with reader("trace_pipe") if with_reader else contextlib.nullcontext():
                module.unload()
                # An instance cannot go while it is being read. The next load takes it over.
                assert history.INSTANCE.exists() == with_reader
                race.advance()
    module.load()
    job, _ = killed_after(refusals(link))
    assert having(history.faults(link), pid=job.pid)
    module.unload()
    assert not history.INSTANCE.exists()
