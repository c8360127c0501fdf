# SPDX-License-Identifier: GPL-2.0
"""Saving a scenario's state, with the answer that follows from what the scenario did."""

import io
import json
import re
import shutil
import tarfile
import time
from pathlib import Path

import pytest

from harness import history, module, tool
from harness.shell import run
from tool.conftest import new_machine, scene, spare  # noqa: F401

CASES = Path(__file__).parents[2] / "host/why/cases"


class Case:
    """A folder of inputs, and in expected.json the questions to ask of them."""

    def __init__(self, name, began):
        self.folder, self._began, self._questions = CASES / name, began, []
        self.folder.mkdir(parents=True, exist_ok=True)
        for old in self.folder.iterdir():
            if old.name != "report.snap":
                old.unlink()

    def bundle(self, interval="300ms"):
        scratch = Path("/tmp/case.tar.gz")
        run("rdma-dfx", "bundle", "--interval", interval, "-o", scratch)
        shutil.copyfile(scratch, self.folder / "host.tar.gz")
        with tarfile.open(scratch) as archive:
            manifest = json.load(archive.extractfile("rdma-dfx/manifest.json"))
        # The history has been emptied, so it is whole only since the scenario began.
        self._since_ms = manifest["time_ms"] - int(self._began * 1000)
        return self

    def hosts(self, *links, **options):
        """A bundle for each device, as if each were a host."""
        for link in links:
            saved = tool.bundle_as_host(link, Path("/tmp"), **options)
            shutil.copyfile(saved, self.folder / saved.name)
        return self

    def dump(self, link, name):
        tool.dump(link, self.folder / f"{name}.json")
        return self

    def shifted(self, name, seconds):
        """Adds a copy of a bundle, as a host whose clock is so far ahead would have saved it."""

        def shift(found):
            return b"%s%d" % (
                found[1],
                int(found[2]) + seconds * (1000 if b"ms" in found[1] else 1),
            )

        copy = f"{name}{seconds:+}s.tar.gz"
        with (
            tarfile.open(self.folder / f"{name}.tar.gz") as old,
            tarfile.open(self.folder / copy, "w:gz") as new,
        ):
            for member in old:
                data = re.sub(rb'("time_ms": |: time=)(\d+)', shift, old.extractfile(member).read())
                new.addfile(member, io.BytesIO(data))
        return copy

    def expect(self, *findings, all_clear=False, **more):
        """Adds a question. tests/host/why/case.rs describes its fields."""
        if all_clear and "check" not in more:
            more["since_ms"] = more.get("since_ms") or self._since_ms
        self._questions.append({"findings": findings, "all_clear": all_clear, **more})
        lines = ",\n".join(json.dumps(question) for question in self._questions)
        (self.folder / "expected.json").write_text(f"[\n{lines}\n]\n")
        return self


@pytest.fixture
def case(request, new_machine):  # noqa: F811
    """Makes a Case that is named after the test, and after a label if it has several."""
    if module.is_loaded() and history.INSTANCE.exists():
        tool.forget()
    began = time.time()
    name = re.sub(r"\W+", "-", request.node.name.removeprefix("test_")).strip("-")
    return lambda label=None: Case(f"{name}-{label}" if label else name, began)


@pytest.fixture
def save(case):
    """Makes a Case with a bundle of the machine as it is now."""
    return lambda label=None, **options: case(label).bundle(**options)
