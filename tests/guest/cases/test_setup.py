# SPDX-License-Identifier: GPL-2.0
"""Set-ups for `check`, and those that explain a finding of `why`."""

import os
import resource
from dataclasses import replace
from pathlib import Path

import pytest
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import links, setups
from harness.cm import CmId
from harness.job import Job
from harness.links import ip
from harness.scene import wait_failed
from harness.setups import FIRST, REMOTE, SECOND, a_table_for_each, switched, sysctls
from harness.shell import run
from harness.stalls import RESENDING, wait_count
from harness.verbs import WRITE, Device, connect
from harness.wait import wait_until

STRICT_ARP = {"all__arp_ignore": 1, "all__arp_announce": 2}


def flaw(cause, **more):
    return {"kind": "setup", "cause": cause, **more}


def checked(case, *findings, **more):
    return case.expect(*findings, check=True, all_clear=not findings, **more)


@pytest.fixture(autouse=True)
def no_other_device(new_machine):
    links.delete_all()
    yield
    links.delete_all()


def test_setup_rails_in_one_subnet(loaded, save):
    flux = flaw("arp_flux", dev=FIRST.name)
    with switched(FIRST, SECOND):
        answers = f"{FIRST.netdev} answers ARP for {SECOND.address}"
        checked(save("defaults"), flux, says=[answers, "all.arp_ignore=1"], never=["rp_filter"])
        with sysctls(**STRICT_ARP):
            checked(save("strict_arp"))
            with sysctls(all__rp_filter=1):
                drops = f"rp_filter=1 drops what comes in on {SECOND.netdev}"
                checked(save("rp_filter"), flux, says=[drops, "rp_filter=2"], never=["answers"])
                with sysctls(rail1_eth__rp_filter=2):
                    checked(save("rp_filter_loosened_on_the_link"))
                with a_table_for_each(FIRST, SECOND):
                    checked(save("rp_filter_and_tables"))
        with sysctls(rail0_eth__arp_ignore=1):
            other = f"{SECOND.netdev} answers ARP"
            checked(save("one_link_strict"), flux, says=[other], never=[answers])
            with sysctls(rail1_eth__arp_ignore=2):
                checked(save("each_link_strict"))
        with sysctls(all__arp_filter=1):
            checked(save("arp_filter"), flux, says=[answers, "arp_filter=0"])
            with a_table_for_each(FIRST, SECOND):
                checked(save("arp_filter_and_tables"))


def test_setup_rails_apart(loaded, save):
    """The third is in the first one's subnet, and in another namespace. IPv6 has no flux."""
    second = replace(SECOND, address="10.8.0.1")
    with switched(FIRST, second, REMOTE):
        with FIRST.alias("fd00::1"), second.alias("fd00::3"):
            checked(save())
        with FIRST.vlan(5, "10.9.0.1") as one, second.vlan(5, "10.9.0.3") as other:
            one.gid_index(), other.gid_index()
            checked(save("but_for_a_vlan"), flaw("arp_flux"), says=["10.9.0.0/24", one.netdev])


def test_setup_a_send_goes_to_the_wrong_rail(loaded, save):
    with switched(FIRST, SECOND, REMOTE), Device(SECOND) as near, Device(REMOTE) as far:
        # The second link is silent, so that the first one's answer is sure to win.
        with sysctls(rail1_eth__arp_ignore=8):
            sender, receiver = far.endpoint(), near.endpoint()
            sender.connect(receiver, **RESENDING)
            sender.post(WRITE)
            wait_count(sender, retrans_pkts=2)
        mac = Path(f"/sys/class/net/{FIRST.netdev}/address").read_text().strip()
        ip(f"neighbour replace {SECOND.address} lladdr {mac} dev remote_eth", namespace="remote")
        receiver.connect(sender)
        stuck = {"kind": "qp_stuck", "detail": "never_answered"}
        save().expect(flaw("arp_flux"), stuck, {"cause": "address", "dev": FIRST.name})


def test_setup_rp_filter_keeps_a_qp_from_connecting(loaded, save):
    with (
        switched(FIRST, SECOND, REMOTE),
        sysctls(**STRICT_ARP, all__rp_filter=1),
        Device(REMOTE) as far,
        Device(FIRST) as other,
    ):
        stuck, _ = other.pair()
        stuck.post()
        wait_count(stuck, rnr_naks_rcvd=2)
        save("and_a_missing_receive").expect({"kind": "qp_stuck", "cause": "rnr"})
        stuck.peer.post_recv()
        with pytest.raises(PyverbsRDMAError):
            far.endpoint().connect(address=SECOND.address)
        refused = {"kind": "verb_refused", "detail": "unreachable"}
        save().expect(flaw("arp_flux"), refused, says=["rp_filter=2"])


def test_setup_a_link_is_down(loaded, save):
    link = links.add()
    ip(f"link set {link.wire} down")
    setups.wait_active(link, False)
    checked(save("without_a_carrier"), flaw("port_down"), says=["no carrier"])
    ip(f"link set {link.netdev} down")
    client = CmId()
    try:
        client.resolve_addr(link.silent_address)
        client.expect("addr_error")
    except OSError:
        pass
    client.destroy()
    saved = checked(save(), flaw("port_down", dev=link.name), says=["ip link set rxe0_eth up"])
    no_route = {"kind": "cm_failed", "detail": "no_route"}
    saved.expect(flaw("port_down"), {"kind": "device"}, {"kind": "gsi_failed"}, no_route)


def test_setup_a_spare_port(loaded, save):
    links.add()
    ip("link add spare_eth type veth peer name spare_w")
    run("rdma", "link", "add", "spare", "type", "rxe", "netdev", "spare_eth")
    checked(save(), says=["most likely a spare"])
    ip("address add 10.9.0.1/24 dev spare_eth")
    checked(save("with_an_address"), flaw("port_down", dev="spare"))
    run("rdma", "link", "delete", "spare")
    ip("link delete spare_eth")


@pytest.mark.parametrize("add", [links.add, links.add_siw], ids=["roce", "iwarp"])
def test_setup_only_a_link_local_address(loaded, save, add):
    link = add()
    checked(save("before"))
    slot = add is links.add and link.gid_index()
    ip(link.address_command("delete"))
    wait_until(lambda: not slot or not link.has_gid(slot))
    checked(save(), flaw("no_gid", dev=link.name), says=["ip address add"])
    with link.vlan(7, "fd00::7") as tagged:
        wait_until(lambda: not slot or tagged.gid_index())
        checked(save("but_on_a_vlan"))


def test_setup_a_bond(loaded, save):
    """Only the link that is in use has the bond's GIDs."""
    second = replace(SECOND, address="10.8.0.1")
    with switched(FIRST, second):
        ip("link add bond type bond mode active-backup")
        for link in FIRST, second:
            down, up = (f"link set {link.netdev} {it}" for it in ("down", "master bond"))
            ip(link.address_command("delete"), down, up)
        ip("address add 10.7.0.1/24 dev bond", "link set bond up")
        setups.wait_active(FIRST)
        checked(save())
        ip("link delete bond")


def test_setup_a_process_in_another_namespace(loaded, save):
    def steps(link):
        yield from setups.unshared()
        with Device(link):
            own = Device((yield))
            yield
        yield own.link

    link = links.add()
    with Job(steps(link)) as job:
        job.step(), job.step()
        elsewhere = flaw("no_gid", dev=link.name, detail="other_namespace")
        checked(checked(save()), elsewhere, pid=job.pid, says=[f"netns {job.pid}"])
        job.step(setups.give_device(job.pid, "own", "10.9.0.1"))
        checked(checked(save("with_its_own_device")), elsewhere, pid=job.pid, never=["of own"])
        job.step()
        checked(save("that_uses_only_its_own"), pid=job.pid)
    wait_until(lambda: not Path("/sys/class/infiniband/own").exists())


def test_setup_mtus(loaded, case):
    third = replace(REMOTE, name="third", netdev="third_eth", address="10.7.0.9", namespace="third")
    with switched(FIRST, REMOTE, third):
        ip(f"link set {FIRST.netdev} mtu 9000")
        ip(f"link set {FIRST.wire} mtu 9000", namespace="switch")
        saved = case().hosts(FIRST, REMOTE, third)
        odd = flaw("mtu", host="host_rail0", dev=FIRST.name)
        checked(saved, odd, says=["ip link set rail0_eth mtu 1500", "has an MTU of 9000"])
        odd = flaw("mtu", host="host_remote")
        mend = "ip netns exec remote ip link set remote_eth mtu 9000"
        checked(saved, odd, files=["rail0.tar.gz", "remote.tar.gz"], says=[mend])
        checked(saved, files=["remote.tar.gz", "third.tar.gz"])
        with Device(FIRST) as near, Device(REMOTE) as far:
            sender, _ = connect(near.endpoint(), far.endpoint(), mtu=5, **RESENDING)
            sender.transfer(WRITE, length=64)
            sender.post(WRITE, length=4096)
            wait_count(sender, retrans_pkts=2)
            case("and_a_large_write").hosts(FIRST, REMOTE).expect(odd, {"kind": "qp_stuck"})


def test_setup_memlock(link, save):
    small = {"memlock": 64 << 10}
    kinds = {
        "plain": small | {"uid": 65534},
        "contained": small | {"namespaces": os.CLONE_NEWUSER},
        "capable": small,
        "ample": {"memlock": 64 << 20, "uid": 65534},
        "unlimited": {"memlock": resource.RLIM_INFINITY, "uid": 65534},
    }
    jobs = {name: Job(setups.limited(link, **limits), name) for name, limits in kinds.items()}
    try:
        for job in jobs.values():
            job.step()
        saved = checked(save(), flaw("memlock", count=2))
    finally:
        for job in jobs.values():
            job.kill()
    for name, job in jobs.items():
        is_short = name in ("plain", "contained")
        checked(saved, *[flaw("memlock", pid=job.pid)] * is_short, pid=job.pid)


def test_setup_the_limit_of_an_ancestor(link, save, tmp_path):
    with setups.cgroups(tmp_path / "cgroup", "slice", "job") as (parent, group):
        (parent / "rdma.max").write_text(f"{link.name} hca_object=100")
        with Job(setups.limited(link, cgroup=group)) as job:
            job.step(), job.step([(Device.other_pd, 88)])
            checked(save("89_of_100"))
            job.step([(Device.other_pd, 1)])
            says = ["uses 90 of its hca_object=100", "slice/rdma.max"]
            checked(save("90_of_100"), flaw("rdma_cgroup", pid=job.pid), says=says)


def test_setup_many_mappings(link, save):
    with Job(setups.limited(link)) as job:
        job.step()
        mappings = Path(f"/proc/{job.pid}/maps")
        job.step([(Device.cq, 1900 - mappings.read_text().count("\n"))])
        checked(save("by_default"))
        with sysctls(max_map_count=2000):
            checked(save(), flaw("max_map_count", pid=job.pid), says=["of 2000"])


def test_the_address_of_the_receiver(scene, save):
    sender, receiver = scene.wired_pair(srq=False)
    sender.transfer(WRITE)
    slot, far = receiver.device.gid_index, scene.far
    ip(far.address_command("delete"), namespace=far.namespace)
    wait_until(lambda: not far.has_gid(slot))
    sender.adjust(**RESENDING)
    sender.post(WRITE)
    wait_count(sender, retrans_pkts=2)
    stuck = {"kind": "qp_stuck", "qpn": sender.qpn}
    save("is_removed").expect(stuck, says=[f"{far.address} was removed", "add it again"])
    ip(far.address_command("add"), namespace=far.namespace)
    far.gid_index()
    save("is_added_again").expect(stuck, says=["added since", "connect anew"])


@pytest.mark.parametrize("route", ["hoplimit 1", "hoplimit 2"])
def test_setup_a_router(loaded, save, route):
    """With enough hops, the router is told to drop the packets, so that the failure is the same."""
    remote = replace(REMOTE, address="10.8.0.2")
    with switched(FIRST, remote), Device(FIRST) as near, Device(remote) as far:
        ip(*(f"address add 10.{n}.0.254/24 dev bridge" for n in (7, 8)), namespace="switch")
        run("ip", "netns", "exec", "switch", "sysctl", "net.ipv4.ip_forward=1")
        ip(f"route add 10.8.0.0/24 via 10.7.0.254 {route}")
        ip("route add default via 10.8.0.254", namespace=remote.namespace)
        sender, receiver = near.endpoint(), far.endpoint()
        sender.connect(receiver, timeout=14, retry_cnt=1), receiver.connect(sender)
        if route == "hoplimit 2":
            sender.adjust(timeout=0)
            sender.transfer(WRITE)
            sender.adjust(timeout=14)
            ip("route add blackhole 10.8.0.2", namespace="switch")
        sender.post(WRITE)
        wait_failed(sender)
        flaws = [flaw("hop_limit", dev=FIRST.name)] * (route == "hoplimit 1")
        save().expect(*flaws, {"kind": "qp_failed", "cause": "retry_exceeded"})
