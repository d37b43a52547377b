"""What the review page lists: pages of the tables, the queue, and what needs attention."""

import json
from dataclasses import dataclass
from typing import Any

from tabwright.core.duck import Connection, as_dicts, quoted
from tabwright.core.records import as_text
from tabwright.core.schema import Column, Schema, Table
from tabwright.store.confidence import calibration_of
from tabwright.store.editing import STANDS, UNREVIEWED, Editor

PAGE = 50
CONTEXT = 1500
_PLACE = 'document, table_name AS "table", row_index AS "row", column_name AS "column"'
_LATER = """FROM _corrections later WHERE later.id > own.id AND later.undone IS NULL
            AND (later.document, later.table_name, later.row_index, later.column_name)
              = (own.document, own.table_name, own.row_index, own.column_name)"""
# Each list's columns, rows and order.
LISTS = {
    "queue": (
        f"{_PLACE}, value, confidence, reason AS note",
        f"_cells WHERE row_index IS NOT NULL AND {UNREVIEWED}",
        "confidence NULLS FIRST, rowid",
    ),
    "withheld": (
        f"{_PLACE}, value, reason AS note, span_start AS start",
        "_cells WHERE support = 'unsupported' AND producer != 'person'",
        "rowid",
    ),
    "failed": ("id AS document, status AS value, error AS note", "_documents WHERE status != 'done'", "rowid"),
    "flagged": (
        f"{_PLACE}, value, replace(action, '_', ' ') || ', before the document changed' AS note",
        f"_corrections own WHERE flagged AND undone IS NULL AND NOT EXISTS ({_LATER})",
        "id",
    ),
    "history": (
        f"""{_PLACE}, value, concat(replace(action, '_', ' '),
            CASE WHEN action != 'accept' THEN ', was ' || old_value END,
            strftime(made, ', %Y-%m-%d %H:%M UTC'), CASE WHEN undone IS NOT NULL THEN ', undone' END) AS note""",
        "_corrections",
        "id DESC",
    ),
}


@dataclass(frozen=True)
class View:
    page: int = 0
    sort: str | None = None
    descending: bool = False
    search: str = ""
    within: str | None = None
    """The one column that is searched."""
    document: str | None = None


def overview(connection: Connection, schema: Schema) -> dict[str, Any]:
    def described(table: Table) -> dict[str, Any]:
        columns = [
            {"id": c.stored_name, "name": c.name, "kind": c.kind, "options": list(map(as_text, c.choices))}
            for c in table.columns
        ]
        count = _count(connection, quoted(table.stored_name))
        return {"id": table.stored_name, "name": table.name, "single": table.single, "columns": columns, "count": count}

    return {
        "tables": list(map(described, schema.tables)),
        "lists": {name: _count(connection, rows) for name, (_, rows, _) in LISTS.items()},
    }


def list_page(connection: Connection, name: str, page: int) -> dict[str, Any]:
    columns, rows, order = LISTS[name]
    query = f"SELECT {columns} FROM {rows} ORDER BY {order} LIMIT {PAGE} OFFSET {page * PAGE:d}"
    return {"total": _count(connection, rows), "rows": as_dicts(connection, query)}


def table_page(connection: Connection, table: Table, view: View) -> dict[str, Any]:
    """A sort or search names a column only by choosing among the table's own."""
    names = [*(column.stored_name for column in table.columns), "_document"]
    conditions, values = [], []
    if view.search:
        searched = [name for name in names if view.within in (None, name)] or names
        conditions.append(" OR ".join(f"contains(lower({quoted(name)}::VARCHAR), lower(?))" for name in searched))
        values += [view.search] * len(searched)
    if view.document is not None:
        conditions.append("_document = ?")
        values.append(view.document)
    rows = quoted(table.stored_name) + "".join(f" {'AND' if at else 'WHERE'} ({c})" for at, c in enumerate(conditions))
    order = "ORDER BY _row" if view.document is not None else ""
    if view.sort in names:
        order = f"ORDER BY {quoted(view.sort)} {'DESC' if view.descending else 'ASC'}, _document, _row"
    query = f"SELECT _row, {', '.join(map(quoted, names))} FROM {rows} {order} LIMIT {PAGE} OFFSET {view.page * PAGE:d}"
    found = connection.execute(query, values).fetchall()
    listed = [{"document": own[-1], "row": own[0], "values": list(map(as_text, own[1:-1]))} for own in found]
    documents = list({row["document"] for row in listed})
    query = f"""SELECT document, row_index, column_name, confidence FROM _cells
                WHERE document IN ({", ".join("?" * len(documents)) or "NULL"}) AND table_name = ? AND {STANDS}"""
    rated = {tuple(own[:3]): own[3] for own in connection.execute(query, [*documents, table.stored_name]).fetchall()}
    for row in listed:
        row["confidences"] = [rated.get((row["document"], row["row"], name)) for name in names[:-1]]
    return {"total": _count(connection, rows, values), "rows": listed}


def cell_details(
    connection: Connection, editor: Editor, table: Table | None, row: int | None, column: Column | None, at: int | None
) -> dict[str, Any]:
    """`at` picks a withheld value by where its words start."""
    query = """FROM _cells WHERE document = ? AND table_name = ? AND row_index IS NOT DISTINCT FROM ?
               AND column_name = ? ORDER BY support = 'unsupported' AND producer != 'person'"""
    place = [editor.document, table and table.stored_name, row, column and column.stored_name]
    cells = as_dicts(connection, query, place)
    refused = [cell for cell in cells if cell["fault"] and cell["producer"] != "person"]
    cell = next((cell for cell in refused if at is not None and cell["span_start"] == at), cells[0] if cells else {})
    values = editor.rows(table).get(row) if table and row is not None else None
    text, start, end = editor.stored.text, cell.get("span_start") or 0, cell.get("span_end") or 0
    weights, signals = calibration_of(connection).weights, json.loads(cell.get("signals") or "{}")
    doubts = sorted((weights.get(name, 0) * value, name) for name, value in signals.items())
    shown = ("producer", "tool", "method", "support", "confidence", "calibrated", "critique", "reason", "page", "box")
    return {
        "source": editor.stored.source,
        "editable": values is not None and column is not None,
        "value": values[column.stored_name] if values and column else None,
        **{name: cell.get(name) for name in shown},
        "doubts": [name for weight, name in doubts if weight < -0.3 and not name.startswith(("in ", "by ", "always"))],
        "refused": [{"value": own["value"], "reason": own["reason"]} for own in refused],
        # Cut here, since the browser counts characters differently.
        "passage": [
            "… " * (start > CONTEXT) + text[max(start - CONTEXT, 0) : start],
            text[start:end],
            text[end : end + 2 * CONTEXT] + " …" * (len(text) > end + 2 * CONTEXT),
        ],
    }


def _count(connection: Connection, rows: str, values: Any = None) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {rows}", values).fetchall()[0][0])
