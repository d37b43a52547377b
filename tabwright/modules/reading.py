"""The model as an extractor: it proposes values for a record's open fields, and rows for lines that gave none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from tabwright.core.extraction import Proposal
from tabwright.core.fields import narrowed
from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.core.threads import in_parallel
from tabwright.extractors.copying import with_tables_copied
from tabwright.extractors.layout_extractor import lines_to_read
from tabwright.grounding.record import Record
from tabwright.grounding.unread_lines import unread_lines
from tabwright.memory.recall import Examples, Recall
from tabwright.modules.extract import Briefing, Demos, Extract
from tabwright.modules.predictors import current_profile
from tabwright.modules.teaching import demonstrations
from tabwright.tools.resources import Resources

LINES_AT_ONCE = 20
"""The number of lines that are shown in one call, when those that gave no row are read again."""


@dataclass(frozen=True)
class ModelExtractor:
    """The extract module as an extractor, with the resources, memory and instructions of one run."""

    extract: Extract
    resources_of: Callable[[Record], Resources]
    recall: Recall | None = None
    instructions: str = ""

    def propose(self, records: Sequence[Record]) -> list[Proposal]:
        return in_parallel(self._proposal, records)

    def missed_rows(self, record: Record) -> Proposal:
        """Propose the rows of those lines that look like rows of a table, but gave none."""
        groups = [
            (replace(record.root.table, columns=(), children=(table,)), lines[start : start + LINES_AT_ONCE])
            for table, lines in unread_lines(record).items()
            for start in range(0, len(lines), LINES_AT_ONCE)
        ]
        if not groups:
            return Proposal()
        briefing = self._briefing(record)
        read = in_parallel(lambda group: self.extract(record.source, group[0], briefing, group[1]), groups)
        problems = [problem for reading in read for problem in reading.problems]
        return Proposal([candidate for reading in read for candidate in reading.candidates], problems=problems)

    def _proposal(self, record: Record) -> Proposal:
        briefing = self._briefing(record)

        def read(table: Table, lines: Sequence[Span]) -> Proposal:
            reading = self.extract(record.source, table, briefing, lines)
            return Proposal(reading.candidates, set(record.open), problems=reading.problems)

        table = narrowed(record.root.table, record.open)
        # The user's tools may need any part of the document.
        lines = [] if briefing.resources.own_tools else lines_to_read(record)
        return with_tables_copied(record, table, read) or read(table, lines)

    def _briefing(self, record: Record) -> Briefing:
        table, recall = narrowed(record.root.table, record.for_model), self.recall
        examples = recall.examples(record.schema, record.indexed.text) if recall else []
        notes = " ".join(f"{table.description} {self.instructions}".split())
        return Briefing(
            table, self.resources_of(record), _recalled(table, examples, recall.top_k if recall else 0), notes
        )


def _recalled(table: Table, examples: Sequence[tuple[str, Any]], most: int) -> Demos:
    """Return demonstrations of all of a few examples. Of many, take the nearest, with the most similar last."""
    room = current_profile().example_room
    if isinstance(examples, Examples):
        return demonstrations(table, examples, room)
    shown = (demo for example in examples for demo in demonstrations(table, [example], room // max(most, 1)))
    return list(islice(shown, most))[::-1]
