"""One label as a file gives it, and whether it fits the schema."""

import math
from dataclasses import dataclass
from typing import Any

from tabwright.core.records import Path, value_at
from tabwright.core.schema import Table


@dataclass
class Labelled:
    line: int
    id: Any = None
    text: Any = None
    file: Any = None
    record: Any = None
    error: str | None = None


def check_record(table: Table, record: Any) -> None:
    """Raises ValueError for a label that no extraction could match."""
    paths = [*(column.path for column in table.columns), *(child.path for child in table.children)]
    _check_names(record, (), paths)
    for column in table.columns:
        value = value_at(record, column.path)
        if isinstance(value, dict | list) or (isinstance(value, float) and not math.isfinite(value)):
            raise ValueError(f"{column.name!r} must be one value")
        if isinstance(value, str) and value != value.encode(errors="replace").decode():
            raise ValueError(f"{column.name!r} has a broken character")
    for child in table.children:
        rows = value_at(record, child.path)
        if not isinstance(rows, list | None):
            raise ValueError(f"{child.name!r} must be a list")
        for row in rows or ():
            check_record(child, row)


def _check_names(value: Any, here: Path, paths: list[Path]) -> None:
    if here in paths or value is None:
        return
    if not any(path[: len(here)] == here for path in paths):
        raise ValueError(f"the schema has no field {'.'.join(here)!r}")
    if not isinstance(value, dict):
        raise ValueError(f"{repr('.'.join(here)) if here else 'a record or row'} must be an object")
    for name, inner in value.items():
        _check_names(inner, (*here, name), paths)
