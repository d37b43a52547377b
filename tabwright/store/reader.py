"""Read back tables, records and the state of the runs."""

import copy
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow

from tabwright.core.conventions import SET_LOCALE
from tabwright.core.duck import Connection, as_dicts, count_of, quoted
from tabwright.core.json_schema import parse_schema
from tabwright.core.mixed import KEYWORD, NO_KIND, own_record
from tabwright.core.records import assembled, value_at
from tabwright.core.schema import Schema, Table
from tabwright.store import fill_rates
from tabwright.store.audits import audit_of
from tabwright.store.behind import documents_behind
from tabwright.store.beside import RECIPE, makers, with_columns
from tabwright.store.database import reading, run_is_alive
from tabwright.store.decisions.corrections import WAITING, unless_left_empty
from tabwright.store.meta import get_meta, stored_schema
from tabwright.store.recipes import OUTDATED

PAGE = 2000
LISTED_FAILURES = 1000
EVIDENCE_TABLES = ("_documents", "_cells")
SAMPLE_CHARACTERS = 1000


def current(connection: Connection, table: Table) -> str:
    """Return a FROM clause for a table, without stale documents and the rows that a person added and left empty."""
    tests = _unless_stale(connection, "_document"), unless_left_empty(connection, table)
    return _rows_where(quoted(table.stored_name), *tests)


def current_cells(connection: Connection) -> str:
    """Return a FROM clause for `_cells`, without stale documents."""
    return _rows_where("_cells", _unless_stale(connection, "document"))


def _unless_stale(connection: Connection, column: str) -> str:
    """Return a condition on a column of ids: its document is not one that has since changed and failed."""
    stale = "SELECT id FROM _documents WHERE stale"
    return f"{column} NOT IN ({stale})" if connection.execute(f"{stale} LIMIT 1").fetchall() else "true"


def _rows_where(table: str, *tests: str) -> str:
    """Return a FROM clause for the rows that pass the tests, in their stored order."""
    return table if set(tests) == {"true"} else f"(FROM {table} WHERE {' AND '.join(tests)} ORDER BY rowid)"


def table_batches(
    connection: Connection, schema: Schema, table: Table, beside: dict[str, str] | None = None, limit: int | None = None
) -> pyarrow.RecordBatchReader:
    """Read the table under the user's own column names, which the database may not have allowed.

    `beside` are further columns, as `columns_beside` gives them.
    """
    links = ["_document", "_row"] + ["_parent_row"] * bool(schema.parent(table)) + list(beside or {})
    stored = [column.stored_name for column in table.columns] + links
    names = [column.stored_name if column.name in links else column.name for column in table.columns] + links
    columns = ", ".join(f"own.{quoted(name)}" for name in stored)
    query = f"SELECT {columns} FROM {with_columns(current(connection, table), beside or {})} own"
    if connection.execute("FROM _corrections WHERE column_name IS NULL LIMIT 1").fetchall():
        # A row that a person added or restored is stored last.
        query += (
            " JOIN (SELECT id, rowid AS place FROM _documents) d ON d.id = own._document ORDER BY d.place, own._row"
        )
    batches: Any = connection.sql(query if limit is None else f"{query} LIMIT {limit:d}").to_arrow_reader(PAGE)
    renamed = pyarrow.schema([field.with_name(name) for field, name in zip(batches.schema, names, strict=True)])
    return pyarrow.RecordBatchReader.from_batches(renamed, (batch.rename_columns(names) for batch in batches))


def evidence_batches(connection: Connection, name: str) -> pyarrow.RecordBatchReader:
    """Read `_cells` or `_documents` as an export has it."""
    if name == "_cells":
        return connection.sql(f"FROM {current_cells(connection)}").to_arrow_reader(PAGE)
    query = """SELECT id, source, status, error, CASE WHEN stale THEN '' ELSE text END AS text,
                      kind, parent, first_page, last_page, duplicate_of FROM _documents"""
    return connection.sql(query).to_arrow_reader(PAGE)


def records(
    connection: Connection, schema: Schema, only: Sequence[str] | None = None, made_by: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield a record for each document, or for `only` those named, with the schema's own names and nesting."""
    maker_of = makers(connection) if made_by else {}
    query = f"""SELECT id, source, status, error, kind, parent, first_page, last_page, duplicate_of, kept,
                {RECIPE}, stale FROM _documents d
               WHERE $only::VARCHAR[] IS NULL OR id IN (SELECT unnest($only::VARCHAR[]))"""
    documents = connection.cursor().execute(query, {"only": None if only is None else list(only)})
    while page := documents.fetchmany(PAGE):
        rows = _rows_by_parent(connection, schema, [document[0] for document in page if not document[-1]])
        for name, source, status, error, kind, parent, first, last, original, kept, recipe, _ in page:
            line, record = (
                {"id": name, "source": source, "status": status, "error": error},
                _record(schema.root, name, rows),
            )
            line |= ({"parent": parent} if parent else {}) | ({"pages": [first, last]} if first else {})
            line |= {"duplicate_of": original} if original else {}
            line |= ({"columns": json.loads(kept)} if kept else {}) | maker_of.get(recipe, {})
            if KEYWORD in schema.source:
                line["schema"], record = own_record(schema, kind, record)
            stored = status != "failed" or any(rows[table.name, name, None] for table in schema.tables)
            yield line | {"record": record if stored else None}


RowsByParent = dict[tuple[str, str, int | None], list[tuple[Any, ...]]]


def _rows_by_parent(connection: Connection, schema: Schema, ids: list[str]) -> RowsByParent:
    found: RowsByParent = defaultdict(list)
    for table in schema.tables:
        parent = schema.parent(table)
        link = "_parent_row" if parent and not parent.single else "NULL"
        columns = "".join(f", {quoted(column.stored_name)}" for column in table.columns)
        query = f"""SELECT _document, {link}, _row{columns} FROM {quoted(table.stored_name)}
                    WHERE _document IN (SELECT unnest(?::VARCHAR[])) AND {unless_left_empty(connection, table)}
                    ORDER BY _row"""
        for document, parent_row, *row in connection.execute(query, [ids]).fetchall():
            found[table.name, document, parent_row].append(tuple(row))
    return found


def _record(root: Table, document: str, rows: RowsByParent) -> Any:
    def built(table: Table, row: tuple[Any, ...]) -> Any:
        index, *values = row
        parent = None if table.single else index
        below = (
            (child, [built(child, part) for part in rows[child.name, document, parent]]) for child in table.children
        )
        return assembled(table, zip(table.columns, values, strict=True), below)

    root_rows = rows[root.name, document, None] if root.columns else []
    return built(root, root_rows[0] if root_rows else (None,) * (len(root.columns) + 1))


def proven_schema(path: Path) -> Schema | None:
    """Return the stored schema, if any cell passed the checks.

    One that was inferred loses the columns that none filled.
    """
    with reading(path) as connection:
        schema = stored_schema(connection)
        query = "SELECT DISTINCT table_name, column_name FROM _cells WHERE support != 'unsupported'"
        filled = set(connection.execute(query).fetchall())
        inferred = get_meta(connection, "ask") is not None
    if not schema or not filled:
        return None
    if not inferred:
        return schema
    source = copy.deepcopy(schema.source)
    for table in schema.root.children:
        # Inference writes its tables out in this form; a template in another is left whole.
        fields = value_at(source, ("properties", *table.path, "items", "properties")) or {}
        for column in table.columns:
            if (
                (table.stored_name, column.stored_name) not in filled
                and column.name not in table.key
                and len(fields) > 1
            ):
                fields.pop(column.name, None)
    return parse_schema(source)


def settled_by_tool(connection: Connection) -> list[tuple[str, str, str, int]]:
    """Count the stored cells that each tool settled, as tuples of table, column, tool and count."""
    query = """SELECT table_name, column_name, tool, count(*) FROM _cells
               WHERE tool IS NOT NULL AND support != 'unsupported' GROUP BY ALL"""
    return connection.execute(query).fetchall()


def sample_texts(path: Path, count: int, length: int = SAMPLE_CHARACTERS) -> list[str]:
    """Return the beginnings of some stored documents."""
    with reading(path) as connection:
        query = "SELECT left(text, ?) FROM _documents WHERE status = 'done' LIMIT ?"
        return [text for (text,) in connection.execute(query, [length, count]).fetchall()]


def row_counts(connection: Connection, schema: Schema | None) -> dict[str, int]:
    return {table.name: count_of(connection, current(connection, table)) for table in (schema.tables if schema else ())}


def status_of(path: Path) -> dict[str, Any]:
    """Return what `tabwright status` shows: counts of documents and rows, the failures and the last run."""
    with reading(path) as connection:
        counts = dict(connection.execute("SELECT status, count(*) FROM _documents GROUP BY status").fetchall())
        schema = stored_schema(connection)
        failures = f"SELECT id, source, status, error FROM _documents WHERE status != 'done' LIMIT {LISTED_FAILURES}"
        unmatched = f"SELECT id FROM _documents WHERE kind = ? LIMIT {LISTED_FAILURES}"
        runs = as_dicts(connection, "SELECT * EXCLUDE filled FROM _runs ORDER BY id DESC LIMIT 1")
        [(counted,)] = connection.execute("SELECT max(id) FROM _runs WHERE filled IS NOT NULL").fetchall()
        doubts = "SELECT count(*) FILTER (support = 'unsupported' AND value IS NOT NULL),"
        doubts += " count(*) FILTER (ends_with(reason, ?)) FROM _cells"
        [(withheld, ambiguous)] = connection.execute(doubts, [SET_LOCALE]).fetchall()
        status = {
            "db": str(path),
            "documents": {name: counts.get(name, 0) for name in ("done", "partial", "failed")},
            "tables": row_counts(connection, schema),
            "withheld": withheld,
            "ambiguous": ambiguous,
            "unmatched": [name for (name,) in connection.execute(unmatched, [NO_KIND]).fetchall()],
            "outdated": count_of(connection, f"_documents WHERE {OUTDATED}"),
            "stale": count_of(connection, "_documents WHERE stale"),
            "duplicates": count_of(connection, "_documents WHERE duplicate_of IS NOT NULL"),
            "behind": len(documents_behind(connection)),
            "empty": count_of(connection, "_documents WHERE empty_runs > 0"),
            "waiting_decisions": count_of(connection, WAITING),
            "fill_rates": fill_rates.rates(connection, counted) if counted else {},
            "failures": as_dicts(connection, failures),
            "last_run": runs[0] if runs else None,
            "schema": schema.source if schema else None,
            "audit": audit_status(connection, schema) if schema else None,
        }
    for run in runs:
        run |= {"started": f"{run['started'].isoformat(timespec='seconds')}Z", "settings": json.loads(run["settings"])}
        if run["state"] == "running" and not run_is_alive(path):
            run["state"] = "stopped"
    return status


def audit_status(connection: Connection, schema: Schema) -> dict[str, Any] | None:
    """Return what the audit has found, or None if the database has none."""
    if not (audit := audit_of(connection)):
        return None
    from tabwright.store.audit_findings import findings  # It needs SciPy, which is slow to import.

    return findings(connection, schema, audit)
