# SPDX-License-Identifier: GPL-2.0
"""The tests that every driver shares, on mlx5."""

import pytest

from causes.test_causes import *  # noqa: F403
from causes.test_causes import load_afresh
from harness import mlx5


@pytest.fixture(scope="module")
def link():
    load_afresh()
    return mlx5.up()[0]
