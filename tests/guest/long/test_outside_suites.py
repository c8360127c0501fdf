# SPDX-License-Identifier: GPL-2.0
"""Other people's tests, from Debian's packages, end the same way with and without the module."""

import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import links, module, rdma
from harness.shell import attempt, run

PYVERBS_TESTS = Path("/usr/share/doc/rdma-core/tests")
OTHER_HARDWARE = shutil.ignore_patterns("test_mlx5*", "test_efa*", "test_cuda*")
SELFTESTS = sorted(Path(os.environ["KERNEL_SOURCE"], "tools/testing/selftests/rdma").glob("*.sh"))
TAP_RESULT = re.compile(r"^(?:not )?ok .*", re.MULTILINE)


def pyverbs_outcomes(folder):
    link = links.add()
    runner = Path(__file__).with_name("pyverbs_runner.py")
    lines = run(sys.executable, runner, folder, "--dev", link.name, "--gid", link.gid_index())
    assert ("qps_created" in rdma.counters(link.name)) == module.is_loaded()
    link.delete()
    return dict(line.split() for line in lines.splitlines())


@pytest.mark.timeout(1800)
def test_rdma_cores_suite(bare, tmp_path):
    shutil.copytree(PYVERBS_TESTS, tmp_path / "tests", ignore=OTHER_HARDWARE)
    run("gunzip", "--recursive", tmp_path / "tests")
    stock = pyverbs_outcomes(tmp_path)
    module.load()
    assert pyverbs_outcomes(tmp_path) == stock
    print(tally := Counter(stock.values()))
    assert tally["passed"] > 50


def selftest_outcome(script):
    done = attempt("bash", script)
    # The scripts unload rxe, and with it the core unless the module holds that.
    run("modprobe", "ib_core")
    return done.returncode, TAP_RESULT.findall(done.stdout)


def test_the_kernels_selftests(bare):
    stock = {script.name: selftest_outcome(script) for script in SELFTESTS}
    module.load()
    assert {script.name: selftest_outcome(script) for script in SELFTESTS} == stock
    print(stock)
    assert [status for status, _ in stock.values()].count(0) > len(SELFTESTS) / 2
