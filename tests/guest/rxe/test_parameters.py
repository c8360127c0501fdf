# SPDX-License-Identifier: GPL-2.0
"""The module's parameters."""

import struct

from pyverbs import enums as e
from pyverbs.cq import CQ, CompChannel

from harness import links, module, rdma, reference, trace
from harness.shell import attempt
from harness.verbs import SEND, WRITE
from harness.wait import wait_equal, wait_for


def test_without_hw_counters(bare, open_device):
    module.load(hw_counters=0)
    sender, _ = open_device(links.add()).pair()
    sender.transfer(SEND, 3)

    assert sender.attributes().pick("sq_pi", "tx_pkts") == (3, 3)
    assert not set(rdma.counters("rxe0")) & set(reference.port_counters())
    assert attempt("rdma", "stat", "qp", "bind", "link", "rxe0/1", "lqpn", sender.qpn).returncode
    assert trace.hooked_functions("rdma_rxe") > {"rxe_qp_error"}
    module.unload()
    sender.transfer(SEND)


def test_without_the_datapath(bare, open_device):
    module.load(datapath=0)
    with trace.tracing("*") as events:
        device = open_device(links.add())
        device.reregister(device.endpoint(srq=device.srq()).mr, e.IBV_REREG_MR_CHANGE_ACCESS)
        requester, responder = device.pair()
        requester.transfer(SEND, 3)
        requester.post(WRITE, rkey=0xFFFFFF)
        wait_for(requester.attributes, err_cause="remote_access", sq_pi=4)
        wait_for(responder.attributes, err_cause="unknown", rq_ci=3)
        bad_lkey, unanswered = device.pair()[0], device.endpoint().connect(timeout=10, retry_cnt=0)
        bad_lkey.post(SEND, lkey=0xFFFFFFFF)
        unanswered.post(SEND)
        wait_for(bad_lkey.attributes, err_detail="lkey_unknown")
        # Without the packets, nothing tells whether the peer has answered.
        wait_for(unanswered.attributes, err_cause="retry_exceeded", err_detail=None)
        assert trace.hooked_functions("rdma_rxe") == {"rxe_qp_error"}

        channel = device.keep(CompChannel(device.context))
        device.keep(CQ(device.context, 1, None, channel)).req_notify(solicited_only=True)
        for kind in ("qp", "cq"):
            shown = {name for resource in device.resources(kind) for name in resource}
            assert shown == set(reference.attributes(kind, datapath=False))
        (record,) = rdma.raw("qp", "rxe0/1", lqpn=requester.qpn)
        has_traffic = 1 << 7
        assert not struct.unpack_from("<I", record, 12)[0] & has_traffic
        assert not any(record[140:248])

        counters = rdma.counters("rxe0")
        ours = set(counters) & set(reference.port_counters())
        assert ours == set(reference.port_counters(datapath=False))
        assert (counters["qps_failed"], counters["req_remote_access_errors"]) == (4, 1)
        bind = attempt("rdma", "stat", "qp", "bind", "link", "rxe0/1", "lqpn", requester.qpn)
        assert bind.returncode

        device.context.close()
        expected = {*reference.events(datapath=False), "dfx_fault"}
        wait_equal(lambda: {event["event"] for event in events()}, expected)
