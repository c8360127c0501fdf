# SPDX-License-Identifier: GPL-2.0
"""A rank of an MPI job that reduces for ever, and misbehaves as a shared file tells it to.

Each rank has a line in that file, with its order, and then its pid and its round. SIGUSR1 ends a
misbehaviour.
"""

import contextlib
import fcntl
import mmap
import os
import signal
import sys
import time

from mpi4py import MPI

LINE = 64


class Resumed(Exception):
    pass


def resume(*_):
    raise Resumed


def write_to_full_pipe():
    _, writer = os.pipe()
    while True:
        os.write(writer, bytes(65536))


def wait_for_file_lock():
    with open(sys.argv[1]) as one, open(sys.argv[1]) as other:
        fcntl.flock(one, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_EX)


def compute():
    while True:
        sum(range(1000))


def use_up_memory():
    with open(sys.argv[2], "w") as members:
        members.write("0")
    hoard = []
    while True:
        hoard.append(b"x" * (1 << 20))


def leak(kept=[]):  # noqa: B006
    from pyverbs.device import Context
    from pyverbs.mr import MR
    from pyverbs.pd import PD

    if not kept:
        kept.append(PD(Context(name=os.environ["DEVICE"])))
    kept.extend(MR(kept[0], 1, 0) for _ in range(1 if len(kept) > 1 else 1100))


ORDERS = {
    "sleep": lambda: time.sleep(10_000),
    "pipe": write_to_full_pipe,
    "flock": wait_for_file_lock,
    "compute": compute,
    "late": lambda: time.sleep(0.5),
    "leak": leak,
    "segv": lambda: signal.raise_signal(signal.SIGSEGV),
    "oom": use_up_memory,
}


def main():
    world = MPI.COMM_WORLD
    with open(sys.argv[1], "r+b") as file:
        board = mmap.mmap(file.fileno(), 0)
    start, middle, end = (LINE * world.rank + part for part in (0, LINE // 2, LINE))
    signal.signal(signal.SIGUSR1, resume)
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)
    for number in range(sys.maxsize):
        board[middle:end] = f"{os.getpid()} {number}".ljust(end - middle).encode()
        with contextlib.suppress(Resumed):
            ORDERS.get(board[start:middle].decode().strip(), lambda: None)()
        world.Allreduce(MPI.IN_PLACE, [bytearray(1024), MPI.INT])


main()
