"""The review page's lists: the audit's open checks, the queue, and what else needs attention."""

import json
from typing import Any

from tabwright.confidence.signals import LEFT_EMPTY
from tabwright.core.duck import Connection, as_dicts, count_of
from tabwright.core.schema import Schema
from tabwright.review.browsing import rows_at
from tabwright.review.filtering import ANY_KIND, Searched, View, conditions_of, order_of
from tabwright.review.places import UnknownError
from tabwright.review.row_names import row_name
from tabwright.store.audits import DOCUMENT, EMPTY, audit_of, is_under_way
from tabwright.store.collection_signals import MISSING_ROW, TOOL
from tabwright.store.decisions.corrections import APPLIES, ON_PRESENT_CONTENT, WAITING
from tabwright.store.decisions.editing import DOUBTFUL_BLANK, UNREVIEWED

_PLACE = 'document, table_name AS "table", row_index AS "row", column_name AS "column"'
_SAME_CELL = """(own.document, own.table_name, own.row_index, own.column_name)
                = (cell.document, cell.table_name, cell.row_index, cell.column_name)"""
_EARLIER = f"""concat(if({ON_PRESENT_CONTENT}, 'its row was not found again: ',
                         'decided before the document changed: '),
                      replace(action, '_', ' '), ' “' || value || '”')"""
_CORRECTED = f"""SELECT table_name, column_name, old_value AS value, min(document) AS corrected FROM _corrections own
    WHERE {APPLIES} AND action IN ('correct', 'clear') GROUP BY ALL"""
# Values and empty cells are found apart, as the test of an empty one would be slow on millions of values.
_OPEN_CELLS = f"""(SELECT *, rowid AS position FROM _cells WHERE row_index IS NOT NULL AND {UNREVIEWED} UNION ALL
    FROM (SELECT *, rowid AS position FROM _cells WHERE support = 'unsupported') cell
    WHERE row_index IS NOT NULL AND {DOUBTFUL_BLANK} OR {MISSING_ROW})"""
_QUEUE = f"""(
    SELECT document, table_name, row_index, column_name, id, NULL AS confidence, {_EARLIER} AS note, id AS position,
           row_values,
           (SELECT any_value(value) FROM _cells cell WHERE {_SAME_CELL} AND support != 'unsupported') AS value
    FROM {WAITING}
    UNION ALL BY NAME
    SELECT document, table_name, row_index, column_name, confidence, calibrated, position,
           corrected IS NOT NULL AS alike, coalesce('the same value was corrected in ' || corrected, reason) AS note,
           if(support = 'unsupported', NULL, value) AS value
    FROM {_OPEN_CELLS} cell ANTI JOIN (FROM {WAITING}) own ON {_SAME_CELL}
    LEFT JOIN ({_CORRECTED}) USING (table_name, column_name, value)
    ANTI JOIN (SELECT id AS document FROM _documents WHERE duplicate_of IS NOT NULL) USING (document))"""
# A withheld value is settled by a person's word on its cell; or, if its row was dropped, by their storing it.
_WITHHELD = f"""_cells cell WHERE support = 'unsupported' AND producer != 'person'
    AND reason IS DISTINCT FROM '{LEFT_EMPTY}' AND tool IS DISTINCT FROM '{TOOL}' AND NOT EXISTS (
    FROM _cells own WHERE own.producer = 'person'
    AND (own.document, own.table_name, own.column_name) = (cell.document, cell.table_name, cell.column_name)
    AND coalesce(own.row_index = cell.row_index, own.span_start = cell.span_start, own.value = cell.value))"""
# Each list's columns, rows and order.
LISTS = {
    "queue": (
        f"{_PLACE}, id, value, confidence, calibrated, row_values, note",
        _QUEUE,
        "id NULLS LAST, alike DESC, confidence NULLS FIRST, position",
    ),
    "withheld": (f"{_PLACE}, value, value AS withheld, reason AS note", _WITHHELD, "rowid"),
    "failed": (
        'id AS document, NULL::VARCHAR AS "column", status AS value, error AS note',
        "_documents WHERE status != 'done'",
        "rowid",
    ),
    "flagged": (f"{_PLACE}, id, value, row_values, {_EARLIER} AS note", WAITING, "id"),
    "history": (
        f"""{_PLACE}, id, value, row_values, concat(replace(action, '_', ' '),
            CASE WHEN action != 'accept' THEN ', was ' || old_value END,
            strftime(made, ', %Y-%m-%d %H:%M UTC'), CASE WHEN undone IS NOT NULL THEN ', undone' END) AS note""",
        "_corrections",
        "id DESC",
    ),
}
AUDIT = "audit"
_OPEN_CHECKS = (
    f"""{_PLACE}, (SELECT any_value(value) FROM _cells cell WHERE {_SAME_CELL} AND support != 'unsupported') AS value,
        CASE kind WHEN '{DOCUMENT}' THEN 'Does the document have rows that the tables lack?'
                  WHEN '{EMPTY}' THEN 'Is it rightly empty? If so, press Delete.' END AS note""",
    "_audit own WHERE wanted AND outcome IS NULL",
    "position",
)
_SEARCHED = {
    "document": Searched("document", holds_values=False),
    "column": Searched('"column"', holds_values=False),
    "value": Searched("value", ANY_KIND),
    "note": Searched("note", holds_values=False),
}
_SORTED = _SEARCHED | {"confidence": Searched("confidence", "number")}


def list_lengths(connection: Connection, schema: Schema) -> dict[str, int]:
    """Return the length of each list that the database has."""
    return {name: count_of(connection, rows) for name, (_, rows, _) in _lists(connection, schema).items()}


def list_page(connection: Connection, schema: Schema, name: str, view: View) -> dict[str, Any]:
    """Return one page of a list. Each entry that is about a row of a table has that row's name."""
    if name not in (lists := _lists(connection, schema)):
        raise UnknownError("There is no such list.")
    columns, rows, order = lists[name]
    conditions, parameters = conditions_of(view.search, list(_SEARCHED.values()))
    sort = _SORTED.get(view.sort or "") if view.sort != "confidence" or name == "queue" else None
    if conditions or sort:
        ranked = f"SELECT {columns}, row_number() OVER (ORDER BY {order}) AS rank FROM {rows}"
        rows = f"({ranked}) WHERE {' AND '.join(conditions) or 'true'}"
        order = f"{order_of(sort, view.descending)}, rank" if sort else "rank"
        columns = "* EXCLUDE (rank)"
    entries = as_dicts(connection, f"SELECT {columns} FROM {rows} ORDER BY {order} {view.limit}", parameters)
    _name_rows(connection, schema, entries)
    return {"total": count_of(connection, rows, parameters), "rows": entries}


def _lists(connection: Connection, schema: Schema) -> dict[str, tuple[str, str, str]]:
    """Return the lists, with the audit's first if there is one. A stale audit has no check left to make."""
    if not audit_of(connection):
        return LISTS
    columns, rows, order = _OPEN_CHECKS
    return {AUDIT: (columns, rows if is_under_way(connection, schema) else f"{rows} AND false", order)} | LISTS


def _name_rows(connection: Connection, schema: Schema, entries: list[dict[str, Any]]) -> None:
    """Give entries their `row_name`. A decision has the values that its row had, which may be gone since."""
    values_then = [json.loads(entry.pop("row_values", None) or "null") for entry in entries]
    for table in (table for table in schema.tables if not table.single):
        own = [pair for pair in zip(entries, values_then, strict=True) if pair[0].get("table") == table.stored_name]
        places = [(entry["document"], entry["row"]) for entry, _ in own if entry["row"] is not None]
        values_now = rows_at(connection, table, places)
        for entry, values in own:
            entry["row_name"] = row_name(table, values or values_now.get((entry["document"], entry["row"]), {}))
