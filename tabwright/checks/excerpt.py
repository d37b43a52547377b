"""Some lines of a document as a text of their own, and the way from a place in that back to the document."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from tabwright.checks.passages import joined
from tabwright.core.extraction import Cell, Fault, Row
from tabwright.core.span import Span


class Excerpt:
    def __init__(self, text: str, parts: Sequence[Span]) -> None:
        self._parts = joined(text, parts)
        self._starts = list(accumulate((part.length + 1 for part in self._parts), initial=0))[:-1]
        self.text = "\n".join(part.of(text) for part in self._parts)

    def restore(self, root: Row) -> None:
        """Makes every span of these rows one of the document."""
        for row in root.walk():
            cells, row.cells, row.withheld = [*row.cells.values(), *row.withheld], {}, []
            row.passages = list(map(self._place, row.passages))
            for cell in cells:
                row.add(self._restored(row, cell))

    def _restored(self, row: Row, cell: Cell) -> Cell:
        if not cell.span:
            return cell
        own = replace(cell, span=(span := self._place(cell.span)))
        if span.length == cell.span.length or cell.fault or row.table.column(cell.column).judged:
            return own
        return own.withheld(Fault.WRONG_VALUE, "its words do not stand together in the document")

    def _place(self, span: Span) -> Span:
        return Span(self._position(span.start), self._position(max(span.end - 1, span.start)) + 1)

    def _position(self, position: int) -> int:
        at = bisect_right(self._starts, position) - 1
        return self._parts[at].start + position - self._starts[at]
