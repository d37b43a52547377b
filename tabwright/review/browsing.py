"""The tables as the review page shows them, a page at a time."""

from collections.abc import Sequence
from typing import Any

from tabwright.core.duck import Connection, count_of, quoted
from tabwright.core.records import as_text
from tabwright.core.schema import Table
from tabwright.review.filtering import Searched, View, conditions_of, order_of
from tabwright.store.decisions.editing import STANDS, Values

RowPlace = tuple[str, int]
"""A row's document and number."""
Rows = dict[RowPlace, Values]


def described(connection: Connection, table: Table) -> dict[str, Any]:
    """Return a table's names, its columns and its count of rows."""
    columns = [
        {"id": own.stored_name, "name": own.name, "kind": own.kind, "options": list(map(as_text, own.choices))}
        for own in table.columns
    ]
    count = count_of(connection, quoted(table.stored_name))
    return {"id": table.stored_name, "name": table.name, "single": table.single, "columns": columns, "count": count}


def table_page(connection: Connection, table: Table, view: View) -> dict[str, Any]:
    """Return one page of a table's rows. A sort or search names a column only by choosing among the table's own."""
    columns = {column.stored_name: Searched(quoted(column.stored_name), column.kind) for column in table.columns}
    columns["_document"] = Searched("_document", holds_values=False)
    searched = [columns[view.within]] if view.within in columns else list(columns.values())
    conditions, parameters = conditions_of(view.search, searched)
    order = ""
    if view.document is not None:
        conditions.append("_document = $document")
        parameters["document"], order = view.document, "ORDER BY _row"
    if view.sort in columns:
        order = f"ORDER BY {order_of(columns[view.sort], view.descending)}, _document, _row"
    rows = f"{quoted(table.stored_name)} WHERE {' AND '.join(conditions) or 'true'}"
    found = _read(connection, table, f"{rows} {order} {view.limit}", parameters)
    return {"total": count_of(connection, rows, parameters), "rows": with_confidences(connection, table, found)}


def rows_at(connection: Connection, table: Table, places: Sequence[RowPlace]) -> Rows:
    """Return the values of those of these rows that the table has, in the order of `places`."""
    if not places:
        return {}
    documents = sorted({document for document, _ in places})
    numbers = ", ".join({f"{row:d}" for _, row in places})
    rows = f"{quoted(table.stored_name)} WHERE _document IN ({_marks(documents)}) AND _row IN ({numbers})"
    found = _read(connection, table, rows, documents)
    return {place: found[place] for place in places if place in found}


def with_confidences(connection: Connection, table: Table, rows: Rows) -> list[dict[str, Any]]:
    """Return the rows as the page takes them, each with its values and their confidences."""
    documents = list({document for document, _ in rows})
    query = f"""SELECT document, row_index, column_name, confidence FROM _cells
                WHERE document IN ({_marks(documents)}) AND table_name = ? AND {STANDS}"""
    rated = {tuple(cell[:3]): cell[3] for cell in connection.execute(query, [*documents, table.stored_name]).fetchall()}
    return [
        {
            "document": document,
            "row": row,
            "values": list(values.values()),
            "confidences": [rated.get((document, row, name)) for name in values],
        }
        for (document, row), values in rows.items()
    ]


def _read(connection: Connection, table: Table, rows: str, parameters: Any) -> Rows:
    names = [column.stored_name for column in table.columns]
    query = f"SELECT {', '.join(['_document', '_row', *map(quoted, names)])} FROM {rows}"
    return {
        (document, row): dict(zip(names, map(as_text, values), strict=True))
        for document, row, *values in connection.execute(query, parameters).fetchall()
    }


def _marks(parameters: Sequence[Any]) -> str:
    return ", ".join("?" * len(parameters)) or "NULL"
