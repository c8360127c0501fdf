# SPDX-License-Identifier: GPL-2.0
"""The real mlx5 drivers on tests/models/mlx5, whose README describes the controls."""

import contextlib
import functools
import os
from pathlib import Path

from harness import links, rdma
from harness.shell import run

SCRIPTS = Path(__file__).parents[2] / "models/mlx5"
CONTROL_TEXT, CONTROL_ANSWER = 0xF0, 0xF4
# The driver reads these switches only when it takes a device.
CAPABILITIES = ("no_resource_dump", "no_qpc_ext", "devx", "command_timeout_ms")

QUERY_MKEY, QUERY_CQ, CREATE_QP, DESTROY_QP, QUERY_QP = 0x201, 0x402, 0x500, 0x501, 0x50B
QUERY_Q_COUNTER, ALLOC_PD, ACCESS_REG = 0x773, 0x800, 0x805
EVENT_CQ_ERROR, EVENT_QP_FATAL, EVENT_INVALID_REQUEST, EVENT_ACCESS_ERROR = 0x04, 0x05, 0x10, 0x11


class ModelLink(links.Link):
    def delete(self):
        """The two devices go together."""
        down()


NEAR = ModelLink("mlx5_0", "mlx0", "192.0.2.101")
FAR = ModelLink("mlx5_1", "mlx1", "192.0.2.102")
LINKS = (NEAR, FAR)


@functools.cache
def pci_device(link):
    devices = sorted(Path("/sys/bus/pci/devices").iterdir())
    ours = [device for device in devices if (device / "vendor").read_text() == "0x15b3\n"]
    assert ours, "this needs a guest of scripts/vm --mlx5"
    return ours[LINKS.index(link)]


def control(link, *words):
    """Gives one device a line of text, and returns its answer."""
    line = " ".join(map(str, words)).encode() + b"\n"
    with open(pci_device(link) / "config", "r+b", buffering=0) as config:
        for start in range(0, len(line), 4):
            os.pwrite(config.fileno(), line[start : start + 4].ljust(4), CONTROL_TEXT)
        answer = int.from_bytes(os.pread(config.fileno(), 4, CONTROL_ANSWER), "little")
    assert answer != 0xFFFFFFFF, f"the model has no control {line}"
    return answer


def up(**capabilities):
    """Both links. They stay for the next caller that wants the same capabilities."""
    wanted = dict.fromkeys(CAPABILITIES, 0) | {name: int(on) for name, on in capabilities.items()}
    assert len(wanted) == len(CAPABILITIES), f"only {CAPABILITIES} are for up()"
    if any(control(NEAR, name) != value for name, value in wanted.items()):
        down()
        for name, value in wanted.items():
            for link in LINKS:
                control(link, name, value)
    if NEAR.name not in links.existing:
        run(SCRIPTS / "up")
        for link in LINKS:
            links.existing[link.name] = link
            link.gid_index()
            # The RDMA core would show the same counters for 10 ms.
            (rdma.counter_folder(link.name) / "lifespan").write_text("0")
    return LINKS


def down():
    if NEAR.name in links.existing:
        for link in LINKS:
            del links.existing[link.name]
        run(SCRIPTS / "down")
        for link in LINKS:
            control(link, "dead", 0)


@contextlib.contextmanager
def switches(**values):
    """Sets switches on both devices for a while."""
    with contextlib.ExitStack() as stack:
        for name, value in values.items():
            assert name not in CAPABILITIES, f"{name} is for up()"
            for link in LINKS:
                stack.callback(control, link, name, control(link, name, int(value)))
        yield


def commands(opcode=None):
    """How many commands the two devices have answered, in all or with one opcode."""
    return sum(control(link, "commands", *([opcode] if opcode else [])) for link in LINKS)


def counters(link):
    return rdma.counters(link.name)


def failing(opcode):
    return switches(fail=opcode)


def hanging(opcode):
    """Such commands get their answers only when this ends."""
    return switches(hang=opcode)


def held():
    """How many commands hang now."""
    return sum(control(link, "held") for link in LINKS)


def kill_firmware(link):
    """The device answers nothing more, until down(). The driver soon removes the RDMA device."""
    control(link, "dead", 1)


def raise_event(link, kind, number):
    control(link, "event", kind, number)
