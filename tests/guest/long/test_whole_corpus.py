# SPDX-License-Identifier: GPL-2.0
"""Every outside program, on each driver that it runs on, leaves no trace of a fault."""

import pytest

from harness import corpus, guest
from harness.silence import silence

RUNS = [(it, name) for it in corpus.ANY for name, (_, on) in corpus.CORPUS.items() if it in on]


@pytest.fixture(scope="module")
def rig(request):
    yield corpus.rig(request.param)
    guest.clear()


@pytest.mark.parametrize(("rig", "program"), RUNS, indirect=["rig"])
def test_a_healthy_run_leaves_nothing(rig, kernel_log, program):
    with silence(rig.client, kernel_log):
        corpus.CORPUS[program][0](rig)
