"""Rate a run's cells by how they fit the collection, and queue the values and rows that it may have missed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple

import orjson

from tabwright.confidence.calibration import EMPTY, NOT_DOUBTED
from tabwright.confidence.collection import Filled, Uncited, Usage, Value
from tabwright.confidence.signals import tidied
from tabwright.core.duck import Connection, count_of, literal, quoted
from tabwright.core.extraction import Fault, Signals
from tabwright.core.fields import Field
from tabwright.core.schema import Schema, Table
from tabwright.core.span import Span
from tabwright.store.confidence import calibration_of
from tabwright.store.inserting import Records, insert
from tabwright.store.meta import get_meta, set_meta

TOOL = "collection"
"""The `tool` of a row of `_cells` that has no value, and only points at a cell or a row that may be missing."""
MISSING_ROW = f"tool = '{TOOL}' AND row_index IS NULL"
"""A condition on `_cells`: it points at words that may belong to a missing row."""
RATED_RUN = "rated_run"
FEWEST_DOCUMENTS, MOST_DOCUMENTS, MOST_CHARACTERS = 10, 1000, 2_000_000
"""The bounds of the sample that shows what is usual."""
USUALLY_FILLED = 0.9
"""An empty cell is worth a look if its column is filled in this share of the rows."""
WITH_SEVERAL_ROWS = 0.1
"""A document that has a row may lack another only if this share of the documents have several."""
RATED_AT_ONCE, READ_AT_ONCE = 200, 1000
# Their digests order the documents by chance, and alike in every run.
_SAMPLE = f"""SELECT id FROM (SELECT id, digest, text FROM _documents WHERE status != 'failed' AND duplicate_of IS NULL
                             ORDER BY digest, id LIMIT {MOST_DOCUMENTS})
              QUALIFY sum(length(text)) OVER (ORDER BY digest, id) <= {MOST_CHARACTERS}
                      OR row_number() OVER (ORDER BY digest, id) <= {FEWEST_DOCUMENTS}"""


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


class _Stored(NamedTuple):
    """A document with its values, its rows of `_cells`, and the numbers of its rows in each table."""

    id: str
    filled: Filled
    cells: Records
    rows: dict[str, list[int]]


def rate_by_collection(connection: Connection, schema: Schema, run: int) -> None:
    """Add the collection's signals to the documents that a model has read in this run, or in earlier unrated ones.

    They must be committed, as they are read on a second connection while this one writes.
    """
    of_run = f"""SELECT id FROM _documents WHERE run > {get_meta(connection, RATED_RUN) or 0:d} AND status != 'failed'
                 AND id IN (SELECT document FROM _replies)"""
    if not count_of(connection, f"({of_run})") or count_of(connection, f"({_SAMPLE})") < FEWEST_DOCUMENTS:
        return
    rater, documents = _Rater(connection, schema), _stored(connection, schema, of_run)
    connection.execute(f"DELETE FROM _cells WHERE tool = '{TOOL}' AND document IN ({of_run})")
    connection.execute("CREATE TEMP TABLE _chances (place BIGINT, rating VARCHAR, chance DOUBLE)")
    while batch := [rater.rated(document) for document in islice(documents, RATED_AT_ONCE)]:
        insert(connection, "_chances", [rating for ratings, _ in batch for rating in ratings])
        insert(connection, "_cells", [pointer for _, pointers in batch for pointer in pointers])
    query = "UPDATE _cells SET signals = rating, confidence = chance FROM _chances WHERE _cells.rowid = place"
    connection.execute(query)
    connection.execute("DROP TABLE _chances")
    set_meta(connection, RATED_RUN, run)


def drop_missing_rows(connection: Connection, document: str, table: str | None = None) -> None:
    """Take a document's possibly missing rows out of the queue, of one table or of all."""
    query = f"DELETE FROM _cells WHERE {MISSING_ROW} AND document = ? AND table_name = coalesce(?, table_name)"
    connection.execute(query, [document, table])


class _Rater:
    """Gives stored documents the signals that come from a sample of the collection."""

    def __init__(self, connection: Connection, schema: Schema) -> None:
        self._calibration, self._tables = calibration_of(connection), [own for own in schema.tables if own.columns]
        columns = ((table, column) for table in self._tables for column in table.columns)
        open_fields = {(table.stored_name, column.stored_name) for table, column in columns if not column.choices}
        sample = list(_stored(connection, schema, _SAMPLE))
        self._usage = Usage([document.filled for document in sample], open_fields)
        several = Counter(table for document in sample for table, rows in document.rows.items() if len(rows) > 1)
        self._repeating = {table for table, count in several.items() if count >= WITH_SEVERAL_ROWS * len(sample)}
        self._fill_rates = dict(pair for table in self._tables for pair in _fill_rates(connection, table))

    def rated(self, document: _Stored) -> tuple[Records, Records]:
        """Return the new ratings of a document's cells, and the rows of `_cells` that point at its other gaps."""
        by_model = [cell for cell in document.cells if cell["producer"] == "model" and cell["signals"]]
        values = (cell for cell in by_model if cell["support"] != "unsupported")
        ratings, pointers = [self._rating(cell, self._usage.signals(_value_of(cell))) for cell in values], []
        queued = {_place_of(cell): cell for cell in by_model if cell["support"] == "unsupported"}
        for gap in self._gaps(document):
            if gap.row is not None and (blank := queued.get((gap.field, gap.row))):
                ratings.append(self._rating(blank, gap.signals))
            elif gap.words or gap.fill_rate >= USUALLY_FILLED:
                pointers.append(self._pointer(document.id, document.filled.text, gap))
        return ratings, pointers

    def _rating(self, cell: dict[str, Any], added: Signals) -> dict[str, Any]:
        signals = tidied(orjson.loads(cell["signals"]) | added)
        chance = self._calibration.confidence(signals)
        return {"place": cell["place"], "rating": orjson.dumps(signals).decode(), "chance": chance}

    def _gaps(self, document: _Stored) -> Iterator[_Gap]:
        """Yield a document's empty cells, and a missing row for each list whose words no empty cell would take."""
        standing = (cell for cell in document.cells if cell["support"] != "unsupported" or cell["producer"] == "person")
        settled, rows, uncited = set(map(_place_of, standing)), document.rows, self._usage.uncited(document.filled)
        for table in self._tables:
            left_over = []
            for field in ((table.stored_name, own.stored_name) for own in table.columns if not own.canonical_of):
                words = uncited.get(field)
                empty = [row for row in rows[table.stored_name] if (field, row) not in settled]
                if words and not empty:
                    left_over.append((words, field))
                for row in empty:  # Which of several empty cells the words belong to is not known.
                    yield _Gap(field, row, self._fill_rates[field], words if len(empty) == 1 else None)
            has_room = table.stored_name in self._repeating or not rows[table.stored_name]
            if left_over and has_room and not table.single:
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


def _stored(connection: Connection, schema: Schema, ids: str) -> Iterator[_Stored]:
    """Yield the documents whose ids a query gives. Their texts, rows and cells come as one stream, in one pass."""
    parts = [
        "SELECT id AS document, 'text' AS part, text FROM _documents",
        f"""SELECT document, 'cell' AS part, rowid AS place, table_name, row_index, column_name, value, span_start,
                   span_end, support, producer, signals FROM _cells WHERE tool IS DISTINCT FROM '{TOOL}'""",
        *(
            f"""SELECT _document AS document, 'row' AS part, {literal(table.stored_name)} AS table_name,
                       _row AS row_index FROM {quoted(table.stored_name)}"""
            for table in schema.tables
        ),
    ]
    query = f"FROM ({' UNION ALL BY NAME '.join(parts)}) WHERE document IN ({ids}) ORDER BY document"
    with connection.cursor() as reading:
        records = (record for batch in reading.sql(query).to_arrow_reader(READ_AT_ONCE) for record in batch.to_pylist())
        for name, own in groupby(records, key=lambda record: record["document"]):
            by_part, rows = defaultdict(list), defaultdict(list)
            for record in own:
                by_part[record["part"]].append(record)
            for row in by_part["row"]:
                rows[row["table_name"]].append(row["row_index"])
            values = [_value_of(cell) for cell in by_part["cell"] if cell["support"] != "unsupported"]
            yield _Stored(name, Filled(by_part["text"][0]["text"], values), by_part["cell"], rows)


def _fill_rates(connection: Connection, table: Table) -> Iterator[tuple[Field, float]]:
    names = [column.stored_name for column in table.columns]
    shares = ", ".join(f"count({quoted(name)}) / greatest(count(*), 1)" for name in names)
    [found] = connection.execute(f"SELECT {shares} FROM {quoted(table.stored_name)}").fetchall()
    return (((table.stored_name, name), share) for name, share in zip(names, found, strict=True))


def _place_of(cell: dict[str, Any]) -> tuple[Field, int | None]:
    return (cell["table_name"], cell["column_name"]), cell["row_index"]


def _value_of(cell: dict[str, Any]) -> Value:
    span = None if cell["span_start"] is None else Span(cell["span_start"], cell["span_end"])
    return Value(_place_of(cell)[0], cell["value"] or "", span)
