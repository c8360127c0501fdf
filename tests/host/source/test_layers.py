# SPDX-License-Identifier: GPL-2.0
"""The folders of rust/ are layers, as Documentation/architecture.md describes them."""

import graphlib
import re
from pathlib import Path

import pytest

RUST = Path("rust")
FROM_THE_TOP = [
    "drivers",
    "features",
    "attach",
    "hooks",
    "tables",
    "probe",
    "ib",
    "base",
    "sys",
    "diag",
]
FILES = sorted(path for layer in FROM_THE_TOP for path in (RUST / layer).rglob("*.rs"))
MAY_BE_UNSAFE = re.compile(
    r"rust/(attach|hooks|tables|probe|ib|base|sys|drivers/\w+/(access|probes))\b"
)


def code(file):
    return re.sub(r"//.*", "", file.read_text())


def flatten(tree):
    """The paths in a use tree like `a::{b, c::{d, e}}`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = (group[1] + item.strip() for item in group[2].split(",") if item.strip())
        tree = tree[: group.start()] + ",".join(items) + tree[group.end() :]
    return tree.split(",")


def imports(file):
    """The other files whose items this one names."""
    text = code(file)
    paths = [path for tree in re.findall(r"\buse ([^;]+);", text) for path in flatten(tree)]
    for path in paths + re.findall(r"\b(?:crate|super)(?:::\w+)+", text):
        first, *rest = path.strip().split("::")
        if first not in ("crate", "super"):
            continue
        place = RUST if first == "crate" else file.parent
        for name in rest:
            if name == "super":
                place = place.parent
            elif (place / name).is_dir() or (place / f"{name}.rs").exists():
                place /= name
            else:
                break
        found = place / "mod.rs" if place.is_dir() else place.with_suffix(".rs")
        if found != file:
            yield found


def test_every_folder_is_a_layer():
    assert {path.name for path in RUST.glob("*/")} == set(FROM_THE_TOP)


def test_the_parser_finds_imports():
    found = set(imports(RUST / "features/failure.rs"))
    assert {RUST / "features/watch.rs", RUST / "diag/evidence.rs"} <= found


def test_a_folder_uses_only_those_below_it():
    def depth(file):
        return FROM_THE_TOP.index(file.parts[1])

    upward = [(file, used) for file in FILES for used in imports(file) if depth(used) < depth(file)]
    assert upward == []


def test_only_attach_uses_the_hooks():
    users = {file.parts[1] for file in FILES for used in imports(file) if used.parts[1] == "hooks"}
    assert users == {"attach", "hooks"}


def test_no_driver_uses_another():
    def driver(file):
        return file.parts[2] if file.parts[1] == "drivers" else None

    for file in filter(driver, FILES):
        assert {driver(used) for used in imports(file)} <= {None, driver(file)}, file


def test_no_files_use_each_other_in_a_circle():
    try:
        graphlib.TopologicalSorter({file: set(imports(file)) for file in FILES}).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" <- ".join(map(str, circle.args[1])))


def test_unsafe_stays_where_it_belongs():
    unsafe = [str(file) for file in FILES if re.search(r"\bunsafe\b", code(file))]
    assert unsafe
    assert [file for file in unsafe if not MAY_BE_UNSAFE.match(file)] == []


def test_each_item_that_another_file_can_use_has_a_doc_comment():
    item = re.compile(
        r"^(?P<before>.*)\n(?:\s*(?:#\[|// SAFETY).*\n)*"
        r"\s*pub(?:\(.*\))? (?:const |unsafe )*(?:fn|struct|enum|trait|type|static) (?P<name>\w+)",
        re.MULTILINE,
    )
    bare = [
        f"{file}: {found['name']}"
        for file in FILES
        for found in item.finditer(file.read_text())
        if not found["before"].strip().startswith(("///", "$(#["))
    ]
    assert bare == []
