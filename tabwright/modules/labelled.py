"""Turn a labelled text into demonstrations. Labels give values and prompts ask for quotes, so code finds the words."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import dspy

from tabwright.core.extraction import Candidate, Cell, Claim, Row
from tabwright.core.profile import ModelProfile
from tabwright.core.records import plain, rows_at, value_of
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.grounding import cues
from tabwright.grounding.cells import candidates
from tabwright.grounding.ground import ground
from tabwright.grounding.passages import joined
from tabwright.grounding.source import Source
from tabwright.modules import shapes
from tabwright.modules.examples import NO_CHOICE

QUOTED_WORDS = 6
SHORT_TEXT, LEAST_CONTEXT = 400, 40
READING = "reading"
"""In a demonstration, the key of what a copied number or date means. Only some models are asked for that."""


def in_reply_form(answer: Any, profile: ModelProfile) -> Any:
    """Return a demonstration's answer with its numbers, dates and empty choices as this model is to give them."""
    if isinstance(answer, list):
        return [in_reply_form(member, profile) for member in answer]
    if not isinstance(answer, dict):
        return answer
    if answer == NO_CHOICE:
        return answer if profile.spans else None
    if list(answer) == ["quote", READING]:
        return answer["quote"] if profile.spans else {"quote": answer["quote"], "value": answer[READING]}
    return {name: in_reply_form(member, profile) for name, member in answer.items()}


class LabelledText:
    """A text with its correct record, from which demonstrations for the model are made."""

    def __init__(self, root: Table, text: str, record: Any) -> None:
        self.source = Source(text)
        self._root, self.record = root, record
        self._everywhere = [Span(0, len(text))]

    @cached_property
    def root(self) -> Row:
        """The label with its evidence. A value that is not copied has no span where no words lead to it."""
        root = ground(self.source, self._candidate(self._root, self.record))
        for row in root.walk():
            for cell in [cell for cell in row.cells.values() if not cell.span]:
                row.add(replace(cell, span=self._support(row, row.table.column(cell.column), cell.value)))
        return root

    def demonstration(self, size: int = SHORT_TEXT) -> dspy.Example | None:
        """Return the text and its record as a demonstration for the extract module.

        A text of more than `size` characters is cut down to the lines that give its values. Return None if a value's
        words cannot be found in a long text: the model would learn to quote anything.
        """
        text, cells = self.source.text, [cell for row in self.root.walk() for cell in row.cells.values()]
        lost = [cell for row in self.root.walk() for cell in row.withheld if not cell.span]
        if len(text) > max(size, SHORT_TEXT):
            if lost or not cells:
                return None
            text = self.source.show(self._excerpt([cell.span for cell in cells if cell.span], size))
        return dspy.Example(field_list=shapes.describe(self._root), text=text, record=self._reply(self.root))

    def _excerpt(self, spans: list[Span], size: int) -> list[Span]:
        """Return the spans with as many whole words around each as fit in `size` characters."""
        reach = max((size - sum(span.length for span in spans)) // max(2 * len(spans), 1), LEAST_CONTEXT)
        around = (self.source.words_in(Span(max(span.start - reach, 0), span.end + reach)) for span in spans)
        return joined(
            self.source.text, [*spans, *(Span(near[0].span.start, near[-1].span.end) for near in around if near)]
        )

    def statement(self, column: Column) -> str | None:
        """Return a sentence that gives the field, followed by its words for the value, or None if there is none."""
        spans = (row.spans.get(column.name) for row in self.root.walk() if column in row.table.columns)
        span = next(filter(None, spans), None)
        return span and f"{self.source.sentence(span).of(self.source.text)} -> {span.of(self.source.text)}"

    def _candidate(self, table: Table, record: Any) -> Candidate:
        values = {column: value for column in table.columns if (value := value_of(record, column)) is not None}
        claims = {column.name: Claim(str(value)) for column, value in values.items() if column.is_copied}
        unplaced = [Cell(column.name, value) for column, value in values.items() if not column.is_copied]
        rows = [self._candidate(child, row) for child in table.children for row in rows_at(record, child)]
        return Candidate(table, self._everywhere, claims, rows, cells=unplaced)

    def _support(self, row: Row, column: Column, value: Any) -> Span | None:
        """Return the span of the words that support a value that is not copied, if any do."""
        scope = self._everywhere
        if len(self.source.text) > SHORT_TEXT and not row.table.single:
            scope = [self.source.sentence(span) for span in row.spans.values()]
        if not column.choices and column.mode != "judged":  # The words may be the value, or a date or number of it.
            printed = candidates(self.source, replace(column, mode="converted"), Claim(str(value)), scope)
            if found := next((cell.span for cell in printed if not cell.fault), None):
                return found
        spelled = [span for option, span in cues.option_mentions(self.source, scope, column) if option == value]
        if spelled:
            return max(spelled, key=lambda span: cues.affinity(self.source, span, column))
        named = cues.name_mentions(self.source, scope, column)
        return cues.clause(self.source, named[0], list(row.spans.values())) if named else None

    def _reply(self, row: Row) -> Any:
        if row.table.plain_list:
            return self._answer(row, row.table.columns[0])
        return {
            member.name: self._answer(row, member)
            if isinstance(member, Column)
            else [self._reply(child) for child in row.rows_of(member) if not child.empty]
            for member in row.table.members
        }

    def _answer(self, row: Row, column: Column) -> Any:
        if (cell := row.cells.get(column.name)) is None:
            return NO_CHOICE if shapes.may_be_unstated(column) else None
        words = cell.span.of(self.source.text).split() if cell.span else self._any_words(row)
        quote = " ".join(words)
        if column.is_copied:
            return quote if column.kind == "text" else {"quote": quote, READING: plain(cell.value)}
        if column.choices or column.mode == "judged":
            return {"value": shapes.option_text(cell.value), "quote": quote}
        return {"quote": [quote] if column.mode == "computed" else quote, "value": plain(cell.value)}

    def _any_words(self, row: Row) -> list[str]:
        """Return a quote for a judged value that no words spell: the few words from the row's first value on."""
        first = min(row.spans.values(), default=Span(0, 0))
        return self.source.text[first.start : max(self.source.sentence(first).end, first.end)].split()[:QUOTED_WORDS]
