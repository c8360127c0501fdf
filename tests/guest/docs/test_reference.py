# SPDX-License-Identifier: GPL-2.0
"""The reference has every name that the module emits, on rxe and on hns, and no other."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest
from pyverbs import enums as e

from harness import hip08, rdma, reference, trace
from harness.job import killed_after
from harness.mishaps import MISHAPS
from harness.reference import names
from harness.scene import wait_failed
from harness.shell import run
from harness.storms import refusals
from harness.verbs import SEND, WRITE, Device, connect, poll
from harness.wait import wait_until
from hns.test_attributes import DRIVERS_OWN
from hns.test_counters import HIP09_COUNTERS

from .faults import add_faults

RXE_COUNTERS = Path(os.environ["KERNEL_SOURCE"], "drivers/infiniband/sw/rxe/rxe_hw_counters.c")
CORE_SET_FIELDS = {"ifindex", "ifname", "port", "cntn", "qp-type", "pid", "comm", "lqpn"}
MOST_PIDS = 16
IS_OF_TYPE = {
    "number": lambda value: isinstance(value, int) and value >= 0,
    "count": lambda value: isinstance(value, str) and value.isdecimal(),
    "hex": lambda value: isinstance(value, str) and re.fullmatch("0x[0-9a-f]+", value),
    "text": lambda value: isinstance(value, str) and value,
}


def assert_documented(emitted, documented, what):
    emitted, documented = set(emitted), set(documented)
    assert not emitted - documented, f"the reference lacks {what} {emitted - documented}"
    assert not documented - emitted, f"the module never emitted {what} {documented - emitted}"


def assert_attributes(resources, types, kind):
    """Between them the objects have each name of {name: type}, and no other."""
    assert_documented(set().union(*resources), types, f"{kind} attributes")
    for resource in resources:
        for name in resource:
            assert IS_OF_TYPE[types[name]](resource.entry[f"drv_{name}"]), f"{kind} {name}"


def not_rxes_own(counters):
    source = RXE_COUNTERS.read_text()
    return {name for name in counters if f'"{name}"' not in source}


@contextlib.contextmanager
def crowd(device):
    """More processes under the device's PD than `pids` lists."""
    children = []
    try:
        for _ in range(MOST_PIDS):
            if not (child := os.fork()):
                try:
                    with contextlib.closing(device.mr()):
                        os.kill(os.getpid(), signal.SIGSTOP)
                finally:
                    os._exit(0)
            children.append(child)
            os.waitpid(child, os.WUNTRACED)
        yield
    finally:
        for child in children:
            os.kill(child, signal.SIGCONT)
            os.waitpid(child, 0)


def test_rxe_attributes(scene, open_device):
    add_faults(open_device(scene.device.link))
    with crowd(scene.device):
        for kind in rdma.ID:
            documented = reference.attributes(kind)
            assert_attributes(scene.device.resources(kind), documented, kind)
            # These include the kernel's own objects.
            assert_attributes(rdma.resources(kind, "rxe0"), documented, kind)


@pytest.mark.parametrize("chip", hip08.CHIPS)
def test_hns_attributes(hns, chip):
    # A detail takes rdma_cm here, and tests/guest/hns has that.
    absent = {"err_detail", "pids_truncated", {"hip08": "gmv_idx", "hip09": "mac_idx"}[chip]}
    with Device(hns(chip)) as device:
        device.endpoint(srq=device.srq()).connect()
        qpn = device.endpoint().connect().qpn
        wait_failed(MISHAPS["no_peer"](device).requester)
        for kind in rdma.ID:
            types = dict.fromkeys(DRIVERS_OWN.get(kind, []), "number")
            types |= reference.attributes(kind, driver="hns")
            types = {name: types[name] for name in types.keys() - absent}
            healthy = {name: types[name] for name in types.keys() - {"query_err"}}
            assert_attributes(device.resources(kind), healthy, kind)

            found = rdma.resources(kind, hip08.place(kind))
            if kind in hip08.QUERY:
                # The core queries a QP before the module does.
                only, skip = ({"lqpn": qpn}, 1) if kind == "qp" else ({}, 0)
                with hip08.fault("error", hip08.QUERY[kind], skip=skip):
                    found += rdma.resources(kind, hip08.place(kind), **only)
            assert_attributes(found, types, kind)


def test_rxe_counters(scene):
    assert_documented(not_rxes_own(rdma.counters("rxe0")), reference.port_counters(), "counters")
    with Device(scene.device.link) as device:
        run("rdma", "stat", "qp", "bind", "link", "rxe0/1", "lqpn", device.pair()[0].qpn)
        (counter_set,) = rdma.query("stat", "qp", "show", "link", "rxe0/1")
    found = not_rxes_own(counter_set.keys() - CORE_SET_FIELDS)
    assert_documented(found, reference.set_counters(), "set counters")


@pytest.mark.parametrize(("chip", "own"), [("hip08", 0), ("hip09", HIP09_COUNTERS)])
def test_hns_counters(hns, chip, own):
    ours = list(rdma.counters(hns(chip).name))[own:]
    assert_documented(ours, reference.port_counters(driver="hns"), "counters")


def test_events(scene, hns):
    with trace.tracing("*") as events:
        with Device(scene.device.link) as device:
            device.reregister(device.mr(), e.IBV_REREG_MR_CHANGE_ACCESS)
            overflowing, _ = connect(device.endpoint(send_cq=device.cq(1)), device.endpoint())
            overflowing.post(WRITE, 3)
            refused, _ = device.pair(rnr_retry=1, min_rnr_timer=1)
            refused.post(SEND)
            poll(refused.send_cq)
            add_faults(device)
        with Device(hns("hip08")) as device:
            device.endpoint(srq=device.srq()).connect()
            for kind in hip08.QUERY:
                device.resources(kind)
        killed_after(refusals(scene.device.link, 200))
        fired = wait_until(events, lambda found: trace.select(found, "dfx_suppressed"))

    documented = reference.events() | reference.events(driver="hns") | reference.fault_events()
    declared = {path.name for path in (trace.TRACEFS / "events/rdma_dfx").glob("*/")}
    assert_documented({event["event"] for event in fired}, documented, "events")
    assert_documented(declared, documented, "tracepoints")
    for event in fired:
        assert list(event)[1:] == documented[event["event"]], event


def test_parameters():
    described = run("modinfo", "--parameters", os.environ["KO"]).splitlines()
    found = {line.partition(":")[0] for line in described}
    assert_documented(found, names("install.md", "Parameters"), "parameters")
