# SPDX-License-Identifier: GPL-2.0
"""Runs the commands of README.md and Documentation/*.md, taken from the pages.

In a ```console block, a command follows a `# ` or `$ ` prompt, and goes on after a final `\\` or
`|` and inside single quotes. Other lines are its output. Each command that uses one of TOOLS runs
as root, in the page's order, against the scene of conftest.py, and hns_0 too if the page asks for
it. It must end by itself and succeed, and print something if the page shows output.

A ```sh block is set-up for the reader's own machine, and is not run. No other block may use TOOLS.
"""

import re

import pytest

from harness.shell import attempt

from .pages import BLOCK, PAGES, TOP, examples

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


@pytest.mark.parametrize("page", filter(runnable, PAGES), ids=lambda page: page.name)
def test_the_commands_work(page, long_stuck, hns, tmp_path, monkeypatch):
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
        assert done.stdout or not shown, f"`{command}` printed nothing"
