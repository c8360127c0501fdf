# SPDX-License-Identifier: GPL-2.0
"""The faults that the manual's examples lack, so that every attribute of a QP appears."""

from harness.verbs import SEND, UD
from harness.wait import wait_for

BAD_KEY = 0xFFFFFFFF


def add_faults(device):
    unanswered = device.endpoint().connect()
    unanswered.post(SEND)
    bad_lkey, _ = device.pair()
    bad_lkey.post(SEND, lkey=BAD_KEY)
    sender, unready = device.pair(UD)
    sender.post(SEND)

    wait_for(unanswered.attributes, wait_detail="never_answered")
    wait_for(bad_lkey.attributes, err_detail="lkey_unknown")
    wait_for(unready.attributes, drop_reason="no_recv")
