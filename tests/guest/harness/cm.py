# SPDX-License-Identifier: GPL-2.0
"""librdmacm, call by call. Use it only inside a Job, as it remembers the devices for good."""

import ctypes
import functools
import socket
import struct

EVENTS = (
    *("addr_resolved", "addr_error", "route_resolved", "route_error", "connect_request"),
    *("connect_response", "connect_error", "unreachable", "rejected", "established"),
    *("disconnected", "device_removal"),
)
TCP, UDP = 0x106, 0x111
QP_TYPES = {TCP: 2, UDP: 4}
PORT = 7471
# What an iWARP client sends first, here with no options and no private data.
MPA_REQUEST = b"MPA ID Req Frame\x00\x01\x00\x00"


@functools.cache
def _library():
    library = ctypes.CDLL("librdmacm.so.1", use_errno=True)
    library.rdma_create_event_channel.restype = ctypes.c_void_p
    return library


def _call(name, *arguments):
    if getattr(_library(), f"rdma_{name}")(*arguments):
        raise OSError(ctypes.get_errno(), name)


def _address(host, port):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    packed = socket.inet_pton(family, host)
    body = bytes(4) + packed if family == socket.AF_INET6 else packed
    return (struct.pack("H", family) + struct.pack("!H", port) + body).ljust(128, b"\0")


def _pointer_at(address):
    return ctypes.c_void_p.from_address(address).value


class CmId:
    """A cm_id. It has an event channel of its own, unless it came from a listener."""

    def __init__(self, space=TCP, channel=None, pointer=None):
        self._space = space
        self._channel = channel or ctypes.c_void_p(_library().rdma_create_event_channel())
        self._id = ctypes.c_void_p(pointer)
        if not pointer:
            _call("create_id", self._channel, ctypes.byref(self._id), None, space)

    def _next(self):
        event = ctypes.c_void_p()
        _call("get_cm_event", self._channel, ctypes.byref(event))
        pointer, _, kind, status = struct.unpack("PPii", ctypes.string_at(event, 24))
        _call("ack_cm_event", event)
        return pointer, EVENTS[kind], status

    def event(self):
        """Waits for the next event on its channel, and returns its name and status."""
        return self._next()[1:]

    def expect(self, name):
        event = self.event()
        assert event[0] == name, event
        return event[1]

    def bind(self, host, port=PORT):
        _call("bind_addr", self._id, _address(host, port))

    def listen(self, host, port=PORT, backlog=8):
        self.bind(host, port)
        _call("listen", self._id, backlog)
        return self

    def request(self):
        """Waits for a request, and returns its cm_id."""
        pointer, name, _ = self._next()
        assert name == "connect_request"
        return CmId(self._space, self._channel, pointer)

    def resolve_addr(self, host, port=PORT, timeout_ms=2000, source=None):
        """An ARP reply that comes at once can be missed, and the event then takes that long."""
        own = source and _address(source, 0)
        _call("resolve_addr", self._id, own, _address(host, port), timeout_ms)

    def resolve_route(self):
        _call("resolve_route", self._id, 2000)

    def resolve(self, host, port=PORT):
        self.resolve_addr(host, port)
        self.expect("addr_resolved")
        self.resolve_route()
        self.expect("route_resolved")
        return self

    def create_qp(self):
        """Returns the QPN."""
        attributes = struct.pack("4P5Iii4x", 0, 0, 0, 0, 4, 4, 1, 1, 0, QP_TYPES[self._space], 1)
        _call("create_qp", self._id, None, ctypes.create_string_buffer(attributes))
        return ctypes.c_uint32.from_address(_pointer_at(self._id.value + 24) + 52).value

    @staticmethod
    def _parameters(data, qpn):
        return struct.pack("P7BxI", ctypes.addressof(data), len(data), 1, 1, 0, 7, 7, 0, qpn)

    def connect(self, private_bytes=1, qpn=0):
        """`qpn` is for a cm_id without a QP of its own."""
        data = ctypes.create_string_buffer(b"\xff" * private_bytes, private_bytes)
        _call("connect", self._id, self._parameters(data, qpn))

    def accept(self, qpn=0):
        data = ctypes.create_string_buffer(1)
        _call("accept", self._id, self._parameters(data, qpn))

    def reject(self):
        _call("reject", self._id, None, 0)

    def disconnect(self):
        _call("disconnect", self._id)

    def destroy(self):
        """Its channel stays, as a listener shares it with its requests."""
        _call("destroy_id", self._id)

    def join(self, address, near, far):
        """Connects two Endpoints through this listener, as only rdma_cm can on iWARP.

        Returns the active and the passive cm_id, which share the listener's channel.
        """
        active = CmId(self._space, self._channel).resolve(address)
        active.connect(qpn=near.qpn)
        passive = self.request()
        passive.accept(far.qpn)
        for _ in active, passive:
            self.expect("established")
        near.peer, far.peer = far, near
        return active, passive
