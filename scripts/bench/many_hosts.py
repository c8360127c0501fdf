#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""many_hosts.py DIR [COUNT...]: prints the seconds and the MiB that `why` takes for so many hosts.

Each host is a copy of a bundle in DIR, with a name and addresses of its own. Its QPs are connected
to those of the host beside it. `gzip -dc` of a hundred files is timed beside it.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ADDRESS = b"::ffff:192.0.2.1"
TOOL = Path(os.environ["TOOL_BUILD"], "target/release/rdma-dfx")


def address_of(number: int) -> bytes:
    return b"::ffff:10.0.%d.%d" % (number // 250, number % 250 + 1)


def write_host(members: dict[str, bytes], folder: Path, number: int) -> Path:
    own, peer, path = address_of(number), address_of(number ^ 1), folder / f"{number}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, data in members.items():
            data = data.replace(b'dgid":"' + ADDRESS, b'dgid":"' + peer).replace(ADDRESS, own)
            if name.endswith("manifest.json"):
                names = {"host": f"host{number}", "boot_id": f"boot{number}"}
                data = json.dumps(json.loads(data) | names).encode()
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return path


def timed(command: list[str | Path], stdout: int) -> tuple[str, float, float]:
    """What a command has printed, its wall seconds and its peak MiB."""
    # A child's peak would include what it inherits from us, if no small program stood between.
    timer = ["busybox", "time", "-f", "%e %M", *command]
    done = subprocess.run(timer, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
    seconds, kib = map(float, done.stderr.split()[-2:])
    return f"{done.stdout}{done.stderr}", seconds, kib / 1024


def measure(paths: list[Path], state: str) -> None:
    output, seconds, mib = timed([TOOL, "why", *paths], subprocess.PIPE)
    expected = f"{10000 * len(paths)} QPs of" if state == "stuck" else "No problem found"
    if not output.startswith(expected):
        sys.exit(f"why did not say '{expected}': {output[:500]}")
    print(state, f"seconds_{len(paths)}", seconds)
    print(state, f"mib_{len(paths)}", mib)
    if len(paths) == 100:
        print(state, "gzip_100", timed(["gzip", "-dc", *paths], subprocess.DEVNULL)[1])


def main() -> None:
    counts = [int(count) for count in sys.argv[2:]] or [100, 100, 100, 1000]
    for state in ("healthy", "stuck"):
        with tarfile.open(Path(sys.argv[1], f"{state}.tar.gz")) as archive:
            files = ((it.name, archive.extractfile(it)) for it in archive)
            members = {name: file.read() for name, file in files if file}
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
            paths = list(pool.map(partial(write_host, members, Path(folder)), range(max(counts))))
            for count in counts:
                measure(paths[:count], state)


if __name__ == "__main__":
    main()
