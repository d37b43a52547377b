"""Find the lines that gave no row, though they are built like several that did: the sign of a list left unfinished."""

from collections import Counter
from itertools import groupby

import regex

from tabwright.core.extraction import Row
from tabwright.core.fields import ROWS
from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.grounding.passages import touching
from tabwright.grounding.record import Record
from tabwright.grounding.source import Source

FEWEST_ALIKE = 3
"""So many lines that gave rows must share a shape before others of that shape are looked for."""
SHORTEST_LIST = 5
"""Fewer lines than this, apart from those that gave rows, are headings and totals."""
LONGEST_FOOTER = 20
"""More lines than this, straight after a list's last row and built like it, are no totals but its rest."""
KEY_WORDS = 8
"""A row's key is looked for among so many of a line's first words."""
_FIGURE = regex.compile(r"[-(]?\d[\d.,]*\d\)?|\d")
_WORDS = regex.compile(r"\p{L}[\p{L}\p{M} '’-]*")
_STRUCTURE = regex.compile(r"[|\t;:].|^[-*•]")


def unread_lines(record: Record) -> dict[Table, list[Span]]:
    """Return, by table, the lines that look like rows but gave none. Only tables that the model read count."""
    return {table: [line for run in runs for line in run.unread] for table, runs in _runs_by_table(record).items()}


def unfinished_lists(record: Record, is_declined: bool) -> list[str]:
    """Describe each list that has unread lines.

    `is_declined` means that the model has seen those lines again and found no rows. They then count only where it
    took a list's first lines for rows and none of the many that follow them.
    """
    problems = []
    for table, runs in _runs_by_table(record).items():
        if lines := [line for run in runs if run.is_abandoned or not is_declined for line in run.unread]:
            where = f"the first at character {lines[0].start}"
            problems.append(f"{len(lines)} lines look like rows of {table.name} but gave none, {where}")
    return problems


class _Run:
    """Lines of the shapes that rows have, which follow one another."""

    def __init__(self, lines: list[Span], read: set[Span], unread: list[Span]) -> None:
        self.unread = unread
        given = [line for line in lines if line in read]
        is_cut = len(given) >= SHORTEST_LIST and bool(unread) and unread[0] > given[-1]
        self.is_abandoned = is_cut and len(unread) > LONGEST_FOOTER


def _runs_by_table(record: Record) -> dict[Table, list[_Run]]:
    root, source = record.root, record.source
    asked = [table for table in root.table.children if (table.name, ROWS) in record.for_model]
    tables = [table for table in asked if len(root.rows_of(table)) >= FEWEST_ALIKE]
    if not tables:
        return {}
    shapes = {line: _shape(line.of(source.text)) for line in source.sentences}
    spans = (span for row in root.walk() for cell in row.cells.values() for span in cell.spans)
    cited = {line for span in spans for line in touching(source.sentences, span)}
    return {table: runs for table in tables if (runs := _runs(source, root, table, shapes, cited))}


def _runs(source: Source, root: Row, table: Table, shapes: dict[Span, str | None], cited: set[Span]) -> list[_Run]:
    rows = root.rows_of(table)
    read = {source.sentence(span) for row in rows for span in row.spans.values()}
    common = {shape for shape, count in Counter(map(shapes.get, read)).items() if shape and count >= FEWEST_ALIKE}
    if not common:
        return []
    # A field of the document's own that is laid out like a row, and follows the last one, is a total: it ends the list.
    totals = (line for line in map(source.sentence, root.spans.values()) if shapes.get(line) in common)
    last = max(read)
    end = min((line.start for line in totals if line > last), default=len(source.text))
    key = (table.columns[0].name,) if table.plain_list else table.key
    keys = {row.cells[key[0]].value for row in rows if len(key) == 1 and key[0] in row.cells}
    runs = []
    for is_alike, group in groupby(source.sentences, lambda line: shapes[line] in common):
        lines = list(group)
        if is_alike and (len(lines) >= SHORTEST_LIST or not read.isdisjoint(lines)):
            left = [line for line in lines if line not in cited and line.start < end]
            runs.append(_Run(lines, read, [line for line in left if not _repeats_a_key(source, line, keys)]))
    return [run for run in runs if run.unread]


def _repeats_a_key(source: Source, line: Span, keys: set[object]) -> bool:
    """Whether a line has a known row's key among its first words.

    A key that two passages list was merged into one row, so its second line is not unread.
    """
    present = source.words_in(line)[:KEY_WORDS]
    return any(
        source.text[first.span.start : last.span.end] in keys
        for at, first in enumerate(present)
        for last in present[at:]
    )


def _shape(line: str) -> str | None:
    """Return the line with each figure as 9 and each run of words as a. Plain prose has no shape to speak of."""
    shape: str = _WORDS.sub("a", _FIGURE.sub("9", line)).replace(" ", "")
    return shape if "9" in shape or _STRUCTURE.search(shape) else None
