# SPDX-License-Identifier: GPL-2.0
"""Verbs that fail on a cgroup's limit, or on memory that cannot be pinned."""

import contextlib
import errno
import mmap
import os

import pytest
from pyverbs import enums as e
from pyverbs.addr import AH, GID, AHAttr, GlobalRoute
from pyverbs.mr import MW
from pyverbs.pyverbs_error import PyverbsError

from harness import history, links
from harness.history import assert_only
from harness.job import killed_after
from harness.refusals import PAGE, command
from harness.shell import run
from harness.vendor import address
from harness.verbs import Device


@contextlib.contextmanager
def mounted(folder, *how):
    folder.mkdir()
    run("mount", *how, folder)
    try:
        yield folder
    finally:
        run("umount", folder)


@pytest.fixture
def cgroup(tmp_path):
    """A cgroup, whose parent is not the root."""
    with mounted(tmp_path / "cgroup", "-t", "cgroup2", "none") as root:
        inner = root / "outer/inner"
        inner.mkdir(parents=True)
        for parent in root, inner.parent:
            (parent / "cgroup.subtree_control").write_text("+rdma")
        yield inner
        inner.rmdir(), inner.parent.rmdir()


def test_the_objects_of_a_cgroup(link, faults, kernel_log, cgroup):
    limit = 7

    def steps():
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))
        device = Device(link)
        cq, mr = device.cq(), device.mr()
        route = GlobalRoute(dgid=GID(links.gid(link.address)), sgid_index=device.gid_index)
        makers = {
            "create_qp": lambda: device.endpoint(send_cq=cq, recv_cq=cq, mr=mr),
            "create_cq": device.cq,
            "create_srq": device.srq,
            "reg_mr": device.mr,
            "alloc_pd": device.other_pd,
            "create_ah": lambda: AH(device.pd, attr=AHAttr(is_global=1, gr=route, port_num=1)),
            "create_object": lambda: MW(device.pd, e.IBV_MW_TYPE_1),
        }
        for _ in range(limit - 3):
            makers["create_qp"]()
        for make in makers.values():
            with pytest.raises(PyverbsError):
                make()
        # The old ABI comes to the limit by another way.
        with pytest.raises(BlockingIOError):
            command(device, "create_cq", "QIIiI", 0, 1, 0, -1, 0)()
        yield [*makers, "create_cq"]

    # The limit that counts is the parent's.
    (cgroup / "rdma.max").write_text(f"{link.name} hca_object=50")
    (cgroup.parent / "rdma.max").write_text(f"{link.name} hca_object={limit}")
    job, verbs = killed_after(steps())
    found = faults()
    assert [it["cause"] for it in found] == verbs
    figures = {"errno": errno.EAGAIN, "field": "hca_object", "limit": limit}
    for fault in found:
        assert_only([fault], figures, dev=link.name, pid=job.pid, detail="rdma_cgroup")
    assert history.logged(kernel_log) == found


@pytest.mark.parametrize("limit", [0, 2])
def test_the_handles_of_a_cgroup(link, faults, cgroup, limit):
    def steps():
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))
        opened = [Device(link) for _ in range(limit)]
        with pytest.raises(PyverbsError):
            Device(link)
        yield len(opened)

    # Another device's limit must not be taken for this one's.
    (cgroup / "rdma.max").write_text(f"{links.NEAR.name} hca_handle=0")
    (cgroup / "rdma.max").write_text(f"{link.name} hca_handle={limit}")
    job, _ = killed_after(steps())
    words = {"pid": job.pid, "cause": "open_device", "detail": "rdma_cgroup"}
    assert_only(faults(), {"field": "hca_handle", "limit": limit}, **words)


def test_a_file_on_a_disk_cannot_be_pinned_for_writing(link, faults, tmp_path):
    def steps():
        device = Device(link)

        def register(folder, sharing, access):
            with open(folder / "file", "w+b") as file:
                file.truncate(PAGE)
                memory = device.keep(mmap.mmap(file.fileno(), PAGE, sharing))
            device.mr(PAGE, access, address=address(memory))

        register(disk, mmap.MAP_SHARED, e.IBV_ACCESS_REMOTE_READ)
        register(disk, mmap.MAP_PRIVATE, e.IBV_ACCESS_LOCAL_WRITE)
        register(tmpfs, mmap.MAP_SHARED, e.IBV_ACCESS_LOCAL_WRITE)
        with pytest.raises(PyverbsError):
            register(disk, mmap.MAP_SHARED, e.IBV_ACCESS_LOCAL_WRITE)
        yield

    run("mkfs.ext4", "-q", "-O", "^has_journal", tmp_path / "image", "1M")
    run("modprobe", "-a", "loop", "ext4")
    with (
        mounted(tmp_path / "disk", "-o", "loop", tmp_path / "image") as disk,
        mounted(tmp_path / "tmpfs", "-t", "tmpfs", "none") as tmpfs,
    ):
        killed_after(steps())
    figures = {"errno": errno.EFAULT, "offset": 0}
    assert_only(faults(), figures, cause="reg_mr", detail="shared_file")
