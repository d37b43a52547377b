"""What the page shows of one cell: its value, its evidence, and the withheld values and decisions that wait on it."""

import json
import mimetypes
from itertools import pairwise
from typing import Any

from tabwright.confidence.wording import doubts_in_words
from tabwright.core.duck import Connection, as_dicts
from tabwright.core.schema import Schema
from tabwright.core.span import Span
from tabwright.review.places import Place, editor_of, named, run_of
from tabwright.review.row_names import row_name
from tabwright.store.collection_signals import TOOL
from tabwright.store.confidence import calibration_of
from tabwright.store.decisions.corrections import ON_PRESENT_CONTENT, WAITING
from tabwright.store.decisions.editing import Editor

CONTEXT = 1500
"""How many characters are shown before the evidence. Twice as many are shown after it."""
_AT = """document = ? AND (table_name, row_index, column_name)
         IS NOT DISTINCT FROM (?::VARCHAR, ?::INTEGER, ?::VARCHAR)"""
_SHOWN = ("producer", "tool", "method", "support", "confidence", "calibrated", "critique", "reason", "page", "box")
MOST_NAMED_ROWS = 200


def cell_details(connection: Connection, schema: Schema, place: Place, whole: bool) -> dict[str, Any]:
    """Return all that the page shows of a cell. With `whole`, the passage is all of the document."""
    waiting, run = _waiting(connection, place), run_of(connection, place.document)
    if run is None and waiting:
        return {"editable": False, "value": None, "waiting": waiting}
    editor = editor_of(connection, schema, place.document)
    table, column = named(schema, place.table, place.column) if place.table else (None, None)
    cells = _cells(connection, place)
    proposed = withheld_cell(connection, place)
    cell = proposed or (cells[0] if cells else {})
    values = editor.rows(table).get(place.row) if table and place.row is not None else None
    text, spans = editor.stored.text, _spans(cell)
    edges = _edges(spans) or [0, 0]
    first, last = (0, len(text)) if whole else (max(edges[0] - CONTEXT, 0), edges[-1] + 2 * CONTEXT)
    return {
        "source": editor.stored.source,
        "run": run,
        "editable": column is not None and (values is not None or proposed is not None or cell.get("tool") == TOOL),
        "value": values[column.stored_name] if values and column else None,
        "withheld": proposed["value"] if proposed else None,
        **{name: cell.get(name) for name in _SHOWN},
        "pages": _pages(connection, place, cell),
        "doubts": doubts_in_words(json.loads(cell.get("signals") or "{}"), calibration_of(connection)),
        "rows": [] if table else _row_names(editor),
        "refused": [
            {"value": other["value"], "reason": other["reason"]}
            for other in cells
            if _is_withheld(other) and other["value"] is not None
        ],
        "waiting": [
            decision
            | {"applicable": values is not None or decision["action"] == "add_row" or decision["value"] is not None}
            for decision in waiting
        ],
        "evidence": [span.of(text) for span in spans],
        # Plain and marked stretches take turns. They are cut here, since the browser counts characters differently.
        "passage": [text[start:end] for start, end in pairwise([first, *edges, last])],
        "offset": first,
        "continues": last < len(text),
        "whole": whole,
    }


def withheld_cell(connection: Connection, place: Place) -> dict[str, Any] | None:
    """Return the withheld value that Accept would store: the one picked, or the first of a cell with no other."""
    cells = _cells(connection, place)
    withheld = [cell for cell in cells if _is_withheld(cell) and cell["value"] is not None]
    if place.withheld is not None:
        return next((cell for cell in withheld if cell["value"] == place.withheld), None)
    return withheld[0] if withheld and all(map(_is_withheld, cells)) else None


def points_at_missing_row(connection: Connection, place: Place) -> bool:
    """Whether the place is that of words which may belong to a row that the table lacks."""
    return place.row is None and any(cell["tool"] == TOOL for cell in _cells(connection, place))


def _row_names(editor: Editor) -> list[dict[str, Any]]:
    """Return, for each table of rows, how many the document has there, and the names of the first."""
    lists = ((table, list(editor.rows(table).values())) for table in editor.schema.tables if not table.single)
    return [
        {"table": table.name, "count": len(rows), "names": [row_name(table, row) for row in rows[:MOST_NAMED_ROWS]]}
        for table, rows in lists
    ]


def _spans(cell: dict[str, Any]) -> list[Span]:
    """Return all the spans of a cell's evidence."""
    if cell.get("span_start") is None:
        return []
    return [Span(cell["span_start"], cell["span_end"]), *(Span(*span) for span in cell["more_spans"] or ())]


def _edges(spans: list[Span]) -> list[int]:
    """Return the start and the end of each stretch that the spans cover, in order. Spans that overlap are joined."""
    edges: list[int] = []
    for start, end in sorted(spans):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += [start, end]
    return edges


def _waiting(connection: Connection, place: Place) -> list[dict[str, Any]]:
    """Return the flagged decisions on a cell. One on a whole row, or on a lost one, has that row's values."""
    query = f"""SELECT id, action, value, {ON_PRESENT_CONTENT} AS row_not_found,
                       if(row_index < 0 OR column_name IS NULL, row_values, NULL) AS row_values
                FROM {WAITING} AND {_AT} ORDER BY id"""
    waiting = as_dicts(connection, query, _parts(place))
    for decision in waiting:
        values = json.loads(decision["row_values"] or "null") or {}
        decision["row_values"] = [value for value in values.values() if value is not None]
    return waiting


def _pages(connection: Connection, place: Place, cell: dict[str, Any]) -> dict[str, int] | None:
    """Return the first page and the one to show, if the document has pictures of its pages.

    An empty cell takes the page of its row.
    """
    query = """SELECT coalesce(first_page, 1), source, (SELECT page FROM _cells WHERE document = id AND box IS NOT NULL
               ORDER BY (table_name, row_index) IS NOT DISTINCT FROM (?::VARCHAR, ?::INTEGER) DESC, page LIMIT 1)
               FROM _documents WHERE id = ?"""
    [(first, source, near)] = connection.execute(query, [place.table, place.row, place.document]).fetchall()
    is_pictured = near or (mimetypes.guess_type(source)[0] or "").startswith(("image/", "application/pdf"))
    return {"first": first, "shown": cell.get("page") or near or first} if is_pictured else None


def _cells(connection: Connection, place: Place) -> list[dict[str, Any]]:
    """Return the rows of `_cells` at a place. The one that stands, if any, comes first."""
    return sorted(as_dicts(connection, f"FROM _cells WHERE {_AT} ORDER BY rowid", _parts(place)), key=_is_withheld)


def _is_withheld(cell: dict[str, Any]) -> bool:
    return bool(cell["support"] == "unsupported" and cell["producer"] != "person")


def _parts(place: Place) -> list[Any]:
    return [place.document, place.table, place.row, place.column]
