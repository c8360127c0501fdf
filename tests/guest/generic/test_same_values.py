# SPDX-License-Identifier: GPL-2.0
"""The generic driver says nothing that a device's own driver would contradict.

One scenario runs twice on the same device: with the module's defaults, and with generic=2.
"""

import mmap
import os
from dataclasses import dataclass, field

import pytest
from pyverbs import enums as e

from harness import guest, hip08, links, module, rdma
from harness.scene import wait_failed
from harness.shell import AS_NOBODY
from harness.verbs import FULL_ACCESS, TYPES, WRITE, Device, connect, mapping, poll
from safety.workloads import batch

PAGE = mmap.PAGESIZE
LOCAL_WRITE, REMOTE_READ = e.IBV_ACCESS_LOCAL_WRITE, e.IBV_ACCESS_REMOTE_READ
STATES = {"RESET": None, "INIT": e.IBV_QPS_INIT, "RTR": e.IBV_QPS_RTR, "RTS": e.IBV_QPS_RTS}
# hns has no UC, and hip08 gives a process no UD.
TRANSPORTS = {"rxe": ["RC", "UC", "UD"], "hip08": ["RC"], "hip09": ["RC", "UD"]}
# No two are equal and none is a power of two, so that a swap or a rounding shows.
SIZES = {"max_send_wr": 100, "max_recv_wr": 200, "max_send_sge": 3, "max_inline_data": 24}
PATH = {
    "access": e.IBV_ACCESS_REMOTE_WRITE | REMOTE_READ,
    "mtu": e.IBV_MTU_512,
    "timeout": 19,
    "retry_cnt": 6,
    "rnr_retry": 3,
    "min_rnr_timer": 13,
    "max_rd_atomic": 5,
    "max_dest_rd_atomic": 9,
}
LIMITS = {"retry_limit": PATH["retry_cnt"], "rnr_limit": PATH["rnr_retry"]}

CREATED = {"ctxn", "tx_cq_id", "rx_cq_id", "srq_en", "err_cause", "watched_ms"}
CREATED |= {"sq_size", "rq_size", "max_inline", "sq_max_sge"}
ROUTE = {"access", "mtu", "dgid", "sgid", "sgid_idx", "vid"}
RESPONDER = ROUTE | {"max_dest_rd_atomic", "min_rnr_timer"}
REQUESTER = RESPONDER | {"max_rd_atomic", "ack_timeout", *LIMITS}
SETTINGS = {
    "RC": {"INIT": {"access"}, "RTR": RESPONDER, "RTS": REQUESTER},
    "UC": {"INIT": {"access"}, "RTR": ROUTE, "RTS": ROUTE},
    "UD": {},
}
WHEN_FAILED = {"err_ms", "err_order"}
NAMES = {
    "mr": {"ctxn", "iova", "len", "lw_en", "rr_en", "rw_en", "atomic_en", "odp"},
    "pd": {"qps", "mrs", "srqs", "mr_bytes", "pinned_bytes", "pids"},
    "ctx": {"qps", "mr_bytes", "pinned_bytes"},
    "srq": {"ctxn"},
    "cq": set(),
}
TIMES = {"watched_ms", "err_ms"}
# The attributes that hold the core's id of another object, and that object's kind.
REFERENCES = {"ctxn": "ctx", "tx_cq_id": "cq", "rx_cq_id": "cq", "srq_id": "srq"}


@dataclass
class Scenario:
    """What was made. `qps` has each endpoint by its label, with the names that it must show."""

    qps: dict = field(default_factory=dict)
    # The labels of the QPs that traffic has failed.
    failed: list = field(default_factory=list)


def make_qps(device, model, tagged, buffer):
    made = Scenario()

    def qp(label, names, transport="RC", **more):
        endpoint = device.endpoint(TYPES[transport], mr=buffer, **SIZES, **more)
        made.qps[label] = endpoint, names
        return endpoint

    def to_nobody(endpoint, **more):
        return endpoint.connect(address=device.link.silent_address, **PATH, **more)

    for transport in TRANSPORTS[model]:
        for state, until in STATES.items():
            names = CREATED | SETTINGS[transport].get(state, set())
            endpoint = qp(f"{transport} in {state}", names, transport)
            if until:
                to_nobody(endpoint, until=until)

    connected = CREATED | REQUESTER
    device.srq()
    to_nobody(qp("on an SRQ", connected - {"rq_size"} | {"srq_id"}, srq=device.srq()))
    qp("on a VLAN", connected).connect(address=tagged.address, gid_index=tagged.gid_index(), **PATH)
    to_nobody(qp("reset", CREATED)).move_to(e.IBV_QPS_RESET)
    to_nobody(qp("stopped", connected | WHEN_FAILED)).move_to(e.IBV_QPS_ERR)

    # libhns moves a QP to ERR as it polls the error, which could pass for the owner's wish.
    for manner in "polled", "not polled":
        labels = [f"{end}, {manner}" for end in ("requester", "responder")]
        made.failed += labels
        requester, responder = connect(*(qp(label, connected) for label in labels), **PATH)
        requester.post(WRITE, rkey=buffer.rkey ^ 1)
        if manner == "polled":
            assert poll(requester.send_cq) == [e.IBV_WC_REM_ACCESS_ERR]
        wait_failed(requester, responder)
    return made


def make_mrs(device, model, memory):
    """Returns the MR that has moved to another PD, which must be closed first."""

    def mr(offset, length, access):
        return device.mr(length, access, address=memory + offset)

    remote = e.IBV_ACCESS_REMOTE_WRITE, e.IBV_ACCESS_REMOTE_ATOMIC
    for index, access in enumerate(
        [0, LOCAL_WRITE, REMOTE_READ, *(LOCAL_WRITE | r for r in remote)]
    ):
        mr(1000 * index, 3000 + index, access)
    moved = mr(8, 5000, FULL_ACCESS)
    changes = e.IBV_REREG_MR_CHANGE_ACCESS | e.IBV_REREG_MR_CHANGE_PD
    device.reregister(moved, changes, pd=device.other_pd(), access=REMOTE_READ)
    if model == "rxe":
        mr(0, 3 * PAGE, FULL_ACCESS | e.IBV_ACCESS_ON_DEMAND)
    else:
        # rxe cannot give an MR another range.
        elsewhere = {"addr": memory + PAGE + 16, "length": 2 * PAGE}
        mr(0, 100, FULL_ACCESS).rereg(e.IBV_REREG_MR_CHANGE_TRANSLATION, **elsewhere)
    return moved


def dump(*caller):
    """This process's objects by kind, oldest first."""
    commands = [f"res show {kind} pid {os.getpid()}" for kind in rdma.ID]
    found = zip(rdma.ID, batch(commands, "-dd", caller=caller), strict=True)
    return {
        kind: sorted(map(rdma.Resource, entries), key=lambda it: it.entry[rdma.ID[kind]])
        for kind, entries in found
    }


def observe(link, model, tagged, memory):
    """Runs the scenario. Returns it, and the module's attributes by kind and label.

    Every MR lies in `memory`, so both runs have the same addresses.
    """
    # An idle context comes first, so that a wrong ctxn can name another than the right one.
    with Device(link), Device(link) as device:
        made = make_qps(device, model, tagged, device.mr(PAGE, address=memory))
        moved = make_mrs(device, model, memory)
        found, stock = dump(), dump(*AS_NOBODY)
        moved.close()

    # The second run gets other ids, so an object is known by its place in the core's listing.
    ids = {kind: [it.entry[rdma.ID[kind]] for it in found[kind]] for kind in found}
    labels = {endpoint.qpn: label for label, (endpoint, _) in made.qps.items()}
    shown = {}
    for kind in found:
        for place, (resource, plain) in enumerate(zip(found[kind], stock[kind], strict=True)):
            # hns has attributes of its own, which anybody sees.
            assert plain.items() <= resource.items()
            ours = {name: value for name, value in resource.items() if name not in plain}
            for name in ours.keys() & REFERENCES:
                ours[name] = ids[REFERENCES[name]].index(ours[name])
            shown[kind, labels[resource.entry["lqpn"]] if kind == "qp" else place] = ours
    return made, shown


@dataclass
class Runs:
    model: str
    made: Scenario
    own: dict
    generic: dict

    def is_failed(self, key):
        return key[0] == "qp" and key[1] in self.made.failed


@pytest.fixture(scope="module", params=list(TRANSPORTS))
def runs(request):
    model = request.param
    guest.clear()
    # The device is older than the module, so that it does not pin it.
    link = links.add() if model == "rxe" else hip08.up(model)
    shown = []
    try:
        with (
            link.vlan(42, "198.18.0.1") as tagged,
            mapping(4 * PAGE, mmap.PROT_READ | mmap.PROT_WRITE) as memory,
        ):
            for parameters in {}, {"generic": 2}:
                module.load(**parameters)
                try:
                    made, attributes = observe(link, model, tagged, memory)
                finally:
                    module.unload()
                shown.append(attributes)
    finally:
        links.delete_all()
    return Runs(model, made, *shown)


def test_the_generic_driver_shows_these_names(runs):
    assert runs.generic.keys() == runs.own.keys()
    assert {kind for kind, _ in runs.generic} == set(rdma.ID)
    assert {label for kind, label in runs.generic if kind == "qp"} == set(runs.made.qps)

    wrong = {}
    for (kind, label), shown in runs.generic.items():
        expected = runs.made.qps[label][1] if kind == "qp" else NAMES[kind]
        # Only a failure that the module saw happen has a time and an order.
        if runs.is_failed((kind, label)) and shown["err_cause"] != "unknown":
            expected = expected | WHEN_FAILED
        if set(shown) != expected:
            wrong[kind, label] = set(shown) ^ expected
    assert wrong == {}


def test_the_own_driver_shows_the_same_values(runs):
    compared, differing = set(), {}
    for key, shown in runs.generic.items():
        apart = TIMES | (set(LIMITS) if runs.model == "rxe" else set())
        if runs.is_failed(key):
            # The generic driver misses some failures, and so counts fewer.
            apart |= {"err_cause", "err_order"}
        for name in shown.keys() - apart:
            compared.add((key[0], name))
            if shown[name] != runs.own[key].get(name):
                differing[*key, name] = {"generic": shown[name], "own": runs.own[key].get(name)}
    assert differing == {}

    qp = (CREATED | REQUESTER | {"srq_id", "err_order"}) - TIMES
    expected = NAMES | {"qp": qp - set(LIMITS) if runs.model == "rxe" else qp}
    assert compared == {(kind, name) for kind, names in expected.items() for name in names}


def test_the_values_are_those_that_were_set(runs):
    """Two drivers that share a mistake would agree."""
    qp = runs.generic["qp", "RC in RTS"]
    renamed = {"timeout": "ack_timeout", "retry_cnt": "retry_limit", "rnr_retry": "rnr_limit"}
    assert {name: qp[renamed.get(name, name)] for name in PATH} == PATH
    for shown in runs.generic.values():
        assert all(shown[name] == LIMITS[name] for name in shown.keys() & LIMITS)
    assert qp["sgid"] != qp["dgid"]
    assert (qp["vid"], runs.generic["qp", "on a VLAN"]["vid"]) == (4095, 42)
    assert runs.generic["qp", "stopped"]["err_cause"] == "modify"
    on_demand = [shown["odp"] for (kind, _), shown in runs.generic.items() if kind == "mr"]
    assert sum(on_demand) == (runs.model == "rxe")


def test_a_failure_gets_its_events_word_or_none(runs):
    # Both drivers tell a responder's owner by an event, and a requester's only by a completion.
    responder = ("rkey_unknown" if runs.model == "rxe" else "access_violation", "access_violation")
    expected = {"requester": ("remote_access", "unknown"), "responder": responder}
    expected = {label: expected[label.partition(",")[0]] for label in runs.made.failed}
    if runs.model != "rxe":
        # The limit that other-devices.md states: libhns itself has moved this one to ERR.
        expected["requester, polled"] = ("remote_access", "modify")
    causes = {
        label: (runs.own["qp", label]["err_cause"], runs.generic["qp", label]["err_cause"])
        for label in runs.made.failed
    }
    assert causes == expected
