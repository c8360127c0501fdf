# SPDX-License-Identifier: GPL-2.0
"""Hand-made RoCE v2 packets, with which a test plays a link's silent neighbour."""

import socket
import struct
import zlib
from pathlib import Path

from harness.links import SILENT_MAC

UDP_PORT = 4791
ETH_P_IP = 0x0800

RC_SEND_FIRST = 0x00
RC_SEND_MIDDLE = 0x01
RC_SEND_ONLY = 0x04
RC_WRITE_ONLY = 0x0A
RC_READ_RESPONSE_ONLY = 0x10
RC_ACKNOWLEDGE = 0x11
RC_FETCH_ADD = 0x14
UC_SEND_FIRST = 0x20
UC_SEND_LAST = 0x22
UC_SEND_ONLY = 0x24
UD_SEND_ONLY = 0x64

MULTICAST_QPN = 0xFFFFFF
# Every host is in this group, so its packets reach rxe without a join.
ALL_HOSTS = "224.0.0.1"
ALL_HOSTS_MAC = "01:00:5e:00:00:01"

ACK = 0x1F
RNR_NAK = 0x20
SEQUENCE_NAK = 0x60


def aeth(syndrome):
    return struct.pack("!I", syndrome << 24)


def reth(va, rkey, length):
    return struct.pack("!QII", va, rkey, length)


def atomic_eth(va, rkey):
    return struct.pack("!QIQQ", va, rkey, 1, 0)


def deth(qkey, source_qpn):
    return struct.pack("!II", qkey, source_qpn)


def _packet(source, destination, opcode, qpn, psn, body, *, version=0, pkey=0xFFFF, icrc_error=0):
    udp_length = 8 + 12 + len(body) + 4
    addresses = socket.inet_aton(source) + socket.inet_aton(destination)

    def ip(tos, ttl, checksum):
        fields = (0x45, tos, 20 + udp_length, 0, 0x4000, ttl, socket.IPPROTO_UDP, checksum)
        return struct.pack("!BBHHHBBH", *fields) + addresses

    def transport(checksum, reserved):
        udp = struct.pack("!HHHH", 49152, UDP_PORT, udp_length, checksum)
        return udp + struct.pack("!BBHII", opcode, version, pkey, reserved << 24 | qpn, psn) + body

    # The ICRC covers the packet with ones in place of the fields that routers change.
    icrc = zlib.crc32(b"\xff" * 8 + ip(0xFF, 0xFF, 0xFFFF) + transport(0xFFFF, 0xFF))
    checksum = -sum(struct.unpack("!10H", ip(0, 64, 0))) % 0xFFFF
    return ip(0, 64, checksum) + transport(0, 0) + struct.pack("<I", icrc ^ icrc_error)


def inject(link, opcode, qpn, psn, body=b"", *, destination=None, **flaws):
    """Delivers a packet to a QP that is connected to link.silent_address.

    `body` is what follows the BTH, in whole 32-bit words. `flaws` are a `version`, a `pkey` or an
    `icrc_error`.
    """
    own_mac = Path(f"/sys/class/net/{link.netdev}/address").read_text()
    mac = ALL_HOSTS_MAC if destination == ALL_HOSTS else own_mac
    ethernet = bytes.fromhex((mac + SILENT_MAC).replace(":", "")) + struct.pack("!H", ETH_P_IP)
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        packet = _packet(
            link.silent_address, destination or link.address, opcode, qpn, psn, body, **flaws
        )
        wire.sendto(ethernet + packet, (link.wire, 0))


def multicast(link, body):
    """Delivers a datagram, which starts with its DETH, to the group ALL_HOSTS."""
    inject(link, UD_SEND_ONLY, MULTICAST_QPN, 0, body, destination=ALL_HOSTS)
