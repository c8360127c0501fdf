# SPDX-License-Identifier: GPL-2.0
"""Whose objects and whose memory: the totals of PDs and contexts."""

import json
import multiprocessing
import os

import pytest
from pyverbs.pd import PD

from harness.shell import run
from harness.verbs import mapped_rings, pinned_bytes

TOTALS = ("qps", "mrs", "srqs", "mr_bytes")


def test_a_pd_counts_what_is_under_it(device):
    other = device.keep(PD(device.context))
    buffer, doomed = device.mr(1000), device.mr(20000)
    device.mr(300, pd=other)
    device.srq()
    endpoints = [device.endpoint(mr=buffer) for _ in range(3)]

    first, second = device.resources("pd")
    assert first.pick(*TOTALS) == (3, 2, 1, 21000)
    assert second.pick(*TOTALS) == (0, 1, 0, 300)
    assert first["pids"] == second["pids"] == str(os.getpid())
    assert first["pdn"] != second["pdn"]

    doomed.close()
    endpoints[0].qp.close()
    assert device.resources("pd")[0].pick(*TOTALS) == (2, 1, 1, 1000)


def test_a_context_is_the_sum_of_its_objects(link, open_device):
    expected = []
    for depths, mr_length in (((10, 500), 3000), ((70, 70, 2000), 50000)):
        device = open_device(link)
        older, pinned_before = len(mapped_rings()), pinned_bytes()
        cq, spare_cq, mr = device.cq(), device.cq(1000), device.mr(mr_length)
        for depth in depths:
            device.endpoint(send_cq=cq, recv_cq=spare_cq, mr=mr, max_send_wr=depth)
        rings = mapped_rings()[older:]
        cqs, send, receive = sum(rings[:2]), sum(rings[2::2]), sum(rings[3::2])
        expected.append(
            {
                "qps": len(depths),
                "qp_buf_sz": send + receive,
                "sq_buf_sz": send,
                "rq_buf_sz": receive,
                "cq_buf_sz": cqs,
                "mr_bytes": mr_length,
                "pinned_bytes": pinned_bytes() - pinned_before,
            }
        )

    contexts, qps = device.resources("ctx"), device.resources("qp")
    assert contexts == expected
    for context in contexts:
        own = [qp for qp in qps if qp["ctxn"] == context.entry["ctxn"]]
        for size in ("qp_buf_sz", "sq_buf_sz", "rq_buf_sz"):
            assert sum(qp[size] for qp in own) == context[size]


@pytest.fixture
def share_pd(device):
    """A function that starts a process, which registers an MR under the same PD.

    It inherits the context, since rxe's library lacks ibv_import_pd(). The kernel sees the same.
    """
    forking = multiprocessing.get_context("fork")
    registered, finished = forking.Semaphore(0), forking.Semaphore(0)
    children = []

    def register():
        mr = device.mr(100)
        registered.release()
        finished.acquire()
        mr.close()

    def start():
        children.append(forking.Process(target=register))
        children[-1].start()
        registered.acquire()
        return children[-1].pid

    yield start
    for _ in children:
        finished.release()
    for child in children:
        child.join()


def test_a_shared_pd_lists_its_processes(device, share_pd):
    pids = sorted([os.getpid(), share_pd(), share_pd()])
    (pd,) = device.resources("pd")
    assert pd.pick("pids", "mrs") == (",".join(map(str, pids)), 2)
    assert "pids_truncated" not in pd

    pids += [share_pd() for _ in range(14)]
    (pd,) = device.resources("pd")
    listed = [int(pid) for pid in pd["pids"].split(",")]
    assert pd["pids_truncated"] == 1
    assert len(listed) == 16
    assert listed == sorted(set(listed) & set(pids))


def test_pids_of_another_namespace_are_left_out(device):
    device.mr()
    dump = run(
        "unshare", "--pid", "--fork", "rdma", "-j", "-dd", "res", "show", "pd", "dev", "rxe0"
    )
    (pd,) = (entry for entry in json.loads(dump) if "ctxn" in entry)
    assert pd["drv_mrs"] == 1
    assert not pd.get("drv_pids")
