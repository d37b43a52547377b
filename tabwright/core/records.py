"""Records: a document's rows as plain JSON, with the schema's own names and nesting."""

import unicodedata
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

import regex

from tabwright.core.extraction import Row
from tabwright.core.schema import MAP_KEY, MAP_VALUE, NUMERIC, Column, Table

Path = tuple[str, ...]
_NUMBER = regex.compile(r"-?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")
_JSON_NUMBER = regex.compile(r"-?(?:0|[1-9][0-9]{0,17})(?P<decimals>\.[0-9]*[1-9])?")
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
_DASH = regex.compile(r"[\p{Pd}\N{MINUS SIGN}]")
_MEANINGFUL = regex.compile(
    r"""[\p{L}\p{N}\p{M}]+
    | (?!\|)[\p{Sm}\p{Sc}\p{So}]              # Symbols. A bar only parts the cells of a table.
    | [%‰‱&@§*\N{PRIME}]                      # Symbols that Unicode files under punctuation.
    | (?<=\w)\#(?!\s?\d)                      # C#, but not the sign that announces a number.
    | (?<![\w-])-(?=\p{Sc}?\.?\d) | ^-        # The minus of a number.
    | -$ | (?<=\b\p{L}{1,3})-(?![\w-])        # The minus of a grade, but not a hyphen.
    | (?<![\p{L}.]|\d\.\d+)\.(?=\d++(?!\.\d)) # A decimal point, but not the points of a date.
    | (?<=\d)(?<!,\d+),(?=\d\d?(?!,?\d))      # A decimal comma.
    | (?<=\d)(?<!/\d+)/(?=\d++(?!/\d))        # The stroke of a fraction.
    """,
    regex.VERBOSE,
)


def nested(members: Iterable[tuple[Path, Any]]) -> Any:
    """Return the object that has each value at its path."""
    record: dict[str, Any] = {}
    for path, value in members:
        if not path:
            return value
        inner = record
        for step in path[:-1]:
            inner = inner.setdefault(step, {})
        inner[path[-1]] = value
    return record


def value_at(record: Any, path: Path) -> Any:
    """Return what a record has at a path, or None."""
    for step in path:
        record = record.get(step) if isinstance(record, dict) else None
    return record


def value_of(record: Any, column: Column) -> Any:
    """Return a column's value in its row's record. None also where the field has another of its shapes."""
    value = value_at(record, column.path)
    return None if isinstance(value, dict | list) else value


def rows_at(record: Any, table: Table) -> list[Any]:
    """Return a table's rows in its parent's record. Those of a map each have a key and a value."""
    found = value_at(record, table.path)
    if table.is_map:
        return [{MAP_KEY: key, MAP_VALUE: value} for key, value in found.items()] if isinstance(found, dict) else []
    return [row for row in found if row is not None] if isinstance(found, list) else []


def assembled(table: Table, values: Iterable[tuple[Column, Any]], rows: Iterable[tuple[Table, list[Any]]]) -> Any:
    """Return one row in the user's shape, from its columns' values and the records of the rows below it."""
    members = [(column.name, column.path, _as_given(column, value)) for column, value in values]
    members += [(child.name, child.path, _as_map(found) if child.is_map else found) for child, found in rows]
    if table.alternatives:  # Of a field's shapes, the first that has a value stands.
        standing: set[str] = set()
        for name, _, _ in sorted(members, key=lambda member: member[2] in (None, [], {})):
            if standing.isdisjoint(table.alternatives.get(name, ())):
                standing.add(name)
        members = [member for member in members if member[0] in standing]
    return nested((path, value) for _, path, value in members)


def record_of(row: Row) -> Any:
    """Return a row and those below it in the user's shape. A field without a value is left out."""
    values = ((row.table.column(name), plain(cell.value)) for name, cell in row.cells.items())
    rows = (
        (table, [record_of(child) for child in row.rows_of(table) if not child.empty]) for table in row.table.children
    )
    return assembled(row.table, values, rows)


def _as_map(rows: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for row in (row for row in rows if row.get(MAP_KEY) is not None):
        found.setdefault(str(row[MAP_KEY]), row.get(MAP_VALUE))
    return found


def _as_given(column: Column, value: Any) -> Any:
    """Give a number or boolean that is stored among words its own type back."""
    if not column.other_kinds or not isinstance(value, str):
        return value
    if "boolean" in column.other_kinds and value in ("true", "false"):
        return value == "true"
    if not (number := _JSON_NUMBER.fullmatch(value)) or not set(column.other_kinds) & set(NUMERIC):
        return value
    return int(value) if not number["decimals"] else float(value) if "number" in column.other_kinds else value


def plain(value: Any) -> Any:
    """Convert a Decimal or a date to a value that JSON can hold, and return any other value as it is."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value.isoformat() if isinstance(value, date) else value


def as_text(value: Any) -> str | None:
    """Write a value as it is stored and shown: 1250.500000 becomes 1250.50."""
    if isinstance(value, Decimal):
        whole, _, decimals = f"{value:f}".partition(".")
        return f"{whole}.{decimals.rstrip('0'):0<2}"
    if isinstance(value, bool):
        return written(value)
    return value.isoformat() if isinstance(value, date) else None if value is None else str(value)


def written(value: Any) -> str:
    """Write a plain value as text, with a float in full digits and a boolean in lower case."""
    if isinstance(value, float):
        return f"{Decimal(str(value)).normalize():f}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def comparable(text: str) -> str:
    """Return a key that is equal for equal numbers, and for texts that differ only in case, spacing or punctuation.

    Signs count: `A+` is not `A-`, and `1.5 kg` is not `15 kg`.
    """
    if _NUMBER.fullmatch(text.strip()):
        return f"{Decimal(text.replace(',', '')).normalize():f}"
    folded = _DASH.sub("-", _folded(text)).replace("\N{FRACTION SLASH}", "/").strip()
    return "".join(_MEANINGFUL.findall(folded)).replace(",", ".") or folded


def key_of(value: Any) -> str | None:
    """Return a key that is equal for two values that a score would take as equal, or None for no value."""
    return None if value is None or value == "" else comparable(written(plain(value)))


def letters_and_digits(text: str) -> str:
    """Return the text without case, spacing, punctuation or signs, to match headings and scanned words by."""
    return "".join(_WORD.findall(_folded(text))) or _folded(text).strip()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
