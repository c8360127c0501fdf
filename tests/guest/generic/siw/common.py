# SPDX-License-Identifier: GPL-2.0
"""The link that the tests on siw use, and the names that its objects show."""

import mmap
from dataclasses import replace

from pyverbs import enums as e

from harness import history, links

NAME = "siw0"
# A connection to a link's second address comes from its first, so the two ends differ.
CLIENT, SERVER = "192.0.2.1", "192.0.2.2"
MIB, PAGE = 1 << 20, mmap.PAGESIZE
# iw_cm gives these to the QP of a connection.
CM_ACCESS = e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_WRITE
ANY_QP = {"ctxn", "tx_cq_id", "rx_cq_id", "srq_en", "err_cause", "watched_ms"}
NEW_QP = ANY_QP | {"sq_size", "rq_size", "max_inline", "sq_max_sge"}


def add_link():
    link = links.add_siw(NAME, CLIENT)
    links.ip(replace(link, address=SERVER).address_command("add"))
    return link


def logged(kernel_log):
    return [fault for fault in history.logged(kernel_log) if fault["comm"] != history.MARKER]


def mapped(address):
    return f"::ffff:{address}"


def to_init(endpoint, access):
    return endpoint.connect(until=e.IBV_QPS_INIT, gid_index=0, access=access)
