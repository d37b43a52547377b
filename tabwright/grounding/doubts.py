"""The cells of a record that deserve a second look."""

from collections.abc import Iterator

from tabwright.core.conventions import SET_LOCALE
from tabwright.core.extraction import Fault, Finding, Row
from tabwright.core.layout import Layout
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.grounding import cues
from tabwright.grounding.cross import broken_rules
from tabwright.grounding.passages import joined
from tabwright.grounding.record import Record
from tabwright.grounding.source import Source

MOST_PLACES = 3
MENDABLE = (Fault.WRONG_TYPE, Fault.BREAKS_RULE, Fault.UNSUPPORTED)
LEGIBLE = 0.8
"""OCR that is less sure than this of a line has often misread a character of it."""


def doubts(record: Record, sure: float, is_wary: bool) -> list[Finding]:
    """Return at most one doubt for each cell that was the model's to fill and has not been looked at again.

    These are the values that code refused. With `is_wary`, they are also the values and nulls to which the model gave
    less probability than `sure`, and the empty fields that the text names.
    """
    source, found = record.source, []
    broken = {(rule.row, rule.target): rule for rule in reversed(list(broken_rules(record.root, record.schema.model)))}
    for row, column in record.cells_for_model():
        if (row, column.name) not in record.reviewed:
            doubt = broken.get((row, column.name)) or _refusal(source, row, column, sure)
            found.append(doubt or (_suspicion(source, row, column, sure) if is_wary else None))
    return sorted(filter(None, found), key=lambda doubt: doubt.fault != Fault.BREAKS_RULE)


def _refusal(source: Source, row: Row, column: Column, sure: float) -> Finding | None:
    """Return a finding for a value that code refused, if asking again may mend it."""
    refused = next((cell for cell in reversed(row.withheld) if cell.column == column.name), None)
    if column.name in row.cells or not refused or refused.fault not in MENDABLE:
        return None
    if (refused.reason or "").endswith(SET_LOCALE) or (refused.stated < sure and refused.span):
        return None  # Asking again cannot mend the first, and invites invention for the second.
    cause = f"{refused.value!r} was refused: {refused.reason}"
    lines = [source.sentence(refused.span)] if refused.span and row.table.single else _lines_of(source, row)
    return Finding(refused.fault, row, column.name, cause, "Copy the words that state it, if any do.", tuple(lines))


def _suspicion(source: Source, row: Row, column: Column, sure: float) -> Finding | None:
    """Return a finding for a cell that the model was unsure of, a missing key, or an empty field that is named."""
    name = column.name
    if cell := row.cells.get(name):
        if cell.stated >= sure or not cell.span:
            return None
        return Finding(Fault.WRONG_VALUE, row, name, "the model was unsure of it", "", (source.sentence(cell.span),))
    if any(refused.column == name for refused in row.withheld):
        return None
    lines, revision = _lines_of(source, row), "Copy the value that the text gives."
    if name in row.table.key:
        return Finding(Fault.MISSING_KEY, row, name, "the row has no key", "Copy the words that name it.", tuple(lines))
    if row.blanks.get(name, 1) < sure:
        return Finding(Fault.MISSING_VALUE, row, name, "the model was unsure that it has none", revision, tuple(lines))
    if labels := [source.sentence(span) for span in _labels(source, row, column, lines)][:MOST_PLACES]:
        cause = "the text mentions this field, but it has no value"
        return Finding(Fault.MISSING_VALUE, row, name, cause, revision, tuple(joined(source.text, labels)))
    return None


def _lines_of(source: Source, row: Row) -> list[Span]:
    return row.passages if row.table.single else joined(source.text, list(map(source.sentence, row.spans.values())))


def _labels(source: Source, row: Row, column: Column, passages: list[Span]) -> Iterator[Span]:
    """Yield the places that spell the field's name or a synonym, outside the values of other fields."""
    for name in (column.name, *column.synonyms):
        for span in cues.phrase_mentions(source, passages, name):
            if not any(span.overlaps(taken) for taken in row.spans.values()):
                yield span


def illegible(root: Row, layout: Layout) -> Iterator[Finding]:
    """Yield the cells, stored or refused, whose words OCR may have misread."""

    def least_confidence(span: Span | None) -> float | None:
        lines = layout.lines_in(span) if span else []
        return min((line.confidence for line in lines if line.confidence is not None), default=None)

    for row in root.walk():
        refused = {cell.column: cell for cell in row.withheld if cell.fault in (Fault.WRONG_TYPE, Fault.BREAKS_RULE)}
        for name, cell in (refused | row.cells).items():
            confidence = least_confidence(cell.span)
            if cell.span and confidence is not None and (cell.fault or confidence < LEGIBLE):
                yield Finding(Fault.CONFLICT, row, name, f"OCR is unsure of {cell.value!r}", "", (cell.span,))
