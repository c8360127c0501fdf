# SPDX-License-Identifier: GPL-2.0
"""The module and a generic device coming and going, under iWARP traffic and dumps."""

import random
import subprocess
from pathlib import Path

from pyverbs import enums as e

from harness import links, module, programs, rdma, trace
from harness.cm import CmId
from harness.shell import attempt, run
from harness.storms import refuse
from harness.verbs import BUFFER_SIZE, READ, SEND, WRITE, Device
from harness.wait import DEADLINE, wait_until
from safety.racing import Race, scaled

DUMPS = "\n".join(f"res show {kind}" for kind in [*rdma.ID, "cm_id"] * 3)


def dumps():
    """They may fail, as the device comes and goes."""
    seen = False
    try:
        while True:
            done = attempt("rdma", "-dd", "-f", "-b", "-", stdin=DUMPS)
            assert done.returncode >= 0, f"rdma was killed: {done.stderr}"
            seen |= "drv_" in done.stdout
            yield
    finally:
        assert seen, "no dump ever met the module"


def exchange(near, far):
    """Every byte arrives. A write completes before it lands, and the send after it shows that."""
    for opcode, source, sink in (WRITE, near, far), (READ, far, near):
        payload = random.randbytes(random.randint(8, BUFFER_SIZE))
        source.mr.write(payload, len(payload))
        near.transfer(opcode, 4, len(payload))
        near.transfer(SEND)
        assert sink.mr.read(len(payload), 0) == payload


def traffic(link):
    """One connection lasts, and others are made and ended in some way beside it."""
    listener = CmId().listen(link.address)
    with Device(link) as steady:
        ends = steady.endpoint(), steady.endpoint()
        listener.join(link.address, *ends)
        while True:
            exchange(*ends)
            with Device(link) as device:
                device.endpoint(srq=device.srq())
                near, far = device.endpoint(), device.endpoint()
                cm_ids = listener.join(link.address, near, far)
                exchange(near, far)
                refuse(device)
                match random.choice(["disconnect", "stop", "violation"]):
                    case "disconnect":
                        cm_ids[0].disconnect()
                    case "stop":
                        near.move_to(e.IBV_QPS_ERR)
                    case "violation":
                        near.post(WRITE, va=far.mr.buf + BUFFER_SIZE)
                for _ in cm_ids:
                    listener.expect("disconnected")
                for cm_id in cm_ids:
                    cm_id.destroy()
            yield


def test_load_and_unload_under_traffic_dumps_and_tracing(bare):
    link = links.add_siw()
    with Race(traffic(link), dumps()) as race:
        for _ in range(scaled(2)):
            module.load()
            with trace.tracing("*") as events:
                race.advance(3)
                assert trace.select(events(), "dfx_qp_create", dev=link.name)
            module.unload()
        race.advance()
        assert "drv_" not in run("rdma", "-dd", "res", "show", "qp")
    assert not trace.hooked_functions("ib_core") | trace.hooked_functions("rdma_cm")


def packets():
    return int(Path("/sys/class/net/lo/statistics/rx_packets").read_text())


def remove_under_traffic(link):
    rping = ["rping", "-V", "-a", link.address, "-C", 1_000_000]
    before = packets()
    with programs.running(link, [*rping, "-s"], [*rping, "-c"]):
        wait_until(lambda: packets() > before + 100)
        assert [qp["err_cause"] for qp in rdma.resources("qp", link.name)] == ["none"] * 2
        removal = subprocess.Popen(["rdma", "link", "delete", link.name])
        # The device leaves the list at once, and its removal then waits for its users to go.
        wait_until(lambda: link.name not in attempt("rdma", "dev", "show").stdout)
    assert removal.wait(DEADLINE) == 0
    del links.existing[link.name]
    links.ip(f"link delete {link.netdev}")


def test_devices_are_removed_under_traffic_and_dumps(bare):
    older = links.add_siw()
    module.load()
    with Race(dumps()):
        remove_under_traffic(older)
        for _ in range(scaled(1)):
            remove_under_traffic(links.add_siw())
    module.unload()
