"""The cells that a real run stored for a labelled set, each marked right or wrong by the labels."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
from measuring import once
from quality import extracted

from tabwright.core.duck import as_dicts
from tabwright.core.records import comparable
from tabwright.datasets.cells import Labels
from tabwright.datasets.examples import Dataset
from tabwright.datasets.metrics import Difference, differences
from tabwright.store.collection_signals import TOOL
from tabwright.store.decisions.editing import Editor
from tabwright.store.meta import stored_schema

SETS = {
    "bookings": 100,
    "drug_events": 100,
    "product_offers": 40,
    "recipes": 30,
    "seminars": 40,
    "hotel_reviews_es": 30,
    "e2e": 100,
}
"""The sets that are measured, with the most documents that are taken of a split."""


class Marked(NamedTuple):
    """A stored cell. An empty one has no value, and has signals only if it is in the queue."""

    document: str
    field: str
    value: str | None
    signals: dict[str, float]
    is_right: bool
    is_stated: bool


class Run(NamedTuple):
    """The cells of a set, and for each document the number of labelled values whose row it lacks."""

    cells: list[Marked]
    missing_rows: list[Marked]
    """The queue's pointers at rows that may be missing. One is wrong if its table does lack a row."""
    lacking: dict[str, int]
    row_width: int


def run_of(data: Path, wanted: str, split_name: str, work: Path, model: str | None = None) -> Run:
    """Extract the set `NAME[:N]`, unless that has been done, and mark its cells. Keys that head a row are left out."""
    name, _, limit = wanted.partition(":")
    dataset = Dataset(next(path for path in (data / "breadth" / name, data / name) if path.is_dir()))
    split = dataset.split(split_name, int(limit) if limit else None)
    work, settings = work / f"{name}-{split_name}-{len(split.examples)}", {"reuse_replies": True, "memory": False}
    labels, file = Labels(dataset.schema, split), dataset.file_of(split_name)
    found = once(work / "tabwright.json", lambda: extracted(dataset, split, file, work, settings | {"model": model}))
    cells, missing_rows, lacking = [], [], {}
    with duckdb.connect(work / "tabwright.duckdb", read_only=True) as connection:
        schema = stored_schema(connection)
        ids = {Path(own).name: own for (own,) in connection.execute("SELECT id FROM _documents").fetchall()}
        for example, record in zip(split.examples, found["records"], strict=True):
            document = ids.get(example.document.id) or ids[Path(example.document.source).name]
            fields = differences(*labels.paired(example.record, record))
            stored = as_dicts(connection, "FROM _cells WHERE document = ? AND signals IS NOT NULL", [document])
            cells += _marked(Editor(connection, schema, document), stored, fields)
            lacked = [field.table for field in fields if field.predicted is None]
            lacking[document], names = len(lacked), {table.stored_name: table.name for table in schema.tables}
            for cell in (cell for cell in stored if cell["row_index"] is None and cell["tool"] == TOOL):
                is_lacking = names[cell["table_name"]] in lacked
                missing_rows.append(Marked(document, "", None, json.loads(cell["signals"]), not is_lacking, is_lacking))
    widths = [len(table.columns) for table in schema.tables if not table.single]
    return Run(cells, missing_rows, lacking, max(widths, default=0))


def _marked(editor: Editor, stored: list[dict[str, Any]], fields: list[Difference]) -> list[Marked]:
    """Mark a document's cells. Each field that a cell accounts for is taken out of `fields`."""
    signals = {
        (cell["table_name"], cell["row_index"], cell["column_name"]): json.loads(cell["signals"]) for cell in stored
    }
    marked = []

    def taken(table: str, column: str, value: str | None, rows: set[str]) -> Difference | None:
        named = [own for own in fields if (own.table, own.column) == (table, column) and _same(own.predicted, value)]
        in_row = [own for own in named if own.row in rows]
        field = next(iter(in_row or (named if value is not None else ())), None)
        return field and fields.pop(fields.index(field))

    for table in editor.schema.tables:
        for number, row in editor.rows(table).items():
            headers = {""}
            for column in sorted(table.columns, key=lambda column: row[column.stored_name] is None):
                value = row[column.stored_name]
                field = taken(table.name, column.name, value, headers)
                if field:
                    headers.add(field.row)
                if field or value is None:
                    own = signals.get((table.stored_name, number, column.stored_name), {})
                    verdict = (field.right, field.label is not None) if field else (True, False)
                    marked.append(Marked(editor.document, f"{table.name}.{column.name}", value, own, *verdict))
    return marked


def _same(predicted: str | None, value: str | None) -> bool:
    return predicted == value if None in (predicted, value) else comparable(predicted) == comparable(value)
