# SPDX-License-Identifier: GPL-2.0
"""Real verbs traffic, through pyverbs."""

import contextlib
import ctypes
import functools
import mmap
import os
import re
import struct
from pathlib import Path

from pyverbs import enums as e
from pyverbs import mem_alloc
from pyverbs.addr import AH, GID, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR, MW, MWBind, MWBindInfo
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR

from harness import links, rdma
from harness.wait import wait_until

RC, UC, UD = e.IBV_QPT_RC, e.IBV_QPT_UC, e.IBV_QPT_UD
SEND, WRITE, READ = e.IBV_WR_SEND, e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ
SEND_IMM, WRITE_IMM = e.IBV_WR_SEND_WITH_IMM, e.IBV_WR_RDMA_WRITE_WITH_IMM
ATOMIC = e.IBV_WR_ATOMIC_FETCH_AND_ADD
NEEDS_RECEIVE = (SEND, SEND_IMM, WRITE_IMM)
REMOTE_ACCESS = e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_WRITE | e.IBV_ACCESS_REMOTE_ATOMIC
FULL_ACCESS = e.IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS
TYPES = {"RC": RC, "UC": UC, "UD": UD}
OPERATIONS = {"send": SEND, "write": WRITE, "read": READ, "atomic": ATOMIC}
QKEY = 0x1234
BUFFER_SIZE = 8192
GRH_SIZE = 40
UNUSED_QPN = 0xFFFFF0
IB_USER_VERBS_CMD_REREG_MR = 11
IB_USER_VERBS_CMD_ATTACH_MCAST, IB_USER_VERBS_CMD_DETACH_MCAST = 30, 31


def poll(cq, count=1):
    """Waits for that many completions and returns their statuses."""
    statuses = []

    def collect():
        statuses.extend(wc.status for wc in cq.poll(count - len(statuses))[1])
        return statuses

    return wait_until(collect, lambda found: len(found) == count)


def mapped_rings():
    """KiB in each ring that this process has mapped from an rxe device, oldest first."""
    ring = re.compile(r"^(\w+)-(\w+) \S+ (\w+) .*/uverbs\d+$", re.MULTILINE)
    found = ring.findall(Path("/proc/self/maps").read_text())
    found.sort(key=lambda mapping: int(mapping[2], 16))
    return [(int(end, 16) - int(start, 16)) // 1024 for start, end, _ in found]


def pinned_bytes():
    """What this process has counted against `ulimit -l` for its MRs."""
    return int(re.search(r"VmPin:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


@contextlib.contextmanager
def mapping(length, protection):
    """Yields the address of fresh anonymous memory."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    address = mem_alloc.mmap(length=length, prot=protection, flags=flags)
    try:
        yield address
    finally:
        mem_alloc.munmap(address, length)


class Device:
    """A verbs context with a PD. Closing it destroys all that was made in it."""

    def __init__(self, link):
        self.link = link
        self.context = Context(name=link.name)
        self.pd = PD(self.context)
        # pyverbs destroys an object as soon as nothing refers to it.
        self._objects = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()

    @functools.cached_property
    def gid_index(self):
        return self.link.gid_index()

    def keep(self, made):
        self._objects.append(made)
        return made

    def cq(self, size=255):
        return self.keep(CQ(self.context, size))

    def mr(self, length=BUFFER_SIZE, access=FULL_ACCESS, pd=None, **more):
        return self.keep(MR(pd or self.pd, length, access, **more))

    def reregister(self, mr, changes, pd=None, access=0):
        """ibv_rereg_mr(), which rxe has in the kernel but not in its library."""
        keys = ctypes.create_string_buffer(8)
        target = (pd or self.pd).handle
        body = struct.pack("QII24xII", ctypes.addressof(keys), mr.handle, changes, target, access)
        header = struct.pack("IHH", IB_USER_VERBS_CMD_REREG_MR, 2 + len(body) // 4, len(keys) // 4)
        os.write(self.context.cmd_fd, header + body)

    def other_pd(self):
        return self.keep(PD(self.context))

    def srq(self, size=15, max_sge=1):
        return self.keep(SRQ(self.pd, SrqInitAttr(SrqAttr(max_wr=size, max_sge=max_sge))))

    def endpoint(self, qp_type=RC, **options):
        return self.keep(Endpoint(self, qp_type, **options))

    def pair(self, qp_type=RC, **path):
        """Two connected QPs in RTS. `path` is for Endpoint.connect()."""
        return connect(self.endpoint(qp_type), self.endpoint(qp_type), **path)

    def resources(self, kind):
        """This process's objects on the device, oldest first."""
        return rdma.resources(kind, self.link.name, pid=os.getpid())


def connect(one, other, **path):
    one.connect(other, **path)
    other.connect(one, **path)
    return one, other


class Endpoint:
    """A QP, made in RESET, with its CQs and a buffer. `capacity` is for QPCap."""

    def __init__(self, device, qp_type, send_cq=None, recv_cq=None, srq=None, mr=None, **capacity):
        self.device = device
        self.type = qp_type
        self.send_cq = send_cq or device.cq()
        self.recv_cq = recv_cq or device.cq()
        self.srq = srq
        self.mr = mr or device.mr()
        cap = QPCap(**{"max_send_wr": 31, "max_recv_wr": 31, **capacity})
        attributes = QPInitAttr(
            qp_type, scq=self.send_cq, rcq=self.recv_cq, srq=srq, cap=cap, sq_sig_all=1
        )
        self.qp = QP(device.pd, attributes)
        self.qpn = self.qp.qp_num
        self.peer = None

    def attributes(self):
        return rdma.resource("qp", self.device.link.name, lqpn=self.qpn)

    def state(self):
        return self.qp.query(e.IBV_QP_STATE)[0].qp_state

    def move_to(self, state):
        self.qp.modify(QPAttr(qp_state=state), e.IBV_QP_STATE)

    def adjust(self, **limits):
        """Changes `timeout`, `retry_cnt` or `rnr_retry`, which rxe allows in any state.

        A test can so wait for the packets that it needs before the QP may give up.
        """
        attr, mask = QPAttr(), 0
        for name, value in limits.items():
            setattr(attr, name, value)
            mask |= getattr(e, f"IBV_QP_{name.upper()}")
        self.qp.modify(attr, mask)

    def connect(
        self,
        peer=None,
        *,
        until=e.IBV_QPS_RTS,
        address=None,
        dest_qpn=None,
        gid_index=None,
        access=REMOTE_ACCESS,
        mtu=e.IBV_MTU_1024,
        psn=0,
        rq_psn=None,
        timeout=0,
        retry_cnt=7,
        rnr_retry=7,
        min_rnr_timer=20,
        max_rd_atomic=4,
        max_dest_rd_atomic=None,
        qkey=QKEY,
    ):
        """Goes from RESET to `until`. Without a peer, it talks to a QPN that does not exist.

        By default an ACK is never overdue, so that a slow machine causes no resend.
        """
        self.peer = peer
        route = GlobalRoute(
            dgid=GID(links.gid(address or (peer or self).device.link.address)),
            sgid_index=self.device.gid_index if gid_index is None else gid_index,
            hop_limit=64,
        )
        path = AHAttr(is_global=1, gr=route, port_num=1)
        self.dest_qpn = dest_qpn or (peer.qpn if peer else UNUSED_QPN)
        attr = QPAttr(port_num=1)
        attr.ah_attr, attr.dest_qp_num, attr.path_mtu = path, self.dest_qpn, mtu
        attr.qp_access_flags, attr.qkey = access, qkey
        attr.sq_psn, attr.rq_psn = psn, psn if rq_psn is None else rq_psn
        attr.timeout, attr.retry_cnt = timeout, retry_cnt
        attr.rnr_retry, attr.min_rnr_timer = rnr_retry, min_rnr_timer
        attr.max_rd_atomic = attr.max_dest_rd_atomic = max_rd_atomic
        if max_dest_rd_atomic is not None:
            attr.max_dest_rd_atomic = max_dest_rd_atomic
        if self.type == UD:
            self._ah = AH(self.device.pd, attr=path)
        steps = {
            e.IBV_QPS_INIT: self.qp.to_init,
            e.IBV_QPS_RTR: self.qp.to_rtr,
            e.IBV_QPS_RTS: self.qp.to_rts,
        }
        steps[until](attr)
        return self

    def post_recv(self, count=1, length=BUFFER_SIZE, lkey=None, *, sges=None, wr_id=0):
        sges = sges or [SGE(self.mr.buf, length, lkey or self.mr.lkey)]
        request = RecvWR(wr_id, sg=sges, num_sge=len(sges))
        for _ in range(count):
            (self.srq or self.qp).post_recv(request)

    def post(
        self,
        opcode=SEND,
        count=1,
        *,
        length=8,
        lkey=None,
        rkey=None,
        va=None,
        flags=0,
        sges=None,
        wr_id=0,
    ):
        """Posts requests. RDMA and atomics go to the start of the peer's buffer by default."""
        sges = sges or [SGE(self.mr.buf, length, lkey or self.mr.lkey)]
        request = SendWR(wr_id, opcode=opcode, sg=sges, num_sge=len(sges), send_flags=flags)
        target = (self.peer or self).mr
        rkey, va = rkey or target.rkey, va or target.buf
        if self.type == UD:
            request.set_wr_ud(self._ah, self.dest_qpn, QKEY)
        elif opcode == ATOMIC:
            request.set_wr_atomic(rkey, va, 1)
        else:
            request.set_wr_rdma(rkey, va)
        if opcode in (e.IBV_WR_LOCAL_INV, e.IBV_WR_SEND_WITH_INV):
            request.imm_data = rkey  # It shares a union with invalidate_rkey.
        for _ in range(count):
            self.qp.post_send(request)

    @contextlib.contextmanager
    def in_group(self, address):
        """ibv_attach_mcast() and ibv_detach_mcast(), which pyverbs lacks."""
        # pyverbs hides the QP's handle too. Handles are given out in order, and its MR came last.
        group = bytes.fromhex(links.gid(address).replace(":", ""))
        body = struct.pack("16sI4x", group, self.mr.handle + 1)

        def command(number):
            header = struct.pack("IHH", number, 2 + len(body) // 4, 0)
            os.write(self.device.context.cmd_fd, header + body)

        command(IB_USER_VERBS_CMD_ATTACH_MCAST)
        try:
            yield
        finally:
            command(IB_USER_VERBS_CMD_DETACH_MCAST)

    def bind_window(self, mr, length, access):
        """Returns a memory window on the start of an MR that allows them."""
        window = self.device.keep(MW(self.device.pd, e.IBV_MW_TYPE_1))
        binding = MWBind(MWBindInfo(mr, mr.buf, length, access), e.IBV_SEND_SIGNALED)
        self.qp.bind_mw(window, binding)
        assert poll(self.send_cq) == [e.IBV_WC_SUCCESS]
        return window

    def transfer(self, opcode=SEND, count=1, length=8):
        """Completes that many requests, and the receives that sends need."""
        if opcode in NEEDS_RECEIVE:
            self.peer.post_recv(count)
        self.post(opcode, count, length=length)
        assert poll(self.send_cq, count) == [e.IBV_WC_SUCCESS] * count
        if opcode in NEEDS_RECEIVE:
            assert poll(self.peer.recv_cq, count) == [e.IBV_WC_SUCCESS] * count
