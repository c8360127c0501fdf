# SPDX-License-Identifier: GPL-2.0
"""The two ends of an rdma_cm connection across the pair of links, as steps for a Job."""

from harness.cm import TCP, CmId
from harness.job import enter
from harness.links import FAR


def client(space=TCP, address=FAR.address):
    """Yields its QPN once it has asked, then the answer, and then it disconnects."""
    cm_id = CmId(space).resolve(address)
    qpn = cm_id.create_qp()
    cm_id.connect()
    yield qpn
    yield cm_id.event()
    cm_id.disconnect()
    yield cm_id.event()


def server(answer, space=TCP, address=FAR.address):
    """Yields once it listens, once it has answered, and then each event."""
    enter(FAR)
    listener = CmId(space).listen(address)
    yield
    cm_id = listener.request()
    qpn = cm_id.create_qp()
    if answer:
        getattr(cm_id, answer)()
    yield qpn
    while True:
        event = listener.event()
        if event[0] == "disconnected":
            cm_id.disconnect()
        yield event
