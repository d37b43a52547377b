"""Several schemas as one, so that a database stores them all: each kind of document is a table of at most one row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tabwright.core.extraction import Row
from tabwright.core.schema import Schema, Table

KEYWORD = "x-schemas"
NO_KIND = ""
"""The kind of a document that fits none of the schemas."""


def combined(kinds: dict[str, Schema], source: dict[str, Any]) -> Schema:
    """Join the schemas of several kinds of document into one."""
    tables = [table for name, kind in kinds.items() for table in tables_of(name, kind)]
    return Schema(Table("", "", (), (), tuple(tables), single=True), source, kinds=kinds)


def tables_of(name: str, kind: Schema) -> Sequence[Table]:
    """Return the tables that stand for one kind at the top of the combined schema."""
    if kind.root.columns:
        return [replace(kind.root, path=(name,), single=False)]
    return [replace(table, path=(name, *table.path)) for table in kind.root.children]


def within(schema: Schema, root: Row) -> Row:
    """Turn the record of one kind into a record of the combined schema."""
    tables = {table.name: table for table in schema.root.children}
    tops = [root] if root.table.columns else root.children
    return Row(schema.root, root.passages, children=[replace(row, table=tables[row.table.name]) for row in tops])


def nothing(schema: Schema) -> Row:
    """Return the empty record of a document that fits none of the schemas."""
    return Row(schema.root)


def own_record(schema: Schema, kind: str | None, record: dict[str, Any]) -> tuple[str | None, Any]:
    """Return a document's kind, and the part of its combined record that is in that kind's own form."""
    if kind is None:  # It was read before the database had several schemas.
        kind = next(
            (name for name, part in record.items() if any(part.values() if isinstance(part, dict) else part)), None
        )
    if kind not in record:
        return None, None
    [first, *_] = (table for table in schema.root.children if table.path[0] == kind)
    is_list = any(source.get("type") == "array" and source.get("title") == kind for source in schema.source[KEYWORD])
    is_one_row = first.path == (kind,) and not is_list
    return kind, next(iter(record[kind]), {}) if is_one_row else record[kind]
