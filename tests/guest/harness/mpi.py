# SPDX-License-Identifier: GPL-2.0
"""An Open MPI job over libfabric's RxM, with each rank in a network namespace of its own."""

import contextlib
import mmap
import os
import signal
import subprocess
from pathlib import Path

from harness import ranks
from harness.corpus import FEW_PEERS
from harness.shell import run
from harness.wait import DEADLINE, wait_until

LINE = 64
LAYERS = ["pml=cm", "mtl=ofi", "mtl_ofi_provider_include=verbs;ofi_rxm", "btl=self"]
# The shell outlives a rank that dies, so that mpirun does not end the others.
WRAPPER = """n=$OMPI_COMM_WORLD_RANK
DEVICE=rxe_n$n FI_VERBS_IFACE=n${n}_eth nsenter --net=/run/netns/n$n nice python3 "$@"
sleep 10000"""


class MpiJob:
    def __init__(self, board, size):
        self._board, self.size = board, size

    def _progress(self):
        halves = (self._board[LINE * n + LINE // 2 : LINE * (n + 1)] for n in range(self.size))
        return [[int(word) for word in half.split()] or [None, -1] for half in halves]

    @property
    def pids(self):
        return [pid for pid, _ in self._progress()]

    def order(self, rank, word):
        self._board[LINE * rank : LINE * rank + LINE // 2] = word.ljust(LINE // 2).encode()

    def await_rounds(self, count):
        def least():
            return min(rounds for _, rounds in self._progress())

        wanted = least() + count
        wait_until(least, lambda rounds: rounds >= wanted, 3 * DEADLINE)

    @contextlib.contextmanager
    def blocked(self, rank, word):
        """The rank does that until the end of the with block, and the job then goes on."""
        self.order(rank, word)
        yield
        self.order(rank, "")
        os.kill(self.pids[rank], signal.SIGUSR1)
        self.await_rounds(3)


@contextlib.contextmanager
def running(nodes, folder, first_orders=()):
    """Yields the job once every rank is through MPI_Init. `nodes` are those of ranks.bridged()."""
    for node in nodes:
        # RxM would listen at a link-local address, without saying on which link.
        run(*node.inside("ip", "-6", "address", "flush", "dev", node.netdev))
    path = folder / "board"
    path.write_bytes(b" " * LINE * len(nodes))
    with path.open("r+b") as file:
        job = MpiJob(mmap.mmap(file.fileno(), 0), len(nodes))
    for rank, word in first_orders:
        job.order(rank, word)
    settings = [
        *FEW_PEERS,
        "FI_PROVIDER=verbs;ofi_rxm",
        # These spare each connection some thousand posted receives.
        "FI_OFI_RXM_MSG_RX_SIZE=32",
        "FI_OFI_RXM_MSG_TX_SIZE=32",
        "PMIX_MCA_ptl_base_if_include=switch",
        *(f"OMPI_MCA_{layer}" for layer in LAYERS),
    ]
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", str(len(nodes))]
    script, small = Path(__file__).with_name("mpi_rank.py"), ranks.cgroup("mpi", memory_max="8M")
    rank = ["sh", "-c", WRAPPER, "rank", "-P", script, path, small]
    with subprocess.Popen([*settings, *mpirun, *rank], start_new_session=True) as launcher:
        try:
            wait_until(lambda: all(job.pids) or launcher.poll() is not None, deadline=3 * DEADLINE)
            assert launcher.poll() is None
            yield job
        finally:
            run("pkill", "-KILL", "--session", launcher.pid)
            wait_until(lambda: not any(map(ranks.is_alive, job.pids)))
