# SPDX-License-Identifier: GPL-2.0
"""What Kbuild does with the module's Rust."""

import os
import shlex
from pathlib import Path

from harness.shell import run


def rustc_command():
    """How Kbuild compiles the module, without what it does to the object afterwards."""
    run("make", f"-j{os.cpu_count()}", "modules")
    saved = Path(os.environ["BUILD"], "rust/.rdma_dfx.o.cmd").read_text().splitlines()[0]
    return shlex.split(saved.partition(":=")[2].partition(";")[0])
