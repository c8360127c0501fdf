# SPDX-License-Identifier: GPL-2.0
"""hns reports most failures only in a completion. tests/guest/causes has the words themselves."""

import errno
import itertools
import random
import struct
from functools import partial

import pytest
from pyverbs import enums as e

from harness import hip08, module, nvme, programs, rdma, trace
from harness.cm import CmId
from harness.history import assert_only, having
from harness.hns_rings import OpenCq
from harness.job import Job, killed_after
from harness.shell import attempt, run
from harness.verbs import SEND, WRITE, Device, connect, poll
from harness.wait import wait_equal, wait_for, wait_until

RETRY_EXCEEDED, FLUSHED, GENERAL = 0x15, 0x05, 0x23


def wait_stopped(endpoint):
    """Waits for the hardware to fail a QP, and leaves the driver and the library unaware."""
    wait_equal(lambda: hip08.qp_state(endpoint.qpn), e.IBV_QPS_ERR)
    return endpoint


def time_out(endpoint):
    endpoint.connect(timeout=8, retry_cnt=0).post(WRITE, length=24)
    return wait_stopped(endpoint)


def causes(events):
    return [(event["qpn"], event["cause"]) for event in events()]


LOOKS = {
    "poll": lambda endpoint: poll(endpoint.send_cq),
    "query": lambda endpoint: endpoint.state(),
    "plain_dump": lambda endpoint: run("rdma", "res", "show", "qp", "link", hip08.place("qp")),
    "dump": lambda endpoint: endpoint.attributes(),
    "modify": lambda endpoint: endpoint.move_to(e.IBV_QPS_ERR),
}


def test_in_any_order_it_is_named_once(chip, device):
    before, expected = rdma.counters(hip08.NAME), []
    with trace.tracing("dfx_qp_error") as events:
        for looks in itertools.permutations(LOOKS, 2):
            endpoint = time_out(device.endpoint())
            for look in looks:
                LOOKS[look](endpoint)
            qp = endpoint.attributes()
            finder = next((it for it in looks if it in ("poll", "modify", "dump")), "dump")
            assert qp["err_cause"] == "retry_exceeded", looks
            assert qp.get("err_by_dump") == (1 if finder == "dump" else None), looks
            expected.append((endpoint.qpn, "retry_exceeded"))
            endpoint.qp.close()
        assert causes(events) == expected
    assert rdma.growth(before, rdma.counters(hip08.NAME))["qps_failed"] == len(expected)


@pytest.mark.parametrize("end", ["reset", "destroy"])
def test_a_failure_that_nobody_looked_at(device, faults, end):
    endpoint = time_out(device.endpoint())
    if end == "reset":
        endpoint.move_to(e.IBV_QPS_RESET)
    else:
        endpoint.qp.close()
    info = {"opcode": "RDMA_WRITE", "len": 24, "err_status": RETRY_EXCEEDED}
    assert_only(faults(), info, kind="qp_failed", qpn=endpoint.qpn, cause="retry_exceeded")


def test_a_process_that_is_killed_before_it_knows(chip, link, faults):
    def steps():
        yield time_out(Device(link).endpoint()).qpn

    job, qpn = killed_after(steps())
    assert_only(faults(), pid=job.pid, qpn=qpn, cause="retry_exceeded")


def test_the_hardwares_own_codes(chip, device, faults):
    requester, responder = device.pair()
    with hip08.sub_status(0xA7):
        requester.post(WRITE, rkey=responder.mr.rkey ^ 1)
        (completion,) = wait_until(lambda: requester.send_cq.poll()[1])

    assert requester.attributes().pick("err_status", "err_substatus") == (0x13, 0xA7)
    assert completion.vendor_err == 0xA7
    refusing = responder.attributes()
    assert (refusing.get("err_status"), refusing["err_substatus"]) == (None, 0xA7)
    assert [fault["info"]["err_substatus"] for fault in faults()] == [0xA7] * 2
    assert "wr_id" not in requester.attributes()


def test_the_completion_of_an_earlier_connection_does_not_count(chip, device):
    """libhns drops it at RESET, but it stays in the ring, and the record doorbell before it."""
    endpoint = time_out(device.endpoint())
    endpoint.move_to(e.IBV_QPS_RESET)
    hip08.stop_in_silence(endpoint.connect().qpn)
    assert endpoint.attributes()["err_cause"] == "unknown"

    endpoint.move_to(e.IBV_QPS_RESET)
    connect(endpoint, device.endpoint(), rnr_retry=0)
    endpoint.post(SEND)
    assert wait_stopped(endpoint).attributes()["err_cause"] == "rnr_retry_exceeded"


def test_a_qp_that_stopped_without_a_word_is_not_its_owners_doing(device):
    endpoint = device.endpoint().connect()
    hip08.stop_in_silence(endpoint.qpn)
    with trace.tracing("dfx_qp_error") as events:
        assert endpoint.attributes()["err_cause"] == "unknown"
        endpoint.move_to(e.IBV_QPS_ERR)
        assert causes(events) == [(endpoint.qpn, "unknown")]


def test_a_healthy_qp_costs_no_mailbox_at_its_end(chip, device):
    requester, responder = device.pair()
    requester.post(WRITE, 5)
    wait_for(requester.attributes, sq_ci=5)
    before = hip08.seen("mailboxes")[hip08.QUERY["qp"]]
    responder.move_to(e.IBV_QPS_ERR)
    requester.qp.close()
    responder.qp.close()
    assert hip08.seen("mailboxes")[hip08.QUERY["qp"]] == before


def test_the_cause_outlasts_the_mailbox(device):
    endpoint = time_out(device.endpoint())
    # The core's own query comes first.
    with hip08.fault("error", hip08.QUERY["qp"], skip=1):
        qp = rdma.resource("qp", hip08.place("qp"), lqpn=endpoint.qpn)
    assert qp.pick("query_err", "err_cause") == (errno.EIO, "retry_exceeded")


def test_a_failure_from_before_the_module(bare, open_device):
    device = open_device(hip08.up("hip08"))
    unaware, aware, polled = (time_out(device.endpoint()) for _ in range(3))
    aware.state()
    poll(polled.send_cq)

    module.load()
    found = [endpoint.attributes() for endpoint in (unaware, aware, polled)]
    assert [qp["err_cause"] for qp in found] == ["retry_exceeded", "retry_exceeded", "unknown"]
    assert ["err_ms" in qp for qp in found] == [True, False, False]


@pytest.mark.parametrize("chip", ["hip09"])
@pytest.mark.stock_report
def test_a_kernel_qp(chip, link, faults, tmp_path):
    with nvme.target(link, tmp_path) as address, nvme.connected(address):
        with hip08.cut_link():
            assert attempt("nvme", "id-ctrl", "/dev/nvme0").returncode != 0
        found = having(faults(), kind="qp_failed")
    info = {"opcode": "SEND", "len": 64, "err_status": RETRY_EXCEEDED}
    peer = f"::ffff:{address}"
    assert_only(found, info, pid=None, comm="nvme_rdma", peer=peer, cause="retry_exceeded")


def test_a_disconnect_is_no_failure(chip, link, faults):
    def server():
        listener = CmId().listen(link.address)
        yield
        cm_id = listener.request()
        cm_id.create_qp()
        cm_id.accept()
        yield listener.expect("established")

    def client():
        cm_id = CmId().resolve(link.address)
        qpn = cm_id.create_qp()
        cm_id.connect()
        cm_id.expect("established")
        cm_id.disconnect()
        yield qpn

    run("modprobe", "rdma_ucm")
    with Job(server()) as passive, Job(client()) as active:
        passive.step()
        passive.begin_step()
        read = partial(rdma.resource, "qp", link.name, lqpn=active.step())
        wait_for(read, err_cause="modify", err_detail="cm_disconnected")
    assert faults() == []


def test_the_check_for_hardware_owners(link, faults):
    """It is the check in the model's README."""
    writer = ["ib_write_bw", "-d", link.name, "-x", link.gid_index(), "-D", 60]
    writer.append("--use_old_post_send")
    with programs.running(link, writer, [*writer, "localhost"]) as (peer, client):
        read = partial(rdma.resources, "qp", link.name, pid=client.pid)
        wait_until(lambda: any(qp.get("sq_ci") for qp in read()))
        peer.kill()
        printed = client.communicate()[0]

    (fault,) = having(faults(), pid=client.pid, kind="qp_failed")
    status, code = {"retry_exceeded": (12, 21), "remote_access": (10, 19)}[fault["cause"]]
    assert f"Failed status {status}" in printed
    assert (fault["info"]["opcode"], fault["info"]["err_status"]) == ("RDMA_WRITE", code)


def test_a_full_cq(chip, device, faults):
    requester, _ = connect(
        device.endpoint(send_cq=device.cq(64), max_send_wr=128), device.endpoint()
    )
    requester.post(WRITE, 64)
    assert wait_for(requester.attributes, sq_ci=64)["err_cause"] == "none"
    requester.post(WRITE)
    wait_for(requester.attributes, err_cause="wq_catastrophic")
    (cq,) = (cq for cq in device.resources("cq") if cq["cq_depth"] == 64)
    overflows = wait_until(lambda: having(faults(), kind="cq_overflow"))
    assert_only(overflows, {"id": cq.entry["cqn"]}, pid=cq.entry["pid"])


def test_a_forged_completion_fails_no_qp(chip, link, device, faults):
    def steps():
        endpoint = Device(link).endpoint().connect()
        yield endpoint.qpn
        hip08.stop_in_silence(endpoint.qpn)
        yield

    ring = OpenCq(device, 64)
    ours = device.endpoint(send_cq=ring.cq).connect()
    with Job(steps()) as other:
        theirs = other.step()
        ring.write(ring.entry(theirs, RETRY_EXCEEDED) + ring.entry(ours.qpn, RETRY_EXCEEDED))
        assert ours.attributes()["err_cause"] == "none"
        ours.move_to(e.IBV_QPS_ERR)
        assert ours.attributes()["err_cause"] == "modify"
        assert rdma.resource("qp", link.name, lqpn=theirs)["err_cause"] == "none"
        other.step()
        assert rdma.resource("qp", link.name, lqpn=theirs)["err_cause"] == "unknown"
    assert_only(faults(), pid=other.pid, cause="unknown")


@pytest.mark.parametrize(
    ("status", "is_receive", "cause"),
    [
        (0x01, False, "local_operation"),
        (0x02, False, "local_operation"),
        (0x10, False, "bad_response"),
        (0x11, True, "access_violation"),
        (0x12, True, "invalid_request"),
        (0x22, False, "unknown"),
    ],
)
def test_statuses_that_the_model_never_writes(device, status, is_receive, cause):
    ring = OpenCq(device, 64)
    endpoint = device.endpoint(send_cq=ring.cq, recv_cq=ring.cq).connect()
    harmless = [ring.entry(endpoint.qpn, it) for it in (0, FLUSHED, GENERAL)]
    failing = ring.entry(endpoint.qpn, status, is_receive=is_receive)
    ring.write(b"".join([*harmless, failing, *harmless]))
    hip08.stop_in_silence(endpoint.qpn)
    assert endpoint.attributes().pick("err_cause", "err_status") == (cause, status)


def test_only_the_ends_of_a_long_ring_are_read(device):
    depth, window = 1 << 16, 2048
    ring = OpenCq(device, depth)
    ring.write(ring.entry(0, 0) * depth)
    places = {
        window - 1: "retry_exceeded",
        window: "unknown",
        depth - window - 1: "unknown",
        depth - window: "retry_exceeded",
    }
    for slot, cause in places.items():
        endpoint = device.endpoint(send_cq=ring.cq).connect()
        ring.write(ring.entry(endpoint.qpn, RETRY_EXCEEDED), slot)
        hip08.stop_in_silence(endpoint.qpn)
        endpoint.move_to(e.IBV_QPS_ERR)
        assert endpoint.attributes()["err_cause"] == cause, slot
        ring.write(bytes(ring.entry_size))
        endpoint.qp.close()
        ring.write(ring.entry(0, 0))


def test_garbage_in_a_ring(chip, device):
    rng, ring, bystander = random.Random(14), OpenCq(device, 256), device.endpoint().connect()
    for _ in range(12):
        srq = rng.choice([None, device.srq()])
        endpoint = device.endpoint(send_cq=ring.cq, recv_cq=ring.cq, srq=srq).connect()
        entries = [bytearray(rng.randbytes(ring.entry_size)) for _ in range(ring.depth)]
        for entry in entries:
            entry[0] |= 0x80 * (rng.random() < 0.97)
            entry[12:15] = struct.pack("<I", rng.choice([endpoint.qpn, bystander.qpn]))[:3]
        ring.write(b"".join(entries))
        assert endpoint.attributes()["err_cause"] == "none"
        hip08.stop_in_silence(endpoint.qpn)
        assert endpoint.attributes()["err_cause"] != "none"
        # libhns itself would not survive them.
        ring.write(bytes(ring.depth * ring.entry_size))
        endpoint.qp.close()
    assert bystander.attributes()["err_cause"] == "none"


def test_a_hang_shows_in_the_context(chip, device):
    requester, responder = device.pair(psn=0xFFFFFE, timeout=17, retry_cnt=7)
    requester.transfer(WRITE, length=3000)
    assert requester.attributes().pick("req_psn", "unacked_psn", "sq_used") == (1, 1, 0)
    with hip08.cut_link():
        requester.post(WRITE, 3, length=2000)
        qp = wait_until(requester.attributes, lambda qp: qp["retry_cnt"] < 7)
        assert qp.pick("req_psn", "unacked_psn", "sq_used", "err_cause") == (3, 1, 3, "none")
        assert "sq_wait" not in qp
        assert responder.attributes()["resp_psn"] == 1
    assert poll(requester.send_cq, 3) == [e.IBV_WC_SUCCESS] * 3
    assert requester.attributes().pick("req_psn", "unacked_psn", "retry_cnt") == (7, 7, 7)
    assert responder.attributes()["resp_psn"] == 7
