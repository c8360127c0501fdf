# SPDX-License-Identifier: GPL-2.0
"""`rdma-dfx` on mlx5 without the module, from the stock driver's raw contexts and counters."""

import json
import tarfile

import pytest

from harness import guest, mlx5, stock, tool
from harness.shell import run
from harness.verbs import WRITE
from mlx5 import scenes


@pytest.fixture(scope="module", autouse=True)
def new_machine():
    guest.clear()
    yield
    guest.clear()


@pytest.fixture
def devices():
    mlx5.up()
    with scenes.both_devices() as both:
        yield both


def reason(report, link=mlx5.NEAR, topic="sends"):
    return tool.unseen(report).get((link.name, topic), "")


def test_stuck_sends_and_their_peers(devices):
    assert scenes.assert_stuck_qps_are_named(devices) == "rnr"


@pytest.mark.parametrize("guess", scenes.GUESSES)
def test_stuck_sends_whichever_way_the_hardware_counts(devices, guess):
    with mlx5.switches(**{guess: 1}):
        assert scenes.assert_stuck_qps_are_named(devices) in ("rnr", "no_progress")


def test_quiet_and_disconnected_qps_are_no_finding_and_devx_is_never_ruled_out(devices):
    scenes.quiet_qps(devices)
    with stock.disconnected(mlx5.NEAR):
        report = tool.report()
    assert report["findings"] == []
    assert "context" not in reason(report).replace("contexts of hns", "")
    assert all(
        "may have made QPs through DEVX" in reason(report, topic=it) for it in ("sends", "failures")
    )


def test_a_failed_qp_has_its_peer_and_a_bundle_has_no_raw_context(devices, tmp_path):
    lost = devices[0].endpoint().connect(address=mlx5.NEAR.silent_address, timeout=8, retry_cnt=1)
    lost.post(WRITE)
    stock.until_failed(lost)
    run("rdma-dfx", "bundle", *tool.QUICK, "-o", tmp_path / "b")

    silent = f"::ffff:{mlx5.NEAR.silent_address}"
    for files in [], [tmp_path / "b"]:
        assert scenes.members(tool.report(*files)) == {
            scenes.key(lost): ("qp_failed", "unknown", silent, lost.dest_qpn)
        }
    with tarfile.open(tmp_path / "b") as archive:
        entries = json.load(archive.extractfile("rdma-dfx/qp-2.json"))
    (entry,) = (it for it in entries if (it["ifname"], it["lqpn"]) == scenes.key(lost))
    assert all(isinstance(it, str) or it < 1 << 24 for it in entry.values()), entry
    assert (entry["drv_ack_timeout"], entry["drv_retry_limit"]) == (8, 1)


def test_a_connected_qp_costs_one_resource_dump_more_than_in_a_plain_dump(devices):
    def plain():
        for link in mlx5.LINKS:
            run("rdma", "-dd", "res", "show", "qp", "link", f"{link.name}/1")

    scenes.pair(devices)
    _, dumps_before = scenes.commands_of(tool.report)
    for _ in range(10):
        scenes.pair(devices)

    queries, dumps = scenes.commands_of(tool.report)
    assert queries == scenes.commands_of(plain)[0]
    # The count also has a few commands that are not for QPs, and those vary.
    assert dumps - dumps_before == pytest.approx(20, abs=6)


@pytest.mark.parametrize("shift", [4, 24])
def test_a_context_in_another_place_is_not_used(devices, shift):
    scenes.quiet_qps(devices)
    scenes.unanswered(devices)
    with mlx5.switches(qpc_shift=shift):
        report = tool.report()
    assert report["findings"] == []
    assert all("not laid out as expected" in reason(report, link) for link in mlx5.LINKS)


def test_without_resource_dumps_both_ends_still_tell():
    mlx5.up(no_resource_dump=True)
    with scenes.both_devices() as devices:
        refused = scenes.without_receive(devices)
        report = tool.report()
    assert scenes.members(report)[scenes.key(refused)][:2] == ("qp_stuck", "rnr")
    assert "gives no context" in reason(report, mlx5.FAR)
