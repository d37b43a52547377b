"""Copy the rows of a long printed table, once the model has shown on a few which of its columns is which field."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tabwright.core.extraction import Candidate, Cell, Proposal, Row
from tabwright.core.fields import flat_tables
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.extractors.samples import same
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.record import Record

FEWEST_ROWS = 30
"""The fewest lines of one form that are worth a sample."""
SAMPLE = 8
AGREEING = 7
"""Of the sample, so many must put a field in the same column."""
EDGE = 2
"""Lines at each end of a table that the model always reads: they are often headings and totals."""
SIGNALS = {"always": 1.0, "by rule": 1.0, "tool table": 1.0}
_TABLE = re.compile(rf"(?:^\|.*(?:\n|\Z)){{{FEWEST_ROWS},}}", re.MULTILINE)
_LINE = re.compile(r".+")
_CELL = re.compile(r"\| *((?:\\\||[^|])*?) *(?=\|)")
_LETTER, _DIGIT = re.compile(r"[^\W\d]"), re.compile(r"\d")

Line = list[Span]
"""The cells of one line."""
Places = dict[Column, int]
"""For each field that the lines give, the number of its cell."""


@dataclass
class _Group:
    """The lines of one table whose cells are empty, figures and words in the same places."""

    heading: Span
    sample: dict[Span, Line]
    rest: dict[Span, Line]


Read = Callable[[Table, Sequence[Span]], Proposal]
"""A function that has the model read some lines for a table's fields."""


def with_tables_copied(record: Record, table: Table, read: Read) -> Proposal | None:
    """Propose the model's reading of a document without most rows of its long tables, and copies of those rows.

    None if the document has no such table. Lines that code cannot copy as the model would are read after all.
    """
    groups = list(_groups(record.indexed.text)) if flat_tables(table) else []
    if not groups:
        return None
    proposal = read(table, _shortened(record.indexed.text, groups))
    if not proposal.candidates:
        return proposal
    sample = Record(record.indexed, replace(record.schema, root=table))
    sample.accept(proposal)
    copies, left = _Copier(record.indexed, flat_tables(table)).copy(groups, sample.root.children)
    proposal.candidates.append(Candidate(table, [], children=copies))
    if left:
        rest = read(replace(table, columns=()), left)
        proposal.candidates += rest.candidates
        proposal.problems += rest.problems
    return proposal


def _shortened(text: str, groups: list[_Group]) -> list[Span]:
    """Return the document with only a sample of each group."""
    left_out = sorted(line for group in groups for line in group.rest)
    starts, ends = [0, *(line.end + 1 for line in left_out)], [*(line.start - 1 for line in left_out), len(text)]
    return [part for part in map(Span, starts, ends) if part.length > 0]


class _Copier:
    def __init__(self, indexed: IndexedDocument, tables: list[Table]) -> None:
        self._indexed, self._tables = indexed, tables
        self._typed: dict[tuple[str, str, str], Cell | None] = {}

    def copy(self, groups: list[_Group], read: list[Row]) -> tuple[list[Candidate], list[Span]]:
        """Return the rows of the lines outside the samples, in their order, and the lines that it cannot copy."""
        copies: list[Candidate] = []
        left: list[Span] = []
        for group in groups:
            self._typed.clear()
            places = self._places(group, read)
            for span, line in group.rest.items():
                rows = [self._row(table, columns, span, line) for table, columns in (places or {}).items()]
                if places is not None and all(rows):
                    copies += filter(None, rows)
                else:
                    left += [group.heading, span]
        return sorted(copies, key=lambda row: row.passages), sorted(set(left))

    def _places(self, group: _Group, read: list[Row]) -> dict[Table, Places] | None:
        """Return the places for each table to which the lines give one row. None if code cannot do the same."""
        lines, found = list(group.sample), dict[str, dict[Span, list[Row]]]()
        for row in read:
            for start in (span.start for part in row.walk() for span in part.spans.values()):
                line = lines[max(bisect_right(lines, start, key=lambda span: span.start) - 1, 0)]
                if line.start <= start < line.end:
                    found.setdefault(row.table.name, defaultdict(list))[line].append(row)
                    break
        places = {}
        for table in (table for table in self._tables if table.name in found):
            pairs = [(rows[0], group.sample[line]) for line, rows in found.pop(table.name).items() if len(rows) == 1]
            votes = {column: Counter(self._voted(row, column, line) for row, line in pairs) for column in table.columns}
            chosen = {column: cast.most_common(1)[0] for column, cast in votes.items() if cast}
            if not chosen or any(count < AGREEING or place == -1 for place, count in chosen.values()):
                return None
            places[table] = {column: place for column, (place, _) in chosen.items() if place is not None}
        # That the sample gave no row says nothing of the others: the schema may ask for only some.
        return places if places and not found else None

    def _voted(self, row: Row, column: Column, line: Line) -> int | None:
        """Return the index of the cell that gives the row's value: None if it has no value, -1 if no cell gives it."""
        if not (cell := row.cells.get(column.name)):
            return -1 if any(refused.column == column.name for refused in row.withheld) else None
        places = (at for at, span in enumerate(line) if cell.span and span.overlaps(cell.span))
        return next((at for at in places if same(self._indexed.cell(column, line[at]), cell.value)), -1)

    def _row(self, table: Table, places: Places, span: Span, line: Line) -> Candidate | None:
        row = Candidate(table, [span])
        for column, at in places.items():
            place = line[at]
            words = place.of(self._indexed.text)
            if (key := (table.name, column.name, words)) not in self._typed:
                self._typed[key] = None if "\\|" in words else self._indexed.cell(column, place)
            if not (cell := self._typed[key]):
                return None
            row.cells.append(replace(cell, span=place, producer="rule", tool="table", signals=SIGNALS, rated=True))
        return row


def _groups(text: str) -> Iterator[_Group]:
    """Yield the lines of each long table, grouped by the forms of their cells and split into a sample and the rest."""
    for table in _TABLE.finditer(text):
        lines = [Span(*line.span()) for line in _LINE.finditer(text, *table.span())]
        forms: dict[tuple[int, ...], dict[Span, Line]] = defaultdict(dict)
        for line in lines[EDGE:-EDGE]:
            cells = list(_CELL.finditer(text, *line))
            forms[tuple(_form(cell[1]) for cell in cells)][line] = [Span(*cell.span(1)) for cell in cells]
        for alike in (lines for lines in forms.values() if len(lines) >= FEWEST_ROWS):
            spans = list(alike)
            chosen = [spans[at * (len(spans) - 1) // (SAMPLE - 1)] for at in range(SAMPLE)]
            yield _Group(lines[0], {span: alike.pop(span) for span in chosen}, alike)


def _form(words: str) -> int:
    """Return 2 for a cell with letters, 1 for one with digits but no letters, and 0 for any other."""
    return 2 if _LETTER.search(words) else 1 if _DIGIT.search(words) else 0
