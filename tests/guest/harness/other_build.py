# SPDX-License-Identifier: GPL-2.0
"""Loading altered copies of the kernel's modules."""

import lzma
from pathlib import Path

from harness.shell import run

SIGNATURE_MARK = b"~Module signature appended~\n"
BUILD_ID_NOTE = b"\4\0\0\0\x14\0\0\0\3\0\0\0GNU\0"


def with_other_build_id(binary):
    at = binary.index(BUILD_ID_NOTE) + len(BUILD_ID_NOTE) + 19
    return binary[:at] + bytes([binary[at] ^ 1]) + binary[at + 1 :]


def load(name, alter, folder):
    """Loads what `alter` makes of a module's bytes. The modules that it needs must be loaded."""
    path = Path(run("modinfo", "-n", name).strip())
    # Debian's modules are compressed, and the debug kernel's are not.
    stock = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    copy = folder / f"{name}.ko"
    copy.write_bytes(alter(stock).removesuffix(SIGNATURE_MARK))
    run("insmod", copy)
