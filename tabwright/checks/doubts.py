"""The cells of a record that deserve a second look, and the lines that should have given a row."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, groupby
from typing import Any

import regex

from tabwright.checks import cues
from tabwright.checks.cross import broken_rules
from tabwright.checks.passages import joined, touching
from tabwright.checks.source import Source
from tabwright.core.conventions import SET_LOCALE
from tabwright.core.extraction import Fault, Finding, Row
from tabwright.core.layout import Layout
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span

MOST_PLACES = 3
SHORTEST_LIST = 5  # Fewer lines than this, apart from those that gave rows, are headings and totals.
LEGIBLE = 0.8  # OCR that is less sure than this of a line has often misread a character of it.


def doubts(source: Source, root: Row, sure: float, model: Any = None) -> list[Finding]:
    """At most one for each cell. The model's own probabilities count as doubt below `sure`."""
    found = list(broken_rules(root, model))
    for row in root.walk():
        if row is root or not row.empty:
            found += _shared_words(source, row)
            found += (doubt for column in row.table.columns if (doubt := _doubt(source, row, column, sure)))
    return list({(doubt.row, doubt.target): doubt for doubt in reversed(found)}.values())[::-1]


def _shared_words(source: Source, row: Row) -> Iterator[Finding]:
    copied = {name: span for name, span in row.spans.items() if not row.table.column(name).judged}
    for pair in combinations(copied, 2):
        if copied[pair[0]].overlaps(copied[pair[1]]):
            for name, other in (pair, pair[::-1]):
                cause = f"the same words are given for {other}"
                passages = (source.sentence(copied[name]),)
                yield Finding(Fault.WRONG_COLUMN, row, name, cause, "Words serve one field.", passages)


def _doubt(source: Source, row: Row, column: Column, sure: float) -> Finding | None:
    name = column.name
    own = row.passages if row.table.single else joined(source.text, list(map(source.sentence, row.spans.values())))
    if cell := row.cells.get(name):
        if cell.stated >= sure or not cell.span:
            return None
        return Finding(Fault.WRONG_VALUE, row, name, "the model was unsure of it", "", (source.sentence(cell.span),))
    refused = next((cell for cell in reversed(row.withheld) if cell.column == name), None)
    if refused and refused.fault in (Fault.WRONG_TYPE, Fault.BREAKS_RULE, Fault.UNSUPPORTED):
        if (refused.reason or "").endswith(SET_LOCALE) or (refused.stated < sure and refused.span):
            return None  # Asking again cannot mend the first, and invites invention for the second.
        cause = f"{refused.value!r} was refused: {refused.reason}"
        own = [source.sentence(refused.span)] if refused.span and row.table.single else own
        return Finding(refused.fault, row, name, cause, "Copy the words that state it, if any do.", tuple(own))
    if name in row.table.key:
        return Finding(Fault.MISSING_KEY, row, name, "the row has no key", "Copy the words that name it.", tuple(own))
    if refused:
        return None
    revision = "Copy the value that the text gives."
    if row.blanks.get(name, 1) < sure:
        return Finding(Fault.MISSING_VALUE, row, name, "the model was unsure that it has none", revision, tuple(own))
    if labels := [source.sentence(span) for span in _labels(source, row, column, own)][:MOST_PLACES]:
        cause = "the text mentions this field, but it has no value"
        return Finding(Fault.MISSING_VALUE, row, name, cause, revision, tuple(joined(source.text, labels)))
    return None


def _labels(source: Source, row: Row, column: Column, passages: list[Span]) -> Iterator[Span]:
    """The places that spell the field's name or a synonym, outside the values of other fields."""
    for name in (column.name, *column.synonyms):
        for span in cues.phrase_mentions(source, passages, name):
            if not any(span.overlaps(taken) for taken in row.spans.values()):
                yield span


def illegible(root: Row, layout: Layout) -> Iterator[Finding]:
    """The cells, stored or refused, whose words OCR may have misread."""

    def least_confidence(span: Span | None) -> float | None:
        lines = layout.lines_in(span) if span else []
        return min((line.confidence for line in lines if line.confidence is not None), default=None)

    for row in root.walk():
        refused = {cell.column: cell for cell in row.withheld if cell.fault in (Fault.WRONG_TYPE, Fault.BREAKS_RULE)}
        for name, cell in (refused | row.cells).items():
            confidence = least_confidence(cell.span)
            if cell.span and confidence is not None and (cell.fault or confidence < LEGIBLE):
                yield Finding(Fault.CONFLICT, row, name, f"OCR is unsure of {cell.value!r}", "", (cell.span,))


def unread_lines(source: Source, root: Row, table: Table) -> list[Span]:
    """Lines that gave no row, though built like several that did: the sign of a list left unfinished."""
    read = {source.sentence(span) for row in root.rows_of(table) for span in row.spans.values()}
    common = {
        shape for shape, count in Counter(_shape(line.of(source.text)) for line in read).items() if shape and count >= 3
    }
    if not common:
        return []
    cited = {unit for row in root.walk() for span in row.spans.values() for unit in touching(source.sentences, span)}
    key = (table.columns[0].name,) if table.plain_list else table.key
    keyed = {row.cells[key[0]].value for row in root.rows_of(table) if len(key) == 1 and key[0] in row.cells}
    runs = [
        list(run) for alike, run in groupby(source.sentences, lambda s: _shape(s.of(source.text)) in common) if alike
    ]
    lines = [line for run in runs if len(run) >= SHORTEST_LIST or read & set(run) for line in run if line not in cited]
    # A field of the document's own that is laid out like a row, and follows the last one, is a total: it ends the list.
    own = (line for line in map(source.sentence, root.spans.values()) if _shape(line.of(source.text)) in common)
    if end := min((line for line in own if line > max(read)), default=None):
        lines = [line for line in lines if line < end]
    # A key that is listed twice was merged into one row, so its second line is not unread.
    return [line for line in lines if not _repeats(source, line, keyed)]


def _repeats(source: Source, line: Span, known: set[object]) -> bool:
    present = source.words_in(line)[:8]
    return any(
        source.text[first.span.start : last.span.end] in known
        for at, first in enumerate(present)
        for last in present[at:]
    )


def _shape(line: str) -> str | None:
    shape: str = regex.sub(r"\p{L}[\p{L}\p{M} '’-]*", "a", regex.sub(r"[-(]?\d[\d.,]*\d\)?|\d", "9", line))
    shape = shape.replace(" ", "")
    # Plain prose has no shape to speak of.
    return shape if "9" in shape or regex.search(r"[|\t;:].|^[-*•]", shape) else None
