# SPDX-License-Identifier: GPL-2.0
"""The commands of the installed manual, run in the root at $INSTALLED, which has only the packages.

The QPs that they look at are made from outside that root.
"""

import gzip
import os
import re
from pathlib import Path

import pytest

from docs.conftest import hns, long_stuck, others, scene  # noqa: F401
from docs.pages import Example, assert_commands_work, runnable
from harness.shell import run

ROOT = Path(os.environ["INSTALLED"])
PAGES = sorted(filter(runnable, ROOT.glob("usr/share/doc/rdma-dfx/*.md")))
pytestmark = pytest.mark.usefixtures("long_stuck", "others")


@pytest.fixture(scope="module")
def inside():
    """The start of a command that runs the rest in a writable copy of the root."""
    script = f"""mkdir -p /tmp/installed/{{upper,work,root}} && cd /tmp/installed
        mount -t overlay -o lowerdir={ROOT},upperdir=upper,workdir=work installed root
        for shared in dev proc sys; do mount --rbind /$shared root/$shared; done"""
    run("bash", "-ec", script)
    return ["chroot", "/tmp/installed/root"]


def test_the_manual_is_there():
    assert {"tool.md", "monitoring.md", "troubleshooting.md"} <= {page.name for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, inside, request):
    assert_commands_work(runnable(page), request.getfixturevalue("hns"), inside)


def test_the_examples_of_the_manual_page(inside):
    page = gzip.decompress((ROOT / "usr/share/man/man8/rdma-dfx.8.gz").read_bytes()).decode()
    commands = re.findall(r"^  (rdma-dfx .*)", page.replace("\\-", "-"), re.MULTILINE)
    assert len(commands) >= 3
    assert_commands_work([Example(command, "") for command in commands], None, inside)


def test_the_command_of_the_service_with_its_capabilities(inside):
    unit = (ROOT / "usr/lib/systemd/system/rdma-dfx-textfile.service").read_text()
    settings = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    kept = settings["CapabilityBoundingSet"].lower().replace("cap_", ",+").replace(" ", "")
    script = "; ".join(settings[name] for name in ("Environment", "ExecStartPre", "ExecStart"))
    script += "; cat $FOLDER/rdma_dfx.prom"
    text = run(*inside, "setpriv", f"--bounding-set=-all{kept}", "sh", "-ec", script)
    assert 'rdma_dfx_stuck_qps{device="rxe0",wait="rnr"} 1' in text
    assert "rdma_dfx_unread{" not in text


def test_the_completion(inside):
    script = """source /usr/share/bash-completion/completions/rdma-dfx
        COMP_WORDS=(rdma-dfx why --j) COMP_CWORD=2
        $(complete -p rdma-dfx | grep -oP -- '-F \\K\\S+') rdma-dfx --j why
        echo "${COMPREPLY[@]}" """
    assert run(*inside, "bash", "-c", script) == "--json\n"
