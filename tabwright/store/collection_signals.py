"""Rate a run's cells by how they fit the collection, and queue the values and rows that it may have missed."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import orjson
import pyarrow

from tabwright.confidence.calibration import EMPTY, NOT_DOUBTED
from tabwright.confidence.collection import Field, Filled, Uncited, Usage, Value
from tabwright.confidence.signals import tidied
from tabwright.core.duck import Connection, as_dicts, quoted
from tabwright.core.extraction import Fault, Signals
from tabwright.core.schema import Schema, Table
from tabwright.core.span import Span
from tabwright.store.confidence import calibration_of
from tabwright.store.inserting import Records, insert

TOOL = "collection"
"""The `tool` of a row of `_cells` that has no value, and only points at a cell or a row that may be missing."""
MISSING_ROW = f"tool = '{TOOL}' AND row_index IS NULL"
"""A condition on `_cells`: it points at words that may belong to a missing row."""
FEWEST_DOCUMENTS, MOST_DOCUMENTS, MOST_CHARACTERS = 10, 1000, 2_000_000
"""The bounds of the sample that shows what is usual."""
USUALLY_FILLED = 0.9
"""An empty cell is worth a look if its column is filled in this share of the rows."""
LOADED_AT_ONCE = 200
_AMONG = "IN (SELECT unnest(?::VARCHAR[]))"


class _Gap(NamedTuple):
    """An empty cell, or with no `row` a missing row, and what the other documents say of it."""

    field: Field
    row: int | None
    fill_rate: float
    words: Uncited | None

    @property
    def signals(self) -> Signals:
        uncited = self.words.share if self.words else 0
        return {EMPTY: 1, "usually filled": self.fill_rate, "words uncited": uncited, "no row": self.row is None}


def rate_by_collection(connection: Connection, schema: Schema, run: int) -> None:
    """Add the collection's signals to the documents of a run. Those that no model has read are left as they are."""
    query = """SELECT id FROM _documents WHERE run = ? AND status != 'failed'
               AND id IN (SELECT document FROM _replies) ORDER BY rowid"""
    ids = [name for (name,) in connection.execute(query, [run]).fetchall()]
    if not ids or len(sample := _sample(connection)) < FEWEST_DOCUMENTS:
        return
    rater = _Rater(connection, schema, sample)
    for start in range(0, len(ids), LOADED_AT_ONCE):
        rater.rate(ids[start : start + LOADED_AT_ONCE])


def drop_missing_rows(connection: Connection, document: str, table: str | None = None) -> None:
    """Take a document's possibly missing rows out of the queue, of one table or of all."""
    query = f"DELETE FROM _cells WHERE {MISSING_ROW} AND document = ? AND table_name = coalesce(?, table_name)"
    connection.execute(query, [document, table])


class _Rater:
    """Gives stored documents the signals that come from a sample of the collection."""

    def __init__(self, connection: Connection, schema: Schema, sample: list[str]) -> None:
        self._connection, self._calibration = connection, calibration_of(connection)
        self._tables = [table for table in schema.tables if table.columns]
        columns = ((table, column) for table in self._tables for column in table.columns)
        open_fields = {(table.stored_name, column.stored_name) for table, column in columns if not column.choices}
        documents, _ = self._loaded(sample)
        self._usage = Usage(list(documents.values()), open_fields)
        self._fill_rates = {
            field: rate for table in self._tables for field, rate in _fill_rates(connection, table).items()
        }

    def rate(self, ids: list[str]) -> None:
        self._connection.execute(f"DELETE FROM _cells WHERE tool = '{TOOL}' AND document {_AMONG}", [ids])
        (documents, cells), rows = self._loaded(ids), self._rows(ids)
        added: dict[int, Signals] = {}
        pointers: Records = []
        for name, document in documents.items():
            by_model = [cell for cell in cells[name] if cell["producer"] == "model" and cell["signals"]]
            for cell in (cell for cell in by_model if cell["support"] != "unsupported"):
                added[cell["rowid"]] = json.loads(cell["signals"]) | self._usage.signals(_value_of(cell))
            queued = {_place_of(cell): cell for cell in by_model if cell["support"] == "unsupported"}
            for gap in self._gaps(document, cells[name], rows[name]):
                if gap.row is not None and (blank := queued.get((gap.field, gap.row))):
                    added[blank["rowid"]] = json.loads(blank["signals"]) | gap.signals
                elif gap.words or self._fill_rates[gap.field] >= USUALLY_FILLED:
                    pointers.append(self._pointer(name, document.text, gap))
        self._store(added)
        insert(self._connection, "_cells", pointers)

    def _gaps(self, document: Filled, cells: Records, rows: dict[str, list[int]]) -> Iterator[_Gap]:
        """Yield a document's empty cells, and a missing row for each list whose words no empty cell would take."""
        settled = {
            _place_of(cell) for cell in cells if cell["support"] != "unsupported" or cell["producer"] == "person"
        }
        uncited = self._usage.uncited(document)
        for table in self._tables:
            left_over = []
            for field in ((table.stored_name, own.stored_name) for own in table.columns if not own.canonical_of):
                empty, words = (
                    [row for row in rows[table.stored_name] if (field, row) not in settled],
                    uncited.get(field),
                )
                # Which of several empty cells the words belong to is not known.
                yield from (
                    _Gap(field, row, self._fill_rates[field], words if len(empty) == 1 else None) for row in empty
                )
                left_over += [(words, field)] if words and not empty else []
            if left_over and not table.single:
                words, field = max(left_over)
                yield _Gap(field, None, 0, words)

    def _pointer(self, document: str, text: str, gap: _Gap) -> dict[str, Any]:
        """Return the row of `_cells` that puts a gap in the queue."""
        reason, evidence = "most other rows have a value here", {}
        if gap.words:
            raw = gap.words.span.of(text)
            reason = f"{'a row' if gap.row is None else 'it'} may be missing, as other documents cite “{raw}” here"
            evidence = {"raw": raw, "span_start": gap.words.span.start, "span_end": gap.words.span.end}
        signals = tidied(gap.signals | {NOT_DOUBTED: 1})
        return evidence | {
            "document": document,
            "table_name": gap.field[0],
            "column_name": gap.field[1],
            "row_index": gap.row,
            "support": "unsupported",
            "fault": Fault.MISSING_VALUE.value,
            "reason": reason,
            "producer": "rule",
            "tool": TOOL,
            "signals": orjson.dumps(signals).decode(),
            "confidence": self._calibration.confidence(signals),
            "calibrated": bool(self._calibration.cells),
        }

    def _store(self, signals_by_row: dict[int, Signals]) -> None:
        signals = list(map(tidied, signals_by_row.values()))
        columns = {
            "place": pyarrow.array(list(signals_by_row), "int64"),
            "text": pyarrow.array([orjson.dumps(own).decode() for own in signals], "string"),
            "chance": pyarrow.array(list(map(self._calibration.confidence, signals)), "double"),
        }
        self._connection.register("_incoming", pyarrow.table(columns))
        query = "UPDATE _cells SET signals = text, confidence = chance FROM _incoming WHERE _cells.rowid = place"
        self._connection.execute(query)
        self._connection.unregister("_incoming")

    def _loaded(self, ids: list[str]) -> tuple[dict[str, Filled], dict[str, Records]]:
        """Return these documents with their values, and all their rows of `_cells`."""
        query = f"""SELECT rowid, document, table_name, row_index, column_name, value, span_start, span_end, support,
                           producer, signals FROM _cells WHERE document {_AMONG}"""
        cells: dict[str, Records] = defaultdict(list)
        for cell in as_dicts(self._connection, query, [ids]):
            cells[cell["document"]].append(cell)
        texts = self._connection.execute(f"SELECT id, text FROM _documents WHERE id {_AMONG}", [ids]).fetchall()
        values = {name: [_value_of(own) for own in cells[name] if own["support"] != "unsupported"] for name in ids}
        return {name: Filled(text, values[name]) for name, text in texts}, cells

    def _rows(self, ids: list[str]) -> dict[str, dict[str, list[int]]]:
        """Return the numbers of each document's rows in each table."""
        rows: dict[str, dict[str, list[int]]] = {name: defaultdict(list) for name in ids}
        for table in self._tables:
            query = f"SELECT _document, _row FROM {quoted(table.stored_name)} WHERE _document {_AMONG}"
            for name, row in self._connection.execute(query, [ids]).fetchall():
                rows[name][table.stored_name].append(row)
        return rows


def _sample(connection: Connection) -> list[str]:
    """Return the ids of a sample of the documents. Their digests order them by chance, and alike in every run."""
    query = f"""SELECT id, length(text) FROM _documents WHERE status != 'failed' AND duplicate_of IS NULL AND id IN (
                    SELECT id FROM _documents ORDER BY digest LIMIT {MOST_DOCUMENTS}) ORDER BY digest"""
    documents = connection.execute(query).fetchall()
    totals = accumulate(length for _, length in documents)
    fitting = sum(total <= MOST_CHARACTERS for total in totals)
    return [name for name, _ in documents[: max(fitting, FEWEST_DOCUMENTS)]]


def _fill_rates(connection: Connection, table: Table) -> dict[Field, float]:
    names = [column.stored_name for column in table.columns]
    shares = ", ".join(f"count({quoted(name)}) / greatest(count(*), 1)" for name in names)
    [found] = connection.execute(f"SELECT {shares} FROM {quoted(table.stored_name)}").fetchall()
    return {(table.stored_name, name): share for name, share in zip(names, found, strict=True)}


def _place_of(cell: dict[str, Any]) -> tuple[Field, int | None]:
    return (cell["table_name"], cell["column_name"]), cell["row_index"]


def _value_of(cell: dict[str, Any]) -> Value:
    span = None if cell["span_start"] is None else Span(cell["span_start"], cell["span_end"])
    return Value(_place_of(cell)[0], cell["value"] or "", span)
