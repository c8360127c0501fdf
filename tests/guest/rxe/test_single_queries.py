# SPDX-License-Identifier: GPL-2.0
"""A query for one object, against the dump of them all."""

from pyverbs import enums as e

from harness import rdma


def without_times(resource):
    return {name: None if name.endswith("_ms") else value for name, value in resource.entry.items()}


def test_a_single_query_says_what_the_dump_says(device):
    device.srq()
    sender, _ = device.pair()
    sender.transfer()
    sender.move_to(e.IBV_QPS_ERR)

    for kind, number in rdma.ID.items():
        dumped = device.resources(kind)[0]
        single = rdma.resource(kind, "rxe0", **{number: dumped.entry[number]})
        assert single
        assert without_times(single) == without_times(dumped)
