"""Records: a document's rows as plain JSON, with the schema's own names and nesting."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

from tabwright.core.extraction import Row
from tabwright.core.schema import Table

Path = tuple[str, ...]
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")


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
    """Numbers by value; text without case, spaces or punctuation."""
    if _NUMBER.fullmatch(text.strip()):
        return f"{Decimal(text.replace(',', '')).normalize():f}"
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LNM") or folded.strip()
