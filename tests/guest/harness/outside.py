# SPDX-License-Identifier: GPL-2.0
"""Programs that nobody here wrote, with the server on the far link and the client on the near."""

import re

from harness import programs
from harness.links import FAR, NEAR

UCX = ["env", "UCX_TLS=rc_verbs,ud_verbs", "UCX_SOCKADDR_TLS_PRIORITY=rdmacm"]


def perftest(*options):
    def commands(rounds):
        def on(link):
            return ["ib_send_bw", "-d", link.name, "-x", link.gid_index(), "-s", 1024, *options]

        return [*on(FAR), "-n", rounds], [*on(NEAR), "-n", rounds, FAR.address]

    return commands


def rping(rounds):
    common = ["rping", "-V", "-a", FAR.address, "-C", rounds]
    return [*common, "-s"], [*common, "-c"]


def libfabric(rounds):
    common = ["fi_pingpong", "-p", "verbs", "-e", "msg", "-S", 64, "-I", rounds]
    return [*common, "-d", FAR.name], [*common, "-d", NEAR.name, FAR.address]


def ucx(rounds):
    def on(link):
        return [*UCX, f"UCX_NET_DEVICES={link.name}:1", "io_demo", "-d", 64]

    return on(FAR), [*on(NEAR), "-i", rounds, "-o", "read,write", FAR.address]


PROGRAMS = {
    "perftest": perftest(),
    "perftest_with_rdma_cm": perftest("-R"),
    "rping": rping,
    "libfabric": libfabric,
    "ucx": ucx,
}


def running(program, rounds):
    return programs.running(FAR, *PROGRAMS[program](rounds))


def run_to_the_end(program, rounds):
    with running(program, rounds) as (server, client):
        if program == "ucx":
            output = client.communicate(timeout=120)[0]
            # On rxe its client often aborts as it disconnects, with or without the module. Its
            # server waits for the next one. A slow run is reported in parts.
            parts = re.findall(r"total min:\d+ max:\d+ total:(\d+)", output)
            assert sum(map(int, parts)) == rounds, output
        else:
            programs.assert_both_succeed(server, client)
