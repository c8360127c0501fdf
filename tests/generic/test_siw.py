# SPDX-License-Identifier: GPL-2.0
"""The generic driver on siw, an iWARP driver of which the module knows nothing."""

import errno
import mmap
import os
import re
import resource
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest
from pyverbs import enums as e
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QPAttr

from harness import guest, history, links, module, nvme, programs, rdma, reference, trace
from harness.cm import PORT, CmId
from harness.history import assert_only, having
from harness.job import Job, become, killed_after
from harness.shell import AS_NOBODY, attempt, run
from harness.verbs import BUFFER_SIZE, READ, SEND, WRITE, Device, pinned_bytes
from harness.wait import most_ms_since, wait_for, wait_until

NAME = "siw0"
# A connection to a link's second address comes from its first, so the two ends differ.
CLIENT, SERVER = "192.0.2.1", "192.0.2.2"
MIB, PAGE = 1 << 20, mmap.PAGESIZE
NOBODY = 65534
# siw's own figure, from siw.h.
MAX_INLINE = 80
# iw_cm gives these to the QP of a connection.
CM_ACCESS = e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_WRITE
RIGHTS = {
    "lw_en": e.IBV_ACCESS_LOCAL_WRITE,
    "rr_en": e.IBV_ACCESS_REMOTE_READ,
    "rw_en": e.IBV_ACCESS_REMOTE_WRITE,
    "atomic_en": e.IBV_ACCESS_REMOTE_ATOMIC,
}
ANY_QP = {"ctxn", "tx_cq_id", "rx_cq_id", "srq_en", "err_cause", "watched_ms"}
NEW_QP = ANY_QP | {"sq_size", "rq_size", "max_inline", "sq_max_sge"}
CONNECTED_QP = NEW_QP | {"access", "dgid"}
ANY_MR = {"ctxn", "iova", "len"}
NEW_MR = ANY_MR | {"odp", *RIGHTS}


@pytest.fixture(scope="module", autouse=True)
def alone():
    """A module that no storm has used up, and no other device with these addresses."""
    guest.clear()
    yield
    links.delete_all()


def add_link():
    link = links.add_siw(NAME, CLIENT)
    links.ip(replace(link, address=SERVER).address_command("add"))
    return link


@pytest.fixture
def link(loaded):
    return links.existing.get(NAME) or add_link()


@pytest.fixture
def faults(link):
    """A function that gives the faults since the test began."""
    history.flush(link)
    history.clear()
    return lambda: history.faults(link)


def logged(kernel_log):
    return [fault for fault in history.logged(kernel_log) if fault["comm"] != history.MARKER]


def mapped(address):
    return f"::ffff:{address}"


def to_init(endpoint, access):
    return endpoint.connect(until=e.IBV_QPS_INIT, gid_index=0, access=access)


def cm_ids(pid):
    found = rdma.query("-dd", "res", "show", "cm_id", "link", f"{NAME}/1", "pid", pid)
    return [rdma.Resource(entry) for entry in found if entry["state"] != "LISTEN"]


def test_a_qp_shows_what_it_was_made_with(device):
    sizes = {"max_send_wr": 16, "max_recv_wr": 64, "max_send_sge": 3, "max_inline_data": MAX_INLINE}
    start = time.monotonic()
    plain = device.endpoint(send_cq=device.cq(4), recv_cq=device.cq(8), **sizes)
    device.srq()
    shared = device.endpoint(srq=device.srq())
    (context,) = device.resources("ctx")

    qp = plain.attributes()
    assert set(qp) == NEW_QP
    assert qp.pick("sq_size", "rq_size", "sq_max_sge", "max_inline") == tuple(sizes.values())
    assert qp.pick("ctxn", "srq_en", "err_cause") == (context.entry["ctxn"], 0, "none")
    assert qp["watched_ms"] <= most_ms_since(start)
    cqs = {cq.entry["cqn"]: cq for cq in device.resources("cq")}
    assert [cqs[cqn].entry["cqe"] for cqn in qp.pick("tx_cq_id", "rx_cq_id")] == [4, 8]
    assert not any(cqs.values())

    qp, srqs = shared.attributes(), device.resources("srq")
    assert set(qp) == NEW_QP - {"rq_size"} | {"srq_id"}
    assert qp.pick("srq_en", "srq_id") == (1, srqs[1].entry["srqn"])
    assert srqs == [{"ctxn": context.entry["ctxn"]}] * 2


def test_of_a_qps_settings_iwarp_has_only_the_access(device):
    endpoint = to_init(device.endpoint(), e.IBV_ACCESS_REMOTE_READ)
    # siw takes these and ignores them, so showing them would mislead.
    attr = QPAttr(path_mtu=e.IBV_MTU_512)
    attr.timeout, attr.retry_cnt = 14, 3
    endpoint.qp.modify(attr, e.IBV_QP_PATH_MTU | e.IBV_QP_TIMEOUT | e.IBV_QP_RETRY_CNT)
    qp = endpoint.attributes()
    assert (set(qp), qp["access"]) == (NEW_QP | {"access"}, e.IBV_ACCESS_REMOTE_READ)

    endpoint.move_to(e.IBV_QPS_RESET)
    assert set(endpoint.attributes()) == NEW_QP


def test_a_qp_that_its_owner_stops_is_no_fault(device, faults):
    first, second, running = (device.endpoint() for _ in range(3))
    start = time.monotonic()
    for endpoint in first, second:
        endpoint.move_to(e.IBV_QPS_ERR)

    qp = first.attributes()
    assert (qp["err_cause"], qp.get("err_detail")) == ("modify", None)
    assert qp["err_ms"] <= most_ms_since(start)
    assert second.attributes()["err_order"] == qp["err_order"] + 1
    assert running.attributes()["err_cause"] == "none"
    assert faults() == []


def test_an_mr_shows_its_range_and_rights(device):
    grants = [[], ["lw_en"], ["rr_en"], ["lw_en", "rw_en"], ["lw_en", "atomic_en"]]
    made = [
        device.mr(1000 + index, sum(RIGHTS[name] for name in granted))
        for index, granted in enumerate(grants)
    ]
    ctxn = device.resources("ctx")[0].entry["ctxn"]

    assert device.resources("mr") == [
        {"ctxn": ctxn, "iova": mr.buf, "len": mr.length, "odp": 0}
        | {name: int(name in granted) for name in RIGHTS}
        for mr, granted in zip(made, grants, strict=True)
    ]


def test_totals(device):
    start, other = pinned_bytes(), device.other_pd()
    whole = device.mr(4 * PAGE)
    straddling = device.mr(2, address=whole.buf + PAGE - 1)
    first = pinned_bytes() - start
    device.mr(100, pd=other)
    both = pinned_bytes() - start
    srq = device.srq()
    ends = [device.endpoint(mr=whole, srq=srq) for _ in range(3)]

    names, pids = ("qps", "mrs", "srqs", "mr_bytes", "pinned_bytes", "pids"), str(os.getpid())
    totals = [(3, 2, 1, 4 * PAGE + 2, first, pids), (0, 1, 0, 100, both - first, pids)]
    assert device.resources("pd") == [dict(zip(names, row, strict=True)) for row in totals]
    assert device.resources("ctx") == [{"qps": 3, "mr_bytes": 4 * PAGE + 102, "pinned_bytes": both}]

    ends[0].qp.close()
    straddling.close()
    left = {"qps": 2, "mr_bytes": 4 * PAGE + 100, "pinned_bytes": pinned_bytes() - start}
    assert device.resources("ctx") == [left]


def test_lifecycle_events_carry_the_cores_ids(device):
    # These put the ids of PDs, MRs and QPs out of step with each other.
    buffer, *_ = (device.mr() for _ in range(5))
    with trace.tracing("*") as recorded:
        pd = PD(device.context)
        mr = device.mr(5000, e.IBV_ACCESS_LOCAL_WRITE, pd=pd)
        own, other = (it.entry["pdn"] for it in device.resources("pd"))
        mrn = device.resources("mr")[-1].entry["mrn"]
        endpoint = to_init(device.endpoint(mr=buffer), 0)
        endpoint.move_to(e.IBV_QPS_ERR)
        for made in endpoint.qp, mr, pd:
            made.close()
        events = [event for event in recorded() if event["event"] not in reference.fault_events()]

    qp = {"qpn": endpoint.qpn}
    expected = [
        ("dfx_pd_alloc", {"pdn": other}),
        ("dfx_mr_reg", {"mrn": mrn, "pdn": other, "len": 5000}),
        ("dfx_qp_create", qp | {"type": "RC", "pdn": own}),
        ("dfx_qp_modify", qp | {"from": "RESET", "to": "INIT", "err": 0}),
        ("dfx_qp_modify", qp | {"from": "INIT", "to": "ERR", "err": 0}),
        ("dfx_qp_error", qp | {"cause": "modify", "dest_qpn": 0}),
        ("dfx_qp_destroy", qp),
        ("dfx_mr_dereg", {"mrn": mrn, "len": 5000}),
        ("dfx_pd_dealloc", {"pdn": other}),
    ]
    assert len(events) == len(expected), events
    for name, fields in expected:
        assert len(trace.select(events, name, dev=NAME, **fields)) == 1, (name, fields, events)


def perftest(rounds):
    common = ["ib_write_bw", "-R", "-d", NAME, "-s", 1024, "-t", 32, "-n", rounds]
    return common, [*common, SERVER]


def rping(rounds):
    common = ["rping", "-V", "-a", SERVER, "-C", rounds]
    return [*common, "-s"], [*common, "-c"]


# The commands, and the depth of the send queue that carries the client's traffic.
PROGRAMS = {"perftest": (perftest, 32), "rping": (rping, 16)}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_healthy_program_leaves_no_fault(link, faults, kernel_log, program):
    commands, _ = PROGRAMS[program]
    with trace.tracing("dfx_qp_create") as created:
        with programs.running(link, *commands(50)) as both:
            programs.assert_both_succeed(*both)
        assert len(created()) >= 2
    assert faults() == logged(kernel_log) == []


def check_process(pid, peer, access):
    """Holds what the module shows of a process to what the core and /proc show. Returns its QPs."""
    # The core names the thread that made an object, and rping has two.
    threads = set(map(int, os.listdir(f"/proc/{pid}/task")))
    qps, mrs, contexts, pds = (
        [it for it in rdma.resources(kind, NAME) if it.entry.get("pid") in threads]
        for kind in ("qp", "mr", "ctx", "pd")
    )
    for qp in qps:
        assert set(qp) == CONNECTED_QP
        assert qp.pick("dgid", "access", "err_cause") == (mapped(peer), access, "none")
        assert qp["ctxn"] in [context.entry["ctxn"] for context in contexts]
    assert mrs
    assert [(set(mr), mr["len"]) for mr in mrs] == [(NEW_MR, mr.entry["mrlen"]) for mr in mrs]

    pinned = re.search(r"VmPin:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]
    expected = [len(qps), sum(mr.entry["mrlen"] for mr in mrs), int(pinned) * 1024]
    for owners in contexts, pds:
        totals = [sum(it[name] for it in owners) for name in ("qps", "mr_bytes", "pinned_bytes")]
        assert totals == expected
    return {qp.entry["lqpn"]: qp for qp in qps}


def packets():
    """Both ends are in this machine, so their TCP stream takes the loopback device."""
    return int(Path("/sys/class/net/lo/statistics/rx_packets").read_text())


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_while_it_runs_and_once_it_is_killed(link, faults, program):
    commands, depth = PROGRAMS[program]
    before = packets()
    with programs.running(link, *commands(1_000_000)) as (server, client):
        # Setting up takes far fewer packets than this.
        wait_until(lambda: packets() > before + 500 or client.poll() is not None)
        assert client.poll() is None, client.stdout.read()
        # A client sets its QP up before iw_cm has a part in it, and rdma_cm then grants nothing.
        ours = check_process(client.pid, SERVER, 0)
        theirs = check_process(server.pid, CLIENT, CM_ACCESS)
        assert len(ours) == len(theirs)
        assert depth in [qp["sq_size"] for qp in ours.values()]
        assert faults() == []
        client.kill()
        client.wait()
        found = having(faults(), pid=client.pid)

    assert sorted(fault["qpn"] for fault in found) == sorted(ours)
    words = {(fault["comm"], fault["cause"], fault["detail"], fault["peer"]) for fault in found}
    assert words == {(commands(1)[1][0], "abandoned", "killed", mapped(SERVER))}


def test_nvme_over_rdma(link, faults, kernel_log, tmp_path):
    data = os.urandom(16 * PAGE)
    written, read = mmap.mmap(-1, len(data)), mmap.mmap(-1, len(data))
    written.write(data)
    with (
        nvme.target(replace(link, address=SERVER), tmp_path) as address,
        nvme.connected(address) as disk,
    ):
        os.pwrite(disk, written, 0)
        os.preadv(disk, [read], 0)
        assert read[:] == data
        qps, mrs, pds = (rdma.resources(kind, NAME) for kind in ("qp", "mr", "pd"))
        # The core names a QP's kernel user only on its cm_id.
        users = {it.get("lqpn"): it["comm"] for it in rdma.query("res", "show", "cm_id")}

    # Each end has the admin queue and one I/O queue.
    ends = sorted((users[qp.entry["lqpn"]], qp.get("dgid")) for qp in qps)
    assert ends == [("nvme_rdma", mapped(SERVER))] * 2 + [("nvmet_rdma", mapped(CLIENT))] * 2
    for qp in qps:
        assert set(qp) == CONNECTED_QP - {"ctxn"}
        assert qp.pick("access", "err_cause") == (CM_ACCESS, "none")
    assert mrs
    assert not any({"iova", "ctxn"} & set(mr) for mr in mrs)
    assert [sum(pd[name] for pd in pds) for name in ("qps", "mrs")] == [4, len(mrs)]
    assert {(pd["pinned_bytes"], pd.get("pids")) for pd in pds} == {(0, None)}
    assert faults() == logged(kernel_log) == []


def test_memory_up_to_the_lock_limit_and_beyond(link, faults, kernel_log):
    def steps():
        device = Device(link)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (2 * MIB, 2 * MIB))
        become(NOBODY)
        device.mr(MIB)
        yield pinned_bytes()
        with pytest.raises(PyverbsRDMAError):
            device.mr(MIB + PAGE)
        yield

    with Job(steps(), "app") as job:
        pinned = job.step()
        assert faults() == []
        job.step()

    found = faults()
    figures = {"errno": errno.ENOMEM, "len": MIB + PAGE, "pinned": pinned, "limit": 2 * MIB}
    words = {"kind": "verb_refused", "cause": "reg_mr", "detail": "memlock"}
    assert_only(found, dev=NAME, pid=job.pid, comm="app", **words, info=figures)
    assert logged(kernel_log) == found


def test_a_queue_up_to_the_limit_and_beyond(device, faults):
    limit = device.context.query_device().max_qp_wr
    device.endpoint(max_send_wr=limit)
    assert faults() == []

    with pytest.raises(PyverbsRDMAError):
        device.endpoint(max_send_wr=limit + 1)
    figures = {"errno": errno.EINVAL, "field": "max_send_wr", "value": limit + 1, "limit": limit}
    words = {"kind": "verb_refused", "cause": "create_qp", "detail": "over_limit"}
    assert_only(faults(), dev=NAME, pid=os.getpid(), **words, info=figures)


def test_a_refused_transition_is_not_judged_by_infinibands_rules(device, faults):
    endpoint = device.endpoint()
    # InfiniBand has no way from RESET to RTR, and siw has.
    endpoint.move_to(e.IBV_QPS_RTR)
    assert faults() == []

    # siw refuses this one because the QP has no socket.
    with pytest.raises(PyverbsRDMAError):
        endpoint.move_to(e.IBV_QPS_RTS)
    words = {"kind": "verb_refused", "cause": "modify_qp", "detail": "unknown"}
    assert_only(faults(), qpn=endpoint.qpn, **words, info={"errno": errno.EINVAL})


def client():
    """Yields its QPN once it has asked, and the answer. Then it can wait, disconnect or exit."""
    cm_id = CmId().resolve(SERVER)
    qpn = cm_id.create_qp()
    cm_id.connect()
    yield qpn
    while order := (yield cm_id.event()):
        if order == "disconnect":
            cm_id.disconnect()


def server(answer):
    """Yields once it listens, its QPN once it has answered, and then each event."""
    listener = CmId().listen(SERVER)
    yield
    cm_id = listener.request()
    qpn = cm_id.create_qp()
    getattr(cm_id, answer)()
    yield qpn
    while True:
        yield listener.event()


def establish(passive, active):
    """Returns the QPNs of the client and the server."""
    passive.step()
    qpns = active.step(), passive.step()
    assert active.step() == passive.step() == ("established", 0)
    return qpns


def assert_not_connected(found, job, qpn, cause, detail, code):
    figures = {"side": "active", "src": mapped(CLIENT), "port": PORT, "errno": code}
    where = {"dev": NAME, "kind": "cm_failed", "pid": job.pid, "qpn": qpn, "peer": mapped(SERVER)}
    assert_only(found, **where, cause=cause, detail=detail, info=figures)


def test_a_clean_connection_is_no_fault(faults, kernel_log):
    with Job(server("accept")) as passive, Job(client()) as active:
        ours, theirs = establish(passive, active)
        for job, qpn, peer in (active, ours, SERVER), (passive, theirs, CLIENT):
            assert rdma.resource("qp", NAME, lqpn=qpn)["dgid"] == mapped(peer)
            (cm_id,) = cm_ids(job.pid)
            assert (cm_id["last_event"], cm_id.get("cm_wait")) == ("established", None)
        assert active.step("disconnect") == passive.step() == ("disconnected", 0)
    # Both were killed, but only after their connection had ended.
    assert faults() == logged(kernel_log) == []


def test_exiting_with_a_connection_open_is_no_fault(faults, kernel_log):
    with Job(server("accept")) as passive, Job(client()) as active:
        establish(passive, active)
        active.finish()
        assert passive.step() == ("disconnected", 0)
    assert faults() == logged(kernel_log) == []


def test_a_connect_waits_for_the_server(faults):
    with Job(server("accept")) as passive, Job(client()) as active:
        passive.step()
        active.step()
        assert [cm_id["cm_wait"] for cm_id in cm_ids(active.pid)] == ["peer"]
        wait_until(lambda: [it.get("cm_wait") for it in cm_ids(passive.pid)] == ["application"])


def test_the_server_rejects(faults, kernel_log):
    with Job(server("reject")) as passive, Job(client()) as active:
        passive.step()
        qpn = active.step()
        passive.step()
        # siw reports a reject as a reset, where other drivers say ECONNREFUSED.
        assert active.step() == ("rejected", -errno.ECONNRESET)
        assert "dgid" not in rdma.resource("qp", NAME, lqpn=qpn)

    found = faults()
    own = having(found, pid=active.pid)
    assert_not_connected(own, active, qpn, "rejected", "unknown", errno.ECONNRESET)
    figures = {"side": "passive", "src": mapped(SERVER), "port": PORT}
    words = {"kind": "cm_failed", "cause": "rejected", "detail": "by_application"}
    assert_only(having(found, pid=passive.pid), **words, peer=mapped(CLIENT), info=figures)
    assert len(found) == 2
    assert logged(kernel_log) == found


def test_nobody_listens(faults, kernel_log):
    def steps():
        cm_id = CmId().resolve(SERVER)
        qpn = cm_id.create_qp()
        # siw makes the TCP connection inside the call.
        with pytest.raises(ConnectionRefusedError):
            cm_id.connect()
        yield qpn

    job, qpn = killed_after(steps())
    found = faults()
    assert_not_connected(found, job, qpn, "connect_error", "refused", errno.ECONNREFUSED)
    assert logged(kernel_log) == found


@pytest.mark.parametrize(
    ("side", "number", "is_logged"),
    [
        ("active", signal.SIGKILL, True),
        ("passive", signal.SIGKILL, True),
        ("active", signal.SIGTERM, False),
    ],
)
def test_a_peer_dies_of_a_signal(faults, kernel_log, side, number, is_logged):
    with Job(server("accept"), "server") as passive, Job(client(), "client") as active:
        ours, theirs = establish(passive, active)
        victim, survivor, qpn, peer = {
            "active": (active, passive, ours, SERVER),
            "passive": (passive, active, theirs, CLIENT),
        }[side]
        os.kill(victim.pid, number)
        assert survivor.step("wait") == ("disconnected", 0)
        assert [cm_id["last_event"] for cm_id in cm_ids(survivor.pid)] == ["disconnected"]

    found = faults()
    who = {"dev": NAME, "pid": victim.pid, "comm": victim.name, "qpn": qpn, "peer": mapped(peer)}
    words = {"kind": "cm_failed", "cause": "abandoned", "detail": "killed"}
    assert_only(found, **who, **words, info={"signal": number, "side": side})
    assert logged(kernel_log) == (found if is_logged else [])


@pytest.mark.parametrize("cause", ["access_violation", "wq_catastrophic"])
def test_an_asynchronous_event_names_the_failure(link, faults, cause):
    def steps():
        device = Device(link)
        near, far = (to_init(device.endpoint(), CM_ACCESS) for _ in range(2))
        CmId().listen(SERVER).join(SERVER, near, far)
        for opcode in SEND, WRITE, READ:
            near.transfer(opcode, length=BUFFER_SIZE)
        yield near.qpn, far.qpn
        if cause == "access_violation":
            near.post(WRITE, va=far.mr.buf + BUFFER_SIZE - 7)
        else:
            near.post(WRITE, length=BUFFER_SIZE, lkey=near.mr.lkey ^ 1)
        yield

    with Job(steps()) as job:
        near, far = job.step()
        qpn, peer = (far, CLIENT) if cause == "access_violation" else (near, SERVER)
        assert faults() == []
        job.step()
        wait_for(lambda: rdma.resource("qp", NAME, lqpn=qpn), err_cause=cause)
        found = faults()
    assert_only(found, kind="qp_failed", pid=job.pid, qpn=qpn, peer=mapped(peer), cause=cause)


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
