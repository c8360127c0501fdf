# SPDX-License-Identifier: GPL-2.0
"""The jq recipes of monitoring.md give the right answers."""

import json

from pyverbs import enums as e

from harness.reference import section
from harness.shell import run
from harness.verbs import mapped_rings

from .pages import examples


def answer(question):
    (recipe,) = examples(section("monitoring.md", question))
    lines = run("bash", "-o", "pipefail", "-c", recipe.command).splitlines()
    return [json.loads(line) for line in lines]


def test_which_qps_are_stuck(long_stuck):
    (qp,) = answer("Which QPs are stuck")
    assert (qp["lqpn"], qp["drv_sq_wait"], qp["drv_sq_used"]) == (long_stuck.qpn, "rnr", 5)


def test_which_qp_failed_first(scene, open_device):
    device = open_device(scene.device.link)
    # Enough for an order of two digits, which would come first as a string.
    later = [device.endpoint(mr=scene.live.mr) for _ in range(9)][::-1]
    for endpoint in later:
        endpoint.connect(until=e.IBV_QPS_INIT).move_to(e.IBV_QPS_ERR)

    found = [(qp["lqpn"], qp["drv_err_cause"]) for qp in answer("Which QP failed first")]
    # The two ends of one fault race each other.
    assert set(found[:2]) == {
        (scene.requester.qpn, "remote_access"),
        (scene.responder.qpn, "rkey_unknown"),
    }
    assert found[2:] == [(endpoint.qpn, "modify") for endpoint in later]


def test_which_context_holds_the_memory(scene, open_device):
    open_device(scene.device.link).mr(9 << 20)
    # It is the longest, but takes no memory until it is used.
    open_device(scene.device.link).mr(1 << 30, e.IBV_ACCESS_ON_DEMAND)
    rings_before = sum(mapped_rings())
    largest = open_device(scene.device.link)
    largest.endpoint(mr=largest.mr(10 << 20))
    rings = sum(mapped_rings()) - rings_before

    first, second, *_ = answer("Which context holds the memory")
    # A buffer that does not start on a page pins one more.
    assert (first["ring_kib"], first["pinned_kib"] - (10 << 10)) in ((rings, 0), (rings, 4))
    assert (second["ring_kib"], second["pinned_kib"] - (9 << 10)) in ((0, 0), (0, 4))
