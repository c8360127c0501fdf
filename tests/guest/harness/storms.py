# SPDX-License-Identifier: GPL-2.0
"""Making faults as fast as a process can."""

import contextlib
import os

from pyverbs import enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness.job import become
from harness.verbs import Device


def refuse(device, count=1):
    """Has that many registrations refused, for which no driver logs a line of its own."""
    for _ in range(count):
        with contextlib.suppress(PyverbsRDMAError):
            device.mr(64, e.IBV_ACCESS_REMOTE_WRITE)


def refusals(link, count=1, uid=0):
    """The steps of a Job that does so."""
    device = Device(link)
    become(uid)
    refuse(device, count)
    yield


def forking(link, processes, uid):
    """The steps of a Job that has each refusal made by another process."""
    device = Device(link)
    become(uid)
    for _ in range(processes):
        if not (child := os.fork()):
            refuse(device)
            os._exit(0)
        os.waitpid(child, 0)
    yield
