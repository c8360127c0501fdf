# SPDX-License-Identifier: GPL-2.0
"""The module on mlx5, while objects, the firmware, the device and the driver go away."""

import contextlib
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest
from pyverbs.pyverbs_error import PyverbsError

from harness import history, mlx5, module, trace
from harness.job import Job
from harness.mishaps import MISHAPS
from harness.scene import wait_failed
from harness.shell import attempt, run
from harness.verbs import WRITE, Device, connect
from harness.wait import DEADLINE, wait_equal, wait_for, wait_until
from safety import workloads
from safety.racing import Race, scaled

QP_DUMP = ["rdma", "-dd", "res", "show", "qp"]


@pytest.fixture
def link(bare):
    module.load()
    return mlx5.up()[0]


def unpolled_failures(link):
    """The cause is then in a ring, which is resized and destroyed under whoever reads it."""
    while True:
        with Device(link) as device:
            requester = random.choice(list(MISHAPS.values()))(device).requester
            wait_failed(requester)
            for _ in range(3):
                requester.send_cq.resize(random.randint(8, 600))
        yield


def job_with_a_failed_and_a_stuck_qp(link):
    device = Device(link)
    # Another QP laps the stuck one's CQ, so the module has to ask the firmware when that goes.
    cq = device.cq(3)
    device.endpoint(send_cq=cq).connect().post(WRITE)
    busy, _ = connect(device.endpoint(send_cq=cq), device.endpoint())
    for _ in range(6):
        busy.transfer(WRITE)
    failed = MISHAPS["rkey_key"](device).requester
    wait_failed(failed)
    yield failed.qpn
    # Its device has gone by now, so the verbs may fail.
    with contextlib.suppress(PyverbsError):
        failed.post(WRITE)
        failed.state()
    yield


def assert_names_a_cause(link):
    with Device(link) as device:
        requester = MISHAPS["bad_source"](device).requester
        wait_for(requester.attributes, err_cause="local_protection")


def test_load_and_unload_under_traffic_failures_and_dumps(link):
    racers = workloads.traffic(link), workloads.lifecycles(link), unpolled_failures(link)
    with Race(*racers, workloads.queries_that_may_fail()) as race:
        for _ in range(scaled(1)):
            race.advance(2)
            module.unload()
            module.load()
        race.advance()
    assert_names_a_cause(link)


def test_queries_that_fail_or_hang_while_the_owner_dies(link):
    with Job(job_with_a_failed_and_a_stuck_qp(link)) as job:
        job.step()
        for opcode in mlx5.QUERY_QP, mlx5.QUERY_CQ, mlx5.QUERY_MKEY, mlx5.ACCESS_REG:
            with mlx5.failing(opcode):
                done = attempt("rdma", "-dd", "-f", "-b", "-", stdin="\n".join(workloads.DUMPS))
                assert done.returncode >= 0
        with mlx5.hanging(mlx5.QUERY_QP):
            reader = subprocess.Popen(QP_DUMP, stdout=subprocess.DEVNULL)
            wait_until(mlx5.held)
            os.kill(job.pid, signal.SIGKILL)
            unloading = subprocess.Popen(["rmmod", "rdma_dfx"])
            state = Path("/sys/module/rdma_dfx/initstate")
            wait_until(
                lambda: unloading.poll() is not None or attempt("cat", state).stdout != "live\n"
            )
    assert reader.wait(DEADLINE) >= 0
    # The reader may have pinned the module.
    if unloading.wait(DEADLINE):
        module.unload()
    module.load()
    assert_names_a_cause(link)


def test_the_firmware_dies_under_dumps(link):
    with Job(job_with_a_failed_and_a_stuck_qp(link)) as job:
        job.step()
        with Race(workloads.queries_that_may_fail()) as race:
            mlx5.kill_firmware(link)
            wait_equal(Path("/sys/class/infiniband", link.name).exists, False)
            job.step()
            race.advance()
    assert_names_a_cause(mlx5.FAR)


def test_the_device_and_then_the_driver_go_under_dumps(link):
    with Job(job_with_a_failed_and_a_stuck_qp(link)) as job:
        qpn = job.step()
        with Race(workloads.queries_that_may_fail()) as race:
            mlx5.down()
            job.step()
            run("rmmod", "mlx5_ib")
            assert not trace.hooked_functions("mlx5_ib")
            mlx5.up()
            race.advance()
    assert history.having(history.faults(link), kind="qp_failed", qpn=qpn, pid=job.pid)
    assert_names_a_cause(link)
