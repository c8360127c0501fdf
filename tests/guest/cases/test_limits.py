# SPDX-License-Identifier: GPL-2.0
"""A QP that is too large is a finding, unless its program may only have searched for the limit."""

import time

import pytest
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness.job import Job, killed_after
from harness.refusals import RXE_MAX_INLINE
from harness.shell import run
from harness.verbs import Device

TOO_LARGE = {"kind": "verb_refused", "cause": "create_qp", "detail": "over_limit"}


def asking(link, *sizes, then=lambda _: None):
    device = Device(link)
    for size in sizes:
        with pytest.raises(PyverbsRDMAError):
            device.endpoint(max_inline_data=size)
    then(device)
    yield


def test_programs_that_search_or_fall_back(link, save):
    run("env", "FI_VERBS_INLINE_SIZE=2048", "fi_info", "-p", "verbs")
    ended, _ = killed_after(asking(link, 2048, then=Device.pair), "connects")
    with Job(asking(link, 2048, then=Device.endpoint), "lives") as job:
        job.step()
        saved = save().expect(all_clear=True, never=["too large"])
    for pid in ended.pid, job.pid:
        saved.expect(pid=pid, says=["too large a QP"])


def test_one_try_at_a_limit(link, save):
    """Another program's search does not speak for it."""
    killed_after(asking(link, 2048, 1024), "searcher")
    job, _ = killed_after(asking(link, 2048), "app")
    saved = save().expect(all_clear=True, says=[f"--pid {job.pid}"], never=["searcher"])
    figures = f"max_inline_data was 2048, and the limit is {RXE_MAX_INLINE}"
    saved.expect(TOO_LARGE | {"pid": job.pid, "over": True}, pid=job.pid, says=[figures])


def test_a_process_that_lives_without_the_qp(link, save):
    """Neither its older QPs nor those of others are a fallback."""

    def steps():
        device = Device(link)
        device.pair()
        yield
        yield from asking(link, 2048, 2048)

    with Job(steps()) as job, Job(asking(link, then=Device.pair)) as other:
        job.step()
        time.sleep(1.5)
        job.step(), other.step()
        save().expect(TOO_LARGE | {"pid": job.pid, "count": 2})
