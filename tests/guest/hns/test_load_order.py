# SPDX-License-Identifier: GPL-2.0
"""The module, the drivers and the device come and go in any order."""

from harness import hip08, links, module, rdma
from harness.shell import attempt, run
from harness.verbs import Device

DRIVER = "hns_roce_hw_v2"


def test_a_device_that_was_there_first(bare, open_device):
    endpoint = open_device(hip08.up("hip08")).endpoint().connect(retry_cnt=4)
    stock = endpoint.attributes()
    assert "retry_cnt" not in stock

    module.load()
    assert endpoint.attributes()["retry_cnt"] == 4
    assert not rdma.counter_folder(hip08.NAME).exists()
    module.unload()
    assert endpoint.attributes().entry == stock.entry


def test_hns_beside_rxe_across_a_reload_of_the_driver(bare, open_device):
    hns = hip08.up("hip09")
    module.load()
    sender, _ = open_device(links.add()).pair()
    assert "posted_mbx" not in rdma.counters(hns.name)

    run("rmmod", DRIVER)
    sender.transfer()
    run("modprobe", DRIVER)
    with Device(hns) as device:
        qp = device.endpoint().connect(rnr_retry=6).attributes()
        sender.transfer()
    assert qp["rnr_cnt"] == 6
    assert "tx_pkts" not in qp
    assert sender.attributes()["tx_pkts"] == 2
    assert "gmv_idx" not in sender.attributes()
    assert rdma.counters(hns.name)["mrs_deregistered"] == 1
    assert rdma.counters("rxe0")["mrs_deregistered"] == 0


def test_counters_pin_the_module_until_the_driver_goes(link):
    assert "in use" in attempt("rmmod", "rdma_dfx").stderr
    run("rmmod", DRIVER)
    module.unload()
    link.delete()
