# SPDX-License-Identifier: GPL-2.0
"""Verbs that the kernel refuses, and what is no refusal."""

import gc

import pytest
from pyverbs import enums as e
from pyverbs.mr import MW, MWBind, MWBindInfo
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import history, links, module, rdma
from harness.history import assert_only
from harness.job import Job, killed_after
from harness.refusals import CASES, refused
from harness.shell import attempt, run
from harness.silence import silence
from harness.verbs import FULL_ACCESS, UD, Device, poll
from harness.wait import wait_until


@pytest.mark.parametrize("name", CASES)
def test_the_reason_is_named(link, faults, kernel_log, name):
    def steps():
        yield from refused(CASES[name](Device(link)))

    before = rdma.counters(link.name)
    job, (code, expected) = killed_after(steps(), "app")
    assert rdma.counters(link.name)["verbs_refused"] == before["verbs_refused"] + 1

    found = faults()
    assert_only(found, kind="verb_refused", dev="rxe0", pid=job.pid, comm="app", **expected)
    assert code in (expected["info"]["errno"], -1)
    finds_a_limit = (expected["cause"], expected["detail"]) == ("create_qp", "over_limit")
    is_routine = finds_a_limit or expected["detail"] == "busy"
    assert history.logged(kernel_log) == ([] if is_routine else found)


def test_cleaning_up_in_the_wrong_order_leaves_nothing(link, faults, kernel_log):
    cases = ["cq_in_use", "pd_in_use", "srq_in_use", "qp_in_a_group", "mr_with_a_window"]

    def steps():
        # The collector would try to destroy the earlier cases' objects too.
        gc.disable()
        for name in cases:
            next(refused(CASES[name](Device(link))))
        yield

    with silence(link, kernel_log) as found, Job(steps()) as job:
        job.step()
        job.finish()
    assert [it["detail"] for it in found] == ["busy"] * len(cases)


def test_asking_for_what_the_device_lacks_is_no_fault(link, faults):
    def steps():
        with pytest.raises(PyverbsRDMAError, match="not supported"):
            Device(link).endpoint(e.IBV_QPT_RAW_PACKET)
        yield

    killed_after(steps())
    assert faults() == []


def test_what_is_in_use_as_a_process_dies_is_no_fault(link, faults):
    """uverbs tries the newest object first, which here is an MR that an older window holds."""

    def steps():
        device = Device(link)
        endpoint, _ = device.pair()
        window = MW(device.pd, e.IBV_MW_TYPE_1)
        mr = device.mr(access=FULL_ACCESS | e.IBV_ACCESS_MW_BIND)
        bind = MWBindInfo(mr, mr.buf, 64, e.IBV_ACCESS_REMOTE_READ)
        endpoint.qp.bind_mw(window, MWBind(bind, e.IBV_SEND_SIGNALED))
        yield poll(endpoint.send_cq)

    assert killed_after(steps())[1] == [e.IBV_WC_SUCCESS]
    assert faults() == []


def test_a_qp_that_is_in_a_group_as_its_process_dies_is_no_fault(link, faults):
    def steps():
        device = Device(link)
        with device.endpoint(UD).in_group("239.1.1.1"):
            yield

    killed_after(steps())
    assert faults() == []


def test_a_device_that_changes_namespace_has_no_refused_verb(bare, kernel_log):
    """rxe refuses ib_core a second QP 1, which ib_core logs itself."""
    module.load()
    # It is refused while any other namespace is still going away.
    wait_until(lambda: attempt("rdma", "system", "set", "netns", "exclusive").returncode == 0)
    try:
        stays, moves = links.add(), links.add("rxe1", links.SECOND_ADDRESS)
        links.ip("netns add other")
        run("rdma", "dev", "set", moves.name, "netns", "other")
        links.ip("netns delete other")
        wait_until(lambda: moves.name in run("rdma", "dev"))
        assert "Couldn't create ib_mad QP1" in "".join(kernel_log.messages())
        assert history.faults(stays) == history.logged(kernel_log) == []
    finally:
        links.delete_all()
        wait_until(lambda: attempt("rdma", "system", "set", "netns", "shared").returncode == 0)
