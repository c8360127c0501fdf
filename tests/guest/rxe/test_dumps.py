# SPDX-License-Identifier: GPL-2.0
"""The module's own walk through a dump gives what the core's would, whatever happens meanwhile."""

import contextlib
import os

import pytest
from pyverbs import enums as e
from pyverbs.pd import PD

from harness import links, module, netlink, rdma
from harness.cm import PORT, CmId
from harness.job import Job
from harness.netlink import Dump, has_ours, index_of, is_ours
from harness.shell import attempt, run
from harness.trace import TRACEFS

COUNT = 120
MAKE = {
    "qp": lambda device, mr, cq: device.endpoint(mr=mr, send_cq=cq, recv_cq=cq).qp,
    "mr": lambda device, mr, _: device.mr(8, address=mr.buf),
    "cq": lambda device, *_: device.cq(1),
    "srq": lambda device, *_: device.srq(1),
    "pd": lambda device, *_: device.keep(PD(device.context)),
}


def make(device, kind):
    mr, cq = device.mr(), device.cq()
    return [MAKE[kind](device, mr, cq) for _ in range(COUNT)]


def listed(kind):
    """The ids by the core's own walk, which serves a dump without details."""
    return [it[rdma.ID[kind]] for it in rdma.query("res", "show", *rdma.selector(kind, "rxe0"))]


def whole(kind, port=None):
    with Dump(index_of("rxe0"), kind, port) as dump:
        return dump.rest(), dump.frames


def listening(link):
    CmId().listen(link.address, PORT)
    yield


def test_all_but_our_nest_is_the_cores_bytes(bare, open_device):
    link = links.add()
    device = open_device(link)
    for kind in MAKE:
        make(device, kind)
    device.endpoint().connect(until=e.IBV_QPS_INIT)
    requests = [(kind, None) for kind in netlink.COMMANDS] + [("qp", 1)]
    with Job(listening(link)) as listener:
        listener.step()
        stock = [whole(*request) for request in requests]
        module.load()
        ours = [whole(*request) for request in requests]

    for request, (theirs, frames), (entries, our_frames) in zip(requests, stock, ours, strict=True):
        assert theirs, request
        assert [[it for it in entry if not is_ours(it)] for entry in entries] == theirs, request
        assert our_frames == frames
        assert request[0] == "cm_id" or has_ours(entries[-1])


@pytest.mark.parametrize("kind", MAKE)
def test_objects_that_go_during_a_dump_hide_no_others(device, kind):
    made = make(device, kind)
    with Dump(index_of("rxe0"), kind) as dump:
        entries = dump.message()
        for gone in made[::2]:
            gone.close()
        entries += dump.rest()

    shown, survivors = dump.ids(entries), listed(kind)
    assert len(survivors) >= COUNT // 2
    assert len(shown) == len(set(shown))
    assert set(survivors) <= set(shown)
    assert all(has_ours(entry) for entry in entries)


@pytest.mark.parametrize("steps", ["unload", "unload load", "unload read load"])
def test_a_paused_dump_outlasts_the_module(bare, open_device, steps):
    make(open_device(links.add()), "qp")
    module.load()
    with Dump(index_of("rxe0"), "qp") as dump:
        entries = dump.message() + dump.message()
        assert has_ours(entries[-1])
        for step in steps.split():
            if step == "read":
                entries += dump.message()
            else:
                getattr(module, step)()
        entries += dump.rest()
    assert dump.ids(entries) == listed("qp")
    assert has_ours(entries[-1]) == steps.endswith(" load")


def test_a_paused_dump_does_not_hold_its_device(bare):
    link = links.add()
    module.load()
    with Dump(index_of("rxe0"), "qp") as dump:
        link.delete()
        dump.message()
        with pytest.raises(OSError, match="Invalid argument"):
            dump.rest()


@pytest.mark.parametrize(("further", "port"), [(1000, None), (0, 0), (0, 2)])
def test_a_wrong_device_or_port_is_refused(link, further, port):
    index = index_of("rxe0") + further
    with Dump(index, "qp", port) as dump, pytest.raises(OSError, match="Invalid argument"):
        dump.rest()


def test_a_live_patch_that_came_first_costs_only_the_totals(bare, open_device, kernel_log):
    device = open_device(links.add())
    sender, _ = device.pair()
    run("insmod", os.environ["PATCH_KO"])
    try:
        module.load()
        assert any("no PD or ctx attributes" in line for line in kernel_log.messages())
        assert "sq_pi" in sender.attributes()
        assert all(has_ours(entry) for entry in whole("mr")[0])
        assert not any(has_ours(entry) for entry in whole("pd")[0])
    finally:
        run("rmmod", "patch_model")


def test_a_live_patch_that_comes_later_is_refused(device):
    assert "busy" in attempt("insmod", os.environ["PATCH_KO"]).stderr
    assert all(has_ours(entry) for entry in whole("pd")[0])


@contextlib.contextmanager
def counting_returns(*functions):
    """Yields a function that tells how often each of the core's functions has returned."""
    probes, switch = TRACEFS / "kprobe_events", TRACEFS / "events/dumps/enable"

    def counts():
        rows = map(str.split, (TRACEFS / "kprobe_profile").read_text().splitlines())
        return [int(hits) for _, hits, _ in rows]

    probes.write_text("".join(f"r:dumps/{name} ib_core:{name}\n" for name in functions))
    switch.write_text("1")
    try:
        yield counts
    finally:
        switch.write_text("0")
        probes.write_text("")


def test_each_entry_is_filled_once_under_other_probes(device):
    """A kretprobe changes the return address, and must not confuse the module's stand-ins."""
    make(device, "qp")
    qps, pds = len(listed("qp")), len(listed("pd"))
    with counting_returns("fill_res_qp_entry", "fill_res_pd_entry") as counts:
        assert len(whole("qp")[0]) == qps
        assert all(has_ours(entry) for entry in whole("pd")[0])
        qp_fills, pd_fills = counts()
    # The kernel's own QP has a shorter entry, which misleads the guess at the next one's room.
    assert qps <= qp_fills <= qps + 1
    assert pd_fills == 2 * pds
