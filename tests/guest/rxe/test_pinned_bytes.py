# SPDX-License-Identifier: GPL-2.0
"""What the MRs of a PD or a context count against `ulimit -l`."""

import mmap

from pyverbs import enums as e

from harness.verbs import mapping, pinned_bytes

PAGE = mmap.PAGESIZE
GIB = 1 << 30


def shown(device, kind):
    return [resource["pinned_bytes"] for resource in device.resources(kind)]


def test_it_is_what_the_kernel_charges(device):
    start, other = pinned_bytes(), device.other_pd()
    whole = device.mr(4 * PAGE)
    # Both of the pages that it touches are charged, though the first MR has them already.
    straddling = device.mr(2, address=whole.buf + PAGE - 1)
    first = pinned_bytes() - start
    device.mr(1, pd=other)
    second = pinned_bytes() - start - first
    assert (first, second) == (6 * PAGE, PAGE)

    assert shown(device, "pd") == [first, second]
    assert shown(device, "ctx") == [first + second]
    assert device.resources("ctx")[0].entry["drv_pinned_bytes"] == str(first + second)

    device.reregister(whole, e.IBV_REREG_MR_CHANGE_PD, pd=other)
    straddling.close()
    assert shown(device, "pd") == [0, pinned_bytes() - start]
    whole.close()


def test_an_on_demand_mr_pins_nothing(device):
    start = pinned_bytes()
    requester, responder = device.pair()
    pinned = pinned_bytes() - start
    with mapping(GIB, mmap.PROT_READ) as address:
        access = e.IBV_ACCESS_ON_DEMAND | e.IBV_ACCESS_REMOTE_READ
        responder.mr = device.mr(GIB, access, address=address)
        requester.transfer(e.IBV_WR_RDMA_READ, length=2 * PAGE)
        assert pinned_bytes() - start == pinned

        assert device.resources("pd")[0]["mr_bytes"] > GIB
        assert shown(device, "pd") == shown(device, "ctx") == [pinned]
