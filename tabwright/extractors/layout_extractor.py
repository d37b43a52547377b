"""Layout rules as an extractor, and what they leave to the model: the lines that their samples lacked."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabwright.core.extraction import LayoutMatch, Proposal, Row
from tabwright.core.fields import ROWS, Field, name_of
from tabwright.core.span import Span
from tabwright.extractors.rules.familiar import Kind, kinds_of_line
from tabwright.extractors.rules.layouts import LayoutRules, layout_of
from tabwright.extractors.trust import Trust, without_fields
from tabwright.extractors.trusted import trusted_part
from tabwright.grounding.passages import joined
from tabwright.grounding.record import Record

WORTH_CUTTING = 0.8
"""The model is shown only some lines if they are less than this share of the document."""
BEYOND_DOUBT = 3
"""A kind of line that lacks this score has changed a value too often for a slip of the model."""


@dataclass(frozen=True)
class LayoutExtractor:
    """Reads each document by the one of these layouts that it has. `target` is the precision that a rule must show."""

    layouts: list[LayoutRules]
    target: float

    def propose(self, records: Sequence[Record]) -> list[Proposal]:
        layouts = (layout_of(record.indexed, self.layouts) for record in records)
        return [
            self._proposal(record, layout) if layout else Proposal()
            for record, layout in zip(records, layouts, strict=True)
        ]

    def _proposal(self, record: Record, layout: LayoutRules) -> Proposal:
        """Propose the open fields for which the rules are trusted, and that none of the lines may change."""
        read = layout.read(record.indexed, record.root.table)
        lines = [(kind, span, layout.doubted(kind)) for kind, span in kinds_of_line(record.indexed.text, read)]
        doubted = {field for _, _, lacks in lines for field in lacks} & record.open
        held_back = _trusted_among(doubted, read, layout.trust, self.target)
        proposal = trusted_part(layout.name, read, record.open, without_fields(layout.trust, doubted), self.target)
        left = record.open - proposal.fields
        new_kinds = {
            kind for kind, _, lacks in lines if any(0 < lacks.get(field, 0) < BEYOND_DOUBT for field in held_back)
        }
        is_measured = all(column in layout.trust.get(table, {}) for table, column in left)
        proposal.layout = LayoutMatch(
            layout.name,
            [span for _, span, lacks in lines if left & lacks.keys()] if is_measured else None,
            (record.held_back | held_back) & left,
            new_kinds | (record.layout.new_kinds if record.layout else set()),
        )
        return proposal


def lines_to_read(record: Record) -> list[Span]:
    """Return the lines that may give an open field, each with the line before it. Empty for the whole document."""
    if not record.layout or record.layout.unfamiliar is None or not record.makers:
        return []
    open_tables = {table for table, _ in record.open if table}
    guessed = [
        span
        for row in (row for guess in record.guesses for row in guess.walk())
        for name, span in row.spans.items()
        if name_of(row.table) in open_tables or (name_of(row.table), name) in record.open
    ]
    text, line = record.indexed.text, record.indexed.pieces.line
    lines = [Span(line(span.start).start, line(span.end).end) for span in [*record.layout.unfamiliar, *guessed]]
    wanted = joined(text, [_with_label(text, span) for span in lines])
    return wanted if sum(span.length for span in wanted) < WORTH_CUTTING * len(text) else []


def first_with_each_new_kind(records: list[Record]) -> list[Record]:
    """Choose records that have all the new kinds of line between them. Choose none if no other record would gain."""
    waiting = {record: record.layout.new_kinds for record in records if record.layout and record.held_back}
    chosen, covered = [], set[Kind]()
    for record, kinds in waiting.items():
        if not kinds <= covered:
            chosen.append(record)
            covered |= kinds
    return chosen if len(chosen) < sum(map(bool, waiting.values())) else []


def _trusted_among(fields: set[Field], read: Row, trust: Trust, target: float) -> set[Field]:
    """Return those of the fields in which what was read, be it a value or none, meets the target."""
    found = {(name_of(row.table), name) for row in read.walk() for name in (*row.cells, ROWS)}

    def is_trusted(table: str, column: str) -> bool:
        held = trust[table][column]
        return held.least_sureness(target) is not None if (table, column) in found else held.trusts_blanks(target)

    return {field for field in fields if is_trusted(*field)}


def _with_label(text: str, line: Span) -> Span:
    """Extend a line over the one before it, which may be its label."""
    end = line.start
    while end and text[end - 1].isspace():
        end -= 1
    return Span(text.rfind("\n", 0, end) + 1, line.end)
