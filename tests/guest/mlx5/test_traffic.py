# SPDX-License-Identifier: GPL-2.0
"""The stock drivers and programs move data between the model's two devices."""

import random

import pytest
from pyverbs import enums as e
from pyverbs.wr import SGE

from harness import mlx5, programs, rdma
from harness.verbs import ATOMIC, GRH_SIZE, READ, SEND, TYPES, UD, WRITE, connect, poll


@pytest.fixture
def devices(open_device):
    return [open_device(link) for link in mlx5.up()]


def random_bytes_in(mr):
    data = random.Random(mr.length).randbytes(mr.length)
    mr.write(data, mr.length)
    return data


@pytest.mark.parametrize(
    "command",
    [
        "ibv_rc_pingpong -c -g",
        "ibv_srq_pingpong -c -e -q 2 -r 20 -g",
        "ibv_ud_pingpong -c -g",
        "ib_write_bw -s 70000 -x",
        "ib_read_lat -x",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_stock_program(command):
    near, far = mlx5.up()
    server, client = (
        [*command.split(), link.gid_index(), "-d", link.name, "-n", 100] for link in (far, near)
    )
    with programs.running(far, server, [*client, "127.0.0.1"]) as both:
        assert "invalid data" not in programs.assert_both_succeed(*both)


def test_rping():
    near, far = mlx5.up()
    rping = ["rping", "-V", "-C", 20, "-a", far.address]
    before = rdma.counters(near.name)["rx_read_requests"]
    with programs.running(far, [*rping, "-s"], [*rping, "-c", "-I", near.address]) as both:
        programs.assert_both_succeed(*both)
    assert rdma.counters(near.name)["rx_read_requests"] == before + 20


@pytest.mark.parametrize("on_srq", [False, True], ids=["rq", "srq"])
def test_requests_of_two_blocks_wrap_around_the_rings(devices, on_srq):
    near, far = devices
    sender, receiver = connect(
        near.endpoint(send_cq=near.cq(7), max_send_wr=4, max_send_sge=5),
        far.endpoint(srq=far.srq(size=3) if on_srq else None, max_recv_wr=4),
    )
    data, mr = random_bytes_in(sender.mr), sender.mr
    for lap in range(30):
        starts = [lap + 1600 * nth for nth in range(1 + lap % 5)]
        receiver.post_recv()
        sender.post(SEND, sges=[SGE(mr.buf + start, 900, mr.lkey) for start in starts])
        assert poll(sender.send_cq) + poll(receiver.recv_cq) == [e.IBV_WC_SUCCESS] * 2
        expected = b"".join(data[start : start + 900] for start in starts)
        assert receiver.mr.read(len(expected), 0) == expected


def test_a_write_and_a_read_of_many_pages(devices):
    size = 300_001
    requester, responder = connect(*(each.endpoint(mr=each.mr(size)) for each in devices))
    data = random_bytes_in(requester.mr)
    requester.transfer(WRITE, length=size)
    requester.mr = devices[0].mr(size)
    requester.transfer(READ, length=size)
    assert responder.mr.read(size, 0) == requester.mr.read(size, 0) == data


def test_completions_outlast_a_resize(devices):
    requester, responder = connect(*(each.endpoint(recv_cq=each.cq(3)) for each in devices))
    responder.post_recv(8)
    for count in 2, 6:
        requester.post(SEND, count)
        assert poll(requester.send_cq, count) == [e.IBV_WC_SUCCESS] * count
        responder.recv_cq.resize(10 * count)
    assert poll(responder.recv_cq, 8) == [e.IBV_WC_SUCCESS] * 8


def test_fetch_and_add(devices):
    ends = connect(*(device.endpoint() for device in devices))
    ends[1].mr.write((500).to_bytes(8, "little"), 8)
    ends[0].transfer(ATOMIC, 3)
    assert [int.from_bytes(end.mr.read(8, 0), "little") for end in ends] == [502, 503]


@pytest.mark.parametrize("qp_type", TYPES.values(), ids=TYPES)
def test_inline_data(devices, qp_type):
    sender, receiver = connect(*(each.endpoint(qp_type, max_inline_data=150) for each in devices))
    data = random_bytes_in(sender.mr)
    receiver.post_recv()
    sender.post(SEND, length=150, lkey=0xBAD, flags=e.IBV_SEND_INLINE)
    assert poll(receiver.recv_cq) == [e.IBV_WC_SUCCESS]
    assert receiver.mr.read(150, GRH_SIZE if qp_type == UD else 0) == data[:150]
