# SPDX-License-Identifier: GPL-2.0
"""Runs the commands of README.md and Documentation/*.md, taken from the pages.

In a ```console block, a command follows a `# ` or `$ ` prompt, and goes on after a final `\\` or
`|` and inside single quotes. Other lines are its output. Each command that uses one of TOOLS runs
as root, in the page's order, against the scene of conftest.py, and hns_0 too if the page asks for
it. It must end by itself and succeed, and print each line that the page shows. There `...` stands
for any fields, and those that pages.py lists as varying may have another value.

A ```sh block is set-up for the reader's own machine, and is not run. No other block may use TOOLS.
"""

import re

import pytest

from harness.shell import attempt
from harness.verbs import UD
from harness.wait import wait_until

from .pages import BLOCK, PAGES, TOP, examples, missing_lines

TOOLS = re.compile(
    r"(^|[|;&$#] |sudo )(rdma|trace-cmd|jq|\S*decode-raw|\S*rdma-dfx-textfile) ", re.MULTILINE
)


def runnable(page):
    return [example for example in examples(page.read_text()) if TOOLS.search(example.command)]


def test_no_command_escapes_by_its_kind_of_block():
    for page in PAGES:
        for language, block in BLOCK.findall(page.read_text()):
            if TOOLS.search(block) and language != "sh":
                found = list(examples(f"```{language}\n{block}```"))
                assert found, f"{page.name}: make this ```console with prompts, or ```sh:\n{block}"


@pytest.mark.parametrize(
    ("output", "fits"),
    [
        ("lqpn 19 state RTS drv_sq_wait rnr drv_idle_ms 5003 drv_tx_pkts 7 ", True),
        ("lqpn 17\nlqpn 19 drv_sq_wait rnr drv_idle_ms 1", True),
        ("lqpn 19 \n    drv_sq_wait rnr \n    drv_idle_ms 1 \n", True),
        ("lqpn 190 drv_sq_wait rnr drv_idle_ms 5003", False),
        ("lqpn 19 drv_sq_wait ack drv_idle_ms 5003", False),
        ("lqpn 19 drv_sq_wait rnr drv_idle_ms 0", False),
        ("lqpn 19 drv_sq_wait rnr drv_tx_pkts 7 drv_idle_ms 5003", False),
        ("lqpn 19\nlqpn 20 drv_sq_wait rnr drv_idle_ms 5003", False),
        ("", False),
    ],
)
def test_the_comparison_itself(output, fits):
    assert (not missing_lines("lqpn 19 ... drv_sq_wait rnr drv_idle_ms 8204 ...", output)) == fits


@pytest.fixture
def others(scene, open_device):
    """The examples' other programs: one with much memory, and one whose CQ has overflowed."""
    open_device(scene.device.link).mr(10 << 20)
    device = open_device(scene.device.link)
    device.endpoint(UD, send_cq=device.cq(1)).connect().post(count=16)
    wait_until(lambda: device.resources("cq"), lambda cqs: any(c["overflows"] == 15 for c in cqs))


@pytest.mark.parametrize("page", filter(runnable, PAGES), ids=lambda page: page.name)
def test_the_commands_work(page, long_stuck, others, hns, tmp_path, monkeypatch):
    for folder in ("scripts", "monitoring"):
        (tmp_path / folder).symlink_to(TOP / folder)
    monkeypatch.chdir(tmp_path)
    if any("hns_0" in example.command for example in runnable(page)):
        hns("hip08")

    for command, shown in runnable(page):
        done = attempt("bash", "-o", "pipefail", "-c", command, stdin="")
        assert done.returncode == 0, f"`{command}` failed: {done.stderr}"
        # rdmatool exits 0 after some mistakes. Only trace-cmd uses stderr for progress.
        assert not done.stderr or "trace-cmd" in command, f"`{command}` said: {done.stderr}"
        missing = missing_lines(shown, done.stdout)
        assert not missing, f"`{command}` printed:\n{done.stdout}"
