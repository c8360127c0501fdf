# SPDX-License-Identifier: GPL-2.0
"""The header that follows from the tables in rust/diag keeps what was released.

header-vN.h is the uapi header as it was released with version N of the raw records. Never change
one: add a file for a new version.
"""

import re
from pathlib import Path

import pytest

from harness.shell import run

HERE = Path(__file__).parent
HEADER = Path("include/uapi/rdma/rdma_dfx.h").resolve()


def numbers_in(header):
    """A C expression for each enumerator, and for each member's place and size."""
    text = header.read_text()
    yield from re.findall(r"^\t(RDMA_DFX_\w+) =", text, re.MULTILINE)
    for name, body in re.findall(r"^(struct \w+) {(.*?)^};", text, re.MULTILINE | re.DOTALL):
        for member in re.findall(r"(\w+)(?:\[\d+\])?;", body):
            yield f"offsetof({name}, {member})"
            yield f"sizeof((({name} *)0)->{member})"


def evaluate(expressions, header, folder):
    prints = "".join(f'printf("{it} %ld\\n", (long){it});' for it in expressions)
    program = (
        f'#include <stddef.h>\n#include <stdio.h>\n#include "{header}"\nint main(){{{prints}}}'
    )
    run("gcc", "-x", "c", "-o", folder / "numbers", "-", stdin=program)
    return run(folder / "numbers").splitlines()


@pytest.mark.parametrize("released", sorted(HERE.glob("header-v*.h")), ids=lambda path: path.name)
def test_no_released_number_has_changed(released, tmp_path):
    expressions = list(numbers_in(released))
    assert "RDMA_DFX_CAUSE_RKEY_RANGE" in expressions
    assert evaluate(expressions, HEADER, tmp_path) == evaluate(expressions, released, tmp_path)
