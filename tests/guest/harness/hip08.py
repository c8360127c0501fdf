# SPDX-License-Identifier: GPL-2.0
"""hns_0: the real hns driver on tests/models/hip08, whose README describes the controls."""

import contextlib
import os
from collections import Counter
from pathlib import Path

from harness import links
from harness.shell import run

SCRIPTS = Path(__file__).parents[2] / "models/hip08"
CONTROLS = Path("/sys/kernel/debug/hip08_model")
NAME = "hns_0"
CHIPS = ["hip08", "hip09"]

# By kind of object: its file, the size of a context there, and the mailbox that fetches one.
MEMORIES = {"qp": ("qpc", 512), "mr": ("mpt", 64), "cq": ("cqc", 64), "srq": ("srqc", 64)}
QUERY = {"qp": 0x42, "mr": 0x62, "cq": 0x53, "srq": 0x73}
STATE_BYTE, STATE_ERR = 59, 6


class ModelLink(links.Link):
    def delete(self):
        del links.existing[self.name]
        run(SCRIPTS / "down")


LINK = ModelLink(NAME, "hip0", "203.0.113.1")


def up(chip):
    run(SCRIPTS / "up", chip)
    links.existing[NAME] = LINK
    return LINK


def as_chip(wanted):
    """hns_0 as that chip, or as whichever it is now for None. It stays for the next caller."""
    if NAME in links.existing:
        if wanted in (None, chip()):
            return LINK
        down()
    return up(wanted or "hip08")


def down():
    if NAME in links.existing:
        LINK.delete()


def chip():
    return Path("/sys/module/hip08_model/parameters/chip").read_text().strip()


def place(kind):
    """What to give rdmatool as the device. Without a port it would dump the QPs twice."""
    return f"{NAME}/1" if kind == "qp" else NAME


def context(kind, number):
    name, size = MEMORIES[kind]
    with open(CONTROLS / name, "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, number * size)


def set_context(kind, number, data):
    name, size = MEMORIES[kind]
    with open(CONTROLS / name, "r+b", buffering=0) as memory:
        assert os.pwrite(memory.fileno(), data, number * size) == size


def seen(what):
    """How often the model has had each opcode, of "commands" or "mailboxes"."""
    lines = (CONTROLS / what).read_text().splitlines()
    return Counter({int(opcode, 16): int(count) for opcode, count in map(str.split, lines)})


@contextlib.contextmanager
def fault(kind, opcode=0, count=1, skip=0):
    (CONTROLS / "fault").write_text(f"{kind} {opcode:x} {count} {skip}")
    try:
        yield
    finally:
        (CONTROLS / "fault").write_text("none")


@contextlib.contextmanager
def _setting(name, value):
    (CONTROLS / name).write_text(str(value))
    try:
        yield value
    finally:
        (CONTROLS / name).write_text("0")


def cut_link():
    return _setting("cut", 1)


def sub_status(value):
    return _setting("sub_status", value)


def qp_state(qpn):
    """The state in a QP's context. Asking the driver would make it take note."""
    return context("qp", qpn)[STATE_BYTE] >> 5


def stop_in_silence(qpn):
    """Puts ERR into a QP's context, with no completion and no event."""
    changed = bytearray(context("qp", qpn))
    changed[STATE_BYTE] = changed[STATE_BYTE] & 0x1F | STATE_ERR << 5
    set_context("qp", qpn, changed)


def raise_event(kind, queue=0):
    (CONTROLS / "event").write_text(f"{kind:x} {queue}")


def reset(stage="done"):
    (CONTROLS / "reset").write_text(stage)
