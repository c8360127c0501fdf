# SPDX-License-Identifier: GPL-2.0
"""Queries through stock rdmatool."""

import json
import re
from pathlib import Path

from harness.shell import run

# The kinds of object, and the filter that asks for a single one.
ID = {"qp": "lqpn", "mr": "mrn", "pd": "pdn", "ctx": "ctxn", "cq": "cqn", "srq": "srqn"}
NUMBER = re.compile(r"\d+|0x[0-9a-f]+")


class Resource(dict):
    """An object's driver attributes, without `drv_`, and with counts and hex as integers.

    `entry` is all that rdmatool printed for it, unchanged. The core's attributes are there.
    """

    def __init__(self, entry):
        super().__init__()
        self.entry = entry
        for key, value in entry.items():
            if key.startswith("drv_"):
                numeric = isinstance(value, str) and key != "drv_pids" and NUMBER.fullmatch(value)
                self[key.removeprefix("drv_")] = int(value, 0) if numeric else value

    def pick(self, *names):
        return tuple(self[name] for name in names)


def _without_repeats(pairs):
    entry = dict(pairs)
    assert len(entry) == len(pairs), f"a name is repeated in {pairs}"
    return entry


def query(*arguments):
    """The parsed output of `rdma -j ARGUMENTS`."""
    return json.loads(run("rdma", "-j", *arguments), object_pairs_hook=_without_repeats)


def selector(kind, device, **filters):
    """rdmatool's words for the objects of one device, such as `qp link rxe0 lqpn 17`."""
    words = [kind, "link" if kind == "qp" else "dev", device]
    return words + [word for pair in filters.items() for word in pair]


def resources(kind, device, **filters):
    """Objects of a kind (qp, mr, pd, ctx, cq, srq). A filter on its id asks for just that one."""
    entries = query("-dd", "res", "show", *selector(kind, device, **filters))
    return [Resource(entry) for entry in entries]


def resource(kind, device, **filters):
    (only,) = resources(kind, device, **filters)
    return only


def raw(kind, device, **filters):
    """The raw records of QPs, MRs, CQs or SRQs."""
    entries = query("-r", "res", "show", *selector(kind, device, **filters))
    return [bytes(entry["data"]) for entry in entries]


def counters(device):
    """The port's counters over netlink, in the kernel's order."""
    (port,) = query("stat", "show", "link", f"{device}/1")
    return {name: value for name, value in port.items() if name not in ("ifname", "port")}


def counter_folder(device):
    return Path(f"/sys/class/infiniband/{device}/ports/1/hw_counters")


def growth(before, after):
    """The counters that changed, and by how much."""
    return {name: after[name] - before[name] for name in before if after[name] != before[name]}


def drops_since(before, device):
    """The packets that a port has dropped since it had those counters, by reason."""
    grown = growth(before, counters(device)).items()
    return {name.removeprefix("rx_drop_"): n for name, n in grown if name.startswith("rx_drop_")}
