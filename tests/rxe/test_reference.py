# SPDX-License-Identifier: GPL-2.0
"""The attributes are those of Documentation/attributes.md, in dumps and in single queries."""

import re

from pyverbs import enums as e

from harness import rdma, reference
from harness.verbs import WRITE
from harness.wait import wait_for

IS_OF_TYPE = {
    "number": lambda value: isinstance(value, int) and value >= 0,
    "count": lambda value: isinstance(value, str) and value.isdecimal(),
    "hex": lambda value: isinstance(value, str) and re.fullmatch("0x[0-9a-f]+", value),
    "text": lambda value: isinstance(value, str) and value,
}


def without_times(resource):
    return {name: None if name.endswith("_ms") else value for name, value in resource.entry.items()}


def test_names_and_types(device):
    device.endpoint(srq=device.srq())
    requester, responder = device.pair()
    requester.post(WRITE, rkey=0xFFFFFF00)
    wait_for(responder.attributes, err_cause="rkey_unknown")

    for kind in rdma.ID:
        documented = reference.attributes(kind)
        documented.pop("pids_truncated", None)
        found = device.resources(kind)
        assert {name for resource in found for name in resource} == set(documented)
        for resource in found:
            for name in resource:
                assert IS_OF_TYPE[documented[name]](resource.entry[f"drv_{name}"]), name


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
