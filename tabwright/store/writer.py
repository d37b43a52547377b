"""Write documents, their rows and their evidence, and the run's counts."""

import json
import os
import socket
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from sys import intern
from typing import Any, NamedTuple

import orjson
import pyarrow

from tabwright.confidence.calibration import Calibration
from tabwright.core.document import Document
from tabwright.core.duck import Connection, quoted
from tabwright.core.extraction import Cell, Extraction, Fault, Row
from tabwright.core.records import as_text
from tabwright.core.schema import Schema
from tabwright.core.usage import Usage
from tabwright.store.confidence import calibration_of
from tabwright.store.database import set_meta

Records = list[dict[str, Any]]


class Stored(NamedTuple):
    source: str
    digest: str
    recipe: str | None
    """The schema, prompts, model and settings by which it was finished; or a mark of how it failed."""
    status: str
    unread: bool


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
    query = """SELECT id, source, digest, recipe, status, CASE WHEN status = 'failed' THEN text = '' ELSE false END
               FROM _documents"""
    connection.execute(query)
    rows = chain.from_iterable(iter(lambda: connection.fetchmany(10_000), []))
    return {
        name: Stored(intern(source), digest, recipe and intern(recipe), intern(status), unread)
        for name, source, digest, recipe, status, unread in rows
    }


def begin_run(connection: Connection, settings: dict[str, Any]) -> Run:
    connection.execute("UPDATE _runs SET state = 'stopped' WHERE state = 'running'")
    [(number,)] = connection.execute("SELECT coalesce(max(id), 0) + 1 FROM _runs").fetchall()
    started = datetime.now(UTC).replace(tzinfo=None)
    connection.execute(
        "INSERT INTO _runs (id, started, settings) VALUES (?, ?, ?)", [number, started, json.dumps(settings)]
    )
    set_meta(
        connection, "holder", f"process {os.getpid()} on {socket.gethostname()}, since {started:%Y-%m-%d %H:%M} UTC"
    )
    run = Run(number)
    save_run(connection, run)
    return run


def save_run(connection: Connection, run: Run, counts: dict[str, int] | None = None) -> None:
    values = asdict(run) | asdict(run.usage) | (counts or {})
    values = {name: value for name, value in values.items() if name not in ("id", "usage")}
    assignments = ", ".join(f"{quoted(name)} = ?" for name in values)
    connection.execute(f"UPDATE _runs SET {assignments} WHERE id = ?", [*values.values(), run.id])


def owner_columns(schema: Schema | None) -> dict[str, str]:
    """Each table that holds a part of a document, and its column for the document's id."""
    own = {table.stored_name: "_document" for table in (schema.tables if schema else ())}
    return {"_documents": "id", "_cells": "document"} | own


def delete_documents(connection: Connection, schema: Schema | None, ids: list[str]) -> None:
    if ids:
        connection.register("_outgoing", pyarrow.table({"id": ids}))
        for table, column in owner_columns(schema).items():
            connection.execute(f"DELETE FROM {quoted(table)} WHERE {column} IN (FROM _outgoing)")


def save_documents(
    connection: Connection,
    schema: Schema | None,
    results: Sequence[tuple[Document, Extraction]],
    recipe: str,
    run: int,
    stored: Container[str],
) -> list[str]:
    """Each document replaces its earlier self, unless it failed: then what was stored stays. Returns those written."""
    records: dict[str, Records] = defaultdict(list)
    for document, extraction in results:
        mark = _mark(document, extraction, recipe)
        if (
            extraction.status == "failed"
            and document.id in stored
            and _note_failure(connection, document, extraction, mark, run)
        ):
            continue
        records["_documents"].append(
            {
                "id": document.id,
                "source": document.source,
                "status": extraction.status,
                "error": extraction.error,
                "text": document.text,
                "digest": document.digest,
                "recipe": mark,
                "run": run,
            }
        )
        if extraction.root and extraction.status != "failed":
            _flatten(document, extraction.root, None, records, defaultdict(int))

    # Deleting scans whole tables, so a run over new documents must not do it.
    delete_documents(connection, schema, [record["id"] for record in records["_documents"] if record["id"] in stored])
    _rate(records["_cells"], calibration_of(connection))
    for table in owner_columns(schema):
        insert(connection, table, records[table])
    return [record["id"] for record in records["_documents"]]


def _rate(cells: Records, calibration: Calibration) -> None:
    for cell in cells:
        signals = None if cell["fault"] else cell["signals"] or None
        cell["signals"] = signals and orjson.dumps(signals).decode()
        cell["confidence"] = 1 if cell["producer"] == "person" else signals and calibration.confidence(signals)
        cell["calibrated"] = cell["producer"] == "person" or bool(calibration.cells)


def _note_failure(
    connection: Connection, document: Document, extraction: Extraction, mark: str | None, run: int
) -> bool:
    """Whether an earlier run left cells for the document."""
    query = """UPDATE _documents SET status = 'failed', error = $error, recipe = $mark, run = $run
               WHERE id = $id AND EXISTS (SELECT 1 FROM _cells WHERE document = $id)"""
    error = f"{extraction.error}; its rows from an earlier run are kept"
    values = {"error": error, "mark": mark, "run": run, "id": document.id}
    [(changed,)] = connection.execute(query, values).fetchall()
    return bool(changed)


def _mark(document: Document, extraction: Extraction, recipe: str) -> str | None:
    """A failure that would cost model calls again, and end the same, is remembered."""
    if extraction.status == "done":
        return recipe
    return stall_mark(document) if document.error or extraction.interrupted else tried_mark(document, recipe)


def tried_mark(document: Document, recipe: str) -> str:
    return f"tried {document.digest} {recipe}"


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
        "value": f"{cell.value:f}" if isinstance(cell.value, Decimal) else as_text(cell.value),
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
        "signals": cell.signals,
        "critique": cell.critique,
    }


def insert(connection: Connection, table: str, records: Records) -> None:
    """As text, which DuckDB casts to each column's type: one path for every type, and as fast as Arrow."""
    if not records:
        return
    names = list(records[0])
    arrays = [pyarrow.array([as_text(record[name]) for record in records], pyarrow.string()) for name in names]
    connection.register("_incoming", pyarrow.table(arrays, names=[f"c{number}" for number in range(len(names))]))
    connection.execute(f"INSERT INTO {quoted(table)} ({', '.join(map(quoted, names))}) FROM _incoming")
    connection.unregister("_incoming")
