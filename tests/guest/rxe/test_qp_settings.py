# SPDX-License-Identifier: GPL-2.0
"""What the application set on a QP, the ids that stock filters take, and the size of its entry."""

import pytest
from pyverbs import enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QPAttr

from harness import rdma
from harness.verbs import SEND, UD, WRITE, connect

RC_SETTINGS = ("access", "max_rd_atomic", "max_dest_rd_atomic", "min_rnr_timer")
RQ_NAMES = {"rq_buf_sz", "rq_pi", "rq_ci", "rq_used", "rq_shift"}
# What the first release showed for a healthy RC QP with a receive queue of its own.
RELEASED = RQ_NAMES | {
    *("ctxn", "qp_buf_sz", "sq_buf_sz", "sq_pi", "sq_ci", "sq_used", "sq_shift"),
    *("tx_cqn", "rx_cqn", "srq_en", "max_inline", "sq_max_sge"),
    *("mtu", "vid", "sgid_idx", "sgid", "dgid", "resp_psn", "req_psn", "unacked_psn"),
    *("ack_timeout", "retry_cnt", "rnr_cnt", "err_cause", "sq_wait", "idle_ms", "watched_ms"),
    *("tx_pkts", "tx_bytes", "rx_pkts", "rx_bytes", "retrans_pkts", "error_cqes", "flushed_cqes"),
    *("rnr_naks_rcvd", "rnr_naks_sent", "seq_naks_rcvd", "seq_naks_sent"),
}
ADDED = {"tx_cq_id", "rx_cq_id", "sq_size", "heard_ms", "rtt_us", "rx_dropped", *RC_SETTINGS}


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


@pytest.mark.parametrize("shared", [False, True], ids=["rq", "srq"])
def test_a_healthy_entry_grows_by_12_names_at_most(device, shared):
    endpoint, _ = connect(device.endpoint(srq=device.srq() if shared else None), device.endpoint())
    endpoint.transfer(WRITE)

    released = RELEASED - RQ_NAMES | {"srqn"} if shared else RELEASED
    qp = endpoint.attributes()
    assert released <= set(qp)
    assert len(qp) <= len(released) + 12
    assert set(qp) - released == ADDED | {"srq_id" if shared else "rq_size"}
    assert qp.entry["drv_rx_dropped"] == "0"
