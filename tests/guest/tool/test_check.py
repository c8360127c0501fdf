# SPDX-License-Identifier: GPL-2.0
"""rdma-dfx check on a live machine, with no module. tests/host/why has its rules' cases."""

import pytest

from harness import setups, tool
from harness.job import Job
from harness.links import ip
from harness.setups import FIRST, SECOND, command_in, switched, sysctls
from harness.shell import AS_NOBODY, attempt, run


def causes(*arguments, **options):
    return [(it["cause"], it["dev"]) for it in tool.check(*arguments, **options)]


@pytest.fixture(scope="module")
def rails(new_machine):
    run("modprobe", "rdma_rxe")
    # IPv6 would send packets of its own.
    run("sysctl", "net.ipv6.conf.default.disable_ipv6=1")
    with switched(FIRST, SECOND), sysctls(all__arp_ignore=0, all__arp_announce=0):
        yield
    run("sysctl", "net.ipv6.conf.default.disable_ipv6=0")


def test_it_sends_nothing_and_its_commands_mend_the_setup(rails):
    def state():
        counts = (f"/sys/class/net/{it.netdev}/statistics/tx_packets" for it in (FIRST, SECOND))
        return run("cat", *counts, "/proc/net/arp", "/proc/self/mountinfo")

    with sysctls(all__rp_filter=1):
        before = state()
        (flux,) = tool.check()
        assert state() == before
        assert (flux["kind"], flux["cause"]) == ("setup", "arp_flux")
        run("sh", "-c", command_in(flux["advice"]))
        assert tool.check() == []
    ip(f"link set {SECOND.netdev} down")
    setups.wait_active(SECOND, False)
    (down,) = tool.check()
    assert (down["cause"], down["dev"]) == ("port_down", SECOND.name)
    run("sh", "-c", command_in(down["advice"]))
    setups.wait_active(SECOND)
    assert run("rdma-dfx", "check").startswith("No problem found in the set-up of 2 RDMA ports")


def test_it_looks_from_a_process_or_from_where_it_runs(rails):
    unusable = [("no_gid", FIRST.name), ("no_gid", SECOND.name)]
    with sysctls(all__arp_ignore=1), Job(setups.unshared()) as job:
        job.step()
        assert causes("--pid", job.pid) == causes(prefix=["unshare", "--net"]) == unusable
        assert set(causes(prefix=["unshare", "--net", "-r"])) >= set(unusable)
        small = ["prlimit", "--memlock=65536"]
        assert causes(prefix=small) == []
        assert causes(prefix=[*small, *AS_NOBODY]) == [("memlock", None)]
        hidden = attempt(*AS_NOBODY, "rdma-dfx", "check", "--pid", job.pid)
        assert hidden.stdout.startswith("Nothing found in what could be seen"), hidden
    tool.assert_refused(attempt("rdma-dfx", "check", "--pid", job.pid), job.pid)
