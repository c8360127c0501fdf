# SPDX-License-Identifier: GPL-2.0
"""Without CAP_NET_ADMIN, the module changes nothing that rdmatool prints."""

import re

from harness import links, module, rdma
from harness.shell import AS_NOBODY, attempt, run

CALLERS = {
    "plain user": AS_NOBODY,
    "root without CAP_NET_ADMIN": ["setpriv", "--bounding-set=-net_admin"],
    "root of a user namespace": ["unshare", "--map-root-user"],
    "root of its own network namespace": ["unshare", "--map-root-user", "--net"],
}


def test_only_an_administrator_sees_a_difference(bare, open_device):
    device = open_device(links.add())
    device.srq()
    sender, _ = device.pair()
    sender.transfer()
    numbers = {kind: device.resources(kind)[0].entry[name] for kind, name in rdma.ID.items()}
    dumps = "".join(f"res show {kind}\n" for kind in rdma.ID)
    script = f"set -e; printf '{dumps}' | rdma -dd -b -\n"
    for kind, name in rdma.ID.items():
        words = rdma.selector(kind, "rxe0", **{name: numbers[kind]})
        script += f"rdma -dd res show {' '.join(map(str, words))}\n"

    def seen_by(caller):
        return run(*caller, "sh", "-c", script)

    stock = {name: seen_by(caller) for name, caller in CALLERS.items()}
    module.load()

    # An administrator goes first, in case a verdict outlives its request.
    objects = re.split(r"\n(?=link |dev )", seen_by([]))
    assert len(objects) == len(stock["plain user"].splitlines()) > 2 * len(rdma.ID)
    assert [printed for printed in objects if "drv_" not in printed] == []
    assert {name: seen_by(caller) for name, caller in CALLERS.items()} == stock

    for caller in CALLERS.values():
        raw = attempt(*caller, "rdma", "-r", "res", "show", "qp", "link", "rxe0/1")
        assert "not permitted" in raw.stderr
        assert not raw.stdout.strip()
