# SPDX-License-Identifier: GPL-2.0
"""The tables of the reference pages, so that tests can hold the module to them."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[2] / "Documentation"
NAME = re.compile(r"(?<!\[)`(\w+)[`=]")


def section(page, heading):
    """The text under a heading, up to the next."""
    _, found, rest = (PAGES / page).read_text().partition(f"# {heading}\n")
    assert found, f"{page} has no heading '{heading}'"
    return re.split(r"^##+ ", rest, maxsplit=1, flags=re.MULTILINE)[0]


def _table(page, heading):
    """A section's tables, as {name in backticks in the first column: the row's other cells}."""
    tables = re.findall(r"^\|---.*\n((?:\|.*\n)+)", section(page, heading), re.MULTILINE)
    lines = "".join(tables).splitlines()
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {name: cells for first, *cells in rows for name in NAME.findall(first)}


def names(page, heading):
    return set(_table(page, heading))


def _offered(driver, datapath):
    return datapath or driver != "rxe*"


def attributes(kind, datapath=True):
    """{name: type} of rxe's attributes for a kind of object."""
    table = _table("attributes.md", kind if kind == "ctx" else kind.upper())
    return {name: row[0] for name, row in table.items() if _offered(row[1], datapath)}


def port_counters(datapath=True):
    table = _table("counters.md", "Port counters")
    return [name for name, row in table.items() if _offered(row[0], datapath)]


def set_counters():
    return list(_table("counters.md", "Counter sets"))


def events(datapath=True):
    """{name: its fields, in order} of rxe's events."""
    table = _table("events.md", "Events")
    return {
        name: ["dev", *NAME.findall(fields)]
        for name, (driver, fields, _) in table.items()
        if _offered(driver, datapath)
    }


def hns_attributes(kind):
    """{name: type} of what the module adds on hns."""
    heading = kind if kind == "ctx" else kind.upper()
    rows = _table("attributes.md", heading) | _table("hns.md", heading)
    return {name: row[0] for name, row in rows.items() if row[1] in ("both", "hns")}


def hns_counters():
    return list(_table("hns.md", "Counters"))


def hns_events():
    table = _table("hns.md", "Events")
    return {name: ["dev", *NAME.findall(fields)] for name, (_, fields, _) in table.items()}
