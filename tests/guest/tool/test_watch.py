# SPDX-License-Identifier: GPL-2.0
"""rdma-dfx watch. tests/host/why/watching.rs has what counts as a new finding."""

import contextlib
import os
import subprocess
from pathlib import Path

from harness import links, module, tool
from harness.job import Job
from harness.shell import attempt, run
from harness.stalls import wait_count
from harness.verbs import Device
from harness.wait import wait_equal, wait_until


def hanging(link):
    sender, _ = Device(link).pair()
    sender.post()
    wait_count(sender, rnr_naks_rcvd=2)
    yield


@contextlib.contextmanager
def watching(folder, errors, *options):
    """Yields the process, which must end in good order."""
    command = ["rdma-dfx", "watch", "-o", folder, "--every", "300ms", *options]
    with (
        errors.open("w") as file,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=file) as it,
    ):
        try:
            yield it
        finally:
            it.terminate()
    assert it.returncode == 0


def wait_rounds(watcher, count=2):
    """Each round opens a socket of its own, and the inodes of those rise."""
    seen = set()

    def rounds():
        with contextlib.suppress(FileNotFoundError):
            files = sorted(Path(f"/proc/{watcher.pid}/fd").iterdir(), key=lambda it: int(it.name))
            names = [os.readlink(file) for file in files[3:]]
            seen.update([name for name in names if name.startswith("socket")][:1])
        assert watcher.poll() is None
        return len(seen) > count

    wait_until(rounds)


def saved_by(watcher):
    path, _, headline = watcher.stdout.readline().decode().partition(": ")
    assert "has no receive posted" in headline
    return Path(path)


def test_each_hang_gets_one_bundle_that_outlives_its_job(bare, tmp_path):
    folder, errors = tmp_path / "evidence", tmp_path / "errors"
    folder.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m", "none", folder)
    (folder / "mine.tar.gz").touch()
    with watching(folder, errors, "--keep", "1") as watcher:
        # The module and the device come after it.
        wait_rounds(watcher)
        module.load()
        link = links.add()
        wait_rounds(watcher)
        assert os.listdir(folder) == ["mine.tar.gz"]

        with Job(hanging(link)) as job:
            job.step()
            first = saved_by(watcher)
            wait_rounds(watcher)
        wait_rounds(watcher)
        assert sorted(folder.iterdir()) == [folder / "mine.tar.gz", first]
        assert first.stat().st_mode & 0o777 == 0o600
        tool.only_finding(first, kind="qp_stuck", cause="rnr", pid=job.pid)

        tool.forget()
        attempt("dd", "if=/dev/zero", f"of={folder}/filler")
        with Job(hanging(link)) as job:
            job.step()
            wait_until(lambda: "No space left" in errors.read_text())
        link.delete()
        module.unload()
        wait_rounds(watcher)
        # Each round tries again, and has a draft there for a moment.
        wait_equal(lambda: set(os.listdir(folder)), {"mine.tar.gz", first.name, "filler"})
        (folder / "filler").unlink()
        second = saved_by(watcher)
    assert sorted(folder.iterdir()) == [folder / "mine.tar.gz", second]
    tool.only_finding(second, kind="qp_stuck", cause="rnr", pid=job.pid)
    assert errors.read_text().count("No space left") == 1
    run("umount", folder)


def test_a_folder_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    tool.assert_refused(attempt("rdma-dfx", "watch", "-o", tmp_path / "file"), tmp_path / "file")
