# SPDX-License-Identifier: GPL-2.0
"""Memory regions."""

import mmap

import pytest
from pyverbs import enums as e
from pyverbs.pd import PD

from harness.verbs import FULL_ACCESS, mapping

RIGHTS = ("lw_en", "rr_en", "rw_en", "atomic_en")
LOCAL_WRITE = e.IBV_ACCESS_LOCAL_WRITE
HUGE = 5 << 30


def test_key_address_and_length(device):
    whole = device.mr(4 * mmap.PAGESIZE)
    straddling = device.mr(mmap.PAGESIZE + 2, address=whole.buf + mmap.PAGESIZE - 1)
    (context,) = device.resources("ctx")

    shown = device.resources("mr")
    for mr, attributes, pages in zip((whole, straddling), shown, (4, 3), strict=True):
        assert attributes.pick("lkey", "mrn") == (mr.lkey, mr.lkey >> 8)
        assert attributes.pick("iova", "len", "size") == (mr.buf, mr.length, pages)
        assert attributes.pick("status", "odp", "mws") == ("valid", 0, 0)
        assert attributes["ctxn"] == context.entry["ctxn"]


def test_rights(device):
    expected = {
        0: (0, 0, 0, 0),
        LOCAL_WRITE: (1, 0, 0, 0),
        e.IBV_ACCESS_REMOTE_READ: (0, 1, 0, 0),
        LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE: (1, 0, 1, 0),
        LOCAL_WRITE | e.IBV_ACCESS_REMOTE_ATOMIC: (1, 0, 0, 1),
    }
    for access in expected:
        device.mr(access=access)
    assert [mr.pick(*RIGHTS) for mr in device.resources("mr")] == list(expected.values())


def test_reregistration(device):
    mr = device.mr(5000)
    other_pd = device.keep(PD(device.context))
    changes = e.IBV_REREG_MR_CHANGE_ACCESS | e.IBV_REREG_MR_CHANGE_PD
    device.reregister(mr, changes, pd=other_pd, access=e.IBV_ACCESS_REMOTE_READ)

    (shown,) = device.resources("mr")
    assert shown.pick(*RIGHTS, "lkey", "len") == (0, 1, 0, 0, mr.lkey, 5000)
    assert [pd.pick("mrs", "mr_bytes") for pd in device.resources("pd")] == [(0, 0), (1, 5000)]
    mr.close()


def test_windows(device):
    mr = device.mr(access=FULL_ACCESS | e.IBV_ACCESS_MW_BIND)
    endpoint, _ = device.pair()
    windows = [endpoint.bind_window(mr, 64, e.IBV_ACCESS_REMOTE_READ) for _ in range(2)]
    assert device.resources("mr")[0]["mws"] == 2
    windows[0].close()
    assert device.resources("mr")[0]["mws"] == 1


@pytest.fixture
def huge_mapping():
    with mapping(HUGE, mmap.PROT_READ) as address:
        yield address


def test_over_4_gib(huge_mapping, device):
    device.mr(HUGE, e.IBV_ACCESS_ON_DEMAND | e.IBV_ACCESS_REMOTE_READ, address=huge_mapping)

    (mr,) = device.resources("mr")
    assert mr.pick("iova", "len", "size", "odp") == (huge_mapping, HUGE, HUGE // mmap.PAGESIZE, 1)
    assert device.resources("pd")[0]["mr_bytes"] == HUGE
    assert device.resources("ctx")[0]["mr_bytes"] == HUGE
