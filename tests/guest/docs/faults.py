# SPDX-License-Identifier: GPL-2.0
"""The faults that the manual's examples lack, so that every attribute of a QP and a CQ appears."""

from pyverbs.cq import CQ, CompChannel

from harness.verbs import SEND, UD, WRITE
from harness.wait import wait_for, wait_until

BAD_KEY = 0xFFFFFFFF


def add_faults(device):
    unanswered = device.endpoint().connect()
    unanswered.post(SEND)
    bad_lkey, _ = device.pair()
    bad_lkey.post(SEND, lkey=BAD_KEY)
    sender, unready = device.pair(UD)
    sender.post(SEND)
    ahead, behind = device.endpoint(), device.endpoint()
    behind.connect(ahead)
    ahead.connect(behind, psn=100).post(WRITE)
    channel = device.keep(CompChannel(device.context))
    device.keep(CQ(device.context, 1, None, channel)).req_notify(solicited_only=True)

    wait_for(unanswered.attributes, wait_detail="never_answered")
    wait_for(bad_lkey.attributes, err_detail="lkey_unknown")
    wait_for(unready.attributes, drop_reason="no_recv")
    wait_until(ahead.attributes, lambda qp: "seq_nak_ms" in qp)
    # This comes a second after the post, and must not appear between two dumps.
    wait_for(ahead.attributes, wait_detail="psn_mismatch")
