# SPDX-License-Identifier: GPL-2.0
"""The faults, as the module's file, stock trace-cmd and the kernel log show them."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from pyverbs import enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError

from harness import hip08, mlx5, trace
from harness.job import killed_after
from harness.shell import run
from harness.verbs import RC, Device
from harness.wait import wait_until

INSTANCE = trace.TRACEFS / "instances/rdma_dfx"
FILE = Path("/proc/driver/rdma_dfx")
MARKER = "marker"
LOG_PREFIX = "rdma_dfx: dfx_fault: "


def _unpacked(event):
    return event | {"info": trace.fields(event["info"] or "")}


class Kept(NamedTuple):
    header: dict
    faults: list
    closings: list


def kept():
    """What the module's own file has now, with each fault's `info` as a dict."""
    parts = (line.split(": ", 1) for line in FILE.read_text().splitlines())
    header, *lines = ({"event": name, **trace.fields(rest)} for name, rest in parts)
    assert header["event"] == "dfx_history"
    found = [_unpacked(fault) for fault in trace.select(lines, "dfx_fault")]
    return Kept(header, found, trace.select(lines, "dfx_qp_closed"))


def text():
    return run("trace-cmd", "show", "-B", "rdma_dfx")


def clear():
    (INSTANCE / "trace").write_text("")


def flush(link, read=lambda: (INSTANCE / "trace").read_text()):
    """Waits until every fault so far is written, by making one more.

    On rxe that one stays out of the kernel log.
    """

    def ask_too_much():
        with contextlib.suppress(PyverbsRDMAError):
            # libhns and libmlx5 would refuse this size by themselves.
            inline = 0 if link in (hip08.LINK, *mlx5.LINKS) else 4096
            endpoint = Device(link).endpoint(RC, max_inline_data=inline)
            endpoint.move_to(e.IBV_QPS_RTS)
        yield

    def marked():
        pid = killed_after(ask_too_much(), MARKER)[0].pid
        with contextlib.suppress(AssertionError):
            return wait_until(lambda: f"pid={pid} comm={MARKER} " in read(), deadline=2)

    # After a storm the first marker may be left out.
    wait_until(marked)


def faults(link):
    """Every fault in the history but the markers, with `info` as a dict."""
    flush(link)
    found = trace.select(trace.parse(text()), "dfx_fault")
    return [_unpacked(fault) for fault in found if fault["comm"] != MARKER]


def logged(kernel_log):
    """The faults that the kernel has logged during this test, likewise."""
    # /dev/kmsg doubles up on the escapes, where dmesg would not.
    lines = [line.replace(r"\x5c", "\\") for line in kernel_log.messages()]
    found = [line.removeprefix(LOG_PREFIX) for line in lines if line.startswith(LOG_PREFIX)]
    return [_unpacked({"event": "dfx_fault", **trace.fields(line)}) for line in found]


def having(found, **wanted):
    return trace.select(found, "dfx_fault", **wanted)


def assert_only(found, info=None, **wanted):
    """There is one fault, with these fields and at least these figures. Returns it."""
    assert len(found) == 1, found
    (fault,) = found
    assert {name: fault[name] for name in wanted} == wanted, fault
    assert {name: fault["info"].get(name) for name in info or {}} == (info or {}), fault
    return fault
