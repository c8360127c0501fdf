# SPDX-License-Identifier: GPL-2.0
"""A detour knows its own call by the return address, which other tracers replace on the stack."""

import contextlib

import pytest

from harness import trace

DETOURED = [
    "ib_rdmacg_try_charge",
    "rdma_restrack_add",
    "ib_uverbs_handler_UVERBS_METHOD_QP_CREATE",
    "uverbs_free_qp",
]
EVENTS = ["dfx_mr_reg", "dfx_qp_create"]
RIVALS = {
    "kretprobes": {
        "kprobe_events": ("\n".join(f"r:rivals/on_{name} {name}" for name in DETOURED), ""),
        "events/rivals/enable": ("1", "0"),
    },
    "function_graph": {
        "set_ftrace_filter": (" ".join(DETOURED), ""),
        "current_tracer": ("function_graph", "nop"),
    },
}


@pytest.mark.parametrize("rival", RIVALS)
def test_each_verb_works_and_is_told_once(device, faults, rival):
    buffer = device.mr()
    with trace.tracing(*EVENTS), contextlib.ExitStack() as undo:
        for name, (on, off) in RIVALS[rival].items():
            (trace.TRACEFS / name).write_text(on)
            undo.callback((trace.TRACEFS / name).write_text, off)
        device.mr().close()
        device.endpoint(mr=buffer).qp.close()
        seen = (trace.TRACEFS / "trace").read_text()
    assert [seen.count(f" {name}: ") for name in EVENTS] == [1, 1], seen
    assert all(name in seen for name in DETOURED), seen
    assert faults() == []
