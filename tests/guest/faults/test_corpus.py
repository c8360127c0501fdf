# SPDX-License-Identifier: GPL-2.0
"""The outside programs whose start or end looks most like a fault. long/ runs them all."""

import pytest

from harness import corpus, guest
from harness.silence import silence

PROGRAMS = {
    "rxe": ["qperf"],
    "siw": ["fi_info", "rping"],
    "hns": ["fi_info", "rping"],
}


@pytest.mark.parametrize("driver", PROGRAMS)
def test_healthy_programs_leave_nothing(kernel_log, driver):
    rig = corpus.rig(driver)
    try:
        with silence(rig.client, kernel_log):
            for program in PROGRAMS[driver]:
                corpus.CORPUS[program][0](rig)
    finally:
        guest.clear()
