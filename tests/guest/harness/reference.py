# SPDX-License-Identifier: GPL-2.0
"""The tables of the reference pages, so that tests can hold the module to them."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[3] / "Documentation"
NAME = re.compile(r"(?<!\[)`(\w+)[`=]")
# What a Driver column can say, and the drivers that it then means.
DRIVERS = {
    "all": {"rxe", "hns", "other"},
    "both": {"rxe", "hns"},
    "rxe": {"rxe"},
    "rxe*": {"rxe"},
    "hns": {"hns"},
    "hns, other": {"hns", "other"},
    "other": {"other"},
}


def section(page, heading):
    """The text under a heading, up to the next."""
    _, found, rest = (PAGES / page).read_text().partition(f"# {heading}\n")
    assert found, f"{page} has no heading '{heading}'"
    return re.split(r"^##+ ", rest, maxsplit=1, flags=re.MULTILINE)[0]


def _cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def _table(page, heading):
    """A section's tables, as {name in backticks in the first column: {column: cell}}."""
    tables = re.findall(r"^(\|.*)\n\|---.*\n((?:\|.*\n)+)", section(page, heading), re.MULTILINE)
    return {
        name: dict(zip(_cells(header), cells, strict=True))
        for header, body in tables
        for cells in map(_cells, body.splitlines())
        for name in NAME.findall(cells[0])
    }


def _offered(driver, datapath, *sections):
    """The rows of those (page, heading) sections that apply to a driver."""
    return {
        name: row
        for page, heading in sections
        for name, row in _table(page, heading).items()
        if driver in DRIVERS[row["Driver"]] and (datapath or row["Driver"] != "rxe*")
    }


def names(page, heading):
    return set(_table(page, heading))


def attributes(kind, datapath=True, driver="rxe"):
    """{name: type} of the attributes of a kind of object."""
    heading = kind if kind in ("ctx", "cm_id") else kind.upper()
    pages = ["attributes.md"] if kind == "cm_id" else ["attributes.md", "hns.md"]
    rows = _offered(driver, datapath, *((page, heading) for page in pages))
    return {name: row["Type"] for name, row in rows.items()}


def port_counters(datapath=True, driver="rxe"):
    sections = ("counters.md", "Port counters"), ("hns.md", "Counters")
    return list(_offered(driver, datapath, *sections))


def set_counters():
    return list(_table("counters.md", "Counter sets"))


def events(datapath=True, driver="rxe"):
    """{name: its fields, in order} of the events."""
    rows = _offered(driver, datapath, ("events.md", "Events"), ("hns.md", "Events"))
    return {name: ["dev", *NAME.findall(row["Fields after `dev`"])] for name, row in rows.items()}


def fault_events():
    """Likewise for the events of the history, which do not begin with `dev`."""
    rows = _table("faults.md", "Events")
    return {name: NAME.findall(row["Fields"]) for name, row in rows.items()}
