"""Write documents, their rows and their evidence, and the run's counts."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow

from tabwright.core.document import Document
from tabwright.core.duck import Connection, quoted
from tabwright.core.extraction import Cell, Extraction, Fault, Row
from tabwright.core.schema import Schema
from tabwright.core.usage import Usage

Records = list[dict[str, Any]]


class Stored(NamedTuple):
    source: str
    digest: str
    recipe: str | None
    """The schema, prompts, model and settings by which it was finished; or the deadline that it ran past."""


@dataclass
class Run:
    id: int
    state: str = "running"
    error: str | None = None
    total: int = 0
    done: int = 0
    partial: int = 0
    failed: int = 0
    skipped: int = 0
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)


def stored_documents(connection: Connection) -> dict[str, Stored]:
    rows = connection.execute("SELECT id, source, digest, recipe FROM _documents").fetchall()
    return {row[0]: Stored(*row[1:]) for row in rows}


def begin_run(connection: Connection, settings: dict[str, Any]) -> Run:
    connection.execute("UPDATE _runs SET state = 'stopped' WHERE state = 'running'")
    [(number,)] = connection.execute("SELECT coalesce(max(id), 0) + 1 FROM _runs").fetchall()
    started = datetime.now(UTC).replace(tzinfo=None)
    connection.execute(
        "INSERT INTO _runs (id, started, settings) VALUES (?, ?, ?)", [number, started, json.dumps(settings)]
    )
    run = Run(number)
    save_run(connection, run)
    return run


def save_run(connection: Connection, run: Run) -> None:
    values = {name: value for name, value in (asdict(run) | asdict(run.usage)).items() if name not in ("id", "usage")}
    assignments = ", ".join(f"{quoted(name)} = ?" for name in values)
    connection.execute(f"UPDATE _runs SET {assignments} WHERE id = ?", [*values.values(), run.id])


def forget_unreadable(connection: Connection, sources: Sequence[str], seen: set[str]) -> None:
    """Drop the failures of lines and files that have since been mended, and so go by other ids."""
    query = (
        "SELECT id FROM _documents WHERE status = 'failed' AND text = '' AND source IN (SELECT unnest(?::VARCHAR[]))"
    )
    gone = [name for (name,) in connection.execute(query, [list(sources)]).fetchall() if name not in seen]
    _delete(connection, "_documents", "id", gone)


def save_documents(
    connection: Connection, schema: Schema | None, results: Sequence[tuple[Document, Extraction]], recipe: str, run: int
) -> None:
    """Each document replaces its earlier self, unless it failed: then what was stored stays."""
    records: dict[str, Records] = defaultdict(list)
    for document, extraction in results:
        if extraction.status == "failed" and _note_failure(connection, document, extraction, run):
            continue
        records["_documents"].append(
            {
                "id": document.id,
                "source": document.source,
                "status": extraction.status,
                "error": extraction.error,
                "text": document.text,
                "digest": document.digest,
                "recipe": recipe if extraction.status == "done" else stall_mark(document),
                "run": run,
            }
        )
        if extraction.root and extraction.status != "failed":
            _flatten(document, extraction.root, None, records, defaultdict(int))

    ids = [record["id"] for record in records["_documents"]]
    owners = {"_documents": "id", "_cells": "document"}
    owners |= {table.stored_name: "_document" for table in (schema.tables if schema else ())}
    for table, column in owners.items():
        _delete(connection, table, column, ids)
        _insert(connection, table, records[table])


def _note_failure(connection: Connection, document: Document, extraction: Extraction, run: int) -> bool:
    """Whether an earlier run left cells for the document."""
    query = """UPDATE _documents SET status = 'failed', error = $error, recipe = $mark, run = $run
               WHERE id = $id AND EXISTS (SELECT 1 FROM _cells WHERE document = $id)"""
    error = f"{extraction.error}; its rows from an earlier run are kept"
    values = {"error": error, "mark": stall_mark(document), "run": run, "id": document.id}
    [(changed,)] = connection.execute(query, values).fetchall()
    return bool(changed)


def stall_mark(document: Document) -> str | None:
    return f"stalled {document.digest} {document.error}" if document.stalled else None


def _flatten(document: Document, row: Row, parent: int | None, out: dict[str, Records], counts: dict[str, int]) -> None:
    table, index = row.table, None
    if table.columns if table.single else not row.empty:
        index = counts[table.stored_name]
        counts[table.stored_name] += 1
        values = {c.stored_name: row.cells[c.name].value if c.name in row.cells else None for c in table.columns}
        links = {"_document": document.id, "_row": index} | ({} if parent is None else {"_parent_row": parent})
        out[table.stored_name].append(values | links)
    # A refused value that a revision mended is of no further use; a rival that the text states is.
    refused = [cell for cell in row.withheld if cell.column not in row.cells or cell.fault == Fault.CONFLICT]
    out["_cells"] += [_evidence(document, row, index, cell) for cell in [*row.cells.values(), *refused]]
    for child in row.children:
        _flatten(document, child, index, out, counts)


def _evidence(document: Document, row: Row, index: int | None, cell: Cell) -> dict[str, Any]:
    page, box = (document.layout and cell.span and document.layout.place(cell.span)) or (None, None)
    return {
        "document": document.id,
        "table_name": row.table.stored_name,
        "row_index": index,
        "column_name": row.table.column(cell.column).stored_name,
        "value": _as_text(cell.value),
        "raw": cell.span.of(document.text) if cell.span else None,
        "span_start": cell.span.start if cell.span else None,
        "span_end": cell.span.end if cell.span else None,
        "page": page.number if page else None,
        "box": list(box) if box else None,
        "support": cell.support,
        "producer": cell.producer,
        "method": cell.method if cell.span else None,
        "fault": cell.fault.value if cell.fault else None,
        "reason": cell.reason,
        "tool": cell.tool,
    }


def _as_text(value: Any) -> str | None:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return json.dumps(value) if isinstance(value, bool) else None if value is None else str(value)


def _delete(connection: Connection, table: str, column: str, ids: list[str]) -> None:
    if ids:
        connection.execute(f"DELETE FROM {quoted(table)} WHERE {column} IN (SELECT unnest(?::VARCHAR[]))", [ids])


def _insert(connection: Connection, table: str, records: Records) -> None:
    """As text, which DuckDB casts to each column's type: one path for every type, and as fast as Arrow."""
    if not records:
        return
    names = list(records[0])
    arrays = [pyarrow.array([_as_text(record[name]) for record in records], pyarrow.string()) for name in names]
    connection.register("_incoming", pyarrow.table(arrays, names=[f"c{number}" for number in range(len(names))]))
    connection.execute(f"INSERT INTO {quoted(table)} ({', '.join(map(quoted, names))}) FROM _incoming")
    connection.unregister("_incoming")
