# SPDX-License-Identifier: GPL-2.0
"""What the module keeps for a QP or a CQ is freed only after an RCU grace period.

The packet probes find that memory without a lock. A race would almost never catch an early free,
so these tests follow each allocation through the kernel's kmem tracepoints instead.
"""

import contextlib
import os
import re
from typing import NamedTuple

import pytest

from harness.trace import TRACEFS
from harness.wait import wait_until

# The third flag tells a task from an interrupt that came upon it.
RECORD = re.compile(r"-(\d+) +\[(\d+)\] ..(.)\S* +[\d.]+: (.*)\n((?: => .*\n)*)")
ALLOCATORS = "kmalloc", "kmem_cache_alloc"
EVENT = re.compile(r"(kmalloc|kmem_cache_alloc|kfree): .*\bptr=([0-9a-f]+)")
RCU_CALLBACKS = re.compile(r"=> (rcu_do_batch|rcu_core)\b")
# Now and then the allocator takes memory for itself, such as a sheaf, while it serves the module.
ALLOCATORS_OWN = re.compile(r"=> \w*(pcs_replace|sheaf|slab_alloc|slab_obj_exts)")


class Call(NamedTuple):
    function: str
    address: int
    in_task: bool
    stack: str

    def is_the_modules(self):
        """The module's wrappers are also on the stack, further out, when the driver allocates."""
        caller = re.findall(r"\[(\w+)\]", self.stack)[:1]
        return self.in_task and caller == ["rdma_dfx"] and not ALLOCATORS_OWN.search(self.stack)


def parse(trace):
    """A stack is a record of its own, the next one from the context of its event."""
    calls, waiting = [], {}
    for pid, cpu, interrupt, text, stack in RECORD.findall(trace):
        context = pid, cpu, interrupt
        if event := EVENT.match(text):
            waiting[context] = event[1], int(event[2], 16)
        elif stack and context in waiting:
            calls.append(Call(*waiting.pop(context), interrupt == ".", stack))
    return calls


@contextlib.contextmanager
def memory_calls(condition, *functions):
    """Yields a function that returns the calls so far which meet an event filter."""
    instance = TRACEFS / "instances/grace_periods"
    instance.mkdir()
    try:
        (instance / "trace_clock").write_text("counter")
        # A frame names its module only with sym-offset.
        for option in ("stacktrace", "sym-offset", "nohash-ptr"):
            (instance / "trace_options").write_text(option)
        for function in functions:
            (instance / "events/kmem" / function / "filter").write_text(condition)
            (instance / "events/kmem" / function / "enable").write_text("1")

        def stop_and_read():
            # Reading allocates too.
            for function in ALLOCATORS:
                (instance / "events/kmem" / function / "enable").write_text("0")
            return parse((instance / "trace").read_text())

        yield stop_and_read
    finally:
        instance.rmdir()


def kept(calls):
    """The addresses of the module's allocations that outlive the calls."""
    last = {call.address: call for call in calls}
    return {
        address
        for address, call in last.items()
        if call.function in ALLOCATORS and call.is_the_modules()
    }


@pytest.mark.parametrize("kind", ["qp", "cq"])
def test_state_is_freed_by_an_rcu_callback(device, kind):
    cq, mr = device.cq(), device.mr()
    with memory_calls(f"common_pid == {os.getpid()}", *ALLOCATORS, "kfree") as calls:
        made = device.endpoint(send_cq=cq, recv_cq=cq, mr=mr).qp if kind == "qp" else device.cq()
        addresses = kept(calls())
    assert addresses, f"the module kept nothing for a new {kind}"

    with memory_calls(" || ".join(f"ptr == {one:#x}" for one in addresses), "kfree") as calls:
        made.close()
        frees = wait_until(calls, lambda found: {call.address for call in found} == addresses)

    for address in addresses:
        # After the first free, the address may be someone else's.
        first = next(call for call in frees if call.address == address)
        assert RCU_CALLBACKS.search(first.stack), f"freed outside an RCU callback:\n{first.stack}"
