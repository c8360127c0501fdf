# SPDX-License-Identifier: GPL-2.0
"""Recording the module's tracepoints."""

import ast
import contextlib
import re
import subprocess
import tempfile
from pathlib import Path

from harness.shell import run

TRACEFS = Path("/sys/kernel/tracing")
EVENT = re.compile(r" (dfx_\w+): +(.*)")
FIELD = re.compile(r'(\w+)=("(?:\\.|[^"\\])*"|\S*)')


def _value(text):
    if text.startswith('"'):
        return ast.literal_eval(f"b{text}").decode("latin-1")
    return None if text == "-" else int(text) if text.lstrip("-").isdigit() else text


def fields(printed):
    """The fields of a line that has nothing else. Decimal ones are integers, and `-` is None."""
    found = FIELD.findall(printed)
    assert " ".join(map("=".join, found)) == printed.rstrip(), printed
    assert len(dict(found)) == len(found), f"a name is repeated in {printed}"
    return {name: _value(text) for name, text in found}


def parse(text):
    """Each event as a dict of its fields. `event` is its name."""
    return [{"event": name, **fields(printed)} for name, printed in EVENT.findall(text)]


def select(events, name, **fields):
    wanted = {"event": name, **fields}.items()
    return [event for event in events if wanted <= event.items()]


def hooked_functions(owner):
    """The functions of a kernel module that ftrace has a callback on."""
    listing = (TRACEFS / "enabled_functions").read_text()
    return set(re.findall(rf"^(\S+) \[{owner}\]", listing, re.MULTILINE))


@contextlib.contextmanager
def calls_of(*functions):
    """Yields a function that returns those of these kernel functions that were called so far."""
    instance = TRACEFS / "instances/calls"
    instance.mkdir()
    try:
        (instance / "set_ftrace_filter").write_text("\n".join(functions) + "\n")
        (instance / "current_tracer").write_text("function")
        yield lambda: set(re.findall(r": (\S+) <-", (instance / "trace").read_text()))
    finally:
        instance.rmdir()


@contextlib.contextmanager
def tracing(*names):
    """Enables the named events through tracefs, which is seconds quicker than trace-cmd.

    Yields a function that returns the events so far.
    """
    (TRACEFS / "trace").write_text("")
    (TRACEFS / "tracing_on").write_text("1")
    (TRACEFS / "set_event").write_text(" ".join(f"rdma_dfx:{name}" for name in names))
    try:
        yield lambda: parse((TRACEFS / "trace").read_text())
    finally:
        (TRACEFS / "set_event").write_text("")


class Recording:
    """`trace-cmd record ARGUMENTS` around a with block, which then leaves `report` and `events`."""

    def __init__(self, *arguments):
        self._arguments = arguments or ("-e", "rdma_dfx")

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        record = ["trace-cmd", "record", "--compression", "none", *self._arguments]
        self._recorder = subprocess.Popen(
            [*record, "sh", "-c", "echo recording; read -r _"],
            cwd=self._folder.name,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert "recording\n" in self._recorder.stdout, "trace-cmd record did not start"
        return self

    def __exit__(self, *_):
        with self._folder as folder:
            self._recorder.communicate("\n")
            assert self._recorder.returncode == 0, "trace-cmd record failed"
            self.report = run("trace-cmd", "report", "-i", f"{folder}/trace.dat")
        self.events = parse(self.report)
