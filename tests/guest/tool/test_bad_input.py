# SPDX-License-Identifier: GPL-2.0
"""A machine that cannot be asked, an output that cannot be written, and names that users choose.

tools/rdma-dfx/tests/inputs tests the reading of files, on the host.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import links, module, tool
from harness.job import Job
from harness.shell import AS_NOBODY, attempt, run
from harness.stalls import PATIENT
from harness.tool import assert_refused, why
from harness.verbs import SEND, Device

RAW = Path(__file__).parents[1] / "docs/raw-v2/qp.json"
LIVE = [["why"], ["top"], ["metrics"], ["bundle", "-o", "-", *tool.QUICK], ["faults"]]


def test_the_history_takes_the_module_and_the_right(bare):
    assert_refused(attempt("rdma-dfx", "faults"), "modprobe rdma_dfx")
    module.load()
    assert_refused(attempt(*AS_NOBODY, "rdma-dfx", "faults"), "CAP_NET_ADMIN")


@pytest.mark.parametrize(
    "prefix",
    [AS_NOBODY, ["setpriv", "--bounding-set", "-net_admin"], ["unshare", "-r"]],
    ids=["nobody", "no capability", "user namespace"],
)
def test_without_the_right_there_is_no_all_clear(link, prefix):
    text = run(*prefix, "rdma-dfx", "why", *tool.QUICK)
    assert text.startswith("Nothing found in what could be seen")
    assert "CAP_NET_ADMIN" in text
    assert "not loaded" not in text
    assert "CAP_NET_ADMIN" in attempt(*prefix, "rdma-dfx", "top", "-d", "100ms").stderr


@pytest.mark.parametrize(
    "command", [*LIVE[:-1], ["faults", "--json"], ["decode", RAW]], ids=lambda command: command[0]
)
def test_a_closed_pipe_and_a_full_disk(loaded, command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, open("/dev/full", "w") as full:
        for stdout, complaint in (closed, "Broken pipe"), (full, "No space left"):
            options = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True, "check": False}
            assert_refused(subprocess.run(["rdma-dfx", *command], **options), "stdout", complaint)


@pytest.mark.parametrize("command", [["metrics"], ["bundle", *tool.QUICK]], ids=lambda it: it[0])
def test_a_full_disk_leaves_the_last_file(loaded, command, tmp_path):
    run("mount", "-t", "tmpfs", "-o", "size=4k", "small", tmp_path)
    try:
        last = tmp_path / "last"
        last.write_text("last")
        assert_refused(attempt("rdma-dfx", *command, "-o", last), last, "No space left")
        assert [it.read_text() for it in tmp_path.iterdir()] == ["last"]
    finally:
        run("umount", tmp_path)
    assert_refused(attempt("rdma-dfx", *command, "-o", "/dev/full"), "/dev/full", "No space left")
    assert Path("/dev/full").is_char_device()


def test_names_stay_text(bare, tmp_path):
    def stuck(link):
        requester, _ = Device(link).pair(**PATIENT)
        yield requester.post(SEND)

    module.load()
    link, name = links.add(), '\x1b[2J"\\\n\xc2\x9b\xff'
    with Job(stuck(link), name) as job:
        job.step()
        found = tool.only_finding(cause="rnr")
        assert found["comm"] == '\x1b[2J"\\\n\x9b\ufffd'

        saved, packed = tmp_path / "dump", tmp_path / "bundle"
        saved.write_bytes(subprocess.check_output(["rdma", "-j", "-dd", "res", "show", "qp"]))
        with pytest.raises(ValueError, match=r"control character|decode"):
            json.loads(saved.read_bytes())
        run("rdma-dfx", "bundle", *tool.QUICK, "-o", packed)
        assert why(saved)[0]["comm"][:6] == why(packed)[0]["comm"][:6] == name[:6]

        commands = [["why", *tool.QUICK], ["why", "--json", saved], ["top"], ["metrics"]]
        outputs = [attempt("rdma-dfx", *it).stdout for it in commands]
    tool.only_finding(kind="qp_abandoned")
    outputs += [run("rdma-dfx", "faults", *it) for it in ([], ["--json"])]
    for output in outputs:
        assert "[2J" in output
        assert output.replace("\n", "").isprintable(), output
