"""Rules across rows: duplicates, keys, and values that belong to another row."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from tabwright.checks import cues
from tabwright.checks.passages import joined
from tabwright.checks.source import Source
from tabwright.core.extraction import Cell, Fault, Row
from tabwright.core.schema import Table
from tabwright.core.span import Span

PRONOUNS = frozenset({"he", "she", "it", "they", "him", "her", "them", "his", "its", "their"})


def check_rows(source: Source, parent: Row) -> None:
    """Merge and check the rows below `parent`, and put them in the order of the text."""
    children = []
    for table in parent.table.children:
        rows = sorted(parent.rows_of(table), key=_position)
        for row in rows:
            _withhold_if_invented(row)
        rows = _merged(source, table, rows)
        _withhold_borrowed(source, table, rows)
        for row in rows:
            check_rows(source, row)
        children += rows
    parent.children = children


def absorb(source: Source, row: Row, other: Row) -> None:
    """Add `other` to `row`. Of two values for a column, the one that the text labels wins, else the first."""
    for name, cell in other.cells.items():
        kept = row.cells.get(name)
        if kept is None:
            row.add(cell)
        elif _comparable(kept.value) != _comparable(cell.value):
            if _labelled(source, row, cell) > _labelled(source, row, kept):
                kept, cell = cell, kept
            row.add(kept)
            row.add(cell.withheld(Fault.CONFLICT, f"the document also gives {kept.value}"))
    for cell in other.withheld:
        row.add(cell)
    row.children += other.children
    row.blanks |= {name: min(chance, row.blanks.get(name, 1)) for name, chance in other.blanks.items()}
    row.passages = joined(source.text, row.passages + other.passages)


def _labelled(source: Source, row: Row, cell: Cell) -> float:
    return cues.affinity(source, cell.span, row.table.column(cell.column)) if cell.span else 0


def _position(row: Row) -> int:
    return min((span.start for part in row.walk() for span in part.spans.values()), default=0)


def _comparable(value: Any) -> Hashable:
    return value.casefold() if isinstance(value, str) else value


def _withhold_if_invented(row: Row) -> None:
    """A row about someone whom the document never names has no true cells."""
    key = row.table.key
    invented = {cell.column for cell in row.withheld if cell.fault == Fault.UNSUPPORTED and cell.span is None}
    if key and all(name in invented and name not in row.cells for name in key):
        for part in row.walk():
            for name in list(part.cells):
                part.withhold(name, Fault.MISSING_KEY, "the row's key is not in the document")


def _merged(source: Source, table: Table, rows: list[Row]) -> list[Row]:
    kept: list[Row] = []
    by_key: dict[tuple[Hashable, ...], Row] = {}
    by_place: dict[tuple[str, Span], list[Row]] = defaultdict(list)
    for row in rows:
        twin = None
        if len(table.key) == 1 and (cell := row.cells.get(table.key[0])) and _is_pronoun(cell):
            row.withhold(cell.column, Fault.MISSING_KEY, "a pronoun names nobody")
            twin = next((earlier for earlier in reversed(kept) if cell.column in earlier.cells), None)
        elif table.key and all(name in row.cells for name in table.key):
            twin = by_key.setdefault(tuple(_comparable(row.cells[name].value) for name in table.key), row)
        elif table.plain_list and (cell := row.cells.get(table.columns[0].name)) and isinstance(cell.value, str):
            # One reply may repeat a value on purpose, but a later passage only names it again.
            first = by_key.setdefault((_comparable(cell.value.rstrip(".")),), row)
            if first.passages != row.passages:
                continue
        if twin is None or twin is row:
            seen = (earlier for place in row.spans.items() for earlier in by_place[place][-3:])
            twin = next((earlier for earlier in seen if _same_mention(earlier, row)), None)
        if twin is None:
            kept.append(row)
        else:
            absorb(source, twin, row)
            if table.key and all(name in twin.cells for name in table.key):
                by_key[tuple(_comparable(twin.cells[name].value) for name in table.key)] = twin
        for place in row.spans.items():
            by_place[place].append(twin or row)
    return kept


def _is_pronoun(cell: Cell) -> bool:
    return isinstance(cell.value, str) and cell.value.lower() in PRONOUNS and not cell.value.isupper()


def _same_mention(first: Row, second: Row) -> bool:
    """One stretch of text read twice. Equal values at two places are two rows."""
    mine, theirs = first.spans, second.spans
    return all(mine[name].overlaps(theirs[name]) for name in mine.keys() & theirs.keys())


def _withhold_borrowed(source: Source, table: Table, rows: list[Row]) -> None:
    """When two rows cite one place, it belongs to those that its sentence names."""
    if len(table.key) != 1:
        return
    citing: dict[tuple[str, Span], list[Row]] = defaultdict(list)
    for row in rows:
        if table.key[0] in row.cells:
            for place in row.spans.items():
                citing[place].append(row)
    for (name, span), rivals in citing.items():
        if len(rivals) < 2 or name in table.key:
            continue
        sentence = source.sentence(span)
        named = [row for row in rivals if source.find(row.spans[table.key[0]].of(source.text), [sentence])]
        for row in rivals:
            if named and row not in named:
                row.withhold(name, Fault.WRONG_ROW, f"the sentence is about {named[0].cells[table.key[0]].value}")
