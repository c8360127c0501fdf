# SPDX-License-Identifier: GPL-2.0
"""Binding and unbinding, which the core does not serialise, against each other and destroy."""

import subprocess

from harness import rdma
from harness.shell import attempt, run
from harness.verbs import UNUSED_QPN, Device
from safety.racing import Race, scaled
from safety.workloads import BATCH, batch

PORT = "link rxe0/1"


def many_qps(device, count):
    cq, mr = device.cq(), device.mr()
    return [device.endpoint(send_cq=cq, recv_cq=cq, mr=mr).qpn for _ in range(count)]


def binds(qpns):
    return [f"stat qp bind {PORT} lqpn {qpn}" for qpn in qpns]


def unbinds():
    (sets,) = batch([f"stat qp show {PORT}"])
    return [f"stat qp unbind {PORT} cntn {s['cntn']} lqpn {qpn}" for s in sets for qpn in s["lqpn"]]


def failures_when_run_at_once(commands, copies=3):
    tools = [
        subprocess.Popen(["rdma", *BATCH], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(copies)
    ]
    for tool in tools:
        # Its complaint shows that it has started.
        print(*binds([UNUSED_QPN]), file=tool.stdin, flush=True)
        assert any("Command failed" in line for line in tool.stderr)
    for tool in tools:
        print("\n".join(commands), file=tool.stdin, flush=True)
    return sum(tool.communicate()[1].count("Command failed") for tool in tools)


def test_of_simultaneous_binds_or_unbinds_one_succeeds(device):
    qpns = many_qps(device, 100)
    for _ in range(scaled(3)):
        assert failures_when_run_at_once(binds(qpns)) == 2 * len(qpns)
        assert failures_when_run_at_once(unbinds()) == 2 * len(qpns)
        assert unbinds() == []


def short_lived_qps(link):
    while True:
        with Device(link) as device:
            many_qps(device, 10)
            device.pair()[0].transfer()
        yield


def binding(link):
    """Takes in the QPs that are about to be made too, since rxe numbers them in order."""
    while True:
        newest = max(qp["lqpn"] for qp in rdma.query("res", "show", "qp", "link", link.name))
        attempt("rdma", *BATCH, stdin="\n".join(binds(range(newest, newest + 40)) * 3))
        yield


def unbinding():
    while True:
        attempt("rdma", *BATCH, stdin="\n".join(unbinds()))
        yield


def test_bind_and_unbind_against_destroy(link):
    with Race(short_lived_qps(link), binding(link), unbinding()) as race:
        race.advance(scaled(4))
    assert batch([f"stat qp show {PORT}"]) == [[]]


def test_auto_mode_against_destroy(link):
    run("rdma", "stat", "qp", "set", *PORT.split(), "auto", "type", "on")
    try:
        with Race(short_lived_qps(link), short_lived_qps(link), unbinding()) as race:
            race.advance(scaled(4))
        assert batch([f"stat qp show {PORT}"]) == [[]]
    finally:
        run("rdma", "stat", "qp", "set", *PORT.split(), "auto", "off")
