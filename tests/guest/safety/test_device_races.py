# SPDX-License-Identifier: GPL-2.0
"""The module, devices, the driver and other tracers coming and going."""

import contextlib
from pathlib import Path

import pytest

from harness import links, module, netlink, rdma, trace
from harness.shell import attempt, run
from harness.verbs import Device
from harness.wait import wait_until
from safety import workloads
from safety.racing import Race, scaled

PROBED = ["rxe_icrc_generate", "rxe_resp_queue_pkt", "rxe_cq_post", "fill_res_qp_entry"]


def pins():
    return int(Path("/sys/module/rdma_dfx/refcnt").read_text())


def check_that_packets_are_counted(link):
    with Device(link) as device:
        sender, receiver = device.pair()
        sender.transfer(count=3)
        assert sender.attributes()["tx_pkts"] == receiver.attributes()["rx_pkts"] == 3


def test_load_and_unload_under_traffic_dumps_and_tracing(bare):
    link = links.add()
    racers = workloads.traffic(link), workloads.lifecycles(link), workloads.overflows(link)
    with Race(*racers, workloads.queries_that_may_fail()) as race:
        for _ in range(scaled(1)):
            module.load()
            with trace.tracing("*") as events:
                wait_until(lambda: trace.select(events(), "dfx_cq_overflow"))
                race.advance(2)
            module.unload()
        race.advance()


def test_links_come_and_go_under_readers(bare):
    module.load()
    with Race(workloads.queries_that_may_fail()) as race:
        for _ in range(scaled(2)):
            link = links.add()
            race.advance(2)
            check_that_packets_are_counted(link)
            assert pins() == 1
            link.delete()
            assert pins() == 0


def test_a_failed_registration_leaves_no_pin(link):
    before = pins()
    refused = attempt("rdma", "link", "add", link.name, "type", "rxe", "netdev", link.wire)
    assert refused.returncode != 0
    assert pins() == before
    check_that_packets_are_counted(link)


def test_reloading_rxe_under_readers(bare):
    module.load()
    link = links.add()
    with Race(workloads.queries_that_may_fail()):
        for _ in range(scaled(1)):
            if Path("/proc/lockdep").exists():
                # With lockdep, the socket of each QP pins rxe.
                run("rdma", "link", "delete", link.name)
            wait_until(lambda: attempt("rmmod", "rdma_rxe").returncode == 0)
            assert pins() == 0
            assert not trace.hooked_functions("rdma_rxe")
            run("rdma", "link", "add", link.name, "type", "rxe", "netdev", link.netdev)
            check_that_packets_are_counted(link)


@contextlib.contextmanager
def namespaces_home_and_away():
    def set_mode(mode):
        # It is refused until the last deleted namespace has been cleaned up.
        wait_until(lambda: attempt("rdma", "system", "set", "netns", mode).returncode == 0)

    set_mode("exclusive")
    run("ip", "netns", "add", "away")
    run("ip", "netns", "attach", "home", 1)
    try:
        yield
    finally:
        links.ip("netns delete home", "netns delete away")
        set_mode("shared")


def test_moves_between_network_namespaces(bare):
    older = links.add("rxe1", links.SECOND_ADDRESS)
    module.load()
    younger = links.add()
    check_that_packets_are_counted(younger)
    rdma_away = ("ip", "netns", "exec", "away", "rdma")
    with namespaces_home_and_away(), Race(workloads.queries_that_may_fail()):
        for link in [older, younger] * scaled(1):
            index = netlink.index_of(link.name)
            run("rdma", "dev", "set", link.name, "netns", "away")
            with netlink.Dump(index, "pd") as dump, pytest.raises(OSError, match="Invalid"):
                dump.rest()
            assert link.name in run(*rdma_away, "stat", "show")
            run(*rdma_away, "dev", "set", link.name, "netns", "home")
            check_that_packets_are_counted(link)
    assert rdma.counters(younger.name)["mrs_registered"] == 2 + 2 * scaled(1)
    assert pins() == 1


@pytest.fixture
def other_tracers(link):
    """function_graph, and a kprobe, on functions that the module probes. Yields their trace."""
    settings = {
        "kprobe_events": ("\n".join(f"p:rivals/on_{name} {name}" for name in PROBED), ""),
        "events/rivals/enable": ("1", "0"),
        "set_ftrace_filter": (" ".join(PROBED), ""),
        "current_tracer": ("function_graph", "nop"),
    }
    with contextlib.ExitStack() as undo:
        for name, (on, off) in settings.items():
            (trace.TRACEFS / name).write_text(on)
            undo.callback((trace.TRACEFS / name).write_text, off)
        (trace.TRACEFS / "tracing_on").write_text("1")
        yield (trace.TRACEFS / "trace").read_text


def test_other_tracers_on_the_same_functions(link, other_tracers):
    check_that_packets_are_counted(link)
    seen = other_tracers()
    for name in PROBED:
        assert f"on_{name}:" in seen
        assert f" {name} [" in seen or f" {name}()" in seen
    with Race(workloads.traffic(link), workloads.dumps(link)) as race:
        race.advance(scaled(1))
