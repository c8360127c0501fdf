# SPDX-License-Identifier: GPL-2.0
"""NVMe over RDMA, with a RAM disk as its target."""

import contextlib
import os
from pathlib import Path

from harness.shell import attempt, run
from harness.wait import wait_until

NQN = "nqn.2026-01.org.example:rdma-dfx"
HOST_ID = "6c1f7a52-0d0b-4b5e-9a55-3f2b6d1c8e01"
DISK = Path("/dev/nvme0n1")


@contextlib.contextmanager
def target(link, mount_point):
    """Yields the address of a target on the link. It mounts configfs meanwhile."""
    run("modprobe", "-a", "nvmet-rdma", "nvme-rdma")
    run("modprobe", "brd", "rd_nr=1", "rd_size=4096")
    run("mount", "-t", "configfs", "configfs", mount_point)
    subsystem, port = mount_point / "nvmet/subsystems" / NQN, mount_point / "nvmet/ports/1"
    folders = {
        subsystem: {"attr_allow_any_host": "1"},
        subsystem / "namespaces/1": {"device_path": "/dev/ram0", "enable": "1"},
        port: {
            "addr_trtype": "rdma",
            "addr_adrfam": "ipv4",
            "addr_traddr": link.address,
            "addr_trsvcid": "4420",
        },
    }
    with contextlib.ExitStack() as undo:
        undo.callback(run, "umount", mount_point)
        for folder, settings in folders.items():
            folder.mkdir()
            undo.callback(folder.rmdir)
            for name, value in settings.items():
                (folder / name).write_text(value)
        (port / "subsystems" / NQN).symlink_to(subsystem)
        undo.callback((port / "subsystems" / NQN).unlink)
        yield link.address


@contextlib.contextmanager
def connected(address):
    """Yields a descriptor of the remote disk, for direct I/O."""
    host = ("--hostid", HOST_ID, "--hostnqn", f"nqn.2014-08.org.nvmexpress:uuid:{HOST_ID}")
    queues = ("--nr-io-queues=1", "--queue-size=16", "--keep-alive-tmo=600")
    run("nvme", "connect", "-t", "rdma", "-a", address, "-s", 4420, "-n", NQN, *host, *queues)
    with contextlib.ExitStack() as undo:
        undo.callback(run, "nvme", "disconnect", "-n", NQN)
        # The node appears a moment before it can be opened.
        wait_until(lambda: attempt("head", "-c0", DISK).returncode == 0)
        disk = os.open(DISK, os.O_RDWR | os.O_DIRECT)
        undo.callback(os.close, disk)
        yield disk
