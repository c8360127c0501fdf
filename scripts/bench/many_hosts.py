#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""many_hosts.py DIR: prints the seconds and the MiB that `why` takes for 10 and for 100 hosts.

Each host is a copy of a bundle in DIR, with a name and addresses of its own. Its QPs are connected
to those of the host beside it.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ADDRESS = b"::ffff:192.0.2.1"
TOOL = Path(os.environ["TOOL_BUILD"], "target/release/rdma-dfx")


def write_host(members: dict[str, bytes], number: int, path: Path) -> None:
    own, peer = (b"::ffff:10.0.0.%d" % (it + 1) for it in (number, number ^ 1))
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, data in members.items():
            data = data.replace(b'dgid":"' + ADDRESS, b'dgid":"' + peer).replace(ADDRESS, own)
            if name.endswith("manifest.json"):
                names = {"host": f"host{number}", "boot_id": f"boot{number}"}
                data = json.dumps(json.loads(data) | names).encode()
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))


def measure(paths: list[Path], state: str) -> None:
    # A child's peak would include what it inherits from us, if no small program stood between.
    command: list[str | Path] = ["busybox", "time", "-f", "%U %S %M", TOOL, "why", *paths]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    expected = f"{10000 * len(paths)} QPs of" if state == "stuck" else "No problem found"
    if not done.stdout.startswith(expected):
        sys.exit(f"why did not say '{expected}': {done.stdout[:500]}{done.stderr}")
    user, system, kib = map(float, done.stderr.split()[-3:])
    print(state, f"seconds_{len(paths)}", user + system)
    print(state, f"mib_{len(paths)}", kib / 1024)


def main() -> None:
    for state in ("healthy", "stuck"):
        with tarfile.open(Path(sys.argv[1], f"{state}.tar.gz")) as archive:
            files = ((it.name, archive.extractfile(it)) for it in archive)
            members = {name: file.read() for name, file in files if file}
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{number}.tar.gz") for number in range(100)]
            for number, path in enumerate(paths):
                write_host(members, number, path)
            for count in (10, 100) * 3:
                measure(paths[:count], state)


if __name__ == "__main__":
    main()
