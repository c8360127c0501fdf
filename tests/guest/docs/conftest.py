# SPDX-License-Identifier: GPL-2.0
"""One scene for the whole suite: the rxe0 that the manual's examples talk about."""

from types import SimpleNamespace

import pytest
from pyverbs import enums as e

from harness import hip08, links, module
from harness.verbs import SEND, UD, WRITE, Device, connect, poll
from harness.wait import wait_for, wait_until

# The manual and the exporter call a QP stuck after this long.
STUCK_MS = 5000
SLOWEST_RNR_TIMER = 0


def populate(device):
    """A new device numbers its QPs from 17, so these have the QPNs of the examples."""
    live, _ = device.pair()  # 17 and 18
    live.transfer(SEND, 3)

    stuck, _ = device.pair(min_rnr_timer=SLOWEST_RNR_TIMER)  # 19 and 20
    stuck.post(SEND, 5)

    requester, responder = device.pair()  # 21 and 22
    requester.post(WRITE, rkey=0xBAD00)
    assert poll(requester.send_cq) == [e.IBV_WC_REM_ACCESS_ERR]
    wait_for(responder.attributes, err_cause="rkey_unknown")

    on_srq, _ = connect(device.endpoint(srq=device.srq()), device.endpoint())  # 23 and 24
    on_srq.post_recv(4)
    return SimpleNamespace(
        device=device, live=live, stuck=stuck, requester=requester, responder=responder
    )


@pytest.fixture(scope="package")
def scene():
    """Live, stuck and failed QPs on a new rxe0."""
    links.delete_all()
    if not module.is_loaded():
        module.load()
    with Device(links.add()) as device:
        yield populate(device)
    links.delete_all()


@pytest.fixture
def long_stuck(scene):
    """The stuck QP, once it has been so for long enough to be reported."""
    wait_until(scene.stuck.attributes, lambda qp: qp["idle_ms"] >= STUCK_MS)
    return scene.stuck


@pytest.fixture
def hns(scene):
    """A function that brings up hns_0 as that chip, until the next call or the test's end."""

    def up(chip):
        hip08.down()
        return hip08.up(chip)

    yield up
    hip08.down()


@pytest.fixture
def others(scene, open_device):
    """The examples' other programs: one with much memory, and one whose CQ has overflowed."""
    open_device(scene.device.link).mr(10 << 20)
    device = open_device(scene.device.link)
    device.endpoint(UD, send_cq=device.cq(1)).connect().post(count=16)
    wait_until(lambda: device.resources("cq"), lambda cqs: any(c["overflows"] == 15 for c in cqs))
