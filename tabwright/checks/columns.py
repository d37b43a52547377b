"""Rules within one row: values under the wrong header, and one value under two."""

from dataclasses import replace
from itertools import permutations

import regex

from tabwright.checks import cues
from tabwright.checks.ground import ground_claim
from tabwright.checks.source import Source
from tabwright.checks.words import stems
from tabwright.core.extraction import Cell, Claim, Fault, Row
from tabwright.core.schema import NUMERIC, Column
from tabwright.core.span import Span

SHORT_VALUE = 10  # words
_LAST_CONNECTOR = regex.compile(r"(?r),? (?:in|on|at|by|near|with|which|that|and) |, ")


def check_columns(source: Source, row: Row, strict: bool) -> None:
    """`strict` is for small models, which fill a field with whatever words are at hand."""
    for name, span in row.spans.items() if strict else ():
        column = row.table.column(name)
        if _is_copied_text(column) and stems(span.of(source.text)) == stems(column.name):
            row.withhold(name, Fault.WRONG_VALUE, "this is the field's name, not its value")
    _move_misplaced(source, row, strict)
    # Longest first: a value that is cut back may leave no overlap to settle.
    for name, other in permutations(sorted(row.cells, key=lambda name: -row.spans[name].length), 2):
        if name in row.cells and other in row.cells:
            _settle_overlap(source, row, row.cells[name], row.cells[other], strict)
    if strict:
        _move_options(source, row)
        _trim_key(source, row)


def labelled_column(source: Source, row: Row, column: Column, span: Span) -> Column | None:
    """Another column whose whole name the text puts right on the span, more plainly than this one's."""
    # "Riverside Food Hall" is no value of a column Food: only a number or an option is labelled from behind.
    steps = (-1, 0, 1) if column.judged else (-1, 1) if column.kind in NUMERIC else (-1,)
    own = cues.label(source, span, column)
    for other in row.table.columns:
        theirs = cues.label(source, span, other, steps)
        if other is column or not theirs or min(theirs.values()) > 0 or not _alike(column, other):
            continue
        whole = len(theirs) == len(cues.name_stems(other.name))
        less_exact = own.keys() <= theirs.keys() and len(own) < len(cues.name_stems(column.name))
        described = not own and theirs.keys() <= cues.name_stems(column.description)
        if (whole or column.judged) and less_exact and not described and not (column.judged and own):
            return other
    return None


def _alike(column: Column, other: Column) -> bool:
    if column.judged:
        return other.judged or other.kind == "text"
    return not other.judged and (column.kind == other.kind or {column.kind, other.kind} <= set(NUMERIC))


def _move_misplaced(source: Source, row: Row, strict: bool) -> None:
    moves = []
    for name, span in row.spans.items():
        column = row.table.column(name)
        if column.summary or not (strict or (column.kind in NUMERIC and not column.judged)):
            continue
        if column.judged and row.cells[name].value is not None and not _shared_word(source, span, row, column):
            continue
        other = labelled_column(source, row, column, span)
        if other and (column.judged == other.judged or row.cells[name].value is None):
            row.withhold(name, Fault.WRONG_COLUMN, f"the document labels it {other.name}")
            moves.append((other.name, span))
    for name, span in moves:
        cell = None if name in row.cells else ground_claim(source, row, name, Claim(span.of(source.text)), [span])
        if cell and not cell.fault and cell.value is not None:
            row.add(replace(cell, producer="rule"))


def _shared_word(source: Source, span: Span, row: Row, column: Column) -> bool:
    """A lone word before a noun describes that noun: "low" in "low price". A longer phrase stands alone."""
    following = cues.neighbours(source, span, 1, 1)
    rivals = [other for other in row.table.columns if other is not column and other.options]
    return (
        len(source.words_in(span)) == 1
        and bool(following)
        and any(cues.label(source, span, other, steps=(1,)) for other in rivals)
    )


def _settle_overlap(source: Source, row: Row, cell: Cell, rival: Cell, strict: bool) -> None:
    """Withhold or shorten `cell` if `rival` has the better claim to words that both cite."""
    assert cell.span and rival.span
    column, rival_column = row.table.column(cell.column), row.table.column(rival.column)
    repeats_key = strict and rival.column in row.table.key and _is_copied_text(column) and cell.value == rival.value
    if not (cell.span.overlaps(rival.span) or repeats_key) or column.summary or rival_column.summary:
        return
    mine, theirs = _strength(source, row, cell), _strength(source, row, rival)
    if not strict:
        loses = cell.span == rival.span and not column.judged and not rival_column.judged and mine[1] == 0 < theirs[1]
    elif _is_copied_text(column) and cell.span != rival.span and cell.span.contains(rival.span):
        # An address may well hold the city, and a description anything.
        intrudes = (rival_column.judged or rival.column in row.table.key) and len(
            source.words_in(cell.span)
        ) <= SHORT_VALUE
        if intrudes and _cut_before(source, row, cell, rival.span):
            return
        loses = intrudes and theirs > mine
    elif _is_copied_text(rival_column) and cell.span != rival.span and rival.span.contains(cell.span):
        loses = theirs > mine and (
            column.judged or (rival.column in row.table.key and not mine[1] and column.kind != "text")
        )
    else:
        loses = theirs > mine or (theirs == mine and cell.span == rival.span and not repeats_key)
    if loses:
        row.withhold(cell.column, Fault.WRONG_COLUMN, f"these words are the value of {rival.column}")


def _is_copied_text(column: Column) -> bool:
    return column.kind == "text" and not column.judged


def _move_options(source: Source, row: Row) -> None:
    """Words that spell an empty column's option, and are no part of a name, were put in the wrong field."""
    for column, other in permutations(row.table.columns, 2):
        span = row.spans.get(column.name)
        if not span or not _is_copied_text(column) or column.name in row.table.key or other.name in row.cells:
            continue
        present = source.words_in(span)
        for option, place in cues.option_mentions(source, [span], other)[:1] if len(present) <= SHORT_VALUE else ():
            plain = all(word.span.overlaps(place) or word.span.of(source.text).islower() for word in present)
            if plain and len(present) <= 3 and not cues.label(source, span, column):
                row.withhold(column.name, Fault.WRONG_COLUMN, f"these words are the value of {other.name}")
            elif plain or not _cut_before(source, row, row.cells[column.name], place):
                continue
            row.add(Cell(other.name, option, place, method="option", producer="rule"))


def _trim_key(source: Source, row: Row) -> None:
    """`Norvik Labs fixed term` as `Norvik Labs`, when fixed term is an option of another column."""
    cell = row.cells.get(row.table.key[0]) if len(row.table.key) == 1 else None
    if not cell or not cell.span or not _is_copied_text(row.table.column(cell.column)):
        return
    places = [at for other in row.table.columns for _, at in cues.option_mentions(source, [cell.span], other)]
    name = source.text[cell.span.start : min(places).start].rstrip(" ,") if places else ""
    if name and name.split()[-1].istitle() and Span(min(places).start, cell.span.end).of(source.text).islower():
        span = Span(cell.span.start, cell.span.start + len(name))
        row.add(replace(cell, value=" ".join(name.split()), span=span))


def _cut_before(source: Source, row: Row, cell: Cell, intruder: Span) -> bool:
    """`Elm Park in the old town` as `Elm Park`, when the old town is another column's value."""
    assert cell.span
    cut = _LAST_CONNECTOR.search(source.text, cell.span.start, intruder.start)
    if cut:
        span = Span(cell.span.start, cut.start())
        row.add(replace(cell, value=" ".join(span.of(source.text).split()), span=span))
    return bool(cut)


def _strength(source: Source, row: Row, cell: Cell) -> tuple[int, float]:
    assert cell.span
    column = row.table.column(cell.column)
    affinity = cues.affinity(source, cell.span, column)
    if column.name in row.table.key:
        return 4, affinity
    if column.judged:
        return (0 if cell.value is None else 2), affinity
    labelled = 0 in cues.label(source, cell.span, column, steps=(-1,)).values()
    return (3 if labelled and column.kind == "text" else 1), affinity
