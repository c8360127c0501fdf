# SPDX-License-Identifier: GPL-2.0
"""Each misuse of the safe layer in misuse.rs is an error of the compiler's."""

import json
import os
import re
import shutil
from pathlib import Path

from harness.shell import attempt
from source.kbuild import rustc_command

MISUSE = Path(__file__).with_name("misuse.rs")


def line_in_misuse(span):
    """The line of misuse.rs that an error lies in, or that called the macro in which it lies."""
    while span and not span["file_name"].endswith(MISUSE.name):
        span = span["expansion"] and span["expansion"]["span"]
    return span and span["line_start"]


def test_each_misuse_gets_its_error(tmp_path):
    rust = shutil.copytree("rust", tmp_path / "rust")
    shutil.copy(MISUSE, rust / "drivers/rxe")
    with open(rust / "drivers/rxe/mod.rs", "a") as modules:
        modules.write("mod misuse;\n")

    *command, _source = (word for word in rustc_command() if not word.startswith("--emit"))
    bindings = f"RDMA_DFX_BINDINGS={os.environ['BUILD']}/rust/sys/generated.rs"
    options = ["--error-format=json", f"--emit=metadata={tmp_path}/out", rust / "rdma_dfx.rs"]
    inside_build = ["env", "-C", os.environ["BUILD"], "RUSTC_BOOTSTRAP=1", bindings]
    done = attempt(*inside_build, *command, *options)

    found = {
        (line_in_misuse(span), message["code"] and message["code"]["code"])
        for message in map(json.loads, done.stderr.splitlines())
        for span in message.get("spans", [])
        if message["level"] == "error" and span["is_primary"]
    }
    lines = enumerate(MISUSE.read_text().splitlines(), 1)
    expected = {(n, mark[1]) for n, line in lines if (mark := re.search(r"// (E\d+)$", line))}
    assert expected
    assert found == expected
