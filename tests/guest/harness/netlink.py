# SPDX-License-Identifier: GPL-2.0
"""Reading a dump message by message, which rdmatool cannot be made to do."""

import os
import socket
import struct

from harness import rdma

NETLINK_RDMA, NLDEV = 20, 5 << 10
DUMP_REQUEST, DONE, ERROR = 0x301, 3, 2
HEADER = struct.Struct("IHHII")
# The numbers of uapi/rdma/rdma_netlink.h.
DEV_INDEX, PORT_INDEX, DRIVER, DRIVER_DETAILS = 1, 3, 52, 97
COMMANDS = {"qp": 10, "cm_id": 11, "cq": 12, "mr": 13, "pd": 14, "ctx": 22, "srq": 23}
IDS = {"qp": 21, "pd": 60, "cq": 61, "mr": 62, "cm_id": 63, "ctx": 64, "srq": 90}


def attributes(data):
    """[(type with its flags, payload)]"""
    found = []
    while data:
        length, kind = struct.unpack_from("HH", data)
        assert 4 <= length <= len(data)
        found.append((kind, data[4:length]))
        data = data[(length + 3) & ~3 :]
    return found


def is_ours(attribute):
    return attribute[0] & 0x3FFF == DRIVER


def has_ours(entry):
    return any(map(is_ours, entry))


def index_of(device):
    return rdma.query("dev", "show", device)[0]["ifindex"]


class Dump:
    """A dump with details. The kernel stays one message ahead of its reader."""

    def __init__(self, index, kind, port=None):
        self.kind = kind
        # Every distinct thing that has stood around the entries.
        self.frames = set()
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_RDMA)
        body = struct.pack("HHI", 8, DEV_INDEX, index) + struct.pack("HHI", 5, DRIVER_DETAILS, 1)
        if port is not None:
            body += struct.pack("HHI", 8, PORT_INDEX, port)
        command = NLDEV + COMMANDS[kind]
        self._socket.send(HEADER.pack(HEADER.size + len(body), command, DUMP_REQUEST, 7, 0) + body)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()

    def message(self):
        """The attributes of each entry in the next message, or None at the end."""
        data = self._socket.recv(4096)
        length, kind, flags, sequence, port_id = HEADER.unpack_from(data)
        assert (length, port_id) == (len(data), self._socket.getsockname()[0])
        if kind in (DONE, ERROR):
            (code,) = struct.unpack_from("i", data, HEADER.size)
            if code:
                raise OSError(-code, os.strerror(-code))
            return None
        *handle, (table, entries) = attributes(data[HEADER.size :])
        entries = attributes(entries)
        self.frames |= {(kind, flags, sequence, *handle, table, entry) for entry, _ in entries}
        return [attributes(payload) for _, payload in entries]

    def rest(self):
        return [entry for entries in iter(self.message, None) for entry in entries]

    def ids(self, entries):
        return [struct.unpack("I", dict(entry)[IDS[self.kind]])[0] for entry in entries]
