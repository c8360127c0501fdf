# SPDX-License-Identifier: GPL-2.0
"""Runs the commands of the manual and of the hip08 model's README, taken from the pages.

In a ```console block, a command follows a `# ` or `$ ` prompt, and goes on after a final `\\` or
`|` and inside single quotes. Other lines are its output. Each command that uses one of TOOLS runs
as root, in the page's order, against the scene of conftest.py, and hns_0 too if the page asks for
it. It must end by itself and succeed, and print each line that the page shows. There `...` stands
for any fields, and those that pages.py lists as varying may have another value.

A ```sh block is set-up for the reader's own machine, and is not run. The README's ```shell-session
blocks are output of scripts/demo, which checks them. No other block may use TOOLS.
"""

import pytest

from .pages import BLOCK, PAGES, TOOLS, assert_commands_work, examples, missing_lines, runnable


def test_no_command_escapes_by_its_kind_of_block():
    for page in PAGES:
        for language, block in BLOCK.findall(page.read_text()):
            is_demo = (page.name, language) == ("README.md", "shell-session")
            if TOOLS.search(block) and language != "sh" and not is_demo:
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


@pytest.mark.parametrize("page", filter(runnable, PAGES), ids=lambda page: page.name)
def test_the_commands_work(page, long_stuck, others, hns, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_commands_work(runnable(page), hns)
