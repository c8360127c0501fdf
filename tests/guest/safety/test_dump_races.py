# SPDX-License-Identifier: GPL-2.0
"""Dumps of many messages against objects that come and go, reloads, and readers that give up."""

import itertools
import random

from pyverbs.pd import PD

from harness import links, module
from harness.netlink import COMMANDS, Dump, has_ours, index_of
from harness.verbs import Device
from safety.racing import Race, scaled

KINDS = ["qp", "mr", "cq", "srq", "pd"]


def one_of_each(device):
    pd = device.keep(PD(device.context))
    device.mr(8, pd=pd)
    device.endpoint(srq=device.srq(1))


def churn(link):
    while True:
        with Device(link) as device:
            for _ in range(random.randint(1, 4)):
                one_of_each(device)
        yield


def quitter(index):
    while True:
        with Dump(index, random.choice(list(COMMANDS))) as dump:
            list(itertools.islice(iter(dump.message, None), random.randint(0, 3)))
        yield


def reader(index):
    while True:
        with Dump(index, random.choice(KINDS)) as dump:
            dump.rest()
        yield


def ids_of(index, kind):
    with Dump(index, kind) as dump:
        entries = dump.rest()
    return dump.ids(entries), entries


def test_what_lives_through_a_dump_appears_once(device):
    index = index_of(device.link.name)
    # Whatever goes from among these shifts the places of the rest.
    doomed = [Device(device.link) for _ in range(scaled(3))]
    for other in doomed:
        one_of_each(other)
    others = {kind: set(ids_of(index, kind)[0]) for kind in KINDS}
    for _ in range(30):
        one_of_each(device)
    lasting = {kind: set(ids_of(index, kind)[0]) - others[kind] for kind in KINDS}

    with Race(churn(device.link), churn(device.link), quitter(index)) as race:
        for other in doomed:
            with Dump(index, "qp") as paused:
                entries = paused.message()
                other.context.close()
                assert lasting["qp"] <= set(paused.ids(entries + paused.rest()))
            for kind in KINDS:
                ids, entries = ids_of(index, kind)
                assert len(ids) == len(set(ids))
                assert lasting[kind] <= set(ids)
                assert all(has_ours(entry) for entry in entries)
            race.advance()


def test_reloads_under_dumps_that_run_and_dumps_that_pause(bare, open_device):
    link = links.add()
    device, index = open_device(link), index_of(link.name)
    for _ in range(30):
        one_of_each(device)
    with Race(churn(link), quitter(index), reader(index)) as race:
        for _ in range(scaled(2)):
            module.load()
            with Dump(index, "qp") as resumed, Dump(index, "pd"):
                assert has_ours(resumed.message()[0])
                race.advance(2)
                module.unload()
                assert not has_ours(resumed.rest()[-1])
