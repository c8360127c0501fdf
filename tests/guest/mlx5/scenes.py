# SPDX-License-Identifier: GPL-2.0
"""What `rdma-dfx why` must make of an mlx5 device, alike with the module and without it."""

import contextlib

from pyverbs.providers.mlx5 import mlx5_enums
from pyverbs.providers.mlx5.mlx5dv import Mlx5Context, Mlx5DevxObj, Mlx5DVContextAttr

from harness import mlx5, tool
from harness.verbs import READ, SEND, UC, WRITE, Device, connect
from harness.wait import wait_until

# The model's guesses about the fields of a context, each played the other way.
GUESSES = ["rewind", "hw_counts_acked", "acked_is_next", "acked_starts_at_zero", "sw_rq_lags"]


@contextlib.contextmanager
def both_devices():
    with Device(mlx5.NEAR) as near, Device(mlx5.FAR) as far:
        yield near, far


def pair(devices, **path):
    """Two ends on two devices, with some traffic behind them."""
    requester, responder = connect(*(device.endpoint() for device in devices), **path)
    requester.transfer(SEND, 3)
    return requester, responder


def quiet_qps(devices):
    """QPs that are new, unused, or idle after traffic, some with PSNs that have wrapped."""
    near, _ = devices
    near.endpoint()
    near.pair(psn=77)
    near.pair(UC)[0].transfer()
    for psn in 0, 0xFFFFFE, 0x900000:
        pair(devices, psn=psn)[0].transfer(READ, 2, 3000)


def without_receive(devices):
    """A send that its peer keeps putting off."""
    requester, _ = pair(devices, psn=0x123456, min_rnr_timer=22)
    before = mlx5.counters(mlx5.NEAR)["rnr_nak_retry_err"]
    requester.post(SEND)
    wait_until(lambda: mlx5.counters(mlx5.NEAR)["rnr_nak_retry_err"] > before)
    return requester


def unanswered(devices, psn=0x900000):
    """The first request of a QP whose peer does not exist, and which never gives up."""
    lost = devices[1].endpoint().connect(address=mlx5.FAR.silent_address, psn=psn)
    lost.post(WRITE, length=3000)
    return lost


def members(report):
    """Each finding's objects, as {(dev, qpn): (kind, cause, peer, peer_qpn)}."""
    return {
        (it["dev"], it["qpn"]): (it["kind"], it["cause"], it["peer"], it["peer_qpn"])
        for finding in report["findings"]
        for it in finding["all"]
    }


def key(endpoint):
    return endpoint.device.link.name, endpoint.qpn


def assert_stuck_qps_are_named(devices):
    """Two stuck QPs among quiet ones are named with their peers, and nothing else is."""
    quiet_qps(devices)
    refused, lost = without_receive(devices), unanswered(devices)
    found = members(tool.report())
    kind, cause, *peer = found.pop(key(refused))
    assert (kind, peer) == ("qp_stuck", [f"::ffff:{mlx5.FAR.address}", refused.dest_qpn])
    silent = f"::ffff:{mlx5.FAR.silent_address}"
    assert found == {key(lost): ("qp_stuck", "no_progress", silent, lost.dest_qpn)}
    return cause


@contextlib.contextmanager
def devx_object(link):
    attributes = Mlx5DVContextAttr(mlx5_enums.MLX5DV_CONTEXT_FLAGS_DEVX)
    with Mlx5Context(attributes, link.name) as context:
        made = Mlx5DevxObj(context, mlx5.ALLOC_PD.to_bytes(2).ljust(16, b"\0"), 16)
        yield
        made.close()


def commands_of(action):
    """The queries of QPs, and the resource dumps, that an action costs."""
    opcodes = mlx5.QUERY_QP, mlx5.ACCESS_REG
    before = list(map(mlx5.commands, opcodes))
    action()
    return tuple(
        mlx5.commands(opcode) - count for opcode, count in zip(opcodes, before, strict=True)
    )
