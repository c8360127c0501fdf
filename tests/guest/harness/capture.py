# SPDX-License-Identifier: GPL-2.0
"""RoCE packets on a network device, as tcpdump saw them."""

import contextlib
import socket
import struct
import subprocess
from typing import NamedTuple

from harness import roce

PCAP_HEADER = 24
ETHERNET_HEADER = 14
# The IPv4, UDP and base transport headers, and the byte that is an ACK's syndrome.
HEADERS = struct.Struct("!2xH8x4s4x 8x B3xII B")


class Packet(NamedTuple):
    source: str
    length: int
    opcode: int
    dest_qpn: int
    psn: int
    syndrome: int | None


def _read(path):
    data = path.read_bytes()
    packets = []
    record = PCAP_HEADER
    while record + 16 <= len(data):
        frame = record + 16
        record = frame + struct.unpack_from("=I", data, record + 8)[0]
        if record > len(data):
            break
        length, source, opcode, qpn, psn, after = HEADERS.unpack_from(data, frame + ETHERNET_HEADER)
        syndrome = after if opcode == roce.RC_ACKNOWLEDGE else None
        address = socket.inet_ntoa(source)
        packets.append(Packet(address, length, opcode, qpn & 0xFFFFFF, psn & 0xFFFFFF, syndrome))
    return packets


@contextlib.contextmanager
def capturing(link, path):
    """Yields a function that returns the packets that tcpdump has written so far."""
    options = ["-Z", "root", "--immediate-mode", "-U", "-s", "96", "-B", "16384", "-w", path]
    command = link.inside("tcpdump", "-i", link.netdev, *options, f"udp port {roce.UDP_PORT}")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tcpdump:
        try:
            assert "listening on" in (greeting := tcpdump.stderr.readline()), greeting
            yield lambda: _read(path)
        finally:
            tcpdump.terminate()
            tcpdump.communicate()
