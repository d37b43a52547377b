"""A document as it is printed: which line stands beside or above which."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, islice

import regex

from tabwright.checks.currencies import is_currency
from tabwright.checks.source import Source
from tabwright.checks.vocabulary import GENERAL, PAPERS, terms
from tabwright.core.layout import Layout, Line
from tabwright.core.span import Span

HEAD_ROWS = 12
_FIGURE = regex.compile(
    r"[-–−(<>=≤≥±~:\p{Sc} ]*(?:(\p{L}{2,3})\.? ?)?(\d[\d.,' ]*|\.\d+)[-%)*\p{Sc} ]*(\p{L}{1,5}\.?)?"
)


class Printed:
    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.rows: list[list[Line]] = []
        for _, lines in groupby(
            sorted(layout.lines, key=lambda line: (line.page, line.box.middle)), lambda at: at.page
        ):
            rows: list[list[Line]] = []
            for line in lines:
                first = rows[-1][0].box if rows else None
                if not first or line.box.middle - first.middle > 0.55 * min(first.height, line.box.height):
                    rows.append([])
                rows[-1].append(line)
            self.rows += [sorted(row, key=lambda line: line.box.left) for row in rows]
        self._places = {line.span: at for at, row in enumerate(self.rows) for line in row}

    def text(self, line: Line) -> str:
        return line.span.of(self.source.text)

    def row_number(self, line: Line) -> int:
        return self._places[line.span]

    def is_figure(self, line: Line) -> bool:
        """One number, with at most a currency or a unit."""
        figure = _FIGURE.fullmatch(self.text(line))
        return bool(figure and (not figure.group(1) or is_currency(figure.group(1))))

    def is_limit(self, line: Line) -> bool:
        """Whether its row or its column is a specification's minimum or maximum."""
        labels = [other for other in self.beside(line, -1) if not self.is_figure(other)][:1]
        labels += islice((other for other in self.stacked(line, -1) if not self.is_figure(other)), 1)
        return any("limit" in terms(self.text(label)) for label in labels)

    def beside(self, line: Line, step: int) -> list[Line]:
        """To its left (-1) or right (1), the nearest first."""
        at = self.row_number(line)
        level = [
            other
            for row in self.rows[max(at - 1, 0) : at + 2]
            for other in row
            if other.page == line.page and (other.box.centre - line.box.centre) * step > 0
            if row is self.rows[at] or other.box.shared_height(line.box) > 0.4 * min(other.box.height, line.box.height)
        ]
        return sorted(level, key=lambda other: other.box.centre * step)

    def scattered(self, lines: list[Line]) -> str | None:
        """Their words, if the text has other words between them."""
        words = " ".join(map(self.text, lines))
        return words if lines and words.split() != spanning(lines).of(self.source.text).split() else None

    def stacked(self, line: Line, step: int, widest_gap: float = 2.5) -> Iterator[Line]:
        """The lines above (-1) or below (1) it, for as long as they follow each other closely."""
        at, last = self.row_number(line) + step, line
        while 0 <= at < len(self.rows) and self.rows[at][0].page == line.page:
            if -self.rows[at][0].box.shared_height(last.box) > widest_gap * last.box.height:
                return
            nearest = max(self.rows[at], key=lambda other: other.box.shared_width(line.box))
            if nearest.box.shared_width(line.box) > 0:
                yield (last := nearest)
            at += step

    @cached_property
    def head(self) -> list[Line]:
        """The top of the first printed page."""
        first = next((at for at, row in enumerate(self.rows) if self.layout.pages[row[0].page].width), 0)
        return [line for row in self.rows[first : first + HEAD_ROWS] for line in row]

    @cached_property
    def paper(self) -> str | None:
        """What the document calls itself, such as an invoice."""
        lines = [line for line in self.head if "date" not in terms(self.text(line))]
        titles = [(line.box.height, set(terms(self.text(line))) - GENERAL) for line in lines]
        named = [(len(found) == 1, size, min(found & PAPERS)) for size, found in titles if found & PAPERS]
        return max(named, key=lambda title: title[:2])[2] if named else None


def spanning(lines: list[Line]) -> Span:
    return Span(min(line.span.start for line in lines), max(line.span.end for line in lines))
