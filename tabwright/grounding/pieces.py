"""A text as its lines and table cells, which rules find their way by."""

from bisect import bisect_right
from functools import cached_property
from itertools import pairwise
from typing import Literal

import regex

from tabwright.core.layout import Layout
from tabwright.core.span import Span

Match = Literal["whole", "start", "within"]
_PIECE = regex.compile(r"[^\s|]+(?:[ \xa0][^\s|]+)*")
_DIGITS = regex.compile(r"\d+")
_LABEL = regex.compile(r"[^:]{2,40}:")
MARK_WORDS = 3
MARK_CHARACTERS = 80
"""A piece's mark is taken from so many of its first characters."""
MOST_CELLS = 200
LEAST_LINE_STEP, MOST_LINE_STEP = 0.5, 3
"""How far the next line above or below may be, in heights of the text."""


class Pieces:
    """The stretches of a text that line ends, bars, tabs and wide gaps separate."""

    def __init__(self, text: str, scope: Span, layout: Layout | None = None) -> None:
        self.text, self.scope, self._layout = text, scope, layout
        self.spans = [Span(*match.span()) for match in _PIECE.finditer(text, *scope)]
        self._found: dict[tuple[str, Match], list[Span]] = {}

    @cached_property
    def marks(self) -> frozenset[str]:
        """The labels and first words with which the pieces begin.

        Those that a template prints are the same in all its documents.
        """
        starts = (_label_or_opening(_DIGITS.sub("0", span.of(self.text)[:MARK_CHARACTERS])) for span in self.spans)
        return frozenset(start for start in starts if sum(map(str.isalpha, start)) > 1)

    def index(self, position: int) -> int:
        """Return the number of the last piece that starts at or before a position, or 0 if none does."""
        return max(bisect_right(self.spans, position, key=lambda span: span.start) - 1, 0)

    def line(self, position: int) -> Span:
        """Return the span of the line at a position."""
        end = self.text.find("\n", position, self.scope.end)
        start = max(self.text.rfind("\n", self.scope.start, position) + 1, self.scope.start)
        return Span(start, self.scope.end if end < 0 else end)

    def find(self, anchor: str, match: Match) -> list[Span]:
        """Find where the anchor is a whole piece, starts one or lies within one, as `match` says."""
        if (anchor, match) not in self._found:
            spans = occurrences(self.text, anchor, self.scope) if self.spans else []
            self._found[anchor, match] = [span for span in spans if self._fits(span, match)]
        return self._found[anchor, match]

    def cell(self, position: int, number: int) -> Span | None:
        """Return the cell with this number in the line at a position. Between bars, the empty cells count too."""
        cells = self.cells(position)
        return cells[number] if -len(cells) <= number < len(cells) else None

    def cells(self, position: int) -> list[Span]:
        """Return the cells of the line at a position: those between its bars or tabs, or else its pieces."""
        line = self.line(position)
        mark = "|" if "|" in line.of(self.text) else "\t" if "\t" in line.of(self.text) else None
        if not mark:
            return [span for span in self.spans[self.index(line.start) :][:MOST_CELLS] if line.contains(span)]
        edges = [line.start - 1, *(at for at in range(*line) if self.text[at] == mark), line.end]
        return [trimmed(self.text, Span(left + 1, right)) for left, right in pairwise(edges)]

    def stacked(self, span: Span, steps: int) -> Span | None:
        """Return what is printed under the span, or over it for negative steps.

        Without pages, a table's column stands in.
        """
        if not self._layout or not (span_lines := self._layout.lines_in(span)):
            line = self.line(span.start)
            other = line.end + 1 if steps > 0 else line.start - 1
            column = [at for at, cell in enumerate(self.cells(span.start)) if cell.overlaps(span)]
            inside = self.scope.start <= other < self.scope.end
            return self.cell(other, column[0]) if column and inside and abs(steps) == 1 else None
        box, way = span_lines[0].box_of(span), 1 if steps > 0 else -1
        column_lines = [
            (gap, line.span)
            for line in self._layout.lines
            if line.page == span_lines[0].page and line.box.shared_width(box) > 0
            if LEAST_LINE_STEP * box.height
            < (gap := (line.box.middle - box.middle) * way)
            < MOST_LINE_STEP * abs(steps) * box.height
        ]
        return sorted(column_lines)[abs(steps) - 1][1] if len(column_lines) >= abs(steps) else None

    def _fits(self, span: Span, match: Match) -> bool:
        piece = self.spans[self.index(span.start)]
        return match == "within" or (span.start == piece.start and (match == "start" or span.end == piece.end))


def occurrences(text: str, words: str, scope: Span) -> list[Span]:
    """Find each place where the words stand, but not as a part of a longer word."""
    found, at = [], text.find(words, *scope)
    while at >= 0 and words:
        end = at + len(words)
        if not (words[0].isalpha() and text[at - 1 : at].isalpha()) and not (
            words[-1] + text[end : end + 1]
        ).isalpha() * (end < len(text)):
            found.append(Span(at, end))
        at = text.find(words, end, scope.end)
    return found


def trimmed(text: str, span: Span) -> Span:
    """Return a span without the white space at its ends."""
    part = span.of(text)
    start = span.end - len(part.lstrip())
    return Span(start, start + len(part.strip()))


def _label_or_opening(piece: str) -> str:
    return label.group() if (label := _LABEL.match(piece)) else " ".join(piece.split()[:MARK_WORDS])
