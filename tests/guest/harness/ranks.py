# SPDX-License-Identifier: GPL-2.0
"""Jobs of several ranks, and the devices that they run on. ranks.c has the options."""

import contextlib
import functools
import os
import select
import signal
import subprocess
import time
from pathlib import Path

from harness import links, rdma
from harness.links import Link, ip
from harness.shell import run
from harness.wait import DEADLINE, wait_until

CGROUPS = Path("/sys/fs/cgroup")
SECRETS = {"HF_TOKEN": "hf_secret", "RANK_KEY": "key_secret", "SLURM_JWT": "jwt_secret"}
# Each launcher's variables for a job's name. A rank writes its number over the mark.
LAUNCHERS = {
    "slurm": lambda name: {"SLURM_JOB_ID": name, "SLURM_PROCID": "###"},
    "torchrun": lambda name: {"TORCHELASTIC_RUN_ID": name, "RANK": "###", "SLURM_PROCID": "0"},
    "pmix": lambda name: {"PMIX_NAMESPACE": name, "PMIX_RANK": "###"},
    None: lambda _: {},
}


@functools.cache
def program():
    path = "/tmp/train"
    run("gcc", "-o", path, Path(__file__).with_suffix(".c"), "-libverbs")
    return path


def cgroup(name, **limits):
    """Makes a cgroup, and returns the file through which a process joins it."""
    if not (CGROUPS / "cgroup.procs").exists():
        run("mount", "-t", "cgroup2", "cgroup2", CGROUPS)
    (CGROUPS / "cgroup.subtree_control").write_text("+memory")
    folder = CGROUPS / name
    folder.mkdir(exist_ok=True)
    for limit, value in limits.items():
        (folder / limit.replace("_", ".")).write_text(value)
    return folder / "cgroup.procs"


@contextlib.contextmanager
def bridged(count):
    """Yields rxe devices on one bridge, each in a network namespace of its own."""
    nodes = [Link(f"rxe_n{n}", f"n{n}_eth", f"203.0.113.{n + 1}", f"n{n}") for n in range(count)]
    ip("link add switch up type bridge", "address add 203.0.113.254/24 dev switch")
    for node in nodes:
        ip(
            f"netns add {node.namespace}",
            f"link add {node.wire} type veth peer name {node.netdev} netns {node.namespace}",
            f"link set {node.wire} master switch up",
        )
        links.add_on(node)
    try:
        yield nodes
    finally:
        for node in nodes:
            node.delete_device()
        ip(
            *(f"link delete {node.wire}" for node in nodes),
            *(f"netns delete {node.namespace}" for node in nodes),
            "link delete switch",
        )


class Ranks:
    """A job, which is killed at the end of a with block. `faulty` are the ranks with the fault."""

    def __init__(self, devices, name="77", launcher="slurm", faulty=(), **options):
        self.name, self.pids = name, []
        options["devices"] = ",".join(link.name for link in devices)
        options["faulty"] = sum(1 << rank for rank in faulty)
        if options.get("fault") == "oom":
            options["cgroup"] = cgroup("small", memory_max="4M")
        self._launcher = subprocess.Popen(
            [program(), *(f"{name}={value}" for name, value in options.items())],
            env=SECRETS | LAUNCHERS[launcher](name),
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,
        )

    def _line(self):
        assert select.select([self._launcher.stdout], [], [], 3 * DEADLINE)[0], "the job is not up"
        return self._launcher.stdout.readline()

    def ready(self):
        """Waits until the faulty ranks have come to their round, or else all."""
        self.pids = [int(pid) for pid in self._line().split()]
        assert self._line() == b"ready\n"
        return self

    def await_still(self, ms):
        await_still(self.pids, ms)
        return self

    def culprit(self, rank):
        """The fields of a finding's culprit."""
        return {"pid": self.pids[rank], "job": self.name, "rank": rank}

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._launcher.pid, signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._launcher.wait()
        self._launcher.stdout.close()
        # A device cannot be deleted, nor a history emptied for good, while a rank is still dying.
        wait_until(lambda: not any(map(is_alive, self.pids)))


def await_still(pids, ms):
    """Waits until no QP of these processes has moved for so long."""

    def idle_ms():
        qps = [rdma.Resource(qp) for qp in rdma.query("-dd", "res", "show", "qp")]
        return min(qp["idle_ms"] for qp in qps if qp.entry.get("pid") in pids)

    end = time.monotonic() + DEADLINE
    while (left_ms := ms - idle_ms()) > 0:
        assert time.monotonic() < end, "they keep moving"
        time.sleep(left_ms / 1000)


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@contextlib.contextmanager
def running(devices, **options):
    with Ranks(devices, **options) as job:
        yield job.ready()
