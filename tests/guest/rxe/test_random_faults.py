# SPDX-License-Identifier: GPL-2.0
"""Random settings and traffic, one fault or none, and exactly its verdict on both ends.

SEED and RUNS choose the runs. A run depends only on the seed and its number, so it can be repeated
alone. The faults take turns, and by default each has one.
"""

import os
import random

import pytest

from harness.failures import FAILURES
from harness.scene import Scene
from harness.stalls import STALLS
from harness.verbs import RC, UC, UD
from harness.verdict import HEALTHY, Outcome


def no_fault(scene):
    return Outcome(dict.fromkeys(scene.pair(scene.choose(RC, UC, UD)), HEALTHY))


FAULTS = {"none": no_fault} | STALLS | FAILURES
SEED = os.environ.get("SEED", "1")
RUNS = int(os.environ.get("RUNS", len(FAULTS)))
ORDER = random.Random(SEED).sample(list(FAULTS), len(FAULTS))


@pytest.mark.parametrize(("run", "fault"), [(run, ORDER[run % len(ORDER)]) for run in range(RUNS)])
def test_exactly_that_verdict(link, link_pair, run, fault):
    with Scene(link, *link_pair, random.Random(f"{SEED}/{run}")) as scene:
        FAULTS[fault](scene).check()
