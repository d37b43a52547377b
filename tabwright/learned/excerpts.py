"""Show a small model only some lines of a document, and point its evidence back at the whole."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

from tabwright.checks import cues
from tabwright.checks.words import stems
from tabwright.core.extraction import Cell, Row
from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.learned.samples import Sheet

FIXED_SHARE = 0.5
OPENING_LINES = 3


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


def fixed_lines(sheets: Sequence[Sheet]) -> frozenset[str]:
    counts = Counter(line for sheet in sheets for line in set(sheet.text.split("\n")))
    return frozenset(line for line, count in counts.items() if count >= FIXED_SHARE * len(sheets))


def without_boilerplate(sheet: Sheet, fixed: frozenset[str], root: Table) -> Excerpt:
    """Menus and small print go. A fixed line stays if it may be a letterhead, a caption, or a field's own value."""
    columns = [(table, column) for table in root.walk() for column in table.columns]
    names = {
        stem for table, c in columns for name in (c.name, table.name, *c.synonyms) for stem in cues.name_stems(name)
    }
    options = {stems(str(option)) for _, column in columns for option in column.options}
    lines = lines_of(sheet)
    texts = [line.of(sheet.text) for line in lines]

    def stays(at: int) -> bool:
        text, before = texts[at], texts[at - 1] if at else ""
        if text not in fixed or at < OPENING_LINES or stems(text) in options:
            return True
        announces = at + 1 < len(texts) and texts[at + 1] not in fixed
        names_field = not names.isdisjoint(stems(text)) and (announces or ":" in text or "|" in text)
        is_value = before.endswith(":") and not names.isdisjoint(stems(before))
        return names_field or is_value or (announces and (text.endswith(":") or "|" in text))

    return Excerpt(sheet.text, (line for at, line in enumerate(lines) if stays(at)))
