# SPDX-License-Identifier: GPL-2.0
"""A short run of the campaign. tests/guest/long has the whole one."""

import random

from harness import campaign


def test_no_culprit_is_wrong_and_no_healthy_job_has_a_finding(nodes):
    rng = random.Random(1)
    (batch,) = campaign.batches(rng, faults=12, healthy=4, size=16)
    whole = campaign.totals(campaign.run(rng, nodes, batch))
    assert (whole["wrong"], whole["false"]) == (0, 0)
    # On a host that is short of CPU, the slow jobs may go unnoticed.
    assert whole["right"] >= 8
