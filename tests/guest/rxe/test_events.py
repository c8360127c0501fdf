# SPDX-License-Identifier: GPL-2.0
"""The tracepoints, as trace-cmd and tracefs print them."""

import errno

import pytest
from pyverbs import enums as e
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import reference, trace
from harness.verbs import READ, SEND, UC, WRITE, connect, poll
from harness.wait import wait_for


def fields(events, name, *wanted, **matching):
    return [tuple(event[key] for key in wanted) for event in trace.select(events, name, **matching)]


def test_trace_cmd_prints_every_event(link, open_device):
    with trace.Recording() as recording:
        device = open_device(link)
        device.reregister(device.mr(), e.IBV_REREG_MR_CHANGE_ACCESS)
        sender = device.endpoint(send_cq=device.cq(1))
        connect(sender, device.endpoint(), rnr_retry=1, min_rnr_timer=1)
        sender.post(WRITE)
        sender.post(SEND)
        wait_for(sender.attributes, err_cause="rnr_retry_exceeded")
        lost = device.endpoint().connect()
        lost.post(SEND)
        wait_for(lost.attributes, tx_pkts=1)
        secrets = [sender.peer.mr.buf, sender.mr.buf]
        device.context.close()

    # A fault is written a moment later, so it may miss the recording. The faults suite has it.
    events = [event for event in recording.events if event["event"] not in reference.fault_events()]
    assert "FAILED" not in recording.report
    assert {(event["event"], *list(event)[1:]) for event in events} == {
        (name, *names) for name, names in reference.events().items()
    }
    assert {event["dev"] for event in events} == {"rxe0"}
    assert not any(f"{n:x}" in recording.report or str(n) in recording.report for n in secrets)

    own = {"qpn": sender.qpn}
    assert fields(events, "dfx_qp_create", "type", **own) == [("RC",)]
    assert fields(events, "dfx_qp_modify", "from", "to", **own)[-1] == ("RTR", "RTS")
    assert fields(events, "dfx_mr_rereg", "changed") == [("ACCESS",)]
    assert fields(events, "dfx_retransmit", "opcode", "psn", "len") == [("RC_SEND_ONLY", 1, 52)]
    assert fields(events, "dfx_nak", "dir", "kind", **own) == [("rx", "rnr")] * 2
    assert fields(events, "dfx_cqe_error", "queue", "status") == [("send", "RNR_RETRY_EXC_ERR")]
    assert fields(events, "dfx_qp_error", "qpn", "cause") == [(sender.qpn, "rnr_retry_exceeded")]


def test_trace_cmd_filters(device):
    sender, receiver = device.pair()
    by_qpn = ("-e", "dfx_tx", "-f", f"qpn == {sender.qpn}")
    by_string = ("-e", "dfx_rx", "-f", 'dev == "rxe0" && opcode == 4')
    with trace.Recording(*by_qpn, *by_string) as recording:
        sender.transfer(SEND, 3)

    assert fields(recording.events, "dfx_tx", "qpn") == [(sender.qpn,)] * 3
    assert fields(recording.events, "dfx_rx", "qpn") == [(receiver.qpn,)] * 3


def test_the_life_of_a_qp(device):
    mr = device.mr()
    with trace.tracing("*") as recorded:
        endpoint = device.endpoint(UC, mr=mr)
        with pytest.raises(PyverbsRDMAError):
            endpoint.move_to(e.IBV_QPS_RTS)
        endpoint.connect(dest_qpn=777).move_to(e.IBV_QPS_ERR)
        endpoint.qp.close()
        events = recorded()

    assert {event["qpn"] for event in events} == {endpoint.qpn}
    assert fields(events, "dfx_qp_create", "type", "pdn") == [
        ("UC", device.resources("pd")[0]["pdn"])
    ]
    assert fields(events, "dfx_qp_modify", "from", "to", "err") == [
        ("RESET", "RTS", errno.EINVAL),
        ("RESET", "INIT", 0),
        ("INIT", "RTR", 0),
        ("RTR", "RTS", 0),
        ("RTS", "ERR", 0),
    ]
    assert int(str(events[1]["mask"]), 0) == e.IBV_QP_STATE
    assert fields(events, "dfx_qp_error", "dest_qpn", "cause") == [(777, "modify")]
    assert (events[0]["event"], events[-1]["event"]) == ("dfx_qp_create", "dfx_qp_destroy")


@pytest.mark.parametrize(
    ("path", "refusal"),
    [({"gid_index": 100}, errno.ENODATA), ({"address": "192.0.2.200"}, errno.ETIMEDOUT)],
    ids=["empty_gid", "unreachable"],
)
def test_a_modify_that_never_reaches_the_driver(device, path, refusal):
    endpoint = device.endpoint().connect(until=e.IBV_QPS_INIT)
    with trace.tracing("dfx_qp_modify") as recorded:
        with pytest.raises(PyverbsRDMAError) as raised:
            endpoint.connect(until=e.IBV_QPS_RTR, **path)
        assert (raised.value.error_code, endpoint.state()) == (refusal, e.IBV_QPS_INIT)
        endpoint.connect(until=e.IBV_QPS_RTR)
        events = recorded()

    assert fields(events, "dfx_qp_modify", "qpn", "from", "to", "err") == [
        (endpoint.qpn, "INIT", "RTR", refusal),
        (endpoint.qpn, "INIT", "RTR", 0),
    ]


def test_the_life_of_an_mr_and_a_pd(device):
    with trace.tracing("*") as recorded:
        second_pd = PD(device.context)
        first, second = (pd["pdn"] for pd in device.resources("pd"))
        mr = device.mr(5000)
        mrn = mr.lkey >> 8
        device.reregister(mr, e.IBV_REREG_MR_CHANGE_PD, pd=second_pd)
        mr.close()
        second_pd.close()
        events = recorded()

    assert len(events) == 5
    assert fields(events, "dfx_pd_alloc", "pdn") == [(second,)]
    assert fields(events, "dfx_mr_reg", "mrn", "pdn", "len") == [(mrn, first, 5000)]
    assert fields(events, "dfx_mr_rereg", "mrn", "pdn", "changed") == [(mrn, second, "PD")]
    assert fields(events, "dfx_mr_dereg", "mrn", "len") == [(mrn, 5000)]
    assert fields(events, "dfx_pd_dealloc", "pdn") == [(second,)]


def test_packets(device):
    requester, responder = device.pair(psn=40)
    with trace.tracing("dfx_tx", "dfx_rx", "dfx_retransmit") as recorded:
        requester.transfer(WRITE, length=1028)
        requester.transfer(READ, length=1028)
        events = recorded()

    def packets(name, endpoint):
        return fields(events, name, "opcode", "psn", "len", qpn=endpoint.qpn)

    requests = [
        ("RC_WRITE_FIRST", 40, 1084),
        ("RC_WRITE_LAST", 41, 48),
        ("RC_READ_REQUEST", 42, 60),
    ]
    responses = [
        ("RC_ACKNOWLEDGE", 41, 48),
        ("RC_READ_RESPONSE_FIRST", 42, 1072),
        ("RC_READ_RESPONSE_LAST", 43, 52),
    ]
    assert packets("dfx_tx", requester) == packets("dfx_rx", responder) == requests
    assert packets("dfx_tx", responder) == packets("dfx_rx", requester) == responses
    assert len(events) == 12


def test_fatal_naks_and_their_completions(device):
    bad_key, not_allowed, short = device.pair(), device.pair(access=0), device.pair()
    short[1].post_recv(2, length=1)
    with trace.tracing("dfx_nak", "dfx_cqe_error") as recorded:
        bad_key[0].post(WRITE, rkey=0xFFFFFF)
        not_allowed[0].post(WRITE)
        short[0].post(SEND)
        for requester, _ in (bad_key, not_allowed, short):
            poll(requester.send_cq)
        poll(short[1].recv_cq, 2)
        events = recorded()

    for (requester, responder), kind, status in (
        (bad_key, "remote_access", "REM_ACCESS_ERR"),
        (not_allowed, "invalid_request", "REM_INV_REQ_ERR"),
        (short, "remote_operation", "REM_OP_ERR"),
    ):
        naks = fields(events, "dfx_nak", "qpn", "dir", kind=kind)
        assert naks == [(responder.qpn, "tx"), (requester.qpn, "rx")]
        assert fields(events, "dfx_cqe_error", "status", qpn=requester.qpn) == [(status,)]
    receives = fields(events, "dfx_cqe_error", "qpn", "status", queue="recv")
    assert receives == [(short[1].qpn, "LOC_QP_OP_ERR"), (short[1].qpn, "WR_FLUSH_ERR")]
