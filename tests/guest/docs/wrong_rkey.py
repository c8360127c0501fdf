# SPDX-License-Identifier: GPL-2.0
"""The faulty program of scripts/demo: an RDMA write with a wrong rkey, on rxe0 at 192.0.2.1.

It starts on a line of input, prints the QPNs of both ends and the status that it got, and keeps
the QPs until the input ends.
"""

import sys

from harness.links import Link
from harness.verbs import WRITE, Device, poll

input()
with Device(Link("rxe0", "eth0", "192.0.2.1")) as device:
    requester, responder = device.pair()
    requester.post(WRITE, length=64, rkey=0xBAD00)
    print(requester.qpn, responder.qpn, *poll(requester.send_cq), flush=True)
    sys.stdin.read()
