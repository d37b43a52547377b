"""Blocks for files that have structure but no geometry. Their boxes say only what is beside and below what."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from tabwright.core.layout import Box
from tabwright.readers.layout.parts import Block, PrintedTable, PrintedWord, Slot, WordRun, compacted

LINE, COLUMN = 10, 100
COLUMN_GAP = 0.2
"""This share of a column stays blank, so that neighbouring cells do not touch."""


class FlowCell(NamedTuple):
    """A table's cell, with its position and the number of rows and columns that it covers."""

    row: int
    column: int
    text: str
    rows: int = 1
    columns: int = 1


class Flow:
    """Collects paragraphs and tables as blocks, one below the other."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._top = 0

    def add_text(self, text: str, title: bool = False) -> None:
        for line in text.split("\n"):
            parts = [part for part in line.split("\t") if part.strip()]
            if parts:
                self.blocks.append([_run(part, at, 1, self._top, title) for at, part in enumerate(parts)])
            self._top += LINE

    def add_table(self, entries: Iterable[FlowCell]) -> None:
        slots = []
        filled = sorted(entry for entry in entries if entry.text.strip())
        for _, row in groupby(filled, key=lambda entry: entry.row):
            tallest = 1
            for entry in row:
                lines = [line for line in entry.text.split("\n") if line.strip()]
                runs = [_run(line, entry.column, entry.columns, self._top + at * LINE) for at, line in enumerate(lines)]
                slots.append(Slot(entry.row, entry.column, runs, entry.rows, entry.columns))
                tallest = max(tallest, len(lines))
            self._top += tallest * LINE
        if slots:
            self.blocks.append(PrintedTable(compacted(slots), ruled=True))
        self._top += LINE


def _run(text: str, column: int, columns: int, top: float, title: bool = False) -> WordRun:
    box = Box(column * COLUMN, top, (column + columns - COLUMN_GAP) * COLUMN, top + LINE)
    return WordRun([PrintedWord(" ".join(text.split()), box, font="bold" if title else "")])
