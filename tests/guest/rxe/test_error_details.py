# SPDX-License-Identifier: GPL-2.0
"""Why a QP failed, more exactly: `err_detail` and the request at fault."""

import mmap
import subprocess

import pytest
from pyverbs import enums as e
from pyverbs.wr import SGE

from harness import failures, rdma, roce
from harness.failures import FAILURES, FLUSHED
from harness.scene import assert_completes, wait_failed
from harness.shell import run
from harness.stalls import wait_count
from harness.verbs import ATOMIC, BUFFER_SIZE, READ, SEND, UC, WRITE
from harness.verdict import HEALTHY, expect, failed, receive
from harness.wait import wait_until

SUCCESS = e.IBV_WC_SUCCESS
READS = pytest.mark.parametrize("opcode", [READ, ATOMIC], ids=["read", "atomic"])
MAD_SIZE = 256


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_is_named_until_reset(scene, failure):
    outcome = FAILURES[failure](scene)
    outcome.check()

    for endpoint, verdict in outcome.verdicts.items():
        if verdict != HEALTHY:
            endpoint.move_to(e.IBV_QPS_RESET)
            expect(endpoint, HEALTHY)


def test_rnr_waits_use_up_several_retries(scene):
    failures.timeout_during_rnr_wait(scene, retry_cnt=2).check()


def test_an_rnr_nak_of_an_earlier_request_is_no_evidence(scene):
    requester, responder = scene.pair(min_rnr_timer=24)
    requester.post(SEND)
    wait_count(requester, rnr_naks_rcvd=1)
    responder.post_recv()
    assert_completes(requester.send_cq, SUCCESS)

    responder.qp.close()
    requester.adjust(timeout=12, retry_cnt=2)
    request = scene.post(requester, SEND, 8)
    assert_completes(requester.send_cq, e.IBV_WC_RETRY_EXC_ERR)
    wait_failed(requester)
    expect(requester, failed("retry_exceeded", "peer_went_silent", **request))


@READS
@pytest.mark.parametrize("flaw", ["other_pd", "page_fault"])
def test_a_bad_rkey_of_a_read(scene, flaw, opcode):
    failures.bad_rkey(scene, flaw, opcode).check()


@READS
def test_a_qp_that_allows_no_such_read(scene, opcode):
    failures.qp_without_the_right(scene, opcode).check()


def test_a_wrong_key_of_another_pds_mr_is_just_unknown(scene):
    requester, responder = scene.pair()
    mr = responder.device.mr(pd=responder.device.other_pd())
    requester.post(WRITE, rkey=mr.rkey ^ 1, va=mr.buf)
    wait_failed(responder)
    expect(responder, failed("rkey_unknown", err_rkey=mr.rkey ^ 1, err_va=mr.buf, err_len=8))


def test_an_on_demand_mr_whose_pages_can_be_had(scene):
    requester, responder = scene.pair()
    for endpoint in (requester, responder):
        endpoint.mr = scene.on_demand_mr(endpoint.device, mmap.PROT_READ | mmap.PROT_WRITE)
    requester.transfer(WRITE, length=BUFFER_SIZE)
    expect(responder, HEALTHY)

    past_the_end = responder.mr.buf + BUFFER_SIZE
    requester.post(WRITE, va=past_the_end)
    wait_failed(responder)
    target = {"err_rkey": responder.mr.rkey, "err_va": past_the_end, "err_len": 8}
    expect(responder, failed("rkey_range", **target))


def test_a_short_receive_in_an_srq(scene):
    failures.receive_too_short(scene, srq=True).check()


def test_a_short_receive_fails_a_uc_qp(scene):
    sender, receiver = scene.pair(UC)
    receiver.post_recv(length=7, wr_id=0xFEED)
    sender.post(SEND)
    assert_completes(receiver.recv_cq, e.IBV_WC_LOC_QP_OP_ERR)
    wait_failed(receiver)
    expect(receiver, failed("length", "recv_too_short", **receive(7, 0xFEED)))


def test_a_large_path_mtu_is_harmless_while_the_packets_fit(scene):
    requester, _ = scene.wired_pair(mtu=e.IBV_MTU_4096)
    # With its headers, this is a packet of exactly 1500 bytes.
    requester.transfer(WRITE, length=1440)
    expect(requester, HEALTHY)


def test_a_bad_entry_that_rxe_never_reached_is_not_to_blame(scene):
    requester, _ = scene.wired_pair(mtu=e.IBV_MTU_4096)
    mr = requester.mr
    sges = [SGE(mr.buf, 5000, mr.lkey), SGE(mr.buf, 8, mr.lkey ^ 1)]
    request = scene.post(requester, WRITE, 5008, sges=sges)
    assert_completes(requester.send_cq, FLUSHED)
    expect(requester, failed("local_operation", "exceeds_link_mtu", **request))


def test_an_address_that_goes_after_the_failure_is_not_to_blame(scene):
    with scene.near.alias("198.51.100.7") as here:
        requester, _ = scene.pair(links=(here, scene.far))
        with scene.near.netem("limit", 0):
            request = scene.post(requester, WRITE)
            assert_completes(requester.send_cq, FLUSHED)
    expect(requester, failed("local_operation", "tx_refused", **request))


def test_later_requests_do_not_replace_the_one_at_fault(scene):
    outcome = failures.invalidate_of_a_bad_key(scene)
    # These go all the way round the ring, and overwrite the slot of the one that failed.
    for _ in range(2):
        outcome.victim.post(WRITE, 20)
        assert_completes(outcome.victim.send_cq, *[FLUSHED] * 20)
    outcome.check()


def test_the_types_of_the_evidence(scene):
    entry = FAILURES["buffer_lkey_range"](scene).victim.attributes().entry
    for name in ("wr_len", "err_len"):
        assert entry[f"drv_{name}"].isdecimal()
    for name in ("wr_id", "err_lkey", "err_va"):
        assert entry[f"drv_{name}"] == hex(int(entry[f"drv_{name}"], 16))


def test_a_kernel_qp_shows_no_wr_id(spare_link):
    """There it is a kernel address. The connection manager sends its request on the GSI QP."""
    run("modprobe", "rdma_ucm")
    connect = ["rping", "-c", "-C", "1", "-a", spare_link.silent_address]

    def gsi():
        return next(q for q in rdma.resources("qp", spare_link.name) if q.entry["type"] == "GSI")

    with spare_link.netem("limit", 0), subprocess.Popen(connect) as rping:
        try:
            qp = wait_until(gsi, lambda qp: qp.entry["state"] == "ERR")
        finally:
            rping.kill()

    assert qp.pick("err_cause", "err_detail") == ("local_operation", "tx_refused")
    assert qp.pick("wr_opcode", "wr_len") == ("SEND", MAD_SIZE)
    assert "wr_id" not in qp


def test_an_answer_that_comes_after_the_last_retry(scene):
    requester = scene.facing_silence(psn=10, timeout=12, retry_cnt=0)
    request = scene.post(requester, WRITE)
    assert_completes(requester.send_cq, e.IBV_WC_RETRY_EXC_ERR)
    wait_failed(requester)

    def answer(psn, dropped):
        roce.inject(scene.lone, roce.RC_ACKNOWLEDGE, requester.qpn, psn, roce.aeth(roce.ACK))
        wait_count(requester, rx_dropped=dropped)

    answer(9, dropped=1)
    expect(requester, failed("retry_exceeded", "never_answered", **request))
    answer(10, dropped=2)
    expect(requester, failed("retry_exceeded", "answered_late", **request))
