# SPDX-License-Identifier: GPL-2.0
"""Loading and unloading the module under test."""

import os

from harness.shell import run


def is_loaded():
    return os.path.exists("/sys/module/rdma_dfx")


def load(**parameters):
    run("insmod", os.environ["KO"], *(f"{name}={value}" for name, value in parameters.items()))


def unload():
    run("rmmod", "rdma_dfx")
