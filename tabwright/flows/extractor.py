"""The one way from documents to records: learned extractors first, then the model, then a stronger one.

`extract`, `eval`, `optimize`, audits and cluster workers all go through it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

from tabwright.checks.cross import withhold_broken
from tabwright.checks.excerpt import Excerpt
from tabwright.checks.rows import check_rows
from tabwright.checks.source import Source
from tabwright.confidence.signals import attach_signals
from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Extraction, Fault, Row
from tabwright.core.records import written
from tabwright.core.schema import Schema
from tabwright.core.span import Span
from tabwright.core.threads import in_parallel
from tabwright.flows.runtime import Runtime, contained
from tabwright.flows.schema_changes import forget
from tabwright.learned.copying import LongTables
from tabwright.learned.extractors import Learned
from tabwright.learned.reading import Reading
from tabwright.learned.samples import ROWS, Field, IndexedDocument, fields_of, flat_tables, key_of, name_of, narrowed
from tabwright.memory.recall import Recall
from tabwright.modules.pipeline import Pipeline
from tabwright.tools.own import Tool
from tabwright.tools.resources import Tally

ESCALATED = "escalation"
DISPUTED_TEXT = 1200


@dataclass
class Extractor:
    runtime: Runtime
    schema: Schema
    pipeline: Pipeline
    learned: Learned = field(default_factory=Learned)
    recall: Recall | None = None
    tools: Sequence[Tool] = ()
    tally: Tally = field(default_factory=Tally)
    without: Collection[str] = ()
    """Of the agent's tools, `tables` or `vision`."""

    def __call__(self, document: Document) -> Extraction:
        return self.complete(self.read([document])[0])

    def __post_init__(self) -> None:
        self.schema = replace(self.schema, root=self.schema.root.extracted)

    @cached_property
    def _for_model(self) -> Schema:
        """Made when the model is first needed, since that may take a call."""
        return self.runtime.for_model(self.schema)

    def indexed(self, document: Document) -> IndexedDocument:
        return IndexedDocument(document, self.runtime.conventions)

    def read(self, documents: Sequence[Document | IndexedDocument]) -> list[Reading]:
        """What the learned extractors settle, which takes no model."""
        indexed = [own if isinstance(own, IndexedDocument) else self.indexed(own) for own in documents]
        return self.learned.read(indexed, self.schema.root)

    def complete(self, reading: Reading) -> Extraction:
        """With the model's answer for the fields that are still open."""

        def rated(document: Document) -> Extraction:
            source = reading.indexed.source if reading.open else None
            extraction = self._escalated(reading, self._answered(reading))
            if self.schema.model and extraction.root and reading.makers:
                withhold_broken(extraction.root, self.schema.model)
            return attach_signals(document, extraction, source)

        return contained(reading.indexed.document, rated)

    def second_look(
        self, indexed: IndexedDocument, answer: Row, read: Row, asked: set[Field] | None = None
    ) -> list[Field]:
        """Where a rule and the model differ, the model chooses between the two values, with their lines before it.

        Returns the fields in which it gave up its first answer.
        """
        root = self.schema.root
        columns = {("", column.name): column for column in root.columns}
        for table in (table for table in flat_tables(root) if table.plain_list):
            columns[table.name, ROWS] = replace(table.columns[0], name=table.name, description=table.description)
        disputed = [
            own
            for own in columns
            if (asked is None or own in asked) and _values(read, own) not in (set(), _values(answer, own))
        ]

        def is_confirmed(field: Field) -> bool:
            ours, theirs = (_cells(row, field) for row in (read, answer))
            lines = sorted({indexed.pieces.line(cell.span.start) for cell in ours + theirs if cell.span})
            value, rival = (", ".join(written(cell.value) for cell in cells) for cells in (ours, theirs))
            passage = indexed.source.show(lines)[:DISPUTED_TEXT]
            return bool(self.pipeline.validate.prefers(columns[field], value, rival, passage))

        mended = list(compress(disputed, in_parallel(is_confirmed, disputed)))
        for listed, column in mended:
            if listed:
                kept = [row for row in answer.children if row.table.name != listed]
                answer.children = kept + [row for row in read.children if row.table.name == listed]
            else:
                answer.add(read.cells[column])
        # Words serve one field: a total is not also a row.
        own = [span for name, span in read.spans.items() if _values(answer, ("", name)) == _values(read, ("", name))]
        ruled = [span for row in read.children for span in row.spans.values()]
        doubles = [span for span in own if not any(map(span.overlaps, ruled))] if ruled else []
        answer.children = [
            row
            for row in answer.children
            if not any(span.overlaps(other) for span in row.spans.values() for other in doubles)
        ]
        return mended

    def _answered(self, reading: Reading) -> Extraction:
        if not reading.open:
            if len(reading.guesses) > 1:
                reading.compare(reading.guesses)
            return Extraction(reading.root)
        answer = self._asked(self.pipeline, reading, reading.open)
        return reading.completed(answer) if reading.makers else reading.compared(answer)

    def _escalated(self, reading: Reading, first: Extraction) -> Extraction:
        stronger = self.runtime.stronger
        fields = _unsettled(first, reading.open) if stronger else set()
        if not stronger or not fields:
            return first
        gateway = stronger.model()
        with gateway.in_use(), gateway.metered() as spent:
            try:
                answer = self._asked(stronger.pipeline(), reading, fields)
            finally:
                self.runtime.model().count(spent)
        if answer.status == "failed":
            return first
        assert answer.root
        for row in answer.root.walk():
            row.cells = {name: replace(cell, tool=cell.tool or ESCALATED) for name, cell in row.cells.items()}
        return Reading(reading.indexed, first.root, fields).completed(answer) if first.root else answer

    def _asked(self, pipeline: Pipeline, reading: Reading, fields: set[Field]) -> Extraction:
        schema, indexed = self._for_model, reading.indexed
        # The user's tools may need any part of the document.
        lines = [] if self.tools else reading.lines_to_read()
        companion = None if lines else reading.companion(fields)
        if not fields >= set(fields_of(schema.root)):
            schema = replace(schema, root=narrowed(schema.root, fields | {("", companion)} if companion else fields))
        if tables := LongTables(indexed, schema.root):
            return self._with_copies(pipeline, indexed, schema, tables)
        answer = self._reading_of(pipeline, indexed, schema, lines)
        if companion and answer.root:
            forget(answer.root, {("", companion)})
        return answer

    def _with_copies(
        self, pipeline: Pipeline, indexed: IndexedDocument, schema: Schema, tables: LongTables
    ) -> Extraction:
        """The document's own rules can be checked only once it has all its rows."""
        own = replace(schema.root, rules=())
        found = self._reading_of(pipeline, indexed, replace(schema, root=own, model=None), tables.shortened())
        if not (root := found.root):
            return found
        if lines := tables.copy(root):
            rest = self._reading_of(pipeline, indexed, replace(schema, root=replace(own, columns=())), lines)
            root.children += rest.root.children if rest.root else []
            found.problems += rest.problems
        root.table = replace(root.table, rules=schema.root.rules)
        check_rows(indexed.source, root)
        withhold_broken(root, schema.model)
        return found

    def _reading_of(
        self, pipeline: Pipeline, indexed: IndexedDocument, schema: Schema, parts: list[Span]
    ) -> Extraction:
        """Of these parts of the document, or of all of it if there are none."""
        document, source, excerpt = indexed.document, indexed.source, Excerpt(indexed.text, parts)
        if parts:
            document, source = replace(document, layout=None, file=None), Source(excerpt.text, source.conventions)
        more = {"own_tools": self.tools, "tally": self.tally, "tables": "tables" not in self.without}
        resources = self.runtime.resources(document, "vision" not in self.without, **more)
        extraction: Extraction = pipeline(source, schema, self.recall, resources).extraction
        if parts and extraction.root:
            excerpt.restore(extraction.root)
        return extraction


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
