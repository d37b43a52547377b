"""What rules can tell is wrong with a record, or missing from it."""

from collections import Counter
from collections.abc import Iterator

import regex

from tabwright.checks import cues
from tabwright.checks.columns import labelled_column
from tabwright.checks.figures import is_part_of_a_name
from tabwright.checks.judged import option_named
from tabwright.checks.passages import clipped, joined, touching
from tabwright.checks.source import Source
from tabwright.core.extraction import Claim, Fault, Finding, Row
from tabwright.core.schema import NUMERIC, Column, Table
from tabwright.core.span import Span

MAX_PLACES = 3


def doubts(source: Source, root: Row) -> list[Finding]:
    claimed = sorted({span for row in root.walk() for name, span in row.spans.items()
                      if row.cells[name].support == "quoted" or span.length < 40})  # fmt: skip
    claimed = joined(source.text, claimed)
    findings = list(_cell_doubts(source, root, root.passages, claimed))
    for parent in root.walk():
        for table in parent.table.children:
            rows = [row for row in parent.rows_of(table) if not row.empty]
            for row in rows:
                own = joined(source.text, [source.sentence(span) for span in row.spans.values()])
                findings += _cell_doubts(
                    source, row, clipped(own, row.passages) if len(rows) > 1 else row.passages, claimed
                )
    for table in root.table.children:
        if lines := unread_lines(source, root, table):
            cause = f"{len(lines)} lines look like rows of {table.name} but gave none"
            findings.append(Finding(Fault.MISSING_ROWS, root, table.name, cause, "Read these lines.", tuple(lines)))
    return findings


def unread_lines(source: Source, root: Row, table: Table) -> list[Span]:
    """Lines that gave no row, though built like several that did: the sign of a list left unfinished."""
    read = {source.sentence(span) for row in root.rows_of(table) for span in row.spans.values()}
    common = {shape for shape, count in Counter(_shape(line.of(source.text)) for line in read).items() if count >= 3}
    if not common:
        return []
    cited = {unit for row in root.walk() for span in row.spans.values() for unit in touching(source.sentences, span)}
    keyed = {
        row.cells[table.key[0]].value
        for row in root.rows_of(table)
        if len(table.key) == 1 and table.key[0] in row.cells
    }
    lines = [line for line in source.sentences if line not in cited and _shape(line.of(source.text)) in common]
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
    return shape if "9" in shape or regex.search(r"[|\t;:]|^[-*•]", shape) else None


def _cell_doubts(source: Source, row: Row, scope: list[Span], claimed: list[Span]) -> Iterator[Finding]:
    for column in row.table.columns:
        if column.name in row.cells:
            continue
        earlier = next((cell for cell in reversed(row.withheld) if cell.column == column.name), None)
        places = [span for span in _signs(source, row, column, scope) if not touching(claimed, span)][:MAX_PLACES]
        fault, cause = Fault.MISSING_VALUE, "the text mentions this field, but it has no value"
        if earlier and earlier.fault:
            fault, cause = earlier.fault, f"{earlier.value!r} was refused: {earlier.reason}"
        elif column.name in row.table.key:
            fault, cause = Fault.MISSING_KEY, "the row has no key"

        if places and column.choices:
            passage = places[0]
            if not cues.option_mentions(source, [passage], column):
                passage = cues.clause(source, passage, touching(claimed, source.sentence(passage)))
            words = passage.of(source.text)
            yield Finding(fault, row, column.name, cause, f"Read it from {words!r}.", (passage,), Claim(words))
        elif places and not column.summary:
            around = [cues.clause(source, at) if column.kind in NUMERIC else source.sentence(at) for at in places]
            passages = joined(source.text, around)
            yield Finding(fault, row, column.name, cause, "Copy the value that the text gives.", tuple(passages))
        elif column.name in row.table.key or (earlier and _worth_asking(column, earlier.fault, earlier.value)):
            around = [source.sentence(earlier.span)] if earlier and earlier.span and not row.table.key else row.passages
            yield Finding(fault, row, column.name, cause, "Copy the words that state it, if any do.", tuple(around))


def _worth_asking(column: Column, fault: Fault | None, value: object) -> bool:
    """A near miss may be mended. Asking again about a field that nothing hints at only invites invention."""
    if fault == Fault.UNSUPPORTED:
        unquoted_reading = column.summary or option_named(column, str(value)) is not None
        return unquoted_reading or column.kind != "text"
    return fault in (Fault.WRONG_TYPE, Fault.BREAKS_RULE)


def _signs(source: Source, row: Row, column: Column, scope: list[Span]) -> Iterator[Span]:
    """Places that seem to state the column, the plainest first."""
    if column.kind in NUMERIC and not column.judged:
        for number in source.numbers_in(scope):
            if is_part_of_a_name(source, number.span, row.table.columns):
                continue
            found = cues.label(source, number.span, column)
            is_sum = column.kind == "money" and _is_only_sum(source, row, number.span)
            if (is_sum or 0 in found.values()) and not _rival_is_plainer(source, row, column, number.span):
                yield number.span
        return
    for _, span in cues.option_mentions(source, scope, column):
        if not labelled_column(source, row, column, span) and not _rival_has_option(source, row, column, span):
            yield span
    names = cues.name_mentions(source, scope, column)
    if column.choices:
        yield from names
    else:
        yield from (
            span for span in names if len(cues.label(source, span, column)) == len(cues.name_stems(column.name))
        )


def _is_only_sum(source: Source, row: Row, span: Span) -> bool:
    """An amount of money, in a table with one column that could hold it."""
    around = source.text[max(span.start - 2, 0) : span.end + 2]
    return sum(column.kind == "money" for column in row.table.columns) == 1 and bool(regex.search(r"\p{Sc}", around))


def _rival_is_plainer(source: Source, row: Row, column: Column, span: Span) -> bool:
    own = cues.affinity(source, span, column)
    return any(other.kind in NUMERIC and cues.affinity(source, span, other) > own for other in row.table.columns)


def _rival_has_option(source: Source, row: Row, column: Column, span: Span) -> bool:
    own = cues.affinity(source, span, column)
    return any(
        other is not column
        and cues.option_mentions(source, [span], other)
        and cues.affinity(source, span, other) >= own
        for other in row.table.columns
    )
