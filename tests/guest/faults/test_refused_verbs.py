# SPDX-License-Identifier: GPL-2.0
"""Verbs that the kernel refuses, and what is no refusal."""

import pytest
from pyverbs import enums as e
from pyverbs.mr import MW, MWBind, MWBindInfo
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import history, rdma
from harness.history import assert_only
from harness.job import killed_after
from harness.refusals import CASES, refused
from harness.verbs import FULL_ACCESS, UD, Device, poll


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
    assert history.logged(kernel_log) == ([] if finds_a_limit else found)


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
