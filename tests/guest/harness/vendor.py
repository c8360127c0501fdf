# SPDX-License-Identifier: GPL-2.0
"""vendor0: the model of tests/models/vendor, whose README describes the controls.

No provider library binds to it, so its objects are made through uverbs' own ABI.
"""

import ctypes
import fcntl
import ipaddress
import itertools
import mmap
import os
import struct
from collections import defaultdict
from pathlib import Path

from pyverbs import enums as e

from harness import history, rdma, trace
from harness.shell import run
from harness.wait import wait_until

NAME = "vendor0"
CONTROLS = Path("/sys/kernel/debug/vendor_model")
SYSFS = Path("/sys/class/infiniband") / NAME
DRIVER_ID = Path("/sys/module/vendor_model/parameters/driver_id")
PAGE = mmap.PAGESIZE
WQE_BYTES = 64
RC, UC, UD = e.IBV_QPT_RC, e.IBV_QPT_UC, e.IBV_QPT_UD

# These numbers and the layouts below are those of ib_user_verbs.h and ib_user_ioctl_cmds.h.
GET_CONTEXT, ALLOC_PD, DEALLOC_PD, REG_MR, REREG_MR, DEREG_MR = 0, 3, 4, 9, 11, 13
CREATE_CQ, CREATE_QP, MODIFY_QP, DESTROY_QP, CREATE_SRQ = 18, 24, 26, 27, 32
REREG_TRANS, REREG_PD, REREG_ACCESS = 1, 2, 4
VERBS_IOCTL, OBJECT_MR, REG_DMABUF_MR, MANDATORY = 0xC0181B01, 7, 4, 1

# What modify_qp takes: each name's bit in the mask.
MASK = {
    "state": e.IBV_QP_STATE,
    "access": e.IBV_QP_ACCESS_FLAGS,
    "pkey_index": e.IBV_QP_PKEY_INDEX,
    "port": e.IBV_QP_PORT,
    "path": e.IBV_QP_AV,
    "mtu": e.IBV_QP_PATH_MTU,
    "ack_timeout": e.IBV_QP_TIMEOUT,
    "retry_limit": e.IBV_QP_RETRY_CNT,
    "rnr_limit": e.IBV_QP_RNR_RETRY,
    "rq_psn": e.IBV_QP_RQ_PSN,
    "max_rd_atomic": e.IBV_QP_MAX_QP_RD_ATOMIC,
    "min_rnr_timer": e.IBV_QP_MIN_RNR_TIMER,
    "sq_psn": e.IBV_QP_SQ_PSN,
    "max_dest_rd_atomic": e.IBV_QP_MAX_DEST_RD_ATOMIC,
    "dest_qpn": e.IBV_QP_DEST_QPN,
}
MODIFY_FIELDS = (
    "handle mask qkey rq_psn sq_psn dest_qpn access pkey_index alt_pkey_index state cur_state mtu"
    " mig_state notify max_rd_atomic max_dest_rd_atomic min_rnr_timer port ack_timeout retry_limit"
    " rnr_limit"
)

# What connect() sets at each step. The values all differ, so that no two can be confused.
AT_INIT = {"access": e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_ATOMIC}
AT_RTR = {"mtu": e.IBV_MTU_2048, "max_dest_rd_atomic": 9, "min_rnr_timer": 17}
AT_RTS = {"ack_timeout": 14, "retry_limit": 5, "rnr_limit": 6, "max_rd_atomic": 3}


def control(name, *numbers):
    (CONTROLS / name).write_text(" ".join(str(int(number)) for number in numbers))


def commands():
    """How often each op has been called since the device was made."""
    lines = (CONTROLS / "commands").read_text().splitlines()
    return {op: int(calls) for op, calls in map(str.split, lines)}


def gid(port, index):
    return str(ipaddress.IPv6Address(f"fe80::{port}:{index}"))


def address(buffer):
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


class Model:
    """The device from `up` to `down`, or to the end of a with block."""

    def __init__(self):
        self._contexts = []
        # The core numbers each kind of object from 0, and does not soon use a number again.
        self.ids = defaultdict(itertools.count)

    def up(self, **parameters):
        run("modprobe", "ib_uverbs")
        run("insmod", os.environ["VENDOR_KO"], *(f"{k}={v}" for k, v in parameters.items()))
        return self

    def down(self):
        run("rmmod", "vendor_model")

    def open(self):
        self._contexts.append(Context(self))
        return self._contexts[-1]

    def close_all(self):
        while self._contexts:
            self._contexts.pop().close()

    def faults(self):
        """Takes the device's faults out of the history, with `info` as a dict."""
        # Faults are written in order, so all earlier ones are there once a marker is.
        marker = self.open().qp()
        marker.raise_event(e.IBV_EVENT_QP_FATAL)
        found = wait_until(_recorded, lambda found: history.having(found, qpn=marker.qpn))
        self._contexts.pop().close()
        history.clear()
        return [
            fault | {"info": trace.fields(fault["info"] or "")}
            for fault in found
            if fault["qpn"] != marker.qpn
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close_all()
        if CONTROLS.exists():
            self.down()


def _recorded():
    return history.having(trace.parse((history.INSTANCE / "trace").read_text()), dev=NAME)


class Object:
    """`id` is the core's number for it."""

    def __init__(self, model, kind):
        self.kind, self.id = kind, next(model.ids[kind])

    def attributes(self):
        return rdma.resource(self.kind, NAME, **{rdma.ID[self.kind]: self.id})


class Context(Object):
    """A verbs context with a PD, two CQs, and some memory from the address `base`."""

    def __init__(self, model):
        super().__init__(model, "ctx")
        self.model = model
        (node,) = (
            folder.name
            for folder in Path("/sys/class/infiniband_verbs").glob("uverbs*")
            if (folder / "ibdev").read_text().strip() == NAME
        )
        self.fd = os.open(f"/dev/infiniband/{node}", os.O_RDWR)
        self._events, _ = self.call(GET_CONTEXT, b"", "II")
        os.set_blocking(self._events, False)
        self._memory = mmap.mmap(-1, 16 * PAGE)
        self.base = address(self._memory)
        self.pd, self.send_cq, self.recv_cq = Pd(self), Cq(self), Cq(self)

    def call(self, command, request, reply=""):
        """One command of the write() ABI. `reply` is the layout of its answer, if it has one."""
        answer = bytearray(struct.calcsize(reply))
        if reply:
            request = struct.pack("Q", address(answer)) + request
        header = struct.pack("IHH", command, 2 + len(request) // 4, len(answer) // 4)
        os.write(self.fd, header + request)
        return struct.unpack(reply, answer)

    def events(self):
        """The types of the asynchronous events that have reached the owner since the last call."""
        found = []
        while True:
            try:
                found += struct.unpack("8xI4x", os.read(self._events, 16))
            except BlockingIOError:
                return found

    def qp(self, qp_type=RC, **options):
        return Qp(self, qp_type, **options)

    def close(self):
        os.close(self._events)
        os.close(self.fd)


class Pd(Object):
    def __init__(self, context):
        super().__init__(context.model, "pd")
        self._context = context
        (self.handle,) = context.call(ALLOC_PD, b"", "I")

    def close(self):
        self._context.call(DEALLOC_PD, struct.pack("I", self.handle))


class Cq(Object):
    def __init__(self, context, cqe=31):
        super().__init__(context.model, "cq")
        self.handle, self.cqe = context.call(CREATE_CQ, struct.pack("8xIIi4x", cqe, 0, -1), "II")

    def raise_event(self, event):
        control("cq_event", self.id, event)


class Srq(Object):
    def __init__(self, context):
        super().__init__(context.model, "srq")
        request = struct.pack("8x4I", context.pd.handle, 16, 1, 0)
        (self.handle,) = context.call(CREATE_SRQ, request, "I12x")


class Mr(Object):
    """It begins `offset` bytes into the context's memory, and its iova is another address."""

    def __init__(self, context, length=PAGE, access=e.IBV_ACCESS_LOCAL_WRITE, offset=0, pd=None):
        super().__init__(context.model, "mr")
        self._context = context
        self._register(self._place(offset, length), (pd or context.pd).handle, access)

    def _place(self, offset, length):
        self.iova = (1 << 40) + offset
        return self._context.base + offset, length, self.iova

    def _register(self, place, pd, access):
        request = struct.pack("3Q2I", *place, pd, access)
        (self.handle,) = self._context.call(REG_MR, request, "I8x")

    def rereg(self, length=None, offset=0, pd=None, access=None):
        """Changes what is given, and passes zeros for the rest."""
        given = {REREG_TRANS: length, REREG_PD: pd, REREG_ACCESS: access}
        flags = sum(flag for flag, value in given.items() if value is not None)
        place = self._place(offset, length) if length else (0, 0, 0)
        fields = (self.handle, flags, *place, pd.handle if pd else 0, access or 0)
        self._context.call(REREG_MR, struct.pack("2I3Q2I", *fields), "II")
        if (CONTROLS / "rereg_replaces").read_text().strip() == "Y":
            self.id = next(self._context.model.ids["mr"])

    def close(self):
        self._context.call(DEREG_MR, struct.pack("I", self.handle))


class DmabufMr(Mr):
    """Only the ioctl() ABI makes these. The device takes any open descriptor."""

    def __init__(self, context, *arguments, fd=0, **more):
        self._fd = fd % 2**64
        super().__init__(context, *arguments, **more)

    def _register(self, place, pd, access):
        _, length, iova = place
        keys = bytearray(8)
        # Each is a size and a value: the new handle, the PD, the offset, and so on.
        attributes = [(0, 0), (0, pd), (8, iova % PAGE), (8, length), (8, iova), (4, self._fd)]
        attributes += [(4, access), (4, address(keys)), (4, address(keys) + 4)]
        body = b"".join(
            struct.pack("3H2xQ", number, size, MANDATORY, value)
            for number, (size, value) in enumerate(attributes)
        )
        method = OBJECT_MR, REG_DMABUF_MR, len(attributes), int(DRIVER_ID.read_text())
        header = struct.pack("4H8xI4x", 24 + len(body), *method)
        request = bytearray(header + body)
        fcntl.ioctl(self._context.fd, VERBS_IOCTL, request)
        (self.handle,) = struct.unpack_from("Q", request, len(header) + 8)


def path(port, dlid, dgid=None, sgid_idx=0):
    """An address vector, which has a GRH if it has a dgid."""
    packed = ipaddress.IPv6Address(dgid or "::").packed
    return struct.pack("16s4xH2xBB4xBB", packed, dlid, sgid_idx, 1, dgid is not None, port)


class Qp:
    """`granted` has the sizes that the device gave it, by the names of their attributes."""

    def __init__(self, context, qp_type, srq=None, pd=None, asked=(20, 40, 5, 70)):
        self._context = context
        sq_size, rq_size, sges, inline = asked
        objects = (pd or context.pd, context.send_cq, context.recv_cq, srq)
        handles = [item.handle if item else 0 for item in objects]
        sizes = (sq_size, rq_size, sges, 1, inline)
        request = struct.pack("8x9IxBBx", *handles, *sizes, qp_type, srq is not None)
        self.handle, self.qpn, *granted = context.call(CREATE_QP, request, "5I4xI4x")
        names = ("sq_size", "rq_size", "sq_max_sge", "max_inline")
        self.granted = dict(zip(names, granted, strict=True))
        self.port = None

    def modify(self, **given):
        values = given | {"handle": self.handle, "mask": sum(MASK[name] for name in given)}
        fields = (values.get(name, 0) for name in MODIFY_FIELDS.split())
        request = struct.pack("32s32x7I2H12B4x", given.get("path", b""), *fields)
        self._context.call(MODIFY_QP, request)
        return self

    def to_init(self, port=1):
        self.port = port
        return self.modify(state=e.IBV_QPS_INIT, pkey_index=0, port=port, **AT_INIT)

    def to_rtr(self, dest_qpn=0x4321, dlid=77, **grh):
        vector = path(self.port, dlid, **grh)
        return self.modify(state=e.IBV_QPS_RTR, path=vector, dest_qpn=dest_qpn, rq_psn=0, **AT_RTR)

    def to_rts(self):
        return self.modify(state=e.IBV_QPS_RTS, sq_psn=0, **AT_RTS)

    def connect(self, port=1, **peer):
        return self.to_init(port).to_rtr(**peer).to_rts()

    def raise_event(self, event):
        control("qp_event", self.qpn, event)

    def close(self):
        self._context.call(DESTROY_QP, struct.pack("I4x", self.handle), "I")

    def stop_in_silence(self):
        control("qp_state", self.qpn, e.IBV_QPS_ERR)

    def pad(self, length):
        control("padding", self.qpn, length)

    def attributes(self):
        """Asks for it alone, which rdmatool can do only once it has a port."""
        if self.port:
            return rdma.resource("qp", f"{NAME}/{self.port}", lqpn=self.qpn)
        return qps()[self.qpn]


def qps(place=NAME):
    """A dump of the QPs, by number."""
    found = rdma.resources("qp", place)
    by_number = {qp.entry["lqpn"]: qp for qp in found}
    assert len(by_number) == len(found), "a QP is shown twice"
    return by_number
