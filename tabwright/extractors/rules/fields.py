"""A rule for one field: from an anchor to a place, and from that to the value."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import regex
from pydantic import BaseModel

from tabwright.core.extraction import Cell
from tabwright.core.schema import NUMERIC, Column
from tabwright.core.span import Span
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.pieces import Match, Pieces, occurrences, trimmed

MOST_LINES = 6
END = "\n"
MOST_CHARACTERS = 2000
"""How far a value of several lines may run past the place where it begins."""
_WORD = regex.compile(r"\S+")


class FieldRule(BaseModel, frozen=True, extra="forbid"):
    """A way to find one field's value: go to an anchor, step to a place near it, and cut the value out."""

    anchor: str = ""
    """Words that the template prints. Without any, the start of the document or row."""
    match: Match = "start"
    """Whether they are a whole piece, begin one, or stand anywhere in one."""
    occurrence: int = 0
    """Which occurrence of the anchor is meant, counted from 0; -1 is the last."""
    place: Literal["after", "before", "piece", "below", "cell"] = "after"
    steps: int = 0
    """How many pieces or lines the place is from the anchor, or which cell of the line it is."""
    lines: bool = False
    """Whether the value may run over several lines, up to `until`."""
    past: tuple[str, int] | None = None
    """The value begins after so many of this separator."""
    until: tuple[str, ...] = ()
    """One of these must follow the value; a line break stands for the end of the place."""
    last: bool = False
    """Whether it ends at the last `until`, not the first."""
    nth: int | None = None
    """Which number, date or word of the place it is."""
    separators: tuple[str, ...] = ()
    """The texts that stand between the values of a list."""

    def cells(self, indexed: IndexedDocument, pieces: Pieces, column: Column) -> list[Cell]:
        """Return the cells that the rule reads, or none if any part is not a value of the column."""
        region = self._region(pieces)
        span = region and self._cut(indexed, column, region)
        parts = _split(indexed.text, span, self.separators) if span else []
        cells = [indexed.cell(column, part) for part in parts]
        return [replace(cell, producer="rule", tool="layout") for cell in cells if cell] if all(cells) else []

    def _region(self, pieces: Pieces) -> Span | None:
        start = pieces.spans[0].start if pieces.spans else None
        found = pieces.find(self.anchor, self.match) if self.anchor else [] if start is None else [Span(start, start)]
        if not -len(found) <= self.occurrence < len(found):
            return None
        anchor = found[self.occurrence]
        at = pieces.index(anchor.start)
        if self.place == "after":
            return Span(anchor.end, pieces.spans[at].end)
        if self.place == "before":
            return Span(pieces.spans[at].start, anchor.start)
        if self.place == "piece":
            return pieces.spans[at + self.steps] if 0 <= at + self.steps < len(pieces.spans) else None
        return pieces.stacked(anchor, self.steps) if self.place == "below" else pieces.cell(anchor.start, self.steps)

    def _cut(self, indexed: IndexedDocument, column: Column, region: Span) -> Span | None:
        text, (start, end) = indexed.text, region
        if self.lines:
            end += sum(len(line) + 1 for line in text[end : end + MOST_CHARACTERS].split("\n")[:MOST_LINES])
        if self.past:
            passed = occurrences(text, self.past[0], Span(start, end))
            if not 0 < self.past[1] <= len(passed):
                return None
            start = passed[self.past[1] - 1].end
        stops = [stop.start for words in self.until for stop in occurrences(text, words, Span(start, end))]
        if self.until and not stops and END not in self.until:
            return None
        span = trimmed(text, Span(start, (max if self.last else min)(stops, default=end)))
        if self.nth is None:
            return span if span.length > 0 else None
        found = units(indexed, column, span)
        return found[self.nth] if -len(found) <= self.nth < len(found) else None


def units(indexed: IndexedDocument, column: Column, span: Span) -> list[Span]:
    """Return the places of the numbers, dates or words in a span, according to the column's kind."""
    if column.kind in NUMERIC:
        numbers = [number.span for number in indexed.source.numbers_in([span])]
        return [
            number for number in numbers if not any(other != number and other.contains(number) for other in numbers)
        ]
    if column.kind in ("date", "datetime"):
        return [date for date in indexed.source.dates if span.overlaps(date)]
    return [Span(*match.span()) for match in _WORD.finditer(indexed.text, *span)]


def first_cells(rules: Sequence[FieldRule], indexed: IndexedDocument, pieces: Pieces, column: Column) -> list[Cell]:
    """Return the cells of the first rule that reads any."""
    return next(filter(None, (rule.cells(indexed, pieces, column) for rule in rules)), [])


def _split(text: str, span: Span, separators: Sequence[str]) -> list[Span]:
    parts, start = [], span.start
    for cut in sorted(cut for separator in separators for cut in occurrences(text, separator, span)):
        parts.append(Span(start, max(cut.start, start)))
        start = max(cut.end, start)
    return [part for part in (trimmed(text, part) for part in [*parts, Span(start, span.end)]) if part.length]
