# SPDX-License-Identifier: GPL-2.0
"""A request can reach a wildcard listener while that is being destroyed, device by device."""

import contextlib
import socket
import time

from harness import links, module, rdma
from harness.cm import MPA_REQUEST, PORT, CmId
from harness.job import Job

ROUNDS, REQUESTS, BOUND = 12, 12, 25


def test_a_new_cm_id_inherits_nothing_of_a_dead_listener(bare):
    module.load()
    *_, link = (links.add_siw(f"siw{nth}", f"198.19.{nth}.1") for nth in range(9))

    def server():
        for port in range(PORT, PORT + ROUNDS):
            listener = CmId().listen("0.0.0.0", port, backlog=64)
            yield port
            time.sleep(0.002 * (port - PORT))
            listener.destroy()
            for _ in range(BOUND):
                CmId().bind(link.address, 0)
            yield

    def client():
        while True:
            port = yield
            sockets = [socket.create_connection((link.address, port)) for _ in range(REQUESTS)]
            yield
            for each in sockets:
                with contextlib.suppress(OSError):
                    each.send(MPA_REQUEST)
                time.sleep(0.002)

    with Job(server()) as passive, Job(client()) as active:
        active.step()
        for _ in range(ROUNDS):
            active.step(passive.step())
            active.begin_step()
            passive.step()
            active.end_step()
        found = rdma.query("-dd", "res", "show", "cm_id", "pid", passive.pid)

    bound = [rdma.Resource(it) for it in found if it["state"] == "ADDR_BOUND"]
    assert len(bound) == ROUNDS * BOUND
    assert [dict(it) for it in bound if "last_event" in it] == []
