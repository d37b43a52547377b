"""Records: a document's rows as plain JSON, with the schema's own names and nesting."""

import unicodedata
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

import regex

from tabwright.core.extraction import Row
from tabwright.core.schema import Table

Path = tuple[str, ...]
_NUMBER = regex.compile(r"-?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")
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
    for step in path:
        record = record.get(step) if isinstance(record, dict) else None
    return record


def rows_at(record: Any, table: Table) -> list[Any]:
    return [row for row in value_at(record, table.path) or () if row is not None]


def record_of(row: Row) -> Any:
    members = [(row.table.column(name).path, plain(cell.value)) for name, cell in row.cells.items()]
    for table in row.table.children:
        members.append((table.path, [record_of(child) for child in row.rows_of(table) if not child.empty]))
    return nested(members)


def plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value.isoformat() if isinstance(value, date) else value


def as_text(value: Any) -> str | None:
    """As it is stored and shown: 1250.500000 is 1250.50."""
    if isinstance(value, Decimal):
        whole, _, decimals = f"{value:f}".partition(".")
        return f"{whole}.{decimals.rstrip('0'):0<2}"
    if isinstance(value, bool):
        return written(value)
    return value.isoformat() if isinstance(value, date) else None if value is None else str(value)


def written(value: Any) -> str:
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


def letters_and_digits(text: str) -> str:
    """Return the text without case, spacing, punctuation or signs, to match headings and scanned words by."""
    return "".join(_WORD.findall(_folded(text))) or _folded(text).strip()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
