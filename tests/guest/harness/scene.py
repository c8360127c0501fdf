# SPDX-License-Identifier: GPL-2.0
"""The devices and QPs on which one fault is caused, with plain or with random settings."""

import contextlib
import itertools

from pyverbs import enums as e

from harness import verdict
from harness.verbs import (
    ATOMIC,
    BUFFER_SIZE,
    FULL_ACCESS,
    RC,
    READ,
    SEND,
    SEND_IMM,
    UC,
    UD,
    WRITE,
    WRITE_IMM,
    Device,
    mapping,
    poll,
)
from harness.wait import wait_equal

MAX_SGE = 3
PROT_NONE = 0
OPCODES = {
    RC: (SEND, WRITE, READ, ATOMIC, SEND_IMM, WRITE_IMM),
    UC: (SEND, WRITE, SEND_IMM, WRITE_IMM),
    UD: (SEND, SEND_IMM),
}
UD_MTU = 1024


def wait_failed(*endpoints):
    for endpoint in endpoints:
        wait_equal(endpoint.state, e.IBV_QPS_ERR)


def assert_completes(cq, *statuses):
    assert poll(cq, len(statuses)) == list(statuses)


class Scene:
    """`lone` is a link with a silent neighbour, and `near` and `far` are joined by a wire.

    With a random.Random, it varies what a fault leaves open. Without, it takes the first choice.
    """

    def __init__(self, lone, near, far, rng=None):
        self.lone, self.near, self.far = lone, near, far
        self._rng = rng
        self._devices = {}
        self._owned, self._harm = contextlib.ExitStack(), contextlib.ExitStack()
        # These are too wide for a JSON number, and for a signed 64-bit one.
        self._wr_ids = itertools.count(0xFEED_0000_0000_0001)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._harm:
            self._owned.close()

    def choose(self, *choices):
        return self._rng.choice(choices) if self._rng else choices[0]

    def between(self, low, high):
        return self._rng.randint(low, high) if self._rng else low

    def length_for(self, opcode, shortest=8, longest=3000):
        return 8 if opcode == ATOMIC else self.between(shortest, longest)

    def wr_id(self):
        return next(self._wr_ids)

    def harm(self, context):
        """Changes the network until mend(), or the end of the scene."""
        return self._harm.enter_context(context)

    def mend(self):
        self._harm.close()

    def device(self, link):
        if link not in self._devices:
            self._devices[link] = self._owned.enter_context(Device(link))
        return self._devices[link]

    def close_first(self, made):
        """Closes a verbs object at the end of the scene, before those of its device."""
        return self._owned.enter_context(contextlib.closing(made))

    def on_demand_mr(self, device, protection=PROT_NONE):
        address = self._owned.enter_context(mapping(BUFFER_SIZE, protection))
        return device.mr(access=FULL_ACCESS | e.IBV_ACCESS_ON_DEMAND, address=address)

    def endpoint(self, link, qp_type=RC, srq=False, **options):
        device = self.device(link)
        shared = device.srq(max_sge=MAX_SGE) if srq else None
        return device.endpoint(
            qp_type, srq=shared, max_send_sge=MAX_SGE, max_recv_sge=MAX_SGE, **options
        )

    def join(self, endpoint, address):
        """Attaches a UD QP to a multicast group. It cannot be destroyed until it has left."""
        self._owned.enter_context(endpoint.in_group(address))

    def path(self, **fixed):
        """Settings for Endpoint.connect(). No timeout is short enough to cause a resend."""
        return {
            "mtu": self.choose(e.IBV_MTU_1024, e.IBV_MTU_512, e.IBV_MTU_256),
            "psn": self.choose(0, self.between(0, 0xFFFFFF), self.between(0xFFFFF0, 0xFFFFFF)),
            "timeout": self.choose(0, self.between(25, 31)),
            "retry_cnt": 7 - self.between(0, 7),
            "rnr_retry": 7 - self.between(0, 7),
            "min_rnr_timer": self.between(0, 31),
            "max_rd_atomic": self.choose(4, 1, 2, 16),
        } | fixed

    def facing_silence(self, **fixed):
        """An RC QP whose peer the test can play, with roce.inject()."""
        path = self.path(**fixed)
        return self.endpoint(self.lone).connect(address=self.lone.silent_address, **path)

    def ends(self, qp_type=RC, *, links=None, srq=None):
        """A requester and a responder in RESET, on one device or on two."""
        here, there = links or self.choose((self.lone, self.lone), (self.near, self.far))
        srq = self.choose(False, True) if srq is None else srq
        return self.endpoint(here, qp_type), self.endpoint(there, qp_type, srq)

    def pair(
        self, qp_type=RC, *, links=None, srq=None, opcodes=None, longest=3000, theirs=None, **fixed
    ):
        """A requester and a responder, connected, that have had some healthy traffic.

        That traffic keeps to `opcodes` and `longest`. `theirs` is how the responder's path differs.
        """
        requester, responder = self.ends(qp_type, links=links, srq=srq)
        path = self.path(**fixed)
        requester.connect(responder, **path)
        responder.connect(requester, **path | (theirs or {}))

        opcodes = OPCODES[qp_type] if opcodes is None else opcodes
        longest = min(longest, UD_MTU) if qp_type == UD else longest
        for _ in range(self.between(0, 4) if opcodes else 0):
            opcode = self.choose(*opcodes)
            length = self.length_for(opcode, 1, longest)
            self.choose(requester, responder).transfer(opcode, self.between(1, 3), length)
        if qp_type == UC and self._rng and opcodes:
            # A UC write completes before it lands, and a send that follows it shows that it has.
            requester.transfer()
            responder.transfer()
        return requester, responder

    def wired_pair(self, qp_type=RC, **options):
        """A pair whose packets leave the device."""
        return self.pair(qp_type, links=(self.near, self.far), **options)

    def post(self, endpoint, opcode, length=None, **more):
        """Posts one request, and returns the attributes that name it."""
        length = self.length_for(opcode) if length is None else length
        wr_id = self.wr_id()
        endpoint.post(opcode, length=length, wr_id=wr_id, **more)
        return verdict.request(opcode, length, wr_id)
