"""The dear end of the cascade: the model for what is still open, and a stronger one for what that leaves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

from tabwright.checks.focus import likeliest_lines
from tabwright.confidence.signals import attach_signals
from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Extraction, Fault, Row
from tabwright.core.records import written
from tabwright.core.schema import Schema
from tabwright.core.threads import in_parallel
from tabwright.flows.runtime import Runtime, contained
from tabwright.learned.reading import Reading
from tabwright.learned.samples import ROWS, Field, Sheet, fields_of, flat_tables, key_of, name_of, narrowed
from tabwright.memory.recall import Recall
from tabwright.modules.extract import NARROW_PASSAGE, wide_tables
from tabwright.modules.pipeline import Pipeline
from tabwright.tools.bench import Tally
from tabwright.tools.own import Tool

ESCALATED = "escalation"
Extract = Callable[[Pipeline, Document, Schema], Extraction]


def with_tools(runtime: Runtime, recall: Recall, tools: Sequence[Tool], tally: Tally) -> Extract:
    def extract(pipeline: Pipeline, document: Document, schema: Schema) -> Extraction:
        bench = runtime.bench(document, own_tools=tools, tally=tally)
        extraction: Extraction = pipeline(document.text, schema, recall, bench=bench).extraction
        return extraction

    return extract


class ModelPath:
    """`extract` runs a pipeline on a document, with the run's memory and tools."""

    def __init__(self, runtime: Runtime, pipeline: Pipeline, schema: Schema, extract: Extract) -> None:
        self._runtime, self._pipeline, self._schema, self._extract = runtime, pipeline, schema, extract

    def complete(self, reading: Reading) -> Extraction:
        def rated(document: Document) -> Extraction:
            source = reading.sheet.source if reading.open else None
            return attach_signals(document, self._escalated(reading, self._answered(reading)), source)

        return contained(reading.sheet.document, rated)

    def second_look(self, sheet: Sheet, answer: Row, read: Row) -> None:
        """Where a rule and the model differ, the model chooses between the two values, with their lines before it."""
        root = self._schema.root
        columns = {("", column.name): column for column in root.columns}
        for table in (table for table in flat_tables(root) if table.plain_list):
            columns[table.name, ROWS] = replace(table.columns[0], name=table.name, description=table.description)
        disputed = [field for field in columns if _values(read, field) not in (set(), _values(answer, field))]

        def is_confirmed(field: Field) -> bool:
            ours, theirs = (_cells(row, field) for row in (read, answer))
            lines = sorted({sheet.pieces.line(cell.span.start) for cell in ours + theirs if cell.span})
            value, rival = (", ".join(written(cell.value) for cell in cells) for cells in (ours, theirs))
            passage = sheet.source.show(lines)[:NARROW_PASSAGE]
            return bool(self._pipeline.validate.prefers(columns[field], value, rival, passage))

        for listed, column in compress(disputed, in_parallel(is_confirmed, disputed)):
            if listed:
                kept = [row for row in answer.children if row.table.name != listed]
                answer.children = kept + [row for row in read.children if row.table.name == listed]
            else:
                answer.add(read.cells[column])

    def _answered(self, reading: Reading) -> Extraction:
        sheet, root = reading.sheet, self._schema.root
        if not reading.open:
            if len(reading.guesses) > 1:
                reading.compare(reading.guesses)
            return Extraction(reading.root)
        fields = set(reading.open)
        if self._runtime.narrow and (sheet.document.layout or likeliest_lines(sheet.source, root, NARROW_PASSAGE)):
            # A form's fields are found by their labels, and told apart by one another.
            fields |= {("", column.name) for column in root.columns}
        for table in wide_tables(root) if self._runtime.narrow else ():
            # Asked for a few of its columns, a small model would fill each, or write empty rows until it is cut off.
            if any(name == table.name for name, _ in fields):
                fields |= {(table.name, column.name) for column in table.columns}
        answer = self._extract(self._pipeline, sheet.document, self._part(fields))
        return reading.completed(answer) if reading.makers else reading.compared(answer)

    def _escalated(self, reading: Reading, first: Extraction) -> Extraction:
        stronger = self._runtime.stronger
        fields = _unsettled(first, reading.open) if stronger else set()
        if not stronger or not fields:
            return first
        gateway = stronger.model(with_server=False)
        with gateway.in_use(), gateway.metered() as spent:
            try:
                answer = self._extract(stronger.pipeline(), reading.sheet.document, self._part(fields))
            finally:
                self._runtime.model().count(spent)
        if answer.status == "failed":
            return first
        assert answer.root
        for row in answer.root.walk():
            row.cells = {name: replace(cell, tool=cell.tool or ESCALATED) for name, cell in row.cells.items()}
        return Reading(reading.sheet, first.root, fields).completed(answer) if first.root else answer

    def _part(self, fields: set[Field]) -> Schema:
        whole = fields >= set(fields_of(self._schema.root))
        return self._schema if whole else replace(self._schema, root=narrowed(self._schema.root, fields))


def _unsettled(first: Extraction, asked: set[Field]) -> set[Field]:
    """All, if the model could not read the document or found nothing; else where its words were found but refused."""
    if not first.root or first.problems or first.root.empty:
        return asked
    fields = set()
    for top in [first.root, *first.root.children]:
        for row in [top] if top is first.root else top.walk():
            for cell in row.withheld:
                if cell.span and cell.column not in row.cells and cell.fault != Fault.CONFLICT:
                    joinable = row is top and (top.table.single or (top.table.key and cell.column not in top.table.key))
                    fields.add((name_of(top.table), cell.column if joinable else ROWS))
    return fields & asked


def _cells(root: Row, field: Field) -> list[Cell]:
    if not field[0]:
        return [root.cells[field[1]]] if field[1] in root.cells else []
    return [cell for row in root.children if row.table.name == field[0] for cell in row.cells.values()]


def _values(root: Row, field: Field) -> set[str | None]:
    return {key_of(cell.value) for cell in _cells(root, field)}
