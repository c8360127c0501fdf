# SPDX-License-Identifier: GPL-2.0
"""Which devices the generic driver takes, and what it knows of older objects."""

import os
import time
from pathlib import Path

from pyverbs import enums as e
from pyverbs.qp import QPAttr

from generic.siw.common import ANY_QP, CM_ACCESS, NAME, NEW_QP, add_link, to_init
from harness import links, module, rdma
from harness.shell import AS_NOBODY, attempt, run
from harness.verbs import BUFFER_SIZE, pinned_bytes
from harness.wait import most_ms_since


def lines_about(kernel_log, name):
    start = f"rdma_dfx: {name}: "
    return [line.removeprefix(start) for line in kernel_log.messages() if line.startswith(start)]


def parameter():
    return int(Path("/sys/module/rdma_dfx/parameters/generic").read_text())


def dumps(*caller):
    script = "".join(f"res show {kind}\n" for kind in [*rdma.ID, "cm_id"])
    return run(*caller, "rdma", "-dd", "-b", "-", stdin=script)


def test_objects_older_than_the_module(bare, open_device):
    start = pinned_bytes()
    device = open_device(add_link())
    old = to_init(device.endpoint(srq=device.srq()), CM_ACCESS)
    stopped = device.endpoint(mr=old.mr)
    stopped.move_to(e.IBV_QPS_ERR)
    pinned, stock = pinned_bytes() - start, dumps(*AS_NOBODY)
    loading = time.monotonic()
    module.load()

    # An administrator goes first, in case a verdict outlives its request.
    assert "drv_" in dumps()
    assert dumps(*AS_NOBODY) == stock

    (context,) = device.resources("ctx")
    ctxn = context.entry["ctxn"]
    qp = old.attributes()
    assert set(qp) == ANY_QP | {"srq_id"}
    assert qp.pick("ctxn", "srq_en", "err_cause") == (ctxn, 1, "none")
    assert qp["watched_ms"] <= most_ms_since(loading)
    qp = stopped.attributes()
    assert (set(qp), qp["err_cause"]) == (ANY_QP, "unknown")
    assert device.resources("mr") == [{"ctxn": ctxn, "iova": old.mr.buf, "len": BUFFER_SIZE}]
    # siw cannot page on demand, so even an MR that nobody saw being made is known to be pinned.
    assert context == {"qps": 2, "mr_bytes": BUFFER_SIZE, "pinned_bytes": pinned}

    old.qp.modify(QPAttr(), e.IBV_QP_ACCESS_FLAGS)
    qp = old.attributes()
    assert (set(qp), qp["access"]) == (ANY_QP | {"srq_id", "access"}, QPAttr().qp_access_flags)

    young = device.endpoint()
    assert set(young.attributes()) == NEW_QP
    module.unload()
    assert "drv_" not in dumps()


def test_by_default_only_other_drivers_devices_are_generic(bare, open_device, kernel_log):
    add_link()
    links.add("rxe0", "198.18.0.1")
    module.load()
    younger = links.add_siw("siw1", links.SECOND_ADDRESS)
    links.add("rxe1", "198.18.1.1")
    assert parameter() == 1

    expected = {
        NAME: "attached as a generic device",
        "siw1": "attached as a generic device",
        "rxe0": "attached without counters",
        "rxe1": "attached with counters",
    }
    for name, beginning in expected.items():
        (line,) = lines_about(kernel_log, name)
        assert line.startswith(beginning)

    assert set(open_device(younger).endpoint().attributes()) == NEW_QP
    assert not rdma.counter_folder("siw1").exists()
    assert attempt("rdma", "-r", "res", "show", "mr", "dev", "siw1").returncode
    # That leaves a generic device that is younger than the module, which must not pin it.
    links.existing["rxe1"].delete()
    module.unload()


def test_generic_0_leaves_them_alone(bare, open_device, kernel_log):
    module.load(generic=0)
    other, own = add_link(), links.add("rxe1", links.SECOND_ADDRESS)
    assert parameter() == 0
    assert lines_about(kernel_log, NAME) == ["left alone: generic=0"]
    assert open_device(other).endpoint().attributes() == {}
    assert "sq_pi" in open_device(own).endpoint().attributes()


def test_generic_2_takes_rxe_too(bare, open_device, kernel_log):
    device = open_device(links.add())
    old = device.mr()
    stock_counters = list(rdma.counters("rxe0"))
    module.load(generic=2)
    younger = links.add("rxe1", links.SECOND_ADDRESS)
    assert parameter() == 2

    for name in "rxe0", "rxe1":
        (line,) = lines_about(kernel_log, name)
        assert line.startswith("attached as a generic device")
    assert set(open_device(younger).endpoint().attributes()) == NEW_QP
    assert list(rdma.counters("rxe1")) == stock_counters

    # rxe can page on demand, so nothing tells whether the older MR is pinned.
    start = pinned_bytes()
    device.mr()
    assert device.resources("ctx") == [{"qps": 0, "mr_bytes": 2 * BUFFER_SIZE}]
    assert "pinned_bytes" not in device.resources("pd")[0]
    pinned = pinned_bytes() - start
    old.close()
    assert [device.resources(kind)[0]["pinned_bytes"] for kind in ("pd", "ctx")] == [pinned] * 2
    module.unload()


def test_generic_3_is_refused(bare, kernel_log):
    refused = attempt("insmod", os.environ["KO"], "generic=3")
    assert "Invalid parameters" in refused.stderr
    assert not module.is_loaded()
    assert "rdma_dfx: not loading: generic must be 0, 1 or 2" in kernel_log.messages()
