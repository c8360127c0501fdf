# SPDX-License-Identifier: GPL-2.0
"""Verbs that siw or the core refuses."""

import errno
import os
import resource

import pytest
from pyverbs import enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError

from generic.siw.common import MIB, NAME, PAGE, logged
from harness.history import assert_only
from harness.job import Job, become
from harness.verbs import Device, pinned_bytes

NOBODY = 65534


def test_memory_up_to_the_lock_limit_and_beyond(link, faults, kernel_log):
    def steps():
        device = Device(link)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (2 * MIB, 2 * MIB))
        become(NOBODY)
        device.mr(MIB)
        yield pinned_bytes()
        with pytest.raises(PyverbsRDMAError):
            device.mr(MIB + PAGE)
        yield

    with Job(steps(), "app") as job:
        pinned = job.step()
        assert faults() == []
        job.step()

    found = faults()
    figures = {"errno": errno.ENOMEM, "len": MIB + PAGE, "pinned": pinned, "limit": 2 * MIB}
    words = {"kind": "verb_refused", "cause": "reg_mr", "detail": "memlock"}
    assert_only(found, dev=NAME, pid=job.pid, comm="app", **words, info=figures)
    assert logged(kernel_log) == found


def test_a_queue_up_to_the_limit_and_beyond(device, faults):
    limit = device.context.query_device().max_qp_wr
    device.endpoint(max_send_wr=limit)
    assert faults() == []

    with pytest.raises(PyverbsRDMAError):
        device.endpoint(max_send_wr=limit + 1)
    figures = {"errno": errno.EINVAL, "field": "max_send_wr", "value": limit + 1, "limit": limit}
    words = {"kind": "verb_refused", "cause": "create_qp", "detail": "over_limit"}
    assert_only(faults(), dev=NAME, pid=os.getpid(), **words, info=figures)


def test_a_refused_transition_is_not_judged_by_infinibands_rules(device, faults):
    endpoint = device.endpoint()
    # InfiniBand has no way from RESET to RTR, and siw has.
    endpoint.move_to(e.IBV_QPS_RTR)
    assert faults() == []

    # siw refuses this one because the QP has no socket.
    with pytest.raises(PyverbsRDMAError):
        endpoint.move_to(e.IBV_QPS_RTS)
    words = {"kind": "verb_refused", "cause": "modify_qp", "detail": "unknown"}
    assert_only(faults(), qpn=endpoint.qpn, **words, info={"errno": errno.EINVAL})


def test_inline_data_up_to_the_limit_and_beyond(device, faults, kernel_log):
    # This is SIW_MAX_INLINE in rdma/siw-abi.h.
    limit = 80
    device.endpoint(max_inline_data=limit)
    with pytest.raises(PyverbsRDMAError):
        device.endpoint(max_inline_data=limit + 1)
    figures = {"field": "max_inline_data", "value": limit + 1, "limit": limit}
    assert_only(faults(), figures, cause="create_qp", detail="over_limit")
    assert logged(kernel_log) == []

    # siw wants a send queue, and the inline size is then not the reason.
    with pytest.raises(PyverbsRDMAError):
        device.endpoint(max_inline_data=limit, max_send_wr=0)
    assert_only(faults()[1:], {"field": None}, cause="create_qp", detail="unknown")
    assert len(logged(kernel_log)) == 1
