# SPDX-License-Identifier: GPL-2.0
"""A module of the RDMA core that is of another build, as a vendor's stack brings.

These tests unload every RDMA module, so they come after all others.
"""

import os
from pathlib import Path

import pytest

from harness import history, links, module, other_build, trace
from harness.job import killed_after
from harness.shell import attempt, run
from harness.storms import refusals

LATE = ["ib_uverbs", "ib_cm", "iw_cm", "rdma_cm"]


def unload_with_its_users(name):
    folder = Path("/sys/module") / name
    if folder.exists():
        for user in list((folder / "holders").iterdir()):
            unload_with_its_users(user.name)
        run("rmmod", name)


@pytest.fixture
def replace(bare, tmp_path):
    """A function that loads a copy of a module with another build ID."""
    replaced = []

    def load_copy(name):
        run("modprobe", name)
        unload_with_its_users(name)
        other_build.load(name, other_build.with_other_build_id, tmp_path)
        replaced.append(name)

    yield load_copy
    links.delete_all()
    if module.is_loaded():
        module.unload()
    for name in replaced:
        unload_with_its_users(name)
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm")


def probed_modules():
    lines = Path("/sys/kernel/debug/kprobes/list").read_text().splitlines()
    return {line.split()[3] for line in lines}


def ours(kernel_log):
    return [line for line in kernel_log.messages() if line.startswith("rdma_dfx: ")]


@pytest.mark.parametrize("name", ["ib_core", *LATE])
def test_the_module_does_not_load_beside_one(replace, kernel_log, name):
    replace(name)
    assert "No such device" in attempt("insmod", os.environ["KO"]).stderr
    (line,) = [line for line in ours(kernel_log) if "taint" not in line]
    assert line.startswith(f"rdma_dfx: not loading: {name} has another build ID")
    assert trace.hooked_functions("ib_core") == set()


@pytest.mark.parametrize("name", LATE)
def test_one_that_comes_later_is_left_alone(replace, kernel_log, tmp_path, name):
    run("modprobe", name)
    unload_with_its_users(name)
    unload_with_its_users("rdma_cm")
    module.load()
    other_build.load(name, other_build.with_other_build_id, tmp_path)
    try:
        run("modprobe", "rdma_ucm")
        (line,) = [line for line in ours(kernel_log) if "left alone" in line]
        assert f" {name} has another build ID" in line
        assert probed_modules() & {"ib_core", name, "rdma_cm"} == {"ib_core"}
        assert history.kept().header["left_alone"] == name
    finally:
        unload_with_its_users(name)


def test_the_stock_ones_are_followed_again(replace):
    module.load()
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm")
    job, _ = killed_after(refusals(links.add()))
    kept = history.kept()
    assert ([fault["pid"] for fault in kept.faults], kept.header["left_alone"]) == ([job.pid], None)
    assert probed_modules() == {"ib_core", "ib_uverbs", "iw_cm", "rdma_cm"}
