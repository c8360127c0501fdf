# SPDX-License-Identifier: GPL-2.0
"""The receiving end of XRC, which the kernel owns on behalf of the processes that open it."""

import os

import pytest
from pyverbs import enums as e
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttrEx
from pyverbs.xrcd import XRCD, XRCDInitAttr

from harness import hip08, rdma


def make_target(device):
    fields = e.IBV_XRCD_INIT_ATTR_FD | e.IBV_XRCD_INIT_ATTR_OFLAGS
    domain = device.keep(XRCD(device.context, XRCDInitAttr(fields, os.O_CREAT, -1)))
    attributes = QPInitAttrEx(
        e.IBV_QPT_XRC_RECV, cap=QPCap(), comp_mask=e.IBV_QP_INIT_ATTR_XRCD, xrcd=domain
    )
    return device.keep(QP(device.context, attributes))


@pytest.mark.parametrize("chip", ["hip09"])
def test_a_target_counts_under_the_context_that_made_it(chip, device):
    (before,) = rdma.resources("ctx", device.link.name, pid=os.getpid())
    target = make_target(device)

    qp = rdma.resource("qp", device.link.name, lqpn=target.qp_num)
    (context,) = rdma.resources("ctx", device.link.name, pid=os.getpid())
    assert (qp["ctxn"], context["qps"]) == (context.entry["ctxn"], before["qps"] + 1)
    # The driver gives it a send ring, of the size that its own attributes tell, and no other.
    assert qp["qp_buf_sz"] == qp["sq_buf_sz"] + qp["sge_buf_sz"] > 0
    assert qp["sq_buf_sz"] == max(4, qp["sq_wqe_cnt"] * 64 // 1024)
    assert "sq_pi" not in qp

    target.close()
    assert rdma.resources("ctx", device.link.name, pid=os.getpid())[0]["qps"] == before["qps"]


@pytest.mark.parametrize("chip", ["hip09"])
def test_a_target_that_the_hardware_stopped_is_not_its_owners_doing(chip, device):
    causes = []
    for is_stopped in False, True:
        target = make_target(device)
        target.to_init(QPAttr(port_num=1))
        if is_stopped:
            hip08.stop_in_silence(target.qp_num)
        target.modify(QPAttr(qp_state=e.IBV_QPS_ERR), e.IBV_QP_STATE)
        causes.append(rdma.resource("qp", device.link.name, lqpn=target.qp_num)["err_cause"])
    assert causes == ["modify", "unknown"]
