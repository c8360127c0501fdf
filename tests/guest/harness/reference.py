# SPDX-License-Identifier: GPL-2.0
"""The tables of the reference pages, so that tests can hold the module to them."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[3] / "Documentation"
NAME = re.compile(r"(?<!\[)`(\w+)[`=]")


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


def _offered(driver, datapath, page, heading):
    """The rows of a section that apply to a driver: rxe, hns, mlx5 or other."""
    accepted = {"all", driver, f"{driver}*" if datapath else driver}
    rows = _table(page, heading).items()
    return {name: row for name, row in rows if accepted & set(row["Driver"].split(", "))}


def names(page, heading):
    return set(_table(page, heading))


def attributes(kind, datapath=True, driver="rxe"):
    """{name: type} of the attributes of a kind of object."""
    heading = kind if kind in ("ctx", "cm_id") else kind.upper()
    rows = _offered(driver, datapath, "attributes.md", heading)
    return {name: row["Type"] for name, row in rows.items()}


def port_counters(datapath=True, driver="rxe"):
    return list(_offered(driver, datapath, "counters.md", "Port counters"))


def set_counters():
    return list(_table("counters.md", "Counter sets"))


def events(datapath=True, driver="rxe"):
    """{name: its fields, in order} of the events."""
    rows = _offered(driver, datapath, "events.md", "Events")
    return {name: ["dev", *NAME.findall(row["Fields after `dev`"])] for name, row in rows.items()}


def fault_events():
    """Likewise for the events of the history, which do not begin with `dev`."""
    rows = _table("faults.md", "Events")
    return {name: NAME.findall(row["Fields"]) for name, row in rows.items()}
