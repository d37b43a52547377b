"""Show a small model only some lines of a document, and point its evidence back at the whole."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate

from tabwright.core.extraction import Cell, Row
from tabwright.core.span import Span
from tabwright.learned.samples import Sheet


class Excerpt:
    def __init__(self, text: str, lines: Iterable[Span]) -> None:
        self._lines = sorted(set(lines))
        self.text = "\n".join(line.of(text) for line in self._lines)
        self._starts = [0, *accumulate(line.length + 1 for line in self._lines)][:-1]

    def restore(self, root: Row) -> None:
        for row in root.walk():
            row.cells = {name: self._moved(cell) for name, cell in row.cells.items()}
            row.withheld = list(map(self._moved, row.withheld))
            row.passages = list(map(self._span, row.passages))

    def _moved(self, cell: Cell) -> Cell:
        return replace(cell, span=self._span(cell.span)) if cell.span else cell

    def _span(self, span: Span) -> Span:
        return Span(self._position(span.start), self._position(span.end - 1) + 1)

    def _position(self, position: int) -> int:
        at = bisect_right(self._starts, position) - 1
        return self._lines[at].start + position - self._starts[at]


def lines_of(sheet: Sheet) -> list[Span]:
    return list(dict.fromkeys(sheet.pieces.line(piece.start) for piece in sheet.pieces.spans))
