# SPDX-License-Identifier: GPL-2.0
"""A QP that is too large is a finding, unless its program was only searching for the limit."""

import json
import time

import pytest
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness.job import Job, killed_after
from harness.refusals import RXE_MAX_INLINE
from harness.shell import attempt, run
from harness.tool import assert_all_well, only_finding, why_text
from harness.verbs import Device
from harness.wait import wait_until

TOO_LARGE = {"kind": "verb_refused", "cause": "create_qp", "detail": "over_limit"}


def await_refusals(count):
    def refusals():
        return json.loads(run("rdma-dfx", "faults", "--json"))

    return wait_until(refusals, lambda found: len(found) >= count)


def asking(link, *sizes, then=lambda _: None):
    device = Device(link)
    for size in sizes:
        with pytest.raises(PyverbsRDMAError):
            device.endpoint(max_inline_data=size)
    then(device)
    yield


def test_libfabric_searches(link):
    run("env", "FI_VERBS_INLINE_SIZE=2048", "fi_info", "-p", "verbs")
    pid = await_refusals(2)[0]["pid"]
    assert "too large a QP" not in assert_all_well()
    assert "too large a QP" in assert_all_well("--pid", pid)


def test_ucx_gives_up(link):
    attempt("env", "UCX_IB_TX_MIN_INLINE=2048", "ucx_info", "-d")
    found = only_finding(comm="ucx_info", **TOO_LARGE)
    assert f"field=max_inline_data value=2048 limit={RXE_MAX_INLINE}" in found["text"]
    assert "too large a QP" not in why_text("--pid", found["pid"])


def test_a_program_that_falls_back_to_a_smaller_qp(link):
    with Job(asking(link, 2048, then=Device.endpoint)) as job:
        job.step()
        await_refusals(1)
        assert_all_well()


def test_one_that_has_fallen_back_connected_and_ended(link):
    killed_after(asking(link, 2048, then=Device.pair))
    await_refusals(1)
    assert_all_well()


def test_qps_of_before_the_refusal_and_of_others_are_no_fallback(link):
    def steps():
        device = Device(link)
        device.pair()
        yield
        yield from asking(link, 2048, 2048)

    with Job(steps()) as job, Job(asking(link, then=Device.pair)) as other:
        job.step()
        # A fault's time is in seconds, and a QP of the second before still counts.
        time.sleep(2.5)
        job.step(), other.step()
        only_finding(pid=job.pid, count=2, **TOO_LARGE)


def test_a_search_speaks_for_its_own_program_only(link):
    killed_after(asking(link, 2048, 1024), "searcher")
    killed_after(asking(link, 2048), "searcher")
    # These are two runs that have each failed.
    for size in 2048, 1024:
        killed_after(asking(link, size), "app")
    await_refusals(5)
    only_finding(comm="app", count=2, **TOO_LARGE)
