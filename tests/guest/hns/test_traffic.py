# SPDX-License-Identifier: GPL-2.0
"""The model moves data as the verbs say, which is what makes its failures worth testing."""

import mmap
import os
import random

import pytest
from pyverbs import enums as e
from pyverbs.wr import SGE, SendWR

from harness import hip08, nvme, programs, rdma
from harness.shell import run
from harness.verbs import ATOMIC, GRH_SIZE, READ, SEND, UD, WRITE, connect, poll

SUCCESS = e.IBV_WC_SUCCESS
# The driver gives a process no UD QP on hip08, and nvme-rdma no fast registration.
ONLY_HIP09 = pytest.mark.parametrize("chip", ["hip09"])


def filled(device, length, seed):
    mr, data = device.mr(length), random.Random(seed).randbytes(length)
    mr.write(data, length)
    return mr, data


def pieces(mr, *lengths):
    """Scatter entries that follow each other with a byte between them."""
    starts = [sum(lengths[:nth]) + nth for nth in range(len(lengths))]
    return [SGE(mr.buf + at, size, mr.lkey) for at, size in zip(starts, lengths, strict=True)]


def gathered(mr, sges):
    return b"".join(mr.read(sge.length, sge.addr - mr.buf) for sge in sges)


@pytest.mark.parametrize("on_srq", [False, True], ids=["rq", "srq"])
def test_sends_round_the_rings_and_across_entries(chip, device, on_srq):
    srq = device.srq(max_sge=3) if on_srq else None
    cq = device.cq(64)
    sender, receiver = connect(
        device.endpoint(send_cq=cq, max_send_sge=5), device.endpoint(srq=srq, max_recv_sge=3)
    )
    source, _ = filled(device, 20_000, 1)
    for lap in range(150):
        sges, room = (
            pieces(source, 1 + lap, 4000, 7, 300, 50),
            pieces(receiver.mr, 3, 4100, 254 + lap + 1),
        )
        receiver.post_recv(sges=room)
        sender.post(SEND, sges=sges)
        assert poll(cq) + poll(receiver.recv_cq) == [SUCCESS] * 2
        assert gathered(receiver.mr, room) == gathered(source, sges)


def test_writes_and_reads_through_two_levels_of_tables(chip, device):
    size = 5 << 20
    (source, data), remote, back = filled(device, size, 2), device.mr(size + 99), device.mr(size)
    requester, _ = device.pair()
    for opcode, mr in (WRITE, source), (READ, back):
        requester.post(opcode, sges=pieces(mr, size), rkey=remote.rkey, va=remote.buf + 99)
        assert poll(requester.send_cq) == [SUCCESS]
    assert remote.read(size, 99) == back.read(size, 0) == data


def test_atomics(chip, device):
    requester, responder = device.pair()
    responder.mr.write((41).to_bytes(8, "little"), 8)

    def values():
        return [int.from_bytes(end.mr.read(8, 0), "little") for end in (requester, responder)]

    requester.transfer(ATOMIC)
    assert values() == [41, 42]
    for compared, expected in (7, [42, 42]), (42, [42, 1000]):
        swap = SendWR(opcode=e.IBV_WR_ATOMIC_CMP_AND_SWP, sg=pieces(requester.mr, 8), num_sge=1)
        swap.set_wr_atomic(responder.mr.rkey, responder.mr.buf, compared, 1000)
        requester.qp.post_send(swap)
        assert poll(requester.send_cq) == [SUCCESS]
        assert values() == expected


@pytest.mark.parametrize(
    ("chip", "qp_type", "length"),
    [
        ("hip08", e.IBV_QPT_RC, 32),
        ("hip09", e.IBV_QPT_RC, 200),
        ("hip09", UD, 8),
        ("hip09", UD, 200),
    ],
)
def test_inline_data(chip, device, qp_type, length):
    sender = device.endpoint(qp_type, max_inline_data=length)
    sender, receiver = connect(sender, device.endpoint(qp_type))
    sender.mr, data = filled(device, length, 3)
    receiver.post_recv()
    sender.post(SEND, length=length, lkey=0xBAD, flags=e.IBV_SEND_INLINE)
    assert poll(receiver.recv_cq) == [SUCCESS]
    assert receiver.mr.read(length, GRH_SIZE * (qp_type == UD)) == data


def pingpong(program, *options):
    def commands(link):
        common = [program, "-d", link.name, "-g", link.gid_index(), "-n", 100, "-c", *options]
        return common, [*common, "127.0.0.1"]

    return commands


def perftest(program):
    def commands(link):
        common = [program, "-d", link.name, "-x", link.gid_index(), "-n", 100, "-s", 5000]
        # Otherwise Debian's perftest asks an hns device a question of mlx5's, and gives up.
        common.append("--use_old_post_send")
        return common, [*common, "127.0.0.1"]

    return commands


def rping(link):
    common = ["rping", "-V", "-a", link.address, "-C", 20]
    return [*common, "-s"], [*common, "-c"]


PROGRAMS = {
    "rc_pingpong": pingpong("ibv_rc_pingpong"),
    "srq_pingpong": pingpong("ibv_srq_pingpong", "-e"),
    "send_bw": perftest("ib_send_bw"),
    "write_bw": perftest("ib_write_bw"),
    "read_bw": perftest("ib_read_bw"),
    "rping": rping,
}


def assert_runs(link, commands):
    with programs.running(link, *commands(link)) as both:
        # The pingpongs only print that the data was wrong.
        assert "invalid data" not in programs.assert_both_succeed(*both)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_stock_program_runs_and_leaves_no_fault(chip, link, faults, program):
    run("modprobe", "rdma_ucm")
    assert_runs(link, PROGRAMS[program])
    assert faults() == []


@ONLY_HIP09
def test_ud_pingpong(chip, link, faults):
    assert_runs(link, pingpong("ibv_ud_pingpong"))
    assert faults() == []


@ONLY_HIP09
@pytest.mark.stock_report
def test_nvme_on_a_ram_disk(chip, link, faults, tmp_path):
    size = 256 << 10
    data, written, read = random.Random(4).randbytes(size), mmap.mmap(-1, size), mmap.mmap(-1, size)
    written.write(data)
    with nvme.target(link, tmp_path) as address, nvme.connected(address) as disk:
        assert os.pwritev(disk, [written], 8192) == os.preadv(disk, [read], 8192) == size
        qps = rdma.resources("qp", hip08.place("qp"))
    assert read[:] == data
    with open("/dev/ram0", "rb") as ram:
        assert os.pread(ram.fileno(), size, 8192) == data
    assert [qp["err_cause"] for qp in qps] == ["none"] * 5
    assert faults() == []
