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


def probes(*definitions):
    """The settings that put each of these on every detoured function."""
    lines = (it.format(name) for it in definitions for name in DETOURED)
    return {"dynamic_events": ("\n".join(lines), ""), "events/rivals/enable": ("1", "0")}


RIVALS = {
    "kretprobes": probes("r:rivals/on_{0} {0}"),
    # The second finds the return address already replaced by the first.
    "two_kretprobes": probes("r:rivals/on_{0} {0}", "r:rivals/too_{0} {0}"),
    "fprobes": probes("f:rivals/on_{0} {0}%return"),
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
