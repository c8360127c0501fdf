# SPDX-License-Identifier: GPL-2.0
"""Each allocation of ours fails in turn. What leaks shows in test_leaks.py."""

import contextlib
import functools
import itertools
import json
import os
import re
from pathlib import Path

import pytest

from harness import links, module, rdma, trace
from harness.shell import attempt, run

FAILSLAB = Path("/sys/kernel/debug/failslab")
# Every allocation that Rust makes goes through this, but for a QP's watch, and hardly any of C's.
RUST = "krealloc_node_align_noprof"
STATS_TABLE = "rdma_alloc_hw_stats_struct"
# kmemleak's record of an allocation is another one, beneath it.
KMEMLEAK = "__alloc_object"


@functools.cache
def text_symbols():
    """Addresses and names, in order. ib_core stays loaded, so none that matters moves."""
    return run("sh", "-c", "grep ' [Tt] ' /proc/kallsyms | LC_ALL=C sort")


def set_failslab(settings):
    for name, value in settings.items():
        (FAILSLAB / name).write_text(str(value))


@functools.cache
def span(function):
    found = re.search(rf"^(\w+) . {function}\b.*\n(\w+)", text_symbols(), re.MULTILINE)
    return [f"0x{address}" for address in found.groups()]


def aim_beneath(function):
    set_failslab({"ignore-gfp-wait": "N", "verbose": 0})
    for rule, name in ("require", function), ("reject", KMEMLEAK):
        start, end = span(name)
        set_failslab({f"{rule}-start": start, f"{rule}-end": end})


def each_failure(function):
    """Yields 1, 2, 3... until there was no such allocation beneath the function."""
    aim_beneath(function)
    for nth in itertools.count(1):
        set_failslab({"times": 1})
        yield nth
        if not has_failed():
            assert nth > 1, f"nothing was allocated beneath {function}"
            return


def has_failed():
    return int((FAILSLAB / "times").read_text()) == 0


def failing_command(nth, *command):
    return attempt("sh", "-c", f'echo {nth} >/proc/self/fail-nth && exec "$@"', "-", *command)


@contextlib.contextmanager
def failing_here(nth):
    switch = Path("/proc/thread-self/fail-nth")
    switch.write_text(str(nth))
    try:
        yield
    finally:
        switch.write_text("0")


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("function", "limit"), [(RUST, None), ("ftrace_set_filter_ips", 2)])
def test_loading(bare, open_device, kernel_log, function, limit):
    """The module is refused, or the device is left alone, or an object goes unwatched."""
    sender, _ = open_device(links.add()).pair()
    for nth in itertools.islice(each_failure(function), limit):
        seen = len(kernel_log.messages())
        loading = failing_command(nth, "insmod", os.environ["KO"])
        sender.transfer()
        if loading.returncode == 0:
            left_alone = any("rxe0: left alone" in line for line in kernel_log.messages()[seen:])
            assert left_alone == ("sq_pi" not in sender.attributes())
            module.unload()
        else:
            assert "Cannot allocate memory" in loading.stderr
        assert not module.is_loaded()
        assert not trace.hooked_functions("ib_core") | trace.hooked_functions("rdma_rxe")


@pytest.mark.parametrize("function", [RUST, "__devm_add_action", STATS_TABLE])
def test_adding_a_link(bare, function):
    """The device comes without our counters, unless the core's own table is what is missing."""
    link = links.add()
    module.load()
    pins = Path("/sys/module/rdma_dfx/refcnt")
    add = ("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", link.wire)
    for nth in each_failure(function):
        if failing_command(nth, *add).returncode == 0:
            assert "sq_pi" in rdma.resource("qp", "rxe1")
            counted = (rdma.counter_folder("rxe1") / "qps_created").exists()
            assert int(pins.read_text()) == counted
            run("rdma", "link", "delete", "rxe1")
        else:
            assert function == STATS_TABLE
        assert int(pins.read_text()) == 0


def test_creating_objects(device):
    """The verb succeeds, and what would have needed the memory is absent."""

    def counted_cq_kib():
        return device.resources("ctx")[0]["cq_buf_sz"]

    for nth in each_failure(RUST):
        before = counted_cq_kib()
        with failing_here(nth):
            endpoint = device.endpoint()
        cqs = device.resources("cq")[-2:]
        watched = ["overflows" in cq for cq in cqs]
        watched.append(counted_cq_kib() - before == sum(cq["cq_buf_sz"] for cq in cqs))
        assert watched.count(False) == has_failed()
        endpoint.connect(endpoint).transfer()
        assert endpoint.attributes()["tx_pkts"] == 2  # The send, and its ACK.


@contextlib.contextmanager
def without_watches():
    """Every allocation from the module's own caches fails."""
    (switch,) = Path("/sys/kernel/slab").glob("rdma_dfx_*/failslab")
    switch.write_text("1")
    aim_beneath(RUST)
    anywhere = {"require-start": 0, "require-end": 2**64 - 1}
    set_failslab({**anywhere, "cache-filter": "Y", "times": -1, "probability": 100})
    try:
        yield
    finally:
        set_failslab({"probability": 0, "cache-filter": "N"})
        switch.write_text("0")


def test_a_qp_that_gets_its_watch_late(device):
    with without_watches():
        endpoint = device.endpoint()
        assert "tx_pkts" not in endpoint.attributes()
    endpoint.connect(endpoint).transfer()
    assert endpoint.attributes()["tx_pkts"] == 2  # The send, and its ACK.


def test_a_qp_that_never_gets_a_watch(device):
    with without_watches():
        sender, _ = device.pair()
        sender.transfer()
        shown = sender.attributes()
    assert shown["sq_pi"] == 1
    assert not {"tx_pkts", "sq_wait", "err_cause", "watched_ms"} & set(shown)


@pytest.mark.parametrize("function", [RUST, STATS_TABLE])
def test_binding_a_qp(device, function):
    port = ("link", "rxe0/1")
    sender, _ = device.pair()
    for nth in each_failure(function):
        binding = failing_command(nth, "rdma", "stat", "qp", "bind", *port, "lqpn", sender.qpn)
        assert (binding.returncode != 0) == has_failed()
        assert len(rdma.query("stat", "qp", "show", *port)) == (not has_failed())
        sender.transfer()


@pytest.mark.parametrize("kind", ["pd", "ctx"])
def test_taking_totals(device, kind):
    device.pair()
    for nth in each_failure(RUST):
        dump = failing_command(nth, "rdma", "-j", "-dd", "res", "show", kind)
        entries = json.loads(dump.stdout)
        assert sum("drv_qps" not in entry for entry in entries) == has_failed()
        (ours,) = [entry for entry in entries if entry.get("pid") == os.getpid()]
        assert ours.get("drv_qps") in (2, None)
