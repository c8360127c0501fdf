# SPDX-License-Identifier: GPL-2.0
"""Jobs on a kernel without the module, which shows neither a QP's peer nor its idle time."""

import time

import pytest

from harness import links, ranks


@pytest.mark.parametrize("fault", ["pipe", "unconnected", "late"])
def test_a_stock_kernel_and_a_rank_with(bare, fault, save):
    options = {"pattern": "fan", "round": 0} if fault == "unconnected" else {"round": 2}
    with ranks.running(links.add_pair(), wait="event", fault=fault, faulty=[0], **options) as job:
        time.sleep(1)
        kind = "slow" if fault == "late" else "job_stalled"
        save().expect({"kind": kind, "culprit": job.culprit(0)})


def test_a_stock_kernel_and_a_job_that_turns(bare, save):
    with ranks.running(links.add_pair(), nice=10):
        save(interval="2s").expect()
