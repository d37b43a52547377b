"""Write what a review has settled for a document to the memory, in place of what it had settled before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tabwright.checks.source import Source
from tabwright.core.duck import Connection
from tabwright.core.extraction import Fault, Pattern
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.span import Span
from tabwright.llm.hosted import is_hosted
from tabwright.memory.recall import Recall
from tabwright.modules.shapes import field_of
from tabwright.store.corrections import standing
from tabwright.store.dataset import reviewed_documents
from tabwright.store.editing import Editor


@dataclass(frozen=True)
class Settled:
    source: str
    schema: Schema
    examples: list[tuple[str, Any]]
    patterns: list[Pattern]

    def teach(self, recall: Recall) -> None:
        recall.learn_review(self.schema, self.examples, self.patterns, self.source)


def settled_for(connection: Connection, schema: Schema, document: str, settings: Settings) -> Settled:
    narrow = settings.strategy == "narrow" or (settings.strategy == "auto" and not is_hosted(settings))
    examples = [(own["text"], own["record"]) for own in reviewed_documents(connection, schema, document)]
    patterns = list(_patterns(connection, Editor(connection, schema, document), narrow))
    return Settled(f"{settings.db.name}: {document}", schema, examples, patterns)


def _patterns(connection: Connection, editor: Editor, narrow: bool) -> Iterator[Pattern]:
    """A pattern shows which words to quote, so there is one only where the document spells the right value."""
    for correction in standing(connection, "document = ? AND action = 'correct'", [editor.document]):
        table, column = correction.place(editor.schema)
        cell = editor.cell(table, correction.row_index or 0, column) if column and not column.judged else None
        if column and cell and cell["support"] == "quoted" and cell["value"] == correction.value:
            sentence = Source(editor.stored.text).sentence(Span(cell["span_start"], cell["span_end"]))
            yield Pattern(
                fault=Fault.MISSING_VALUE if correction.old_value is None else Fault.WRONG_VALUE,
                field=field_of(column, narrow),
                text=sentence.of(editor.stored.text),
                words=cell["raw"],
            )
