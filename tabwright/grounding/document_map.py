"""A map of a document: its headings, tables and sections, and the lines that govern any place in it."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from tabwright.core.layout import Layout
from tabwright.core.span import Span
from tabwright.grounding.passages import joined
from tabwright.grounding.text_tables import TextTable, text_tables

LONGEST_HEADING = 100
HEADING_LINES = 3
"""The most lines of one heading that are carried along."""
LINES_ABOVE_TABLE = 250
"""The whole lines within so many characters above a table are carried along: they give its title and its units."""
SHORTEST_SECTION, LONGEST_TABLE_SECTION = 300, 500
"""A section ends with the first paragraph that takes it past the shortest length. A table's are cut by length."""
# A short line that opens a paragraph, has a letter, no gap between columns, and no mark that ends a clause.
_LONE_LINE = re.compile(
    rf"(?<=\n\n)(?=.*[^\W\d_])(?!.*(?:  |\t|\|)).{{1,{LONGEST_HEADING}}}(?<![.,;。])$", re.MULTILINE
)


class DocumentMap:
    """The headings and tables of one text."""

    def __init__(self, text: str, layout: Layout | None = None) -> None:
        self._text, self._layout = text, layout

    @cached_property
    def tables(self) -> list[TextTable]:
        return text_tables(self._text)

    def sections(self, units: Sequence[Span], longest: int) -> list[list[Span]]:
        """Group sentences and lines into sections: whole paragraphs under one heading, or a few lines of a table."""
        sections: list[list[Span]] = []
        openings = {lines[0].start for lines in self._headings}
        for unit in units:
            fits = sections and unit.end - sections[-1][0].start <= longest
            if fits and not self._ends(sections[-1], unit, unit.start in openings):
                sections[-1].append(unit)
            else:
                sections.append([unit])
        return sections

    def with_context(self, passage: Sequence[Span]) -> list[Span]:
        """Return the passage with the heading, header and group heading that govern each of its stretches."""
        stretches = joined(self._text, passage)
        return joined(self._text, [*stretches, *(line for span in stretches for line in self.governing(span.start))])

    def governing(self, position: int) -> list[Span]:
        """Return the lines above a position that say what it is about."""
        at = bisect_right(self._headings, position, key=lambda lines: lines[0].start)
        lines = self._headings[at - 1][:HEADING_LINES] if at else []
        if table := self._table_at(position):
            at = bisect_right(self._group_headings, position, key=lambda line: line.start)
            group = [line for line in self._group_headings[:at][-1:] if line > table.pieces[0]]
            lines = [*lines, *self.above(table), *(line.span for line in table.header), *group]
        return [line for line in lines if line.end <= position]

    def above(self, table: TextTable) -> list[Span]:
        """Return the few lines of text that stand above a table."""
        start = table.pieces[0].start
        lines = re.compile(r"^.+$", re.MULTILINE).finditer(self._text, max(start - LINES_ABOVE_TABLE, 0), start)
        return [Span(*line.span()) for line in lines if not line[0].startswith("|")]

    def repeated_margins(self) -> list[Span]:
        """Return the running headers and footers that differ only in numbers, except the first and last of each."""
        alike = defaultdict(list)
        for line in (line for line in (self._layout or Layout()).lines if line.kind == "margin"):
            alike[re.sub(r"\d+", "0", line.span.of(self._text))].append(line.span)
        return [span for spans in alike.values() for span in spans[1:-1]]

    def place_of(self, passage: Sequence[Span]) -> str:
        """Say where a passage is: on which pages, or else on which lines."""
        layout = self._layout or Layout()
        # A running header may stand after the text of later pages.
        lines = [line for span in passage for line in layout.lines_in(span) if line.kind != "margin"]
        pages = [layout.pages[line.page].number for line in (*lines[:1], *lines[-1:])]
        if not pages or None in pages:
            return self._lines_of(passage[0].start, passage[-1].end)
        return f"page {pages[0]}" if pages[0] == pages[-1] else f"pages {pages[0]} to {pages[-1]}"

    def _lines_of(self, start: int, end: int) -> str:
        """Name the lines that a stretch of the text is on, or within a single line its words."""
        first, last = (self._text.count("\n", 0, at) + 1 for at in (start, max(end - 1, 0)))
        if first != last:
            return f"lines {first} to {last} of the text"
        line_start = self._text.rfind("\n", 0, start) + 1
        before, through = (len(self._text[line_start:at].split()) for at in (start, end))
        return f"words {before + 1} to {through} of line {first}"

    def _ends(self, section: list[Span], following: Span, is_heading: bool) -> bool:
        length = following.start - section[0].start
        was_table, is_table = (bool(self._table_at(span.start)) for span in (section[-1], following))
        if is_table:
            return length > (LONGEST_TABLE_SECTION if was_table else SHORTEST_SECTION)
        is_paragraph = self._text.count("\n", section[-1].end, following.start) > 1
        return was_table or ((is_paragraph or is_heading) and length > SHORTEST_SECTION)

    def _table_at(self, position: int) -> TextTable | None:
        at = bisect_right(self._pieces, position, key=lambda pair: pair[0].start)
        return self._pieces[at - 1][1] if at and position < self._pieces[at - 1][0].end else None

    @cached_property
    def _pieces(self) -> list[tuple[Span, TextTable]]:
        return sorted(((piece, table) for table in self.tables for piece in table.pieces), key=lambda pair: pair[0])

    @cached_property
    def _group_headings(self) -> list[Span]:
        return sorted(line for table in self.tables for line in table.headings(self._text))

    @cached_property
    def _headings(self) -> list[list[Span]]:
        """Each heading's lines: those that the file sets apart as titles or, if it has none, short lone lines."""
        titles = [line.span for line in self._layout.lines if line.kind == "title"] if self._layout else []
        headings: list[list[Span]] = []
        for line in titles or (Span(*found.span()) for found in _LONE_LINE.finditer(self._text)):
            if headings and not self._text[headings[-1][-1].end : line.start].strip():
                headings[-1] = [*headings[-1], line][-HEADING_LINES:]
            elif line.length <= LONGEST_HEADING:
                headings.append([line])
        return headings
