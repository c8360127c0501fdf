# SPDX-License-Identifier: GPL-2.0
"""Objects that stay listed after their owner has gone, because the driver would not destroy them.

The core warns of that, so under KASAN these tests run after the check for a tainted kernel. They
dump no CQ or PD that a process has left: stock nldev follows a stale pointer for those.
"""

import os
import re

import pytest
from pyverbs import enums as e

from harness import module, rdma, vendor
from harness.kernel_log import BUG_REPORT
from harness.shell import run

pytestmark = pytest.mark.stock_report

CORES_WARNING = re.compile(r"WARNING: .*\b(uverbs_destroy_ufile_hw|rdma_restrack_clean)\b")


@pytest.fixture(params=["loaded before", "loaded after"])
def with_model(request, bare, kernel_log):
    """Strands objects with one function, and then looks at them with another."""

    def strand_and_look(strand, look):
        if request.param == "loaded before":
            module.load()
        with vendor.Model().up() as model:
            vendor.control("keeps_qps", 1)
            stranded = strand(model)
            vendor.control("keeps_qps", 0)
            # This outlasts the grace period after which a uobject is freed.
            run("sh", "-c", "echo 1 >/sys/module/rcutree/parameters/do_rcu_barrier")
            if not module.is_loaded():
                module.load()
            look(model, stranded)
        reports = [line for line in kernel_log.take() if BUG_REPORT.search(line)]
        assert reports
        assert [line for line in reports if not CORES_WARNING.search(line)] == []

    return strand_and_look


def test_a_process_exits(with_model):
    def strand(model):
        context = model.open()
        qpn = context.qp(srq=vendor.Srq(context)).connect().qpn
        model.close_all()
        return context.id, qpn

    def look(model, stranded):
        gone, qpn = stranded
        living = model.open()
        own = living.qp()
        qps = vendor.qps()
        assert qps[own.qpn]["ctxn"] == living.id
        assert qps[qpn].get("ctxn") in (gone, None)
        assert [srq.get("ctxn") in (gone, None) for srq in rdma.resources("srq", vendor.NAME)] == [
            True
        ]
        assert living.attributes()["qps"] == 1

    with_model(strand, look)


def test_a_kernel_user_frees_its_pd(with_model):
    def look(model, _):
        (qpn,) = vendor.qps()
        vendor.control("qp_event", qpn, e.IBV_EVENT_QP_FATAL)
        assert [fault["pid"] for fault in model.faults() if fault["kind"] == "qp_failed"] == [None]
        model.open().qp()
        (pd,) = rdma.resources("pd", vendor.NAME)
        assert (pd.entry["pid"], pd["pids"]) == (os.getpid(), str(os.getpid()))

    with_model(lambda _: vendor.control("kernel_user", 1), look)
