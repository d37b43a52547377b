"""One label as a file gives it, and whether it fits the schema."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tabwright.core.conventions import Conventions
from tabwright.core.records import Path, plain, rows_at, value_at, value_of
from tabwright.core.schema import NUMERIC, Column, Table
from tabwright.grounding.cues import as_yes_no
from tabwright.grounding.values.dates import puts_day_first, read_date
from tabwright.grounding.values.numbers import find_numbers, uses_decimal_comma
from tabwright.readers.data.conversions import MISSING


@dataclass
class Labelled:
    """One label as it was read from its file, before it is checked against the schema."""

    line: int
    id: Any = None
    text: Any = None
    file: Any = None
    record: Any = None
    error: str | None = None
    named: set[Path] = field(default_factory=set)
    """The columns and lists of which it says anything, if only that they are empty."""
    further: dict[str, str] = field(default_factory=dict)
    """What it has beside its document and the schema's columns."""


class AmbiguousError(ValueError):
    """A number or date that only a locale can settle."""


def settled_by(cells: Iterable[tuple[Column, Any]], given: Conventions) -> Conventions:
    """Work out how the labels write numbers and dates.

    Where no locale is given, the labels that have only one reading decide for the others.
    """
    texts = [(column.kind, cell.strip()) for column, cell in cells if isinstance(cell, str)]
    numbers = [number for kind, text in texts if kind in NUMERIC for number in find_numbers(text)]
    dates = [text for kind, text in texts if kind in ("date", "datetime")]
    return Conventions(
        uses_decimal_comma(numbers) if given.decimal_comma is None else given.decimal_comma,
        puts_day_first(dates) if given.day_first is None else given.day_first,
    )


def cells_in(table: Table, record: Any) -> Iterator[tuple[Column, Any]]:
    """Yield each column of a record and of its rows, with its value."""
    yield from ((column, value_of(record, column)) for column in table.columns)
    for child in table.children:
        yield from (cell for row in rows_at(record, child) for cell in cells_in(child, row))


def named_in(table: Table, record: Any, here: Path = ()) -> Iterator[Path]:
    """Yield the path from the root of each column and list that the record has a key for."""

    def has(value: Any, path: Path) -> bool:
        # A null object says that all its fields are empty.
        return (
            not path
            or value is None
            or (isinstance(value, dict) and path[0] in value and has(value[path[0]], path[1:]))
        )

    paths = [*(column.path for column in table.columns), *(child.path for child in table.children)]
    yield from ((*here, *path) for path in paths if has(record, path))
    for child in table.children:
        for row in rows_at(record, child):
            yield from named_in(child, row, (*here, *child.path))


def labelled_part(table: Table, named: Collection[Path], here: Path = ()) -> Table:
    """Return the table without the columns and lists that no label names.

    A list that is only ever empty stays whole.
    """
    columns = tuple(column for column in table.columns if (*here, *column.path) in named)
    lists = [child for child in table.children if (*here, *child.path) in named]
    if not columns and not lists:
        return table
    children = tuple(labelled_part(child, named, (*here, *child.path)) for child in lists)
    key = table.key if set(table.key) <= {column.name for column in columns} else ()
    return replace(table, columns=columns, children=children, key=key)


def check_record(table: Table, record: Any, conventions: Conventions) -> None:
    """Raise ValueError for a label of the wrong form. Numbers and dates written as text are typed in place."""
    paths = [*(column.path for column in table.columns), *(child.path for child in table.children)]
    _check_names(record, (), paths)
    for column in table.columns:
        value = value_of(record, column) if column.name in table.alternatives else value_at(record, column.path)
        if isinstance(value, dict | list) or (isinstance(value, float) and not math.isfinite(value)):
            raise ValueError(f"{column.name!r} must be one value")
        if isinstance(value, str) and value != value.encode(errors="replace").decode():
            raise ValueError(f"{column.name!r} has a broken character")
        if isinstance(value, str) and column.path and column.kind != "text":
            try:
                value_at(record, column.path[:-1])[column.path[-1]] = plain(typed_label(column, value, conventions))
            except AmbiguousError:
                raise
            except ValueError:
                continue  # It stays as it is written, and counts as a value that nothing matches.
    for child in table.children:
        given, form = value_at(record, child.path), dict if child.is_map else list
        if not isinstance(given, form | None) and child.name not in table.alternatives:
            raise ValueError(f"{child.name!r} must be {'an object' if child.is_map else 'a list'}")
        for row in rows_at(record, child):
            check_record(child, row, conventions)


def typed_label(column: Column, cell: str, conventions: Conventions) -> Any:
    """Convert a label's text to its column's type. Raise ValueError unless it has exactly one reading."""
    if column.kind == "text":
        return cell
    if cell.strip().lower() in MISSING:
        return None
    readings: list[Any]
    if column.kind in NUMERIC:
        readings = _numbers(column, cell, conventions.decimal_comma)
    elif column.kind == "boolean":
        readings = [{"1": True, "0": False}.get(cell, as_yes_no(cell))]
    else:
        readings = [at.date() if column.kind == "date" else at for at in read_date(cell, conventions.day_first)]
    if len(readings) > 1:
        raise AmbiguousError(f"{cell!r} in {column.name!r} could be {' or '.join(map(str, readings))}; set --locale")
    if not readings or readings[0] is None:
        raise ValueError(f"{cell!r} is not one {column.kind} value, as {column.name!r} needs")
    return readings[0]


def _numbers(column: Column, cell: str, decimal_comma: bool | None) -> list[Any]:
    numbers = [] if cell.startswith("#") else find_numbers(cell)  # A spreadsheet's error, such as #DIV/0!
    whole = [number for number in numbers if all(number.span.contains(other.span) for other in numbers)]
    if len(whole) != 1:
        return []
    if decimal_comma is not None or not whole[0].is_ambiguous:
        return [whole[0].value(bool(decimal_comma))]
    readings: list[Any] = sorted(whole[0].value(comma) or 0 for comma in (False, True))
    return [max(readings, key=abs)] if column.kind == "integer" else readings


def _check_names(value: Any, here: Path, paths: list[Path]) -> None:
    if here in paths or value is None:
        return
    if not any(path[: len(here)] == here for path in paths):
        raise ValueError(f"the schema has no field {'.'.join(here)!r}")
    if not isinstance(value, dict):
        raise ValueError(f"{repr('.'.join(here)) if here else 'a record or row'} must be an object")
    for name, inner in value.items():
        _check_names(inner, (*here, name), paths)
