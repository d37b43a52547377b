"""One label as a file gives it, and whether it fits the schema."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from tabwright.checks.cues import as_yes_no
from tabwright.checks.dates import read_date
from tabwright.checks.numbers import find_numbers
from tabwright.core.conventions import Conventions
from tabwright.core.records import Path, plain, value_at
from tabwright.core.schema import NUMERIC, Column, Table


@dataclass
class Labelled:
    line: int
    id: Any = None
    text: Any = None
    file: Any = None
    record: Any = None
    error: str | None = None


def check_record(table: Table, record: Any, conventions: Conventions) -> None:
    """Raises ValueError for a label of the wrong form. Numbers and dates written as text are typed in place."""
    paths = [*(column.path for column in table.columns), *(child.path for child in table.children)]
    _check_names(record, (), paths)
    for column in table.columns:
        value = value_at(record, column.path)
        if isinstance(value, dict | list) or (isinstance(value, float) and not math.isfinite(value)):
            raise ValueError(f"{column.name!r} must be one value")
        if isinstance(value, str) and value != value.encode(errors="replace").decode():
            raise ValueError(f"{column.name!r} has a broken character")
        if isinstance(value, str) and column.path:
            with suppress(ValueError):
                value_at(record, column.path[:-1])[column.path[-1]] = plain(typed_label(column, value, conventions))
    for child in table.children:
        rows = value_at(record, child.path)
        if not isinstance(rows, list | None):
            raise ValueError(f"{child.name!r} must be a list")
        for row in rows or ():
            check_record(child, row, conventions)


def typed_label(column: Column, cell: Any, conventions: Conventions) -> Any:
    if isinstance(cell, datetime) and column.kind != "datetime":
        return cell.date()
    if column.kind == "text" or isinstance(cell, date):
        return cell if isinstance(cell, date) else str(cell)
    if not isinstance(cell, str):
        return bool(cell) if column.kind == "boolean" else cell
    readings: list[Any]
    if column.kind in NUMERIC:
        numbers = [] if cell.startswith("#") else find_numbers(cell)  # A spreadsheet's error, such as #DIV/0!
        whole = [n for n in numbers if all(n.span.contains(other.span) for other in numbers)]
        readings = [number.value(bool(conventions.decimal_comma)) for number in whole]
    elif column.kind == "boolean":
        readings = [{"1": True, "0": False}.get(cell, as_yes_no(cell))]
    else:
        readings = [at.date() if column.kind == "date" else at for at in read_date(cell, conventions.day_first)]
    if len(readings) != 1 or readings[0] is None:
        advice = "; set --locale" if len(readings) > 1 else ""
        raise ValueError(f"{cell!r} is not one {column.kind} value, as {column.name!r} needs{advice}")
    return readings[0]


def _check_names(value: Any, here: Path, paths: list[Path]) -> None:
    if here in paths or value is None:
        return
    if not any(path[: len(here)] == here for path in paths):
        raise ValueError(f"the schema has no field {'.'.join(here)!r}")
    if not isinstance(value, dict):
        raise ValueError(f"{repr('.'.join(here)) if here else 'a record or row'} must be an object")
    for name, inner in value.items():
        _check_names(inner, (*here, name), paths)
