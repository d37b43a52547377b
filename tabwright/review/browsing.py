"""What the review page lists: pages of the tables, the queue, and what needs attention."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tabwright.confidence.signals import LEFT_EMPTY
from tabwright.core.duck import Connection, as_dicts, quoted
from tabwright.core.records import as_text
from tabwright.core.schema import Schema, Table
from tabwright.store.decisions.corrections import APPLIES, ON_PRESENT_CONTENT, WAITING
from tabwright.store.decisions.editing import DOUBTFUL_BLANK, STANDS, UNREVIEWED

PAGE = 50
_PLACE = 'document, table_name AS "table", row_index AS "row", column_name AS "column"'
_SAME_CELL = """(own.document, own.table_name, own.row_index, own.column_name)
                = (cell.document, cell.table_name, cell.row_index, cell.column_name)"""
_EARLIER = f"""concat(if({ON_PRESENT_CONTENT}, 'its row was not found again: ',
                         'decided before the document changed: '),
                      replace(action, '_', ' '), ' “' || value || '”')"""
_CORRECTED = f"""SELECT table_name, column_name, old_value AS value, min(document) AS corrected FROM _corrections own
    WHERE {APPLIES} AND action IN ('correct', 'clear') GROUP BY ALL"""
_QUEUE = f"""(
    SELECT document, table_name, row_index, column_name, id, NULL AS confidence, {_EARLIER} AS note, id AS position,
           (SELECT any_value(value) FROM _cells cell WHERE {_SAME_CELL} AND support != 'unsupported') AS value
    FROM {WAITING}
    UNION ALL BY NAME
    SELECT document, table_name, row_index, column_name, confidence, rowid AS position, corrected IS NOT NULL AS alike,
           coalesce('the same value was corrected in ' || corrected, reason) AS note,
           if(support = 'unsupported', NULL, value) AS value
    FROM _cells cell ANTI JOIN (FROM {WAITING}) own ON {_SAME_CELL}
    LEFT JOIN ({_CORRECTED}) USING (table_name, column_name, value)
    WHERE row_index IS NOT NULL AND ({UNREVIEWED} OR {DOUBTFUL_BLANK})
    AND document NOT IN (SELECT id FROM _documents WHERE duplicate_of IS NOT NULL))"""
# A withheld value is settled by a person's word on its cell; or, if its row was dropped, by their storing it.
_WITHHELD = f"""_cells cell WHERE support = 'unsupported' AND producer != 'person'
    AND reason IS DISTINCT FROM '{LEFT_EMPTY}' AND NOT EXISTS (
    FROM _cells own WHERE own.producer = 'person'
    AND (own.document, own.table_name, own.column_name) = (cell.document, cell.table_name, cell.column_name)
    AND coalesce(own.row_index = cell.row_index, own.span_start = cell.span_start, own.value = cell.value))"""
# Each list's columns, rows and order.
LISTS = {
    "queue": (
        f"{_PLACE}, id, value, confidence, note",
        _QUEUE,
        "id NULLS LAST, alike DESC, confidence NULLS FIRST, position",
    ),
    "withheld": (f"{_PLACE}, value, value AS withheld, reason AS note", _WITHHELD, "rowid"),
    "failed": ("id AS document, status AS value, error AS note", "_documents WHERE status != 'done'", "rowid"),
    "flagged": (f"{_PLACE}, id, value, {_EARLIER} AS note", WAITING, "id"),
    "history": (
        f"""{_PLACE}, id, value, concat(replace(action, '_', ' '),
            CASE WHEN action != 'accept' THEN ', was ' || old_value END,
            strftime(made, ', %Y-%m-%d %H:%M UTC'), CASE WHEN undone IS NOT NULL THEN ', undone' END) AS note""",
        "_corrections",
        "id DESC",
    ),
}


@dataclass(frozen=True)
class View:
    """Which rows of a table the page asks for, and in which order."""

    page: int = 0
    sort: str | None = None
    descending: bool = False
    search: str = ""
    within: str | None = None
    """The one column that is searched."""
    document: str | None = None
    only: tuple[int, ...] = ()
    """The rows of that document that are wanted, if not all."""


def overview(connection: Connection, schema: Schema) -> dict[str, Any]:
    """Return the tables with their columns and counts of rows, and the length of each list."""

    def described(table: Table) -> dict[str, Any]:
        columns = [
            {
                "id": column.stored_name,
                "name": column.name,
                "kind": column.kind,
                "options": list(map(as_text, column.choices)),
            }
            for column in table.columns
        ]
        count = _count(connection, quoted(table.stored_name))
        return {"id": table.stored_name, "name": table.name, "single": table.single, "columns": columns, "count": count}

    return {
        "tables": list(map(described, schema.tables)),
        "lists": {name: _count(connection, rows) for name, (_, rows, _) in LISTS.items()},
    }


def list_page(connection: Connection, name: str, page: int, search: str = "") -> dict[str, Any]:
    """Return one page of a list, of the rows that have the `search` in their document, column, value or note."""
    columns, rows, order = LISTS[name]
    if search:
        shown = "concat_ws(chr(10), *COLUMNS('^(document|column|value|note)$'))"
        ranked = f"SELECT {columns}, row_number() OVER (ORDER BY {order}) AS rank FROM {rows}"
        columns, rows, order = "* EXCLUDE (rank)", f"({ranked}) WHERE contains(lower({shown}), lower(?))", "rank"
    values = [search] if search else []
    query = f"SELECT {columns} FROM {rows} ORDER BY {order} LIMIT {PAGE} OFFSET {page * PAGE:d}"
    return {"total": _count(connection, rows, values), "rows": as_dicts(connection, query, values)}


def table_page(connection: Connection, table: Table, view: View) -> dict[str, Any]:
    """Return one page of a table's rows, with the confidence of each cell.

    A sort or search names a column only by choosing among the table's own.
    """
    names = [*(column.stored_name for column in table.columns), "_document"]
    kinds = {column.stored_name: column.kind for column in table.columns}
    conditions, values = [], []
    if view.search:
        searched = [name for name in names if view.within in (None, name)] or names
        conditions.append(" OR ".join(f"contains(lower({_shown(name, kinds)}), lower(?))" for name in searched))
        values += [view.search] * len(searched)
    if view.document is not None:
        conditions.append("_document = ?")
        values.append(view.document)
    if view.only:
        conditions.append(f"_row IN ({', '.join(f'{row:d}' for row in view.only)})")
    rows = quoted(table.stored_name) + "".join(
        f" {'AND' if at else 'WHERE'} ({condition})" for at, condition in enumerate(conditions)
    )
    order = "ORDER BY _row" if view.document is not None else ""
    if view.sort in names:
        key = quoted(view.sort) + " COLLATE en" * (kinds.get(view.sort, "text") == "text")
        order = f"ORDER BY {key} {'DESC' if view.descending else 'ASC'}, _document, _row"
    query = f"SELECT _row, {', '.join(map(quoted, names))} FROM {rows} {order} LIMIT {PAGE} OFFSET {view.page * PAGE:d}"
    found = connection.execute(query, values).fetchall()
    listed = [
        {"document": stored[-1], "row": stored[0], "values": list(map(as_text, stored[1:-1]))} for stored in found
    ]
    documents = list({row["document"] for row in listed})
    query = f"""SELECT document, row_index, column_name, confidence FROM _cells
                WHERE document IN ({", ".join("?" * len(documents)) or "NULL"}) AND table_name = ? AND {STANDS}"""
    rated = {tuple(cell[:3]): cell[3] for cell in connection.execute(query, [*documents, table.stored_name]).fetchall()}
    for row in listed:
        row["confidences"] = [rated.get((row["document"], row["row"], name)) for name in names[:-1]]
    return {"total": _count(connection, rows, values), "rows": listed}


def _shown(name: str, kinds: Mapping[str, str]) -> str:
    """Return SQL for the column's text as the page prints it."""
    text = f"{quoted(name)}::VARCHAR"
    forms = {"money": rf"regexp_replace({text}, '(\.\d\d\d*?)0*$', '\1')", "datetime": f"replace({text}, ' ', 'T')"}
    return forms.get(kinds.get(name, ""), text)


def _count(connection: Connection, rows: str, values: Any = None) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {rows}", values).fetchall()[0][0])
