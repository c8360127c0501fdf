# SPDX-License-Identifier: GPL-2.0
"""The generic driver on a device that has attributes, counters and late ops of its own."""

import errno
import json
import os

import pytest
from pyverbs import enums as e

from harness import guest, history, module, rdma, reference, trace, vendor
from harness.shell import AS_NOBODY, run
from harness.vendor import AT_INIT, AT_RTR, AT_RTS, NAME, PAGE, UC, UD, Cq, DmabufMr, Mr, Pd, Srq

LOCAL_WRITE, ON_DEMAND = e.IBV_ACCESS_LOCAL_WRITE, e.IBV_ACCESS_ON_DEMAND
RIGHTS = {
    "lw_en": LOCAL_WRITE,
    "rr_en": e.IBV_ACCESS_REMOTE_READ,
    "rw_en": e.IBV_ACCESS_REMOTE_WRITE,
    "atomic_en": e.IBV_ACCESS_REMOTE_ATOMIC,
}
CAUSES = {
    "wq_catastrophic": e.IBV_EVENT_QP_FATAL,
    "invalid_request": e.IBV_EVENT_QP_REQ_ERR,
    "access_violation": e.IBV_EVENT_QP_ACCESS_ERR,
}
PEER_GID = "fe80::9:8"
ATTACHED = f"rdma_dfx: {NAME}: attached as a generic device"
LEFT_ALONE = f"rdma_dfx: {NAME}: left alone: generic=0"


@pytest.fixture
def model(loaded):
    """A fresh device, younger than the module, with no faults in the history."""
    with vendor.Model().up() as model:
        model.faults()
        yield model


@pytest.fixture
def context(model):
    return model.open()


@pytest.fixture
def absent(bare):
    """The device, for a test to bring up when it likes."""
    with vendor.Model() as model:
        yield model


def always(context):
    """What every healthy QP of that context has, if it has no SRQ."""
    cqs = {"tx_cq_id": context.send_cq.id, "rx_cq_id": context.recv_cq.id}
    return {"ctxn": context.id, **cqs, "srq_en": 0, "err_cause": "none"}


def vendors(qp):
    """The vendor's attributes of an RC QP."""
    return {"sq_size": qp.granted["sq_size"] * vendor.WQE_BYTES, "fw_qpn": qp.qpn}


def timeless(attributes):
    assert "watched_ms" in attributes
    return {name: value for name, value in attributes.items() if name != "watched_ms"}


def rights(access):
    return {name: int(bool(access & bit)) for name, bit in RIGHTS.items()}


def totals(owner):
    return owner.attributes().pick("mr_bytes", "pinned_bytes")


# The vendor's output in every load order


def make_objects(context):
    """One of each. They fit one message, as the core asks again for an entry that does not."""
    qp = context.qp().connect(port=2, dgid=PEER_GID)
    context.qp(UC, srq=Srq(context)).to_init()
    context.qp(UD)
    Mr(context, access=ON_DEMAND)
    Mr(context).rereg(length=2 * PAGE)
    DmabufMr(context)
    return qp


def entries(*words, user=()):
    """rdmatool's entries, without the index that each new device has another of."""
    found = json.loads(run(*user, "rdma", "-j", *words)) if user else rdma.query(*words)
    return [[pair for pair in entry.items() if pair[0] != "ifindex"] for entry in found]


def observe(model, context, qp):
    """Ends the scenario. Returns an administrator's view of the objects, and all the rest."""
    qp.raise_event(e.IBV_EVENT_QP_FATAL)
    context.recv_cq.raise_event(e.IBV_EVENT_CQ_ERR)
    show = {kind: ("res", "show", *rdma.selector(kind, NAME)) for kind in rdma.ID}
    admin = {kind: entries("-dd", *words) for kind, words in show.items()}
    files = [*vendor.SYSFS.glob("hw_counters/*"), *vendor.SYSFS.glob("ports/*/hw_counters/*")]
    rest = {
        "events": context.events(),
        "user": {kind: entries("-dd", *words, user=AS_NOBODY) for kind, words in show.items()},
        "raw": {kind: entries("-r", *show[kind]) for kind in ("qp", "mr", "cq", "srq")},
        "stat": entries("stat", "show", "link", NAME),
        "sysfs": {str(file.relative_to(vendor.SYSFS)): file.read_text() for file in files},
    }
    model.close_all()
    return admin, rest | {"commands": vendor.commands()}


def scenario(order):
    with vendor.Model() as model:
        steps = {
            "load": module.load,
            "load_off": lambda: module.load(generic=0),
            "unload": module.unload,
            "device": model.up,
            "register": lambda: model.up(fill_ops=0),
            "fill_ops": lambda: vendor.control("fill_ops", 1),
        }
        for step in order.split("-"):
            if step == "objects":
                context = model.open()
                qp = make_objects(context)
            else:
                steps[step]()
        return observe(model, context, qp)


@pytest.fixture(scope="module")
def stock():
    """What the scenario gives without the module."""
    # It is set up before `bare`, when an earlier suite may have left the module pinned.
    guest.clear()
    return scenario("device-objects")


def test_the_scenario_shows_all_that_the_vendor_has(stock):
    admin, rest = stock
    names = {kind: {name for entry in found for name, _ in entry} for kind, found in admin.items()}
    assert {"drv_sq_size", "drv_fw_qpn", "subtype"} <= names["qp"]
    assert "drv_odp" in names["mr"]
    assert "drv_moderation" in names["cq"]
    assert "drv_layout" in names["srq"]
    assert [len(found) for found in rest["user"].values()] == [3, 3, 1, 1, 2, 1]
    assert all(found and all("data" in dict(it) for it in found) for found in rest["raw"].values())
    assert [dict(port)["out_of_buffer"] for port in rest["stat"]] == [101, 201]
    assert rest["sysfs"]["hw_counters/page_faults"] == "3\n"
    assert rest["sysfs"]["ports/2/hw_counters/out_of_sequence"] == "202\n"
    assert rest["events"] == [e.IBV_EVENT_QP_FATAL, e.IBV_EVENT_CQ_ERR]
    assert rest["commands"]["create_qp"] == rest["commands"]["destroy_qp"] == 3


@pytest.mark.parametrize(
    "order",
    [
        "load-device-objects",
        "device-load-objects",
        "device-objects-load",
        "register-load-fill_ops-objects",
        "load-device-objects-unload",
        "register-load-fill_ops-objects-unload",
        "load_off-device-objects",
    ],
)
def test_the_vendors_output_and_commands_stay_the_same(stock, bare, kernel_log, order):
    stock_admin, stock_rest = stock
    admin, rest = scenario(order)

    assert rest == stock_rest
    (line,) = (line for line in kernel_log.messages() if line.startswith(f"rdma_dfx: {NAME}: "))
    assert line.startswith(LEFT_ALONE if "load_off" in order else ATTACHED)
    if "unload" in order or "load_off" in order:
        assert admin == stock_admin
        return
    for kind in rdma.ID:
        for entry, theirs in zip(admin[kind], stock_admin[kind], strict=True):
            assert entry[: len(theirs)] == theirs
            ours = [name for name, _ in entry[len(theirs) :]]
            assert all(name.startswith("drv_") for name in ours), ours
            if kind != "srq":
                assert bool(ours) == (kind != "cq"), entry


def test_the_device_goes_and_returns_while_the_module_stays(model, context):
    make_objects(context)
    model.down()
    assert not vendor.SYSFS.exists()

    with vendor.Model().up(kverbs=0) as again:
        qp = again.open().qp().connect()
        assert qp.attributes().pick("fw_qpn", "dlid") == (qp.qpn, 77)


# Full messages


def test_a_dump_of_several_messages(context):
    made = [context.qp().connect(port=1 + n % 2, dlid=n + 1) for n in range(100)]
    found = vendor.qps()

    assert set(found) == {qp.qpn for qp in made}
    for n, qp in enumerate(made):
        settings = AT_INIT | AT_RTR | AT_RTS | {"dlid": n + 1}
        assert timeless(found[qp.qpn]) == always(context) | qp.granted | settings | vendors(qp)


# The core repeats an entry that fails to fit for ever.
@pytest.mark.timeout(120)
def test_an_entry_that_the_vendor_nearly_fills(context):
    before, big, after = context.qp(), context.qp().to_init(), context.qp()
    ours = always(context) | big.granted | AT_INIT

    def has_ours(found, length):
        theirs = vendors(big) | {"padding": "x" * length}
        if "ctxn" in found:
            assert timeless(found) == ours | theirs
        else:
            assert found == theirs
        return "ctxn" in found

    def dumped(length):
        big.pad(length)
        found = vendor.qps(f"{NAME}/1")
        assert set(found) == {qp.qpn for qp in (before, big, after) if qp.port}
        assert all("err_cause" in qp for qpn, qp in found.items() if qpn != big.qpn)
        return has_ours(found[big.qpn], length)

    def room():
        return int((vendor.CONTROLS / "room").read_text())

    assert dumped(3)
    lengths = [room() - spare for spare in (0, 20, 150, 300, 450, 600, 750, 1000)]
    alone = [dumped(length) for length in lengths]
    assert alone == sorted(alone)
    assert (alone[0], alone[-1]) == (False, True)

    # An entry that lacks room only because of its neighbours moves to the next message,
    # which may be larger than the first.
    before.to_init()
    after.to_init()
    assert all(dumped(length) >= fitted for length, fitted in zip(lengths, alone, strict=True))

    # The reply about a single QP has a size of its own.
    big.pad(3)
    assert has_ours(big.attributes(), 3)
    length = room()
    big.pad(length)
    assert not has_ours(big.attributes(), length)


# QPs


def test_sizes_and_names_with_and_without_the_vendors_nest(context):
    Srq(context)
    srq = Srq(context)
    nested, plain, subtyped = context.qp(), context.qp(UC), context.qp(UD)
    shared = context.qp(UC, srq=srq)
    found = vendor.qps()

    assert plain.granted == {"sq_size": 32, "rq_size": 48, "sq_max_sge": 8, "max_inline": 128}
    assert timeless(found[plain.qpn]) == always(context) | plain.granted
    assert timeless(found[nested.qpn]) == always(context) | nested.granted | vendors(nested)
    assert timeless(found[subtyped.qpn]) == always(context) | subtyped.granted
    assert found[subtyped.qpn].entry["subtype"] == "DCI"
    assert found[shared.qpn].pick("srq_en", "srq_id") == (1, srq.id)
    assert "rq_size" not in found[shared.qpn]


def test_settings_come_with_each_step_and_go_with_reset(context):
    qp = context.qp()
    fresh = always(context) | qp.granted | vendors(qp)
    route = {"dlid": 0xBEEF, "dgid": PEER_GID, "sgid": vendor.gid(2, 3), "sgid_idx": 3}

    assert timeless(qp.to_init(port=2).attributes()) == fresh | AT_INIT
    qp.to_rtr(dlid=0xBEEF, dgid=PEER_GID, sgid_idx=3)
    assert timeless(qp.attributes()) == fresh | AT_INIT | AT_RTR | route
    connected = fresh | AT_INIT | AT_RTR | AT_RTS | route
    assert timeless(qp.to_rts().attributes()) == connected

    with pytest.raises(OSError, match="Invalid argument"):
        qp.modify(state=e.IBV_QPS_RTS, min_rnr_timer=1, mtu=e.IBV_MTU_256)
    assert timeless(qp.attributes()) == connected
    qp.modify(state=e.IBV_QPS_RTS, min_rnr_timer=2)
    assert timeless(qp.attributes()) == connected | {"min_rnr_timer": 2}

    assert timeless(qp.modify(state=e.IBV_QPS_RESET).attributes()) == fresh
    qp.connect(port=2, dlid=5)
    assert timeless(qp.attributes()) == fresh | AT_INIT | AT_RTR | AT_RTS | {"dlid": 5}


@pytest.mark.parametrize("cause", CAUSES)
def test_an_event_that_fails_a_qp(model, context, cause):
    qp = context.qp().connect(port=2, dest_qpn=4711, dlid=42, dgid=PEER_GID)
    events = [CAUSES[cause], *CAUSES.values()]
    for event in events:
        qp.raise_event(event)
    qp.modify(state=e.IBV_QPS_ERR)

    assert qp.attributes()["err_cause"] == cause
    assert context.events() == events
    history.assert_only(
        model.faults(),
        kind="qp_failed",
        cause=cause,
        pid=os.getpid(),
        qpn=qp.qpn,
        peer=PEER_GID,
        peer_qpn=4711,
        info={"dlid": 42},
    )
    assert qp.modify(state=e.IBV_QPS_RESET).attributes()["err_cause"] == "none"


def test_a_peer_without_a_grh_is_known_by_its_lid(model, context):
    qp = context.qp().connect(dest_qpn=12, dlid=34)
    qp.raise_event(e.IBV_EVENT_QP_FATAL)
    history.assert_only(model.faults(), qpn=qp.qpn, peer=None, peer_qpn=12, info={"dlid": 34})


def test_harmless_events_and_the_owners_own_move_are_no_faults(model, context):
    qp = context.qp(srq=Srq(context)).connect()
    events = [
        e.IBV_EVENT_COMM_EST,
        e.IBV_EVENT_SQ_DRAINED,
        e.IBV_EVENT_PATH_MIG,
        e.IBV_EVENT_QP_LAST_WQE_REACHED,
    ]
    for event in events:
        qp.raise_event(event)
    assert qp.attributes()["err_cause"] == "none"
    assert context.events() == events

    qp.modify(state=e.IBV_QPS_ERR).raise_event(e.IBV_EVENT_QP_LAST_WQE_REACHED)
    assert qp.attributes()["err_cause"] == "modify"
    assert model.faults() == []


def test_a_qp_that_stops_in_silence(context):
    qp, healthy = context.qp().connect(), context.qp().connect()
    qp.stop_in_silence()

    causes = {qpn: found["err_cause"] for qpn, found in vendor.qps().items()}
    assert causes == {qp.qpn: "unknown", healthy.qpn: "none"}
    assert qp.modify(state=e.IBV_QPS_ERR).attributes()["err_cause"] == "unknown"
    assert qp.modify(state=e.IBV_QPS_RESET).attributes()["err_cause"] == "none"


# CQs, ports and the device


def test_each_cq_fails_once(model, context):
    first, second = Cq(context, cqe=63), Cq(context, cqe=127)
    for cq in (first, first, second, first, second):
        cq.raise_event(e.IBV_EVENT_CQ_ERR)

    assert context.events() == [e.IBV_EVENT_CQ_ERR] * 5
    assert [(fault["kind"], fault["pid"], fault["info"]) for fault in model.faults()] == [
        ("cq_error", os.getpid(), {"id": cq.id, "cqe": cq.cqe}) for cq in (first, second)
    ]


def test_a_port_goes_down_only_if_it_was_up(model):
    def faults_after(port, *events):
        for event in events:
            vendor.control("port_event", port, event)
        return model.faults()

    down, up = e.IBV_EVENT_PORT_ERR, e.IBV_EVENT_PORT_ACTIVE
    port_down = {"kind": "device", "cause": "port_down"}
    history.assert_only(faults_after(2, down), **port_down, info={"port": 2})
    assert faults_after(2, down, e.IBV_EVENT_LID_CHANGE) == []
    history.assert_only(faults_after(1, down), **port_down, info={"port": 1})
    assert faults_after(2, up) == []
    history.assert_only(faults_after(2, down), **port_down, info={"port": 2})


def test_a_fatal_error_of_the_device(model):
    vendor.control("port_event", 0, e.IBV_EVENT_DEVICE_FATAL)
    history.assert_only(model.faults(), kind="device", cause="fatal")


# Memory


def test_the_rights_of_mrs(context):
    flags = [0, RIGHTS["rr_en"], *(LOCAL_WRITE | bit for bit in RIGHTS.values())]
    made = [Mr(context, 100 + n, access, offset=n) for n, access in enumerate(flags)]

    assert rdma.resources("mr", NAME) == [
        {"ctxn": context.id, "iova": mr.iova, "len": 100 + n, "odp": 0, **rights(flags[n])}
        for n, mr in enumerate(made)
    ]


def test_on_demand_and_dmabuf_mrs_pin_nothing(context):
    # Its two bytes lie in two pages.
    pinned = Mr(context, 2, offset=PAGE - 1)
    paged = Mr(context, 3 * PAGE, LOCAL_WRITE | ON_DEMAND)
    shared = DmabufMr(context, 5 * PAGE, RIGHTS["rr_en"], offset=8)
    context.qp(srq=Srq(context))

    def common(mr, length, access):
        return {"ctxn": context.id, "iova": mr.iova, "len": length, **rights(access)}

    assert paged.attributes() == common(paged, 3 * PAGE, LOCAL_WRITE) | {"odp": "explicit"}
    dmabuf = {"odp": 0, "dmabuf": 1}
    assert shared.attributes() == common(shared, 5 * PAGE, RIGHTS["rr_en"]) | dmabuf
    memory = {"mr_bytes": 2 + 8 * PAGE, "pinned_bytes": 2 * PAGE}
    objects = {"qps": 1, "mrs": 3, "srqs": 1, "pids": str(os.getpid())}
    assert context.pd.attributes() == memory | objects
    assert context.attributes() == memory | {"qps": 1}
    pinned.close()
    assert totals(context.pd) == (8 * PAGE, 0)


@pytest.mark.parametrize("replaces", [False, True], ids=["in_place", "replaced"])
def test_an_mr_is_followed_through_rereg(context, replaces):
    vendor.control("rereg_replaces", replaces)
    mr, other = Mr(context, 10, LOCAL_WRITE | RIGHTS["rw_en"]), Pd(context)
    expected = {"ctxn": context.id, "odp": 0, **rights(LOCAL_WRITE | RIGHTS["rw_en"])}

    mr.rereg(length=2 * PAGE, offset=16)
    expected |= {"iova": mr.iova, "len": 2 * PAGE}
    assert mr.attributes() == expected
    assert totals(context.pd) == (2 * PAGE, 3 * PAGE)

    mr.rereg(access=RIGHTS["rr_en"])
    expected |= rights(RIGHTS["rr_en"])
    assert mr.attributes() == expected

    mr.rereg(pd=other)
    assert rdma.resources("mr", NAME) == [expected]
    assert (totals(context.pd), totals(other)) == ((0, 0), (2 * PAGE, 3 * PAGE))

    # Nothing tells whether the driver has let go of the pages.
    mr.rereg(access=ON_DEMAND)
    assert "pinned_bytes" not in other.attributes()


# Objects that are older than the module


def test_older_objects(absent):
    context = absent.up().open()
    qp, stopped = context.qp().connect(), context.qp().connect()
    stopped.modify(state=e.IBV_QPS_ERR)
    mr = Mr(context, 10, offset=4)
    module.load()

    assert timeless(qp.attributes()) == always(context) | vendors(qp)
    assert stopped.attributes()["err_cause"] == "unknown"
    qp.modify(state=e.IBV_QPS_RTS, min_rnr_timer=2)
    assert timeless(qp.attributes()) == always(context) | vendors(qp) | {"min_rnr_timer": 2}
    assert mr.attributes() == {"ctxn": context.id, "iova": mr.iova, "len": 10}

    # The older MR may be paged on demand, for all that the module knows.
    younger = Pd(context)
    Mr(context, 20, pd=younger)
    assert "pinned_bytes" not in context.pd.attributes()
    assert context.attributes() == {"qps": 2, "mr_bytes": 30}
    assert totals(younger) == (20, PAGE)
    mr.close()
    assert totals(context) == (20, PAGE)

    qp.raise_event(e.IBV_EVENT_QP_ACCESS_ERR)
    context.send_cq.raise_event(e.IBV_EVENT_CQ_ERR)
    assert qp.attributes()["err_cause"] == "access_violation"
    failure, cq_error = absent.faults()
    history.assert_only([failure], kind="qp_failed", cause="access_violation", qpn=qp.qpn)
    history.assert_only([cq_error], kind="cq_error", info={"id": context.send_cq.id})


def test_an_older_mr_is_pinned_on_a_device_that_has_no_other_kind(absent):
    context = absent.up(paging=0).open()
    Mr(context, 2, offset=PAGE - 1)
    module.load()
    assert totals(context.pd) == totals(context) == (2, 2 * PAGE)


# The reference


def test_the_reference_has_the_names_that_it_shows(context):
    context.qp(UC, srq=Srq(context))
    context.qp(UC).to_init()
    context.qp().connect(dgid=PEER_GID).raise_event(e.IBV_EVENT_QP_FATAL)
    Mr(context)
    DmabufMr(context)
    theirs = {"fw_qpn", "moderation", "layout"}
    # These take Ethernet, rdma_cm, and a crowd of processes.
    absent = {"vid", "err_detail", "pids_truncated"}
    for kind in rdma.ID:
        shown = set().union(*rdma.resources(kind, NAME)) - theirs
        assert shown == reference.attributes(kind, driver="other").keys() - absent, kind


# Events


def test_events_carry_the_cores_ids(context):
    # These part the ids of PDs and MRs from each other and from uverbs' handles.
    for _ in range(7):
        Mr(context).close()
    names = ["pd_alloc", "pd_dealloc", "mr_reg", "mr_rereg", "mr_dereg", "qp_create"]
    with trace.tracing(*(f"dfx_{name}" for name in names)) as events:
        first, second = Pd(context), Pd(context)
        mr, shared = Mr(context, 10, pd=first), DmabufMr(context, 20, pd=second)
        mr.rereg(length=30, pd=second)
        qp = context.qp(pd=second)
        shown = [(it.entry["mrn"], it.entry["pdn"]) for it in rdma.resources("mr", NAME)]
        mr.close()
        first.close()
        found = events()

    assert shown == [(mr.id, second.id), (shared.id, second.id)]
    expected = [
        ("pd_alloc", {"pdn": first.id}),
        ("pd_alloc", {"pdn": second.id}),
        ("mr_reg", {"mrn": mr.id, "pdn": first.id, "len": 10}),
        ("mr_reg", {"mrn": shared.id, "pdn": second.id, "len": 20}),
        ("mr_rereg", {"mrn": mr.id, "pdn": second.id, "len": 30, "changed": "TRANS|PD"}),
        ("qp_create", {"qpn": qp.qpn, "type": "RC", "pdn": second.id}),
        ("mr_dereg", {"mrn": mr.id, "len": 30}),
        ("pd_dealloc", {"pdn": first.id}),
    ]
    assert [{k: v for k, v in event.items() if k != "access"} for event in found] == [
        {"event": f"dfx_{name}", "dev": NAME, **fields} for name, fields in expected
    ]


def test_a_driver_that_keeps_a_qp_is_one_fault(model, context):
    qp = context.qp()
    vendor.control("keeps_qps", 1)
    try:
        with pytest.raises(OSError, match="Input/output"):
            qp.close()
    finally:
        vendor.control("keeps_qps", 0)
    qp.close()
    wanted = {"cause": "destroy_qp", "detail": "unknown", "qpn": qp.qpn, "pid": os.getpid()}
    history.assert_only(model.faults(), {"errno": errno.EIO}, **wanted)


def test_a_driver_that_has_no_pd_left_is_one_fault(model, context):
    vendor.control("has_no_pds", 1)
    try:
        with pytest.raises(OSError, match="No space"):
            context.call(vendor.ALLOC_PD, b"", "I")
    finally:
        vendor.control("has_no_pds", 0)
    vendor.Pd(context)
    wanted = {"kind": "verb_refused", "cause": "alloc_pd", "detail": "unknown", "pid": os.getpid()}
    history.assert_only(model.faults(), {"errno": errno.ENOSPC}, **wanted)
