# SPDX-License-Identifier: GPL-2.0
"""Writing into a CQ's ring, as the process that owns it can."""

import ctypes
import os
import re
import struct
from pathlib import Path

from harness import hip08

PAGE = 4096
FRAME_MASK = (1 << 55) - 1


def _anonymous_pages():
    maps = Path("/proc/self/maps").read_text()
    spans = re.findall(r"^(\w+)-(\w+) rw-p \S+ 00:00 0 *$", maps, re.MULTILINE)
    return {page for start, end in spans for page in range(int(start, 16), int(end, 16), PAGE)}


class OpenCq:
    """A new CQ, whose ring is found by the physical address in its context."""

    def __init__(self, device, depth):
        pages, older = _anonymous_pages(), {cq["cqn"] for cq in device.resources("cq")}
        self.cq, self.depth = device.cq(depth), depth
        (shown,) = (cq for cq in device.resources("cq") if cq["cqn"] not in older)
        self.entry_size = shown["cqe_size"]
        (frame,) = struct.unpack_from("<I", hip08.context("cq", shown["cqn"]), 8)

        with open("/proc/self/pagemap", "rb") as table:

            def frame_of(page):
                entry = os.pread(table.fileno(), 8, page // PAGE * 8)
                return int.from_bytes(entry, "little") & FRAME_MASK

            self._ring = next(
                it for it in sorted(_anonymous_pages() - pages) if frame_of(it) == frame
            )

    def entry(self, qpn, status, *, is_receive=False, index=0):
        """A completion of the first lap."""
        head = struct.pack("<BBH8xI", 0x80 | is_receive << 6, status, index, qpn)
        return head.ljust(self.entry_size, b"\0")

    def write(self, data, slot=0):
        assert slot * self.entry_size + len(data) <= self.depth * self.entry_size
        ctypes.memmove(self._ring + slot * self.entry_size, data, len(data))
