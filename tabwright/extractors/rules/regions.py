"""Rules for repeating rows: the region that holds them, where each begins, and a rule for each column within it."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import regex
from pydantic import BaseModel

from tabwright.core.extraction import Row
from tabwright.core.records import key_of, rows_at
from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.extractors.rules.fields import FieldRule, first_cells
from tabwright.extractors.rules.induction import Case, fixed_in, induce
from tabwright.extractors.samples import Sample, places_of_value, values_of
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.pieces import Pieces, occurrences

MOST_CASES = 120
NEAR_LINES = 4
FULL_VOTE = 10 * NEAR_LINES
"""A document's vote for the words of the line next to its rows. Each line further away gets one less."""
EDGE_SHARE = 0.6
"""The share of all possible votes that words need to mark the edge of a region."""
_LINE = regex.compile(r"[^\n]*[\p{L}\d][^\n]*")
_WORDING = regex.compile(r"\p{L}[^\d|\n\t:]{0,38}(?:[\p{L}]\b:?)")


class Region(BaseModel, extra="forbid"):
    """The rules that read one table: where its rows stand, where each begins, and how to find each column."""

    after: str = ""
    """Words of a line before the rows."""
    until: str = ""
    opens: str = ""
    """The words with which a row of several lines begins. Without any, each line is a row."""
    required: list[str] = []
    """A line without these columns is no row."""
    columns: dict[str, list[FieldRule]] = {}

    def rows(self, indexed: IndexedDocument, table: Table) -> list[Row]:
        """Read the table's rows. There are none unless the region is there from its beginning to its end."""
        rows = []
        for scope in self.scopes(indexed):
            row, pieces = Row(table, [scope]), Pieces(indexed.text, scope)
            for column in table.columns:
                for cell in first_cells(self.columns.get(column.name, ()), indexed, pieces, column):
                    row.add(cell)
            if row.cells and row.cells.keys() >= set(self.required):
                rows.append(row)
        return rows

    def scopes(self, indexed: IndexedDocument) -> list[Span]:
        """Return the span of each stretch of the region that may be a row."""
        text, (start, end) = indexed.text, indexed.pieces.scope
        if self.after:
            if not (found := occurrences(text, self.after, Span(start, end))):
                return []
            start = indexed.pieces.line(found[0].start).end
        if self.until:
            if not (found := occurrences(text, self.until, Span(start, end))):
                return []
            end = indexed.pieces.line(found[0].start).start
        lines = [Span(*match.span()) for match in _LINE.finditer(text, start, max(start, end))]
        if not self.opens:
            return lines
        starts = [line.start for line in lines if _wording(text, line) == self.opens]
        return [Span(*pair) for pair in pairwise([*starts, end])]


class RegionLearner:
    """Learns the `Region` of one table from samples."""

    def __init__(self, table: Table, samples: Sequence[Sample]) -> None:
        self.table, self._is_fixed = table, fixed_in([sample.indexed.text for sample in samples])
        self._rows = {sample: _located(sample, table) for sample in samples}
        self._cases: dict[tuple[Sample, Span, str], Case] = {}

    def region(self, samples: Sequence[Sample]) -> Region | None:
        """Learn the region from these samples. None if too few have rows, or no column is read in every row."""
        located = [(sample, self._rows[sample]) for sample in samples if self._rows[sample]]
        if len(located) < 2:
            return None
        rows = [(sample, extent, label) for sample, found in located for extent, label in found]
        opens = ""
        if sum("\n" in extent.of(sample.indexed.text) for sample, extent, _ in rows) > len(rows) / 2:
            opens = Counter(_wording(sample.indexed.text, extent) for sample, extent, _ in rows).most_common(1)[0][0]
        extents = [(sample.indexed, Span(found[0][0].start, found[-1][0].end)) for sample, found in located]
        region = Region(after=self._edge(extents, -1), until=self._edge(extents, 1), opens=opens)
        for column in self.table.columns:
            cases = [self._case(sample, extent, label, column.name) for sample, extent, label in rows[:MOST_CASES]]
            region.columns[column.name] = induce(cases, self._is_fixed)
            if region.columns[column.name] and all(case.values for case in cases):
                region.required.append(column.name)
        return region if region.required else None

    def _case(self, sample: Sample, extent: Span, label: dict[str, Any], name: str) -> Case:
        if (sample, extent, name) not in self._cases:
            indexed, column = sample.indexed, self.table.column(name)
            places = (
                [span for span in places_of_value(indexed, column, label[name]) if extent.contains(span)]
                if name in label
                else []
            )
            values = [key_of(label[name])] if name in label else []
            self._cases[sample, extent, name] = Case(indexed, Pieces(indexed.text, extent), column, values, places)
        return self._cases[sample, extent, name]

    def _edge(self, extents: list[tuple[IndexedDocument, Span]], way: int) -> str:
        """Return words that stand before (`way` -1) or after (1) the rows in most documents.

        Words that are also found earlier than that place do not count.
        """
        votes, adjacent = Counter[str](), Counter[str]()
        for indexed, extent in extents:
            text = indexed.text
            outside = (extent.end, len(text)) if way > 0 else (0, extent.start)
            lines = [Span(*match.span()) for match in _LINE.finditer(text, *outside)][::way][:NEAR_LINES]
            for distance, line in enumerate(lines):
                words = _wording(text, line)
                first = occurrences(text, words, Span(extent.start if way > 0 else 0, len(text)))[:1]
                if first and line.contains(first[0]):
                    votes[words] += FULL_VOTE - distance
                    adjacent[words] += not distance
        # A few records may take a line too many, which the words beyond that line would then make the rule.
        ranks = {words: (2 * adjacent[words] > len(extents), score) for words, score in sorted(votes.items())}
        words = max(ranks, key=ranks.__getitem__, default="")
        score = votes[words]
        return words if score >= EDGE_SHARE * FULL_VOTE * len(extents) and self._is_fixed(words) else ""


def _located(sample: Sample, table: Table) -> list[tuple[Span, dict[str, Any]]]:
    """Return, for each row of the record, the fewest lines that hold its values, in the order of the text."""
    indexed, found = sample.indexed, []
    taken: list[Span] = []
    for label in (values_of(table, row) for row in rows_at(sample.record, table)):
        places = [places_of_value(indexed, table.column(name), value) for name, value in label.items()]
        lines = [[indexed.pieces.line(span.start) for span in spans] for spans in places if spans]
        free = [
            [line for line in value_lines if not any(line.overlaps(other) for other in taken)] for value_lines in lines
        ]
        extents = []
        for line in min(free, key=len) if free and all(free) else ():
            nearest = [min(value_lines, key=lambda other: abs(other.start - line.start)) for value_lines in free]
            extents.append(Span(min(nearest).start, max(nearest).end))
        extent = min(extents, key=lambda span: indexed.text.count("\n", *span), default=None)
        if extent and indexed.text.count("\n", *extent) <= 2 * len(table.columns):
            taken.append(extent)
            found.append((extent, label))
    return sorted(found, key=lambda pair: pair[0])


def _wording(text: str, line: Span) -> str:
    match = _WORDING.search(text, *line)
    return match.group().split("  ")[0] if match else ""
