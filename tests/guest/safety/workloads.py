# SPDX-License-Identifier: GPL-2.0
"""What the races are made of. Each workload checks what it sees."""

import contextlib
import json
import os
import random

from pyverbs import enums as e
from pyverbs.pd import PD
from pyverbs.srq import SrqAttr

from harness import rdma
from harness.shell import attempt, run
from harness.verbs import ATOMIC, BUFFER_SIZE, FULL_ACCESS, READ, SEND, WRITE, Device, poll

# The first and the last of our attributes that an object of each kind always has.
ENDS = {
    "qp": ("drv_qp_buf_sz", "drv_sq_max_sge"),
    "mr": ("drv_mrn", "drv_mws"),
    "cq": ("drv_cq_buf_sz", "drv_armed"),
    "srq": ("drv_srqn", "drv_srq_limit"),
    "pd": ("drv_qps", "drv_mr_bytes"),
    "ctx": ("drv_qps", "drv_mr_bytes"),
}
RAW_KINDS = ["qp", "mr", "cq", "srq"]
DUMPS = [f"res show {kind}" for kind in ENDS]
RAW_DUMPS = [f"res show {kind}" for kind in RAW_KINDS]
BATCH = ("-f", "-b", "-")


def batch(commands, *options, caller=()):
    """The JSON of each command. One process runs them all, which is far quicker than one each."""
    output = run(*caller, "rdma", "-j", *options, *BATCH, stdin="\n".join(commands))
    results = []
    while output := output.lstrip():
        result, end = json.JSONDecoder().raw_decode(output)
        results.append(result)
        output = output[end:]
    assert len(results) == len(commands)
    return results


def dumps(link):
    """No object is shown with half of its attributes, and those that stay have them all."""
    with Device(link) as device:
        device.endpoint(srq=device.srq())
        while True:
            for kind, entries in zip([*ENDS] * 3, batch(DUMPS * 3, "-dd"), strict=True):
                first, last = ENDS[kind]
                assert all((first in entry) == (last in entry) for entry in entries), entries
                staying = [entry for entry in entries if entry.get("pid") == os.getpid()]
                assert staying, f"our own {kind} is not in {entries}"
                assert all(first in entry for entry in staying), staying
            yield


def raw_dumps():
    while True:
        for entries in batch(RAW_DUMPS * 3, "-r"):
            for record in (bytes(entry["data"]) for entry in entries):
                assert int.from_bytes(record[4:8], "little") == len(record) > 0
        yield


def queries_that_may_fail():
    """For when the device or the module comes and goes."""
    queries = {"-dd": [*DUMPS, "stat show", "stat qp show"], "-r": RAW_DUMPS}
    seen = False
    try:
        while True:
            for option, commands in queries.items():
                done = attempt("rdma", option, *BATCH, stdin="\n".join(commands * 3))
                assert done.returncode >= 0, f"rdma was killed: {done.stderr}"
                seen |= "drv_" in done.stdout
            yield
    finally:
        assert seen, "no query ever met the module"


def counter_reads(link):
    """No counter ever goes back."""
    before = rdma.counters(link.name)
    while True:
        for (now,) in batch([f"stat show link {link.name}/1"] * 20):
            assert min(rdma.growth(before, now).values(), default=0) >= 0, (before, now)
            before = {name: now[name] for name in before}
        int((rdma.counter_folder(link.name) / "retrans_pkts").read_text())
        yield


def traffic(link):
    """Every request completes once, and every byte arrives."""
    with Device(link) as device:
        near, far = device.pair()
        while True:
            for opcode, source, sink in (SEND, near, far), (WRITE, near, far), (READ, far, near):
                payload = random.randbytes(random.randint(8, BUFFER_SIZE))
                source.mr.write(payload, len(payload))
                near.transfer(opcode, 8, len(payload))
                assert sink.mr.read(len(payload), 0) == payload
            far.mr.write(bytes(8), 8)
            near.transfer(ATOMIC, 4)
            assert int.from_bytes(far.mr.read(8, 0), "little") == 4
            assert near.send_cq.poll()[0] == far.recv_cq.poll()[0] == 0
            yield


def lifecycles(link):
    """Makes an object of every kind, ends a connection in some way, and destroys them all."""
    while True:
        with Device(link) as device:
            device.endpoint(srq=device.srq())
            near, _ = device.pair(rnr_retry=0)
            match random.choice(["success", "rnr", "rkey", "reset"]):
                case "success":
                    near.transfer()
                case "rnr":
                    near.post()
                    assert poll(near.send_cq) == [e.IBV_WC_RNR_RETRY_EXC_ERR]
                case "rkey":
                    near.post(WRITE, rkey=0xBAD)
                    assert poll(near.send_cq) == [e.IBV_WC_REM_ACCESS_ERR]
                case "reset":
                    near.transfer(WRITE)
                    near.move_to(e.IBV_QPS_RESET)
        yield


def changes(link):
    """Does what the core does not fence against a dump: resize, modify and rereg."""
    with Device(link) as device:
        cq, srq, mr, endpoint = device.cq(), device.srq(), device.mr(), device.endpoint()
        while True:
            for _ in range(10):
                cq.resize(random.randint(1, 500))
                srq.modify(SrqAttr(max_wr=random.randint(1, 500)), e.IBV_SRQ_MAX_WR)
            endpoint.connect()
            endpoint.move_to(e.IBV_QPS_ERR)
            endpoint.move_to(e.IBV_QPS_RESET)
            with contextlib.closing(PD(device.context)) as passing:
                device.reregister(mr, e.IBV_REREG_MR_CHANGE_PD, passing)
                device.reregister(mr, e.IBV_REREG_MR_CHANGE_ACCESS, access=FULL_ACCESS)
                device.reregister(mr, e.IBV_REREG_MR_CHANGE_PD, device.pd)
            yield


def overflows(link):
    """Keeps rxe calling a CQ's event handler, which the module stands in for."""
    while True:
        with Device(link) as device:
            sender = device.endpoint(e.IBV_QPT_UD, send_cq=device.cq(1)).connect()
            sender.post(count=30)
            event = device.context.get_async_event()
            event.ack()
            assert event.event_type == e.IBV_EVENT_CQ_ERR
        yield
