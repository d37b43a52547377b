"""Stored documents as the rows and cells that they were written from."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tabwright.core.duck import Connection, as_dicts, quoted
from tabwright.core.extraction import Cell, Fault, Row
from tabwright.core.schema import Schema, Table
from tabwright.core.span import Span

_OF_DOCUMENTS = "IN (SELECT unnest(?::VARCHAR[]))"


def stored_rows(connection: Connection, schema: Schema, ids: Sequence[str]) -> dict[str, Row]:
    roots = {name: Row(schema.root) for name in ids}
    rows: dict[tuple[str, str, int | None], Row] = {}
    values: dict[Row, dict[str, Any]] = defaultdict(dict)
    for table in schema.tables:
        parent = schema.parent(table)
        query = f"FROM {quoted(table.stored_name)} WHERE _document {_OF_DOCUMENTS} ORDER BY _row"
        for stored in as_dicts(connection, query, [list(ids)]):
            name = stored["_document"]
            row = rows[name, table.stored_name, stored["_row"]] = roots[name] if table.single else Row(table)
            values[row] = stored
            if not table.single:
                above = rows.get((name, parent.stored_name, stored["_parent_row"])) if parent else None
                (above or roots[name]).children.append(row)
    tables = {table.stored_name: table for table in schema.tables}
    for stored in as_dicts(connection, f"FROM _cells WHERE document {_OF_DOCUMENTS}", [list(ids)]):
        table, place = tables[stored["table_name"]], (stored["document"], stored["table_name"], stored["row_index"])
        if place not in rows:  # All its values were refused.
            rows[place] = Row(table)
            roots[place[0]].children.append(rows[place])
        rows[place].add(_cell(table, stored, values[rows[place]]))
    return roots


def _cell(table: Table, stored: dict[str, Any], values: dict[str, Any]) -> Cell:
    [column] = (column for column in table.columns if column.stored_name == stored["column_name"])
    return Cell(
        column.name,
        stored["value"] if stored["fault"] else values.get(column.stored_name),
        None if stored["span_start"] is None else Span(stored["span_start"], stored["span_end"]),
        stored["support"],
        stored["method"] or "exact",
        stored["producer"],
        Fault(stored["fault"]) if stored["fault"] else None,
        stored["reason"],
        stored["tool"],
        signals=json.loads(stored["signals"] or "{}"),
        rated=bool(stored["signals"]) or stored["producer"] == "person",
        critique=stored["critique"],
    )
