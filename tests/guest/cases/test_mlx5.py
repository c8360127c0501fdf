# SPDX-License-Identifier: GPL-2.0
"""The real mlx5 drivers on their model, with the module and without it."""

import pytest

from harness import guest, mlx5, module, stock
from harness.verbs import WRITE
from mlx5 import scenes

SENDS = [(link.name, "sends") for link in mlx5.LINKS]


@pytest.fixture(params=["stock", "module"])
def devices(request):
    guest.clear()
    if request.param == "module":
        module.load()
    mlx5.up(devx=True)
    with scenes.both_devices() as both:
        yield both
    guest.clear()


def finding(endpoint, kind, cause, **more):
    dev, qpn = scenes.key(endpoint)
    return {"kind": kind, "cause": cause, "dev": dev, "qpn": qpn, **more}


def test_mlx5(devices, case):
    has_module = module.is_loaded()
    scenes.quiet_qps(devices)
    case("quiet").bundle().expect(never=["stuck:", "do not tell"], unseen=SENDS * (not has_module))

    with scenes.devx_object(mlx5.NEAR):
        says = "has made objects" if has_module else "may have made QPs"
        case("devx").bundle().expect(says=[f"{says} through DEVX"], unseen=SENDS[:1])

    refused = scenes.without_receive(devices)
    stuck = finding(refused, "qp_stuck", "rnr", peer_qpn=refused.dest_qpn)
    case("no_receive").bundle("1500ms").expect(stuck, never=["queued"])
    refused.qp.close()

    lost = devices[0].endpoint().connect(address=mlx5.NEAR.silent_address, timeout=8, retry_cnt=1)
    lost.post(WRITE)
    stock.until_failed(lost)
    cause = "retry_exceeded" if has_module else "unknown"
    peer = f"::ffff:{mlx5.NEAR.silent_address}"
    case("failed").bundle().expect(finding(lost, "qp_failed", cause, peer=peer))
