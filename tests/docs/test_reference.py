# SPDX-License-Identifier: GPL-2.0
"""The reference has every name that the module emits, on rxe and on hns, and no other."""

import contextlib
import json
import os
import signal
from collections import defaultdict
from pathlib import Path

import pytest
from pyverbs import enums as e

from harness import hip08, rdma, trace
from harness.reference import names
from harness.shell import run
from harness.verbs import SEND, WRITE, Device, connect, poll

DRIVERS = Path(os.environ["KERNEL_SOURCE"]) / "drivers/infiniband"
COUNTER_SOURCES = {"rxe0": "sw/rxe/rxe_hw_counters.c", "hns_0": "hw/hns/hns_roce_main.c"}
CORE_SET_FIELDS = {"ifindex", "ifname", "port", "cntn", "qp-type", "pid", "comm", "lqpn"}
MOST_PIDS = 16


def assert_documented(emitted, documented, what):
    assert not emitted - documented, f"the reference lacks {what} {emitted - documented}"
    assert not documented - emitted, f"the module never emitted {what} {documented - emitted}"


def attributes(kind, device, *prefix):
    dump = run(*prefix, "rdma", "-j", "-dd", "res", "show", *rdma.selector(kind, device))
    return {name for entry in json.loads(dump) for name in rdma.Resource(entry)}


def our_attributes(kind, device):
    """The driver's own are those that need no capability."""
    drivers = attributes(kind, device, "setpriv", "--bounding-set", "-net_admin")
    return attributes(kind, device) - drivers


def our_counters(device, found):
    source = (DRIVERS / COUNTER_SOURCES[device]).read_text()
    return {name for name in found if f'"{name}"' not in source}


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


def survey_hns(link, emitted):
    with Device(link) as device:
        device.endpoint(srq=device.srq())
        qpn = device.endpoint().connect().qpn
        for kind in rdma.ID:
            emitted[kind] |= our_attributes(kind, link.name)
        for kind, mailbox in hip08.QUERY.items():
            # The core queries a QP before the module does.
            only, skip = ({"lqpn": qpn}, 1) if kind == "qp" else ({}, 0)
            with hip08.fault("error", mailbox, skip=skip):
                failed = rdma.resources(kind, hip08.place(kind), **only)
            emitted[kind] |= {name for one in failed for name in one if name == "query_err"}
    emitted["counters"] |= our_counters(link.name, rdma.counters(link.name))


def survey_rxe(link, emitted):
    with Device(link) as device:
        device.reregister(device.mr(), e.IBV_REREG_MR_CHANGE_ACCESS)
        overflowing, _ = connect(device.endpoint(send_cq=device.cq(1)), device.endpoint())
        overflowing.post(WRITE, 3)
        refused, _ = device.pair(rnr_retry=1, min_rnr_timer=1)
        refused.post(SEND)
        poll(refused.send_cq)

        run("rdma", "stat", "qp", "bind", "link", "rxe0/1", "lqpn", refused.qpn)
        for counter_set in rdma.query("stat", "qp", "show", "link", "rxe0/1"):
            emitted["counters"] |= our_counters("rxe0", counter_set.keys() - CORE_SET_FIELDS)
        with crowd(device):
            for kind in rdma.ID:
                emitted[kind] |= attributes(kind, "rxe0")
    emitted["counters"] |= our_counters("rxe0", rdma.counters("rxe0"))


def test_attributes_counters_and_events(scene, hns):
    emitted = defaultdict(set)
    with trace.tracing("*") as events:
        survey_rxe(scene.device.link, emitted)
        for chip in hip08.CHIPS:
            survey_hns(hns(chip), emitted)
        fired = {event["event"] for event in events()}

    for kind in rdma.ID:
        heading = kind if kind == "ctx" else kind.upper()
        documented = names("attributes.md", heading) | names("hns.md", heading)
        assert_documented(emitted[kind], documented, f"{kind} attributes")

    documented = names("counters.md", "Port counters") | names("counters.md", "Counter sets")
    assert_documented(emitted["counters"], documented | names("hns.md", "Counters"), "counters")

    documented = names("events.md", "Events") | names("hns.md", "Events")
    declared = {path.name for path in (trace.TRACEFS / "events/rdma_dfx").glob("*/")}
    assert_documented(fired, documented, "events")
    assert_documented(declared, documented, "tracepoints")


def test_parameters():
    described = run("modinfo", "--parameters", os.environ["KO"]).splitlines()
    found = {line.partition(":")[0] for line in described}
    assert_documented(found, names("install.md", "Parameters"), "parameters")


@pytest.mark.parametrize(("value", "heading"), [("sq_wait", "stuck"), ("err_cause", "failed")])
def test_troubleshooting_covers_every_diagnosis(value, heading):
    assert names("troubleshooting.md", f"A {heading} QP") == names("attributes.md", f"`{value}`")
