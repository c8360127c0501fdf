# SPDX-License-Identifier: GPL-2.0
"""Networks and limits that are set up well or badly. Each is undone at the end of its block."""

import contextlib
import os
import re
import resource
from pathlib import Path

from harness.job import become
from harness.links import Link, ip
from harness.shell import attempt, run
from harness.verbs import Device
from harness.wait import wait_until

FIRST = Link("rail0", "rail0_eth", "10.7.0.1")
SECOND = Link("rail1", "rail1_eth", "10.7.0.3")
REMOTE = Link("remote", "remote_eth", "10.7.0.2", namespace="remote")


@contextlib.contextmanager
def sysctls(**settings):
    """Sets those of net.ipv4.conf, each given as LINK__NAME, or else of vm."""
    before = {}
    try:
        for key, value in settings.items():
            folder = "net/ipv4/conf" if "__" in key else "vm"
            file = Path("/proc/sys", folder, *key.split("__"))
            before[file] = file.read_text()
            file.write_text(str(value))
        yield
    finally:
        for file, value in before.items():
            file.write_text(value)


@contextlib.contextmanager
def switched(*members):
    """Adds devices whose links all lead to one switch, which has a network namespace of its own."""
    spaces = ["switch", *(link.namespace for link in members if link.namespace)]
    ip(*(f"netns add {name}" for name in spaces))
    ip("link add bridge up type bridge", namespace="switch")
    try:
        for link in members:
            ip(
                f"link add {link.netdev} type veth peer name {link.wire} netns switch",
                f"address add {link.address}/24 dev {link.netdev}",
                f"link set {link.netdev} up",
                namespace=link.namespace,
            )
            ip(f"link set {link.wire} up master bridge", namespace="switch")
            run(
                *link.inside("rdma", "link", "add", link.name, "type", "rxe", "netdev", link.netdev)
            )
            wait_active(link)
        yield members
    finally:
        for link in members:
            attempt(*link.inside("rdma", "link", "delete", link.name))
            attempt(*link.inside("ip", "link", "delete", link.netdev))
        ip(*(f"netns delete {name}" for name in spaces))


def wait_active(link, is_active=True):
    state = Path(f"/sys/class/infiniband/{link.name}/ports/1/state")
    wait_until(lambda: ("ACTIVE" in state.read_text()) == is_active)
    if is_active:
        link.gid_index()


@contextlib.contextmanager
def a_table_for_each(*rails):
    """Has what is sent from each link's address leave by that link."""
    rules = [f"from {link.address} table {100 + n}" for n, link in enumerate(rails)]
    routes = [f"10.7.0.0/24 dev {link.netdev} table {100 + n}" for n, link in enumerate(rails)]
    ip(*(f"route add {it}" for it in routes), *(f"rule add {it}" for it in rules))
    try:
        yield
    finally:
        ip(*(f"route delete {it}" for it in routes), *(f"rule delete {it}" for it in rules))


@contextlib.contextmanager
def cgroups(folder, *names):
    """Yields cgroups with the rdma controller, each within the one before."""
    folder.mkdir()
    run("mount", "-t", "cgroup2", "none", folder)
    made = []
    try:
        for name in names:
            parent = made[-1] if made else folder
            (parent / "cgroup.subtree_control").write_text("+rdma")
            (parent / name).mkdir()
            made.append(parent / name)
        yield made
    finally:
        for group in reversed(made):
            group.rmdir()
        run("umount", folder)


def _set_mode(mode):
    """The core refuses while another network namespace exists, and a deleted one lingers."""
    wait_until(lambda: attempt("rdma", "system", "set", "netns", mode).returncode == 0)


@contextlib.contextmanager
def exclusive():
    _set_mode("exclusive")
    try:
        yield
    finally:
        _set_mode("shared")


def give_device(pid, name, address):
    """Puts a new device and its link into a process's network namespace, which keeps no name."""
    link = Link(name, "eth0", address, namespace="lent")
    ip(f"netns attach lent {pid}")
    ip(
        "link add eth0 type veth peer name wire",
        f"address add {address}/24 dev eth0",
        *(f"link set {it} up" for it in ("lo", "eth0", "wire")),
        namespace="lent",
    )
    run(*link.inside("rdma", "link", "add", "lent", "type", "rxe", "netdev", "eth0"))
    if "exclusive" in run("rdma", "system"):
        run("rdma", "dev", "set", "lent", "netns", "lent")
    run(*link.inside("rdma", "dev", "set", "lent", "name", name))
    ip("netns delete lent")
    return Link(name, "eth0", address)


def unshare():
    """Gives the calling process a network namespace and a sysfs of its own."""
    os.unshare(os.CLONE_NEWNET | os.CLONE_NEWNS)
    run("mount", "--make-rprivate", "/")
    run("mount", "-t", "sysfs", "none", "/sys")


def unshared():
    """Steps for a Job that does only that."""
    yield unshare()


def limited(link, memlock=None, uid=0, namespaces=0, cgroup=None):
    """Steps for a Job that opens a device under some limits, and then does what it is sent."""
    if cgroup:
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))
    if memlock:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (memlock, memlock))
    device = Device(link)
    become(uid)
    os.unshare(namespaces)
    while True:
        for make, count in (yield) or ():
            for _ in range(count):
                make(device)


def command_in(advice):
    return re.search("`(.+?)`", advice)[1]
