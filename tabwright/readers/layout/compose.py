"""Write blocks out as the canonical text, and note where each part of it came from."""

import re
import zlib
from itertools import groupby
from statistics import median

from tabwright.core.decoding import cleaned
from tabwright.core.layout import Box, Grid, GridCell, Layout, Line, LineKind, Page
from tabwright.core.span import Span
from tabwright.readers.layout.continued import MOST_MARGIN_ROWS, continued, in_margin
from tabwright.readers.layout.parts import Block, PrintedTable, Row, Slot, WordRun, runs_in
from tabwright.readers.marks import LONGEST_REPEATED

PARAGRAPH_GAP = 0.8
TITLE_SIZE = 1.25
CONFIDENCE_DECIMALS = 3
_HYPHENATED = re.compile(r"[^\W\d]\.?-$")


class Composer:
    """Builds a document's text and layout one page at a time.

    Of a page's blocks it keeps only what a table that runs on still needs.
    """

    def __init__(self) -> None:
        self.layout = Layout()
        self._parts: list[str] = []
        self._length = 0
        self._waiting: list[Block] = []
        """The table at the foot of the last page, and the rows below it."""
        self._above: WordRun | None = None
        self._body_sizes: list[float] = []

    def add_page(self, page: Page, blocks: list[Block]) -> None:
        """Write a page's blocks out, holding back a table at its foot in case the next page continues it."""
        runs = [run for block in blocks for run in runs_in(block)]
        for run in runs:
            run.page = len(self.layout.pages)
        previous = self.layout.pages[-1] if self.layout.pages else None
        self.layout.pages.append(page)
        self._body_sizes.append(median(run.size for run in runs) if runs else 0)
        if self._waiting and previous and previous.attachment == page.attachment:
            table, *footer = self._waiting
            assert isinstance(table, PrintedTable)
            if (rest := continued(table, blocks, page)) is not None:
                self._waiting, blocks = [], [table, *footer, *rest]
        self._write(self._waiting)
        last = max((at for at, block in enumerate(blocks) if isinstance(block, PrintedTable)), default=None)
        below = [row for row in blocks[last + 1 :] if isinstance(row, list)] if last is not None else []
        on_this_page = [row for row in below if row[0].page == len(self.layout.pages) - 1]
        at_foot = (
            page.width and len(on_this_page) <= MOST_MARGIN_ROWS and all(in_margin(row, page) for row in on_this_page)
        )
        cut = last if last is not None and at_foot else len(blocks)
        self._write(blocks[:cut])
        self._waiting = blocks[cut:]

    def finish(self) -> tuple[str, Layout]:
        """Write out what was held back, and return the whole text with its layout."""
        self._write(self._waiting)
        self._waiting = []
        return "".join(self._parts), self.layout

    def _write(self, blocks: list[Block]) -> None:
        for block in blocks:
            if isinstance(block, PrintedTable):
                self._write_table(block)
            else:
                self._write_row(block)

    def _write_row(self, row: Row) -> None:
        above, first = self._above, row[0]
        follows = (
            above
            and above.page == first.page
            and -first.size < first.box.top - above.box.bottom < PARAGRAPH_GAP * first.size
        )
        self._put(("\n" if follows else "\n\n") if self._length else "")
        for at, run in enumerate(row):
            self._put("  " if at else "")
            large = run.size > TITLE_SIZE * self._body_sizes[run.page]
            stands_out = len(row) == 1 and (large or all("bold" in word.font.lower() for word in run.words))
            self._write_run(run, "title" if stands_out else "text")
        self._above = first

    def _write_table(self, table: PrintedTable) -> None:
        number, cells = len(self.layout.grids), []
        width = max(slot.column + slot.columns for slot in table.slots)
        self._put("\n" if self._length else "")
        merged: list[Slot] = []
        for row, row_slots in groupby(table.slots, key=lambda slot: slot.row):
            self._put("\n|" if self._length else "|")
            places = {slot.column: slot for slot in (*merged, *row_slots) if row < slot.row + slot.rows}
            merged = [slot for slot in places.values() if slot.rows > 1 and len(slot.text) <= LONGEST_REPEATED]
            column = 0
            for _, slot in sorted(places.items()):
                self._put(" |" * (slot.column - column))
                start = self._length + 1
                for at, run in enumerate(slot.runs):
                    self._put("" if at and _HYPHENATED.search(self._parts[-1]) else " ")
                    self._write_run(run, "table", (number, slot.row, slot.column))
                if slot.row == row:
                    cells.append(GridCell(row, slot.column, slot.rows, slot.columns, Span(start, self._length)))
                self._put(" |")
                column = slot.column + 1
            self._put(" |" * min(width - column, 1))
        self.layout.grids.append(Grid(cells, table.ruled))
        self._above = None

    def _write_run(self, run: WordRun, kind: LineKind, cell: tuple[int, int, int] | None = None) -> None:
        start, stops = self._length, []
        for at, word in enumerate(run.words):
            if at and word.lead != "touch":
                self._put(" ")
            if len(run.words) > 1:
                stops.append((self._length, round(word.box.left, 1), round(word.box.right, 1)))
            self._put(word.text if word.text.isprintable() else cleaned(word.text))
        scores = [word.confidence for word in run.words if word.confidence is not None]
        first = run.words[0]
        self.layout.lines.append(
            Line(
                Span(start, self._length),
                run.page,
                Box(*(round(edge, 1) for edge in run.box)),
                "field" if first.in_field else kind,
                round(sum(scores) / len(scores), CONFIDENCE_DECIMALS) if scores else None,
                zlib.crc32(f"{first.font} {first.size:.0f}".encode()) if first.font else 0,
                cell,
                tuple(stops),
            )
        )

    def _put(self, text: str) -> None:
        if text:
            self._parts.append(text)
            self._length += len(text)
