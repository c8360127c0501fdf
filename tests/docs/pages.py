# SPDX-License-Identifier: GPL-2.0
"""Reading commands out of the manual."""

import re
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).parents[2]
PAGES = sorted([*TOP.glob("README.md"), *TOP.glob("Documentation/*.md")])
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PROMPT = re.compile(r"^[#$] (?:sudo )?", re.MULTILINE)


class Example(NamedTuple):
    command: str
    output: str


def examples(text):
    """The commands of console blocks, each with the output that is shown for it."""
    for language, block in BLOCK.findall(text):
        for entry in PROMPT.split(block)[1:] if language == "console" else ():
            command, *rest = entry.splitlines()
            while command.endswith(("\\", "|")) or command.count("'") % 2:
                command += "\n" + rest.pop(0)
            yield Example(command, "\n".join(rest))
