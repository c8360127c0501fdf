# SPDX-License-Identifier: GPL-2.0
"""The module's own record in /proc: it loses nothing, or says what it has lost."""

import contextlib
import os
import signal
import time

import pytest
from pyverbs import enums as e

from harness import dying_job, history, links, module, vendor
from harness.history import having
from harness.job import Job, become, killed_after
from harness.shell import AS_NOBODY, attempt, run
from harness.storms import refusals, refuse
from harness.verbs import Device
from harness.wait import most_ms_since, wait_until

LOSSES = ("faults_lost_ms", "closings_lost_ms", "emptied_ms", "suppressed_ms")
TRIGGER = "events/rdma_dfx/dfx_fault/trigger"

# Each is a command that is run in the instance's folder, and the one that undoes it.
MEDDLING = {
    "stop": ("trace-cmd stop -B rdma_dfx", "trace-cmd start -B rdma_dfx; echo 1 >tracing_on"),
    "trigger": (f"echo traceoff >{TRIGGER}", f"echo '!traceoff' >{TRIGGER}; echo 1 >tracing_on"),
    "fields": ("echo 1 >options/fields", "echo 0 >options/fields"),
    "raw": ("echo 1 >options/raw", "echo 0 >options/raw"),
    "no CPU": ("echo 0 >tracing_cpumask", "echo 3 >tracing_cpumask"),
    "drain": ("timeout 0.3 cat trace_pipe; true", "true"),
}


@pytest.fixture
def fresh(bare):
    """A device of a new module, which has lost nothing and has full credit."""
    module.load()
    return links.add()


def in_instance(command):
    run("env", "-C", history.INSTANCE, "sh", "-c", command)


def losses(kept):
    return {name for name in LOSSES if kept.header[name] is not None}


def test_nothing_done_to_tracefs_loses_a_fault(fresh):
    pids = [killed_after(refusals(fresh))[0].pid]
    for name, (meddle, undo) in MEDDLING.items():
        in_instance(meddle)
        pids.append(killed_after(refusals(fresh))[0].pid)
        kept = history.kept()
        assert ([fault["pid"] for fault in kept.faults], losses(kept)) == (pids, set()), name
        in_instance(undo)


def test_it_has_the_lines_of_the_instance_and_their_ages(fresh):
    start = time.monotonic()
    killed_after(refusals(fresh))
    time.sleep(0.5)
    (traced,) = history.faults(fresh)
    before_reading = most_ms_since(start)
    kept = history.kept()
    (fault,) = having(kept.faults, pid=traced["pid"])
    assert 500 <= fault.pop("age_ms") <= most_ms_since(start)
    assert before_reading <= kept.header["age_ms"] + 1000
    assert fault == traced
    assert abs(kept.header["time"] - time.time()) < 5


@pytest.mark.parametrize("command", ["clear -B rdma_dfx", "extract -a -o /tmp/extracted.dat"])
def test_emptying_the_instance_erases_it_and_that_shows(fresh, command):
    start = time.monotonic()
    killed_after(refusals(fresh))
    run("trace-cmd", *command.split())
    later, _ = killed_after(refusals(fresh))
    kept = history.kept()
    assert ([fault["pid"] for fault in kept.faults], losses(kept)) == ([later.pid], {"emptied_ms"})
    assert kept.header["age_ms"] == kept.header["emptied_ms"] <= most_ms_since(start)


def test_it_takes_cap_net_admin(fresh):
    without = ("setpriv", "--bounding-set=-net_admin", "--inh-caps=-net_admin")
    for reader in AS_NOBODY, without, ("unshare", "--map-root-user", "--net"):
        done = attempt(*reader, "cat", history.FILE)
        assert (done.stdout, "not permitted" in done.stderr) == ("", True), reader


def test_a_process_that_keeps_failing_stays_visible(fresh, kernel_log):
    def steps():
        device = Device(fresh)
        refuse(device, 200)
        yield
        refuse(device)
        yield

    with Job(steps()) as job:
        job.step()
        time.sleep(1)
        start = time.monotonic()
        job.step()
    kept = history.kept()
    assert min(fault["age_ms"] for fault in having(kept.faults, pid=job.pid)) <= most_ms_since(
        start
    )
    assert (len(kept.faults), losses(kept)) == (128 + 1, set())
    assert wait_until(lambda: len(history.logged(kernel_log)), lambda lines: lines >= 10) == 10


def test_a_port_that_fails_everybodys_qps_is_not_lost_behind_them(fresh, kernel_log):
    def one_user(uid):
        """One process has a burst's worth of QPs, and 35 more have one each."""
        device = Device(fresh)
        cq = device.cq()
        shared = {"send_cq": cq, "recv_cq": cq, "mr": device.mr()}
        become(uid)
        endpoints = [device.endpoint(**shared) for _ in range(130)]
        for _ in range(35):
            if not (child := os.fork()):
                endpoints.append(device.endpoint(**shared))
                os.kill(os.getpid(), signal.SIGSTOP)
            os.waitpid(child, os.WUNTRACED)
            children.append(child)
        yield children

    children = []
    with contextlib.ExitStack() as stack:
        for uid in range(1000, 1004):
            job = stack.enter_context(Job(one_user(uid)))
            job.begin_step()
            for child in job.end_step(deadline=300):
                stack.callback(os.kill, child, signal.SIGKILL)
        links.ip(f"link set {fresh.netdev} down")
        wait_until(lambda: having(history.logged(kernel_log), cause="port_down"))
        kept = history.kept()
    assert len(having(kept.faults, cause="port_down")) == 1
    assert len({fault["pid"] for fault in having(kept.faults, cause="link_down")}) > 4 * 36
    assert losses(kept) == set()


def test_the_last_process_of_a_job_does_not_push_out_the_first(fresh):
    """tests/guest/long has it at full size. This is more than the instance holds."""
    dying_job.check_that_each_end_is_kept(fresh, processes=3, qps_each=500)


def test_an_infiniband_qp_without_a_global_route_leaves_a_note(bare):
    module.load()
    with vendor.Model().up() as model:
        context = model.open()
        qp, unconnected = context.qp().connect(dest_qpn=0x4321, dlid=77), context.qp().to_init()
        qp.modify(state=e.IBV_QPS_RESET)
        unconnected.close()
    (closing,) = history.kept().closings
    wanted = {"qpn": qp.qpn, "peer": None, "dlid": 77, "peer_qpn": 0x4321, "pid": os.getpid()}
    assert {name: closing[name] for name in wanted} == wanted
