# SPDX-License-Identifier: GPL-2.0
"""The folders of rdma-dfx are layers, as Documentation/architecture.md describes them."""

import re
from pathlib import Path

from source.test_layers import code, flatten

SOURCE = Path("tools/rdma-dfx/src")
# Each folder, and the others that it may use.
USES = {
    "commands": {"render", "blame", "rules", "source", "model"},
    "render": {"blame", "rules", "model"},
    "blame": {"rules", "model"},
    "rules": {"model"},
    "source": {"model"},
    "model": set(),
}
RULES = re.findall(r"(\w+)::\w+,", (SOURCE / "rules/mod.rs").read_text().split("\nrules! {")[1])
SETUP_RULES = re.findall(r"engine\.run::<(\w+)::", (SOURCE / "rules/setup/mod.rs").read_text())


def files(*folders):
    found = sorted(path for folder in folders for path in (SOURCE / folder).rglob("*.rs"))
    assert found
    return found


def product(file):
    """Its code, without its tests."""
    return code(file).partition("#[cfg(test)]\nmod ")[0]


def paths(file):
    text = product(file)
    used = [path for tree in re.findall(r"\buse ([^;]+);", text) for path in flatten(tree)]
    return [path.strip() for path in used] + re.findall(r"\b\w+(?:::\w+)+", text)


def test_every_folder_is_a_layer():
    assert {path.name for path in SOURCE.glob("*/")} == USES.keys()


def test_a_folder_uses_only_those_that_it_may():
    for folder, allowed in USES.items():
        used = {
            path.split("::")[1]
            for file in files(folder)
            for path in paths(file)
            if path.startswith("crate::")
        }
        assert used - {folder} == allowed, folder


def test_only_sources_and_commands_reach_the_machine():
    outside = re.compile(r"std::(fs|env|process|thread|os)\b|SystemTime|Instant|procfs|rustix")
    for file in files("render", "blame", "rules", "model"):
        assert not list(filter(outside.search, paths(file))), file


def test_blame_knows_no_kind_and_no_rule():
    for file in files("blame"):
        assert not re.search(r"FaultKind|\.(kind|cause|detail) *(==|!=)", product(file)), file
        assert not {part for path in paths(file) for part in path.split("::")} & set(RULES), file


def test_each_rule_is_in_the_list_and_names_no_driver():
    found = [file for file in files("rules") if re.search(r"impl<'a> Rule<", product(file))]
    listed = [SOURCE / f"rules/{name}.rs" for name in RULES]
    listed += {SOURCE / f"rules/setup/{name}.rs" for name in SETUP_RULES}
    assert sorted(found) == sorted(listed)
    for file in found:
        assert not re.search(r"is_hns|\.fw\b|\"(rxe|hns|siw|mlx5)\w*\"", product(file)), file


def test_only_a_rules_context_opens_a_fact_for_good():
    users = [file for file in files("rules", "blame", "render") if ".open()" in product(file)]
    assert users == [SOURCE / "rules/context.rs"]


def test_each_public_item_has_a_doc_comment():
    item = re.compile(
        r"^(?P<before>.*)\n(?:\s*#\[.*\n)*\s*pub (?:const )?(?:fn|struct|enum|trait|type) (\w+)",
        re.MULTILINE,
    )
    bare = [
        f"{file}: {found[2]}"
        for file in files("render", "blame", "rules", "model")
        for found in item.finditer(file.read_text())
        if not found["before"].strip().startswith("///")
    ]
    assert bare == []
