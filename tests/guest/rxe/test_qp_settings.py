# SPDX-License-Identifier: GPL-2.0
"""What the application set on a QP, and the ids that stock filters take."""

import pytest
from pyverbs import enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QPAttr

from harness import rdma
from harness.verbs import SEND, UD

RC_SETTINGS = ("access", "max_rd_atomic", "max_dest_rd_atomic", "min_rnr_timer")


def test_the_sizes_are_what_the_rings_hold(device):
    endpoint = device.endpoint(max_send_wr=10, max_recv_wr=40).connect()
    granted = endpoint.qp.query(e.IBV_QP_CAP)[0].cap
    endpoint.post(SEND, granted.max_send_wr)
    endpoint.post_recv(granted.max_recv_wr)
    for one_more in (endpoint.post, endpoint.post_recv):
        with pytest.raises(PyverbsRDMAError):
            one_more()

    sizes = (granted.max_send_wr, granted.max_recv_wr)
    assert endpoint.attributes().pick("sq_size", "rq_size") == sizes


def test_the_settings_follow_modify_qp(device):
    access = e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_ATOMIC
    endpoint = device.endpoint()
    endpoint.connect(access=access, max_rd_atomic=2, max_dest_rd_atomic=16, min_rnr_timer=13)
    qp = endpoint.attributes()
    assert qp.pick(*RC_SETTINGS) == (access, 2, 16, 13)
    assert qp.entry["drv_access"] == hex(access)

    attr = QPAttr(qp_state=e.IBV_QPS_RTS)
    attr.qp_access_flags = attr.min_rnr_timer = 0
    endpoint.qp.modify(attr, e.IBV_QP_STATE | e.IBV_QP_ACCESS_FLAGS | e.IBV_QP_MIN_RNR_TIMER)
    assert endpoint.attributes().pick(*RC_SETTINGS) == (0, 2, 16, 0)


def test_the_read_limits_are_not_rounded_as_rxe_rounds_them(device):
    endpoint = device.endpoint().connect(max_rd_atomic=3, max_dest_rd_atomic=5)
    assert endpoint.attributes().pick("max_rd_atomic", "max_dest_rd_atomic") == (3, 5)


def test_a_ud_qp_has_sizes_but_no_such_settings(device):
    shown = set(device.endpoint(UD).connect().attributes())
    assert shown & {"sq_size", "rq_size", *RC_SETTINGS} == {"sq_size", "rq_size"}


def test_the_ids_lead_to_the_qps_own_queues(link, open_device):
    neighbour, device = open_device(link), open_device(link)
    for owner in (neighbour, device, neighbour):
        owner.cq(1)
        owner.srq()
    endpoint = device.endpoint(send_cq=device.cq(3), recv_cq=device.cq(7), srq=device.srq())
    neighbour.cq(1)
    endpoint.post_recv(5)

    qp = endpoint.attributes()
    for name, size in (("tx", 3), ("rx", 7)):
        cq = rdma.resource("cq", link.name, cqn=qp[f"{name}_cq_id"])
        assert (cq.entry["cqe"], cq["cqn"]) == (size, qp[f"{name}_cqn"])
    srq = rdma.resource("srq", link.name, srqn=qp["srq_id"])
    assert srq.pick("srq_used", "srqn") == (5, qp["srqn"])
