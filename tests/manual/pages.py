# SPDX-License-Identifier: GPL-2.0
"""Reading commands and names out of the manual."""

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


def section(page, heading):
    """The text under a heading, up to the next."""
    text = (TOP / "Documentation" / page).read_text()
    _, found, rest = text.partition(f"# {heading}\n")
    assert found, f"{page} has no heading '{heading}'"
    return re.split(r"^##+ ", rest, maxsplit=1, flags=re.MULTILINE)[0]


def names(page, heading):
    """The names in backticks in the first column of a section's tables."""
    cells = re.findall(r"^\|(.*?)\|", section(page, heading), re.MULTILINE)
    return set(re.findall(r"(?<!\[)`(\w+)[`=]", " ".join(cells)))


def examples(text):
    """The commands of console blocks, each with the output that is shown for it."""
    for language, block in BLOCK.findall(text):
        for entry in PROMPT.split(block)[1:] if language == "console" else ():
            command, *rest = entry.splitlines()
            while command.endswith(("\\", "|")) or command.count("'") % 2:
                command += "\n" + rest.pop(0)
            yield Example(command, "\n".join(rest))
