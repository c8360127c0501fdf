# SPDX-License-Identifier: GPL-2.0
"""The notes of closed QPs, at the size of a real job and past the room that they have."""

import pytest
from pyverbs import enums as e

from harness import dying_job, history, links, module, vendor
from harness.job import Job, become, killed_after

pytestmark = pytest.mark.timeout(0)


def test_8_processes_with_2000_qps_each(bare):
    module.load()
    dying_job.check_that_each_end_is_kept(links.add(), processes=8, qps_each=2000)


def test_one_user_cannot_push_out_anothers_notes(bare):
    def close(uid, times):
        # uverbs takes no command from a process whose ids have changed since the open.
        become(uid)
        qp = model.open().qp()
        for _ in range(times):
            qp.to_init().to_rtr().modify(state=e.IBV_QPS_RESET)
        yield

    def closed_by(uid, times):
        with Job(close(uid, times)) as job:
            job.begin_step()
            job.end_step(deadline=900)
        return job.pid

    module.load()
    with vendor.Model().up() as model:
        quiet, _ = killed_after(close(1000, 3))
        noisy = [closed_by(1001, 17_000) for _ in range(4)]
    kept = history.kept()
    pids = [closing["pid"] for closing in kept.closings]
    assert [pids.count(pid) for pid in (quiet.pid, *noisy)] == [3, 0, 16_384, 16_384, 16_384]
    assert kept.header["closings_lost_ms"] is not None
