# SPDX-License-Identifier: GPL-2.0
"""200 random faults and 50 healthy jobs. `make campaign` shows the figures."""

import collections
import os
import random

import pytest

from harness import campaign
from jobs.conftest import cluster, nodes  # noqa: F401


@pytest.mark.timeout(1200)
def test_campaign(nodes):  # noqa: F811
    rng, counts = random.Random(int(os.environ.get("SEED", "1"))), collections.Counter()
    for number, batch in enumerate(campaign.batches(rng, faults=200, healthy=50, size=21)):
        counts += campaign.run(rng, nodes, batch, f"build/campaign-{number}.tar.gz")
    whole = campaign.totals(counts)
    assert (whole["wrong"], whole["false"]) == (0, 0)
    assert whole["right"] >= 190
