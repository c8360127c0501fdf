# SPDX-License-Identifier: GPL-2.0
"""Jobs that stand still, each beside the healthy job that is most like it."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from harness import outside, programs, ranks, rdma
from harness.links import FAR, NEAR
from harness.wait import wait_until

STALLED = {"kind": "job_stalled", "root": "blocked"}
NEVER = [*ranks.SECRETS, *ranks.SECRETS.values()]


@pytest.fixture
def job(link_pair):
    """Starts a job whose ranks take the two devices in turn."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(ranks.running(link_pair, nice=10, **options))


def test_a_job_whose_rank_sleeps(job, link_pair, case):
    ring = job(size=6, fault="sleep", faulty=[4])
    container = "0123456789abcdef" * 4
    ranks.cgroup(f"docker-{container}.scope").write_text(str(ring.pids[4]))
    ring.await_still(4000)
    culprit = ring.culprit(4) | {"container": container[:12]}
    found = STALLED | culprit | {"culprit": culprit, "count": 6}
    says = ["rank 4 of job 77, container 0123456789ab) holds up 5", "it sleeps"]
    saved = case().bundle().expect(found, says=says, never=[*NEVER, "most likely"])
    saved.expect(found, pid=ring.pids[1])

    saved = case("on_two_hosts").hosts(*link_pair).expect(found)
    # On the other host all wait, and on its own the rest of the job is missing.
    waiting = {"files": [f"{FAR.name}.tar.gz"], "says": ["a host that was not looked at"]}
    saved.expect(all_clear=True, since_ms=2000, **waiting)
    saved.expect(STALLED | culprit, files=[f"{NEAR.name}.tar.gz"], says=["most likely"])


def test_jobs_that_stand_still_side_by_side(job, save):
    """They have one name, as the steps of a Slurm job do."""
    wanted = {
        "pipe": ("event", "a full pipe (its standard output)"),
        "flock": ("poll", "the lock of a file"),
        "fifo": ("nap", "on a file"),
        "mutex": ("event", "a futex"),
        "compute": ("spin", "it computes"),
    }
    jobs = [
        job(size=3, fault=fault, faulty=[n % 3], wait=wait, thread=n % 2).await_still(200)
        for n, (fault, (wait, _)) in enumerate(wanted.items())
    ]
    jobs[-1].await_still(4000)
    found = [STALLED | {"culprit": each.culprit(n % 3)} for n, each in enumerate(jobs)]
    saved = save(interval="2s").expect(*found, says=[says for _, says in wanted.values()])
    saved.expect(found[1], pid=jobs[1].pids[0])


@pytest.mark.parametrize("fault", ["compute", "sleep"])
def test_a_job_whose_ranks_all(job, fault, save):
    job(fault=fault, faulty=range(4)).await_still(4000)
    save(interval="2s").expect(all_clear=True)


def test_servers_with_idle_clients(job, save):
    """One server waits for three clients, or three for one, and nobody has anything to send."""
    idle = {"pattern": "fan", "sparse": 1, "round": 0, "fault": "stdin"}
    job(launcher=None, faulty=[0], wait="event", **idle)
    job(launcher=None, faulty=[1, 2, 3], round=2, fault="stdin")
    job(faulty=[1, 2, 3], round=2, fault="stdin").await_still(4000)
    save(interval="2s").expect(all_clear=True)


def test_a_job_with_two_sleepers(job, save):
    job(size=6, fault="sleep", faulty=[1, 4], wait="event").await_still(4000)
    says = ["rank 1 sleeps", "rank 4 sleeps"]
    save().expect({"kind": "job_stalled", "culprit": None, "job": "77"}, says=says)


def test_a_job_without_a_launcher(job, save):
    ring = job(launcher=None, fault="sleep", faulty=[2], wait="event").await_still(4000)
    save().expect(STALLED | {"pid": ring.pids[2], "rank": None}, says=["most likely"])


def test_a_rank_that_never_connects(job, save):
    late = {"fault": "unconnected", "faulty": [0], "round": 0}
    fan = job(pattern="fan", **late).await_still(4000)
    found = {"kind": "job_stalled", "root": "not_connected", "culprit": fan.culprit(0)}
    save().expect(found).expect(found, pid=fan.pids[2])


def test_a_rank_whose_peer_runs_out_of_receives(job, save):
    ring = job(fault="sleep", faulty=[2], wait="event", burst=12).await_still(4000)
    found = {"kind": "qp_stuck", "root": "no_receive", "job": "77", "culprit": ring.culprit(2)}
    save().expect(found, says=["3 processes wait", "it sleeps"]).expect(found, pid=ring.pids[0])


def test_a_job_whose_rank_crashes(job, save):
    ring = job(size=5, sparse=1, fault="sleep", faulty=[1]).await_still(1000)
    os.kill(ring.pids[1], signal.SIGSEGV)
    time.sleep(3)
    dead = {"pid": ring.pids[1], "job": "77"}
    found = {"kind": "qp_waiting", "root": "killed", "job": "77", "culprit": dead}
    saved = save().expect(found, says=["SIGSEGV", "4 processes wait for it"])
    saved.expect(found, since_ms=2000).expect(found, pid=ring.pids[3])


def test_a_job_whose_rank_is_killed_for_memory(job, save):
    ring = job(fault="oom", faulty=[2], wait="event")
    wait_until(lambda: not ranks.is_alive(ring.pids[2]))
    time.sleep(2)
    save().expect({"root": "killed", "culprit": {"pid": ring.pids[2]}}, says=["lack of memory"])


def test_a_job_whose_rank_exits(job, save):
    ring = job(fault="exit", faulty=[0], wait="event", pattern="fan", round=3, pace=50)
    ring.await_still(4000)
    found = {"kind": "job_stalled", "root": "closed", "culprit": {"pid": ring.pids[0]}}
    save().expect(found, says=["most likely"])


def test_ucx_whose_client_writes_to_a_full_pipe(link_pair, save):
    reader, writer = os.pipe()
    server, client = (
        ["env", "PMIX_NAMESPACE=io", f"PMIX_RANK={rank}", *command]
        for rank, command in enumerate(outside.ucx(100_000_000))
    )
    with programs.running(FAR, server, ["true"]):
        process = subprocess.Popen([*map(str, client), "-P", "0.1"], stdout=writer)
        try:

            def qps():
                return rdma.resources("qp", NEAR.name, pid=process.pid)

            wait_until(qps, lambda qps: any(qp["tx_pkts"] > 100 for qp in qps))
            filler = subprocess.Popen(["yes"], stdout=writer)
            wait_until(qps, lambda qps: all(qp["idle_ms"] > 4000 for qp in qps))
            found = STALLED | {"culprit": {"pid": process.pid, "rank": 1, "job": "io"}}
            save(interval="1s").expect(found, says=["a full pipe"])
            filler.kill()
        finally:
            process.kill()
            process.wait()
    os.close(reader)
    os.close(writer)
