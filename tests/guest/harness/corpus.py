# SPDX-License-Identifier: GPL-2.0
"""Healthy runs of every outside program in the guest, on each driver that can carry them."""

import re
import subprocess
from dataclasses import dataclass

from harness import guest, hip08, links, module, outside, programs
from harness.links import Link
from harness.shell import run

ROUNDS = 20
# RxM sizes its CQ for 1,024 peers, which is more than rxe takes.
FEW_PEERS = ["env", "FI_UNIVERSE_SIZE=4"]
# Each rank sends first, so that a library which connects on demand does so from both ends at once.
MPI_JOB = """
from mpi4py import MPI
world = MPI.COMM_WORLD
others = [rank for rank in range(world.size) if rank != world.rank]
for size in 8, 100_000:
    sends = [world.Isend(bytes([world.rank]) * size, rank) for rank in others]
    for rank in others:
        world.Recv(received := bytearray(size), rank)
        assert received == bytes([rank]) * size
    MPI.Request.Waitall(sends)
world.Barrier()
print("rank done")
"""


@dataclass(frozen=True)
class Rig:
    """The links of a server and its client, which only on rxe are two."""

    driver: str
    server: Link
    client: Link

    def both(self, command, *to_server):
        """Runs `command(link)` at each end, with more arguments for the client."""
        commands = command(self.server), [*command(self.client), *to_server]
        with programs.running(self.server, *commands) as ends:
            return programs.assert_both_succeed(*ends)


def rig(driver):
    """That driver's devices and no others, under a module that no storm has used up."""
    guest.clear()
    module.load()
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm")
    if driver == "rxe":
        client, server = links.add_pair()
    else:
        client = server = links.add_siw() if driver == "siw" else hip08.up("hip08")
    # RxM would listen at a link-local address, without saying on which link.
    for link in client, server:
        run(*link.inside("ip", "-6", "address", "flush", "dev", link.netdev))
    return Rig(driver, server, client)


def perftest(program, *options):
    def start(rig):
        def on(link):
            by_cm = "-R" in options
            path = () if by_cm else ("-x", link.gid_index())
            return [program, "-d", link.name, *path, "-n", ROUNDS, *options]

        rig.both(on, rig.server.address)

    return start


def rping(rig):
    common = ["rping", "-V", "-a", rig.server.address, "-C", ROUNDS]
    with programs.running(rig.server, [*common, "-s"], [*common, "-c"]) as ends:
        programs.assert_both_succeed(*ends)


def ucmatose(rig):
    """Its client calls `rdma_disconnect` after the server has disconnected."""
    common, address = ["ucmatose", "-c", 2], rig.server.address
    with programs.running(rig.server, [*common, "-b", address], [*common, "-s", address]) as ends:
        programs.assert_both_succeed(*ends)


def qperf(*tests):
    def start(rig):
        client = ["qperf", rig.server.address, "-cm1", "-t", 1, "-m", 1024, *tests, "quit"]
        with programs.running(rig.server, ["qperf"], client) as ends:
            output = programs.assert_both_succeed(*ends)
        assert len(re.findall(r"(?:bw|latency) +=", output)) == len(tests), output

    return start


def fi_info(rig):
    assert f"domain: {rig.client.name}" in run("fi_info", "-p", "verbs")


def fi_pingpong(provider, endpoint):
    def start(rig):
        common = ["fi_pingpong", "-p", provider, "-e", endpoint, "-S", 64, "-I", ROUNDS]
        rig.both(lambda link: [*FEW_PEERS, *common, "-d", link.name], rig.server.address)

    return start


def ucx_info(_):
    assert "Memory domain" in run("ucx_info", "-d")


def io_demo(_):
    outside.run_to_the_end("ucx", ROUNDS)


def mpi_over_rxm(rig):
    """Over UCX the job aborts on rxe, and needs the UD QPs that hip08 denies to processes."""
    fabric = ["FI_PROVIDER=verbs;ofi_rxm", f"FI_VERBS_IFACE={rig.client.netdev}"]
    layers = ["pml=cm", "mtl=ofi", "mtl_ofi_provider_include=verbs;ofi_rxm", "btl=self"]
    settings = [*FEW_PEERS, *fabric, *(f"OMPI_MCA_{layer}" for layer in layers)]
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--timeout", "100"]
    command = [*settings, *mpirun, "-n", "2", "python3", "-c", MPI_JOB]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout.count("rank done")) == (0, 2), done


ANY, ROCE, RXE = ("rxe", "siw", "hns"), ("rxe", "hns"), ("rxe",)

# Each program and the drivers that it runs on. iWARP connects only through rdma_cm, and has no
# datagrams and no atomics. UCX does not take it. On hns perftest gets a QP only through rdma_cm.
CORPUS = {
    "ib_send_bw": (perftest("ib_send_bw", "-s", 1024), RXE),
    "ib_send_bw_cm": (perftest("ib_send_bw", "-R", "-s", 1024), ANY),
    "ib_send_lat_ud": (perftest("ib_send_lat", "-c", "UD"), RXE),
    "ib_write_bw_cm": (perftest("ib_write_bw", "-R", "-s", 1024, "-q", 2), ANY),
    "ib_read_lat_cm": (perftest("ib_read_lat", "-R"), ANY),
    "ib_atomic_lat": (perftest("ib_atomic_lat"), RXE),
    "rping": (rping, ANY),
    # On siw its server sends or disconnects before the client has seen the connection.
    "ucmatose": (ucmatose, ROCE),
    "qperf": (qperf("rc_lat"), ANY),
    # On hns and siw these never end, on siw also without the module.
    "qperf_rdma": (qperf("rc_rdma_read_lat", "rc_rdma_write_poll_lat"), RXE),
    "fi_info": (fi_info, ANY),
    "fi_pingpong": (fi_pingpong("verbs", "msg"), ANY),
    "fi_pingpong_rxm": (fi_pingpong("verbs;ofi_rxm", "rdm"), ANY),
    "ucx_info": (ucx_info, ANY),
    "io_demo": (io_demo, RXE),
    # On siw a connect fails with EINVAL, and the job hangs.
    "mpi_rxm": (mpi_over_rxm, ROCE),
}
