"""A database's tables as Parquet files, so that a question holds no lock and cannot change them."""

from dataclasses import replace
from pathlib import Path

from tabwright.core.catalog import DataTable, Link, parquet
from tabwright.core.conventions import Conventions
from tabwright.core.duck import Connection, as_dicts, connected, literal, quoted, scratch, table_names
from tabwright.core.errors import DocumentError
from tabwright.core.json_schema import OWN_TABLES
from tabwright.core.schema import Schema
from tabwright.readers.data.profiling import profiles_of
from tabwright.store.asked import COUNTED, AskedField, asked_fields, host_table, with_asked_cells
from tabwright.store.behind import documents_behind
from tabwright.store.beside import columns_beside, with_columns
from tabwright.store.database import reading
from tabwright.store.decisions.corrections import unless_left_empty
from tabwright.store.duplicates import DUPLICATES
from tabwright.store.meta import stored_schema
from tabwright.store.withheld import copy_withheld

_EVIDENCE = """SELECT document, source, table_name, row_index, column_name, value, raw, span_start, span_end, page, box
               FROM {cells} JOIN _documents ON id = document WHERE support != 'unsupported'
               AND id NOT IN (FROM _outgoing)"""
_LEFT_OUT = f"SELECT id FROM _documents WHERE stale UNION SELECT id FROM {DUPLICATES}"


def tables_of_database(path: Path, folder: Path, conventions: Conventions) -> list[DataTable]:
    """Copy a database's tables into the folder. Of extracted ones, stale documents and duplicates are left out."""
    with connected(path, read_only=True) as connection:
        is_ours = {"_meta", "_cells", "_documents"} <= table_names(connection)
    with reading(path) if is_ours else connected(path, read_only=True) as connection:
        schema, notes = (stored_schema(connection), _gaps(connection)) if is_ours else (None, ())
        listed = "SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main' ORDER BY table_oid"
        internal = OWN_TABLES if is_ours else ()
        rows = {name: quoted(name) for (name,) in connection.execute(listed).fetchall() if name not in internal}
        asked, extracted = asked_fields(connection, schema) if schema else [], dict[str, str]()
        if schema:
            connection.register("_outgoing", connection.sql(_LEFT_OUT).to_arrow_table())
            rows |= (extracted := _extracted_rows(connection, schema, asked))
            cells = with_asked_cells(connection, schema)
            connection.execute(f"COPY ({_EVIDENCE.format(cells=cells)}) TO {literal(folder / 'cells.parquet')}")
            copy_withheld(connection, cells, folder)
        for at, source in enumerate(rows.values()):
            connection.execute(f"COPY {source} TO {literal(folder / f'{at}.parquet')}")
    if not rows:
        raise DocumentError("it has no tables yet")
    tables = []
    with scratch() as connection:
        for at, name in enumerate(rows):
            file = folder / f"{at}.parquet"
            table = DataTable(
                name, path.name, file, *profiles_of(connection, file, given=None if name in extracted else conventions)
            )
            if schema and name in extracted:
                table = _described(table, schema, asked)
                table = replace(table, evidence=folder / "cells.parquet", database=path.absolute(), notes=notes)
            tables.append(table)
    return tables


def _extracted_rows(connection: Connection, schema: Schema, asked: list[AskedField]) -> dict[str, str]:
    """Return the SQL of each extracted table's rows, with the columns that stand beside them."""
    rows, host = {}, host_table(schema)
    values = {field.name: field.value for field in asked}
    for table in schema.tables:
        counted = f"""(FROM {quoted(table.stored_name)} WHERE _document NOT IN (FROM _outgoing)
                       AND {unless_left_empty(connection, table)} ORDER BY rowid)"""
        beside = {} if schema.parent(table) else columns_beside(connection, table)
        rows[table.stored_name] = with_columns(counted, beside | (values if table.stored_name == host else {}))
    if asked and host not in rows:
        rows[host] = with_columns(f"(SELECT id AS _document, 0 AS _row FROM {COUNTED} ORDER BY id)", values)
    return rows


def cells_of(table: DataTable, rows: list[list[object]], columns: list[str], most: int) -> list[dict[str, object]]:
    """Return the evidence of these columns in these rows, each given as its `_document` and `_row`."""
    assert table.evidence
    query = f"""SELECT document, source, table_name AS "table", row_index AS "row", column_name AS "column", value, raw,
                       span_start, span_end, page, box
                FROM {parquet(table.evidence)}
                SEMI JOIN (SELECT unnest($documents::VARCHAR[]) AS document, unnest($rows::INTEGER[]) AS row_index)
                USING (document, row_index)
                WHERE table_name = $table AND column_name IN (SELECT unnest($columns::VARCHAR[]))
                ORDER BY document, row_index, span_start LIMIT {most}"""
    chosen = {"documents": [row[0] for row in rows], "rows": [row[1] for row in rows]}
    with scratch() as connection:
        return as_dicts(connection, query, chosen | {"table": table.stored_name, "columns": columns})


def empty_cells_of(table: DataTable, rows: list[list[object]], column: str, most: int) -> list[dict[str, object]]:
    """Return those cells of a column that are empty in these rows, in the form of `cells_of`."""
    assert table.evidence
    query = f"""SELECT document, source, $table AS "table", _row AS "row", $column AS "column", NULL AS value,
                       NULL AS raw, NULL AS span_start, NULL AS span_end, NULL AS page, NULL AS box
                FROM (SELECT _document AS document, _row FROM {parquet(table.file)} WHERE {quoted(column)} IS NULL)
                SEMI JOIN (SELECT unnest($documents::VARCHAR[]) AS document, unnest($rows::INTEGER[]) AS _row)
                USING (document, _row)
                LEFT JOIN (SELECT DISTINCT document, source FROM {parquet(table.evidence)}) USING (document)
                ORDER BY document, _row LIMIT {most}"""
    chosen = {"documents": [row[0] for row in rows], "rows": [row[1] for row in rows]}
    with scratch() as connection:
        return as_dicts(connection, query, chosen | {"table": table.stored_name, "column": column})


def _described(table: DataTable, schema: Schema, asked: list[AskedField]) -> DataTable:
    """Return the table with its columns' descriptions and its link to its parent, from the schema."""
    stored = next((own for own in schema.tables if own.stored_name == table.name), schema.root)
    about = {column.stored_name: " ".join((*column.synonyms, column.description)).strip() for column in stored.columns}
    added = {field.name: field.documents_read for field in asked if table.name == host_table(schema)}
    about |= {field.name: field.description for field in asked if field.name in added}
    columns = tuple(
        replace(column, description=about.get(column.name, ""), documents_read=added.get(column.name))
        for column in table.columns
    )
    links: tuple[Link, ...] = ()
    if parent := schema.parent(stored):
        links = (Link(parent.stored_name, ("_document", "_parent_row"), ("_document", "_row")),)
    elif asked and not added:
        links = (Link(host_table(schema), ("_document",), ("_document",)),)
    return replace(table, columns=columns, links=links)


def _gaps(connection: Connection) -> tuple[str, ...]:
    """Say which documents an answer lacks, in whole or in part."""
    # A later failure takes nothing from a complete record of the same content.
    query = f"""SELECT CASE WHEN stale THEN 'stale' WHEN recipe IS NULL THEN status ELSE 'done' END, count(*)
               FROM _documents ANTI JOIN {DUPLICATES} USING (id) GROUP BY 1"""
    counts = dict(connection.execute(query).fetchall())
    states = {
        "failed": "failed and are missing",
        "stale": "failed after they changed, and are left out",
        "partial": "were read only in part",
    }
    total = sum(counts.values())
    if behind := documents_behind(connection):
        counts["behind"], states["behind"] = len(behind), "have not been read for every field of the schema"
    notes = [f"{counts[status]:,} of {total:,} documents {text}" for status, text in states.items() if status in counts]
    last = connection.execute("SELECT state FROM _runs ORDER BY id DESC LIMIT 1").fetchall()
    unfinished = last and last[0][0] in ("running", "stopped")
    return (*notes, *["The last run has not finished, so documents may be missing"] * bool(unfinished))
