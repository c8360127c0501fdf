# SPDX-License-Identifier: GPL-2.0
"""rxe and siw devices on veth pairs. Nothing here leads out of the guest."""

import contextlib
import functools
import ipaddress
import os
from dataclasses import dataclass, replace
from pathlib import Path

from harness.shell import run
from harness.wait import wait_until

SILENT_MAC = "02:00:00:00:00:99"
SECOND_ADDRESS = "198.19.0.1"

existing = {}


def gid(address):
    """The GID of an IP address, as sysfs and pyverbs write it."""
    packed = ipaddress.ip_address(address if ":" in address else f"::ffff:{address}").packed
    return packed.hex(":", 2)


@dataclass(frozen=True)
class Link:
    name: str
    netdev: str
    address: str
    namespace: str | None = None

    @property
    def wire(self):
        """The other end of a lone link's veth pair."""
        return f"{self.netdev}_w"

    @property
    def silent_address(self):
        """A neighbour of a lone link that never answers, unless a test does so in its place."""
        return self.address.rpartition(".")[0] + ".99"

    def inside(self, *command):
        """The command, to be run in this link's network namespace."""
        return ["ip", "netns", "exec", self.namespace, *command] if self.namespace else [*command]

    def gid_index(self, address=None):
        table = Path(f"/sys/class/infiniband/{self.name}/ports/1/gids")
        wanted = gid(address or self.address)

        def find():
            return [i for i in range(8) if (table / str(i)).read_text().strip() == wanted]

        return wait_until(find)[-1]

    def has_gid(self, index):
        """Whether that slot of the GID table is in use."""
        text = Path(f"/sys/class/infiniband/{self.name}/ports/1/gids/{index}").read_text()
        return text.strip() != gid("::")

    @contextlib.contextmanager
    def _shaped(self, *commands):
        tc = ["tc", *(("-n", self.namespace) if self.namespace else ())]
        run(*tc, "-batch", "-", stdin="\n".join(commands))
        try:
            yield
        finally:
            run(*tc, "qdisc", "del", "dev", self.netdev, "root")

    def netem(self, *settings):
        """Impairs what the link sends."""
        return self._shaped(
            f"qdisc add dev {self.netdev} root netem {' '.join(map(str, settings))}"
        )

    def throttled(self, rate):
        """Queues what the link sends, and lets it out at this rate."""
        return self._shaped(f"qdisc add dev {self.netdev} root tbf rate {rate} burst 2k limit 1m")

    def losing_large_packets(self):
        """Loses what the link sends in IPv4 packets of 256 bytes or more, and tells nobody."""
        on = f"add dev {self.netdev}"
        return self._shaped(
            f"qdisc {on} root handle 1: prio bands 2 priomap{' 0' * 16}",
            f"qdisc {on} parent 1:2 netem loss 100%",
            *(
                f"filter {on} parent 1: protocol ip u32 match u16 {bit:#x} {bit:#x} at 2 flowid 1:2"
                for bit in (256, 512, 1024)
            ),
        )

    def address_command(self, verb):
        """The `ip` command that adds or deletes this link's address."""
        prefix = "64 nodad" if ":" in self.address else "24"
        return f"address {verb} {self.address}/{prefix} dev {self.netdev}"

    @contextlib.contextmanager
    def alias(self, address):
        """Yields the same device, as seen through one more address."""
        aliased = replace(self, address=address)
        ip(aliased.address_command("add"), namespace=self.namespace)
        try:
            yield aliased
        finally:
            index = aliased.gid_index()
            ip(aliased.address_command("delete"), namespace=self.namespace)
            # The GID table follows a moment later, and the next user must not find the old slot.
            wait_until(lambda: not self.has_gid(index))

    @contextlib.contextmanager
    def vlan(self, vid, address):
        """Yields the same device, as seen through an address on a VLAN."""
        tagged = replace(self, netdev=f"{self.netdev}.{vid}", address=address)
        ip(
            f"link add {tagged.netdev} link {self.netdev} up type vlan id {vid}",
            tagged.address_command("add"),
            namespace=self.namespace,
        )
        try:
            yield tagged
        finally:
            ip(f"link delete {tagged.netdev}", namespace=self.namespace)

    def delete_device(self):
        del existing[self.name]
        run(*self.inside("rdma", "link", "delete", self.name))

    def delete(self):
        """Deletes a lone link and its veth pair."""
        self.delete_device()
        run("ip", "link", "delete", self.netdev)


def ip(*commands, namespace=None):
    run("ip", *(("-n", namespace) if namespace else ()), "-batch", "-", stdin="\n".join(commands))


def _bring_up(link, *first, driver="rxe", then=()):
    ip(
        *first,
        f"address add {link.address}/24 dev {link.netdev}",
        f"link set {link.netdev} up",
        *then,
        namespace=link.namespace,
    )
    run(*link.inside("rdma", "link", "add", link.name, "type", driver, "netdev", link.netdev))
    existing[link.name] = link
    return link


def add(name="rxe0", address="192.0.2.1", driver="rxe"):
    """A lone device, whose QPs talk to each other. Its path MTU is 1024 bytes at most."""
    link = Link(name, f"{name}_eth", address)
    return _bring_up(
        link,
        f"link add {link.netdev} type veth peer name {link.wire}",
        f"link set {link.wire} up",
        driver=driver,
        then=[f"neighbour add {link.silent_address} lladdr {SILENT_MAC} dev {link.netdev}"],
    )


def add_on(link):
    """An rxe device on a network device that the caller has made, and will delete."""
    return _bring_up(link, "link set lo up")


@functools.cache
def _delay_mpa_replies():
    """siw listens for data only after it has sent its reply, and leaves earlier data unread.

    So a client that sends at once, as rping does, can hang on a busy guest without the module.
    """
    # This is where "MPA ID Rep Frame" differs from the request, behind IPv4 and TCP's timestamps.
    reply = f"u32 match u32 0x{b'ep F'.hex()} 0xffffffff at 60"
    commands = [
        "qdisc add dev lo root handle 1: prio bands 2 priomap" + " 0" * 16,
        "qdisc add dev lo parent 1:2 netem delay 100ms",
        f"filter add dev lo parent 1: protocol ip {reply} flowid 1:2",
    ]
    run("tc", "-batch", "-", stdin="\n".join(commands))


def add_siw(name="siw0", address="192.0.2.1"):
    """A lone iWARP device. The guest's modules do not include its driver."""
    if not Path("/sys/module/siw").exists():
        run("modprobe", "-a", "iw_cm", "rdma_ucm")
        run("insmod", os.environ["SIW_KO"])
    _delay_mpa_replies()
    return add(name, address, driver="siw")


NEAR = Link("rxe_near", "near_eth", "198.51.100.1")
FAR = Link("rxe_far", "far_eth", "198.51.100.2", namespace="far")


def add_pair():
    """One device in this network namespace and one in another. Verbs reach both from here."""
    _bring_up(
        NEAR,
        f"netns add {FAR.namespace}",
        f"link add {NEAR.netdev} type veth peer name {FAR.netdev} netns {FAR.namespace}",
    )
    _bring_up(FAR, "link set lo up")
    return NEAR, FAR


def delete_all():
    """Every verbs context on them must be closed, or this waits for it."""
    has_pair = FAR.name in existing
    if has_pair:
        FAR.delete_device()
    for link in list(existing.values()):
        link.delete()
    if has_pair:
        run("ip", "netns", "delete", FAR.namespace)
