# SPDX-License-Identifier: GPL-2.0
"""Reading commands, and the output that is shown for them, out of the manual."""

import re
from pathlib import Path
from typing import NamedTuple

from harness.shell import attempt

TOP = Path(__file__).parents[3]
PAGES = [
    TOP / "README.md",
    *sorted(TOP.glob("Documentation/*.md")),
    TOP / "tests/models/hip08/README.md",
]
BLOCK = re.compile(r"^ *```([\w-]*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PROMPT = re.compile(r"^[#$] (?:sudo )?", re.MULTILINE)
# Fields whose value differs from run to run. The page's value only gives its form.
NUMBERED = "pid|ctxn|mrn|cqn"
NEVER_ZERO = r"\w+_ms|lkey|iova|retrans_pkts|\w+_naks_rcvd|out_of_\w+|packet_seq_err|pinned_kib"
VARYING = re.compile(
    rf'(?P<name>\b(?:drv_)?(?:(?P<any>{NUMBERED})|{NEVER_ZERO})(?: |":"?))(?P<hex>0x)?[0-9a-f]+'
    r'|(?P<comm>"comm":)"[^"]+"|(?P<gap> ?\.\.\.)'
    r"|(?P<process>[\w-]+ \(pid \d+\))|(?P<span>\b\d+ (?:s|min)\b)"
)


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


def _pattern(shown):
    """A regular expression for the lines that a line of a page stands for."""
    pattern, done = "", 0
    for part in VARYING.finditer(shown):
        pattern += re.escape(shown[done : part.start()])
        done = part.end()
        if part["gap"]:
            pattern += "(?: .*)?"
        elif part["comm"]:
            pattern += part["comm"] + '"[^"]+"'
        elif part["process"]:
            pattern += r"\S+ \(pid \d+\)"
        elif part["span"]:
            pattern += r"\d+ (?:s|min)"
        elif part["hex"]:
            pattern += part["name"] + "0x[1-9a-f][0-9a-f]*"
        else:
            pattern += part["name"] + (r"\d+" if part["any"] else r"[1-9]\d*")
    return pattern + re.escape(shown[done:])


def missing_lines(shown, output):
    """The lines that a page shows and the output lacks. A page may leave lines out."""
    # rdmatool continues an object on indented lines.
    joined = re.sub(r" *\n[ \t]+", " ", output)
    lines = [line.rstrip() for line in (*joined.splitlines(), *output.splitlines())]
    return [
        wanted
        for wanted in shown.splitlines()
        if not any(re.fullmatch(_pattern(wanted), line) for line in lines)
    ]


TOOLS = re.compile(r"(^|[|;&$#] |sudo )(rdma|trace-cmd|jq|rdma-dfx) ", re.MULTILINE)


def runnable(page):
    return [example for example in examples(page.read_text()) if TOOLS.search(example.command)]


def assert_commands_work(commands, hns, prefix=()):
    """`hns` brings up hns_0, and `prefix` is a command that runs each in another place."""
    if any("hns_0" in example.command for example in commands):
        hns("hip08")
    for command, shown in commands:
        done = attempt(*prefix, "bash", "-o", "pipefail", "-c", command, stdin="")
        # The scene has findings.
        status = int("rdma-dfx why" in command)
        assert done.returncode == status, f"`{command}` ended with {done.returncode}: {done.stderr}"
        # rdmatool exits 0 after some mistakes. Only trace-cmd uses stderr for progress.
        assert not done.stderr or "trace-cmd" in command, f"`{command}` said: {done.stderr}"
        assert not missing_lines(shown, done.stdout), f"`{command}` printed:\n{done.stdout}"
