"""One document on its way down the cascade: the cells that are settled, and the fields that are still open."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from tabwright.checks.cross import broken_rules, withhold_broken
from tabwright.checks.passages import joined
from tabwright.checks.rows import check_rows
from tabwright.confidence.signals import doubt
from tabwright.core.extraction import Cell, Extraction, Fault, Row
from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.learned.rules.familiar import Kind, kinds_of_line
from tabwright.learned.rules.layouts import Layout
from tabwright.learned.samples import ROWS, Field, IndexedDocument, fields_of, flat_tables, key_of, name_of, same
from tabwright.learned.trust import HeldOut, Trust, without_fields

WORTH_CUTTING = 0.8
BEYOND_DOUBT = 3
"""A kind of line that lacks this score has changed a value too often for a slip of the model."""


@dataclass(eq=False)
class Reading:
    indexed: IndexedDocument
    root: Row
    open: set[Field]
    makers: dict[str, set[Field]] = field(default_factory=dict)
    """The fields that each learned extractor settled."""
    guesses: list[Row] = field(default_factory=list)
    """All that each of them read, trusted or not."""
    layout: str | None = None
    """The name of the learned layout that it has."""
    unfamiliar: list[Span] | None = None
    """The lines that may change or state an open field. None if any line may."""
    held_back: set[Field] = field(default_factory=set)
    """The fields for which its layout is trusted, but not beside some of its lines. They are for the model."""
    new_kinds: set[Kind] = field(default_factory=set)
    """The kinds of line that hold fields back, and that the model may yet show to be harmless."""

    @classmethod
    def blank(cls, indexed: IndexedDocument, root: Table) -> "Reading":
        return cls(indexed, Row(root, [Span(0, len(indexed.text))]), set(fields_of(root)))

    def take(self, maker: str, read: Row, trust: Trust, target: float) -> None:
        """Of what an extractor read, the open fields for which it is trusted."""
        before = set(self.open)
        for row in read.walk():
            records = trust.get(name_of(row.table), {})
            row.cells = {name: _with_record(cell, records.get(name)) for name, cell in row.cells.items()}
        self.guesses.append(read)
        for column in read.table.columns:
            cell, held = read.cells.get(column.name), trust.get("", {}).get(column.name)
            if ("", column.name) in self.open and _settles(held, cell, target):
                self.root.cells |= {column.name: cell} if cell else {}
                self.open.remove(("", column.name))
        for table in flat_tables(read.table):
            if (table.name, ROWS) in self.open:
                self._take_rows(table, read.rows_of(table), trust.get(table.name, {}), target)
        if before - self.open:
            self.makers[maker] = before - self.open

    def take_from(self, layout: Layout, target: float) -> None:
        """Settle the open fields for which a layout's rules are trusted, and that none of the lines may change."""
        read = layout.read(self.indexed, self.root.table)
        lines = [(kind, span, layout.doubted(kind)) for kind, span in kinds_of_line(self.indexed.text, read)]
        doubted = {field for _, _, lacks in lines for field in lacks} & self.open
        held_back = _trusted_among(doubted, read, layout.trust, target)
        self.take(layout.name, read, without_fields(layout.trust, doubted), target)
        self.layout, self.held_back = layout.name, (self.held_back | held_back) & self.open
        self.new_kinds |= {
            kind for kind, _, lacks in lines if any(0 < lacks.get(field, 0) < BEYOND_DOUBT for field in held_back)
        }
        is_measured = all(column in layout.trust.get(table, {}) for table, column in self.open)
        self.unfamiliar = [span for _, span, lacks in lines if self.open & lacks.keys()] if is_measured else None

    def checked(self) -> "Reading":
        """Values that break a rule across fields leave the whole document to the model."""
        if len(self.root.children) > 1:
            check_rows(self.indexed.source, self.root)
        if any(broken_rules(self.root)):
            return replace(Reading.blank(self.indexed, self.root.table), layout=self.layout)
        return self

    def lines_to_read(self) -> list[Span]:
        """Those that may give an open field, each with the line before it. Empty if that is the whole document."""
        if self.unfamiliar is None or not self.makers:
            return []
        rows = (row for guess in self.guesses for row in guess.walk())
        guessed = [span for row in rows for name, span in row.spans.items() if self._is_open(row.table, name)]
        text, line = self.indexed.text, self.indexed.pieces.line
        lines = [Span(line(span.start).start, line(span.end).end) for span in [*self.unfamiliar, *guessed]]
        wanted = joined(text, [_with_label(text, own) for own in lines])
        return wanted if sum(span.length for span in wanted) < WORTH_CUTTING * len(text) else []

    def companion(self, fields: set[Field]) -> str | None:
        """A settled column to ask for beside a lone one that may have no value.

        Asked for one field alone, a model is quick to find it something.
        """
        asked = {name for table, name in fields if not table}
        if len(fields) > 1 or not asked or any(asked & guess.cells.keys() for guess in self.guesses):
            return None
        copied = (own.name for own in self.root.table.columns if not own.judged and not own.canonical_of)
        return next((name for name in copied if name in self.root.cells and name not in asked), None)

    def _is_open(self, table: Table, column: str) -> bool:
        return (name_of(table), column) in self.open or (
            not table.single and any(n == table.name for n, _ in self.open)
        )

    def completed(self, answer: Extraction) -> Extraction:
        """With a model's answer for the open fields. It changes no cell that is settled."""
        if not answer.root:
            return replace(answer, root=self.root)
        _fill(self.root, answer.root, {column for table, column in self.open if not table})
        for table in self.root.table.children:
            columns = {column for name, column in self.open if name == table.name}
            own, theirs = self.root.rows_of(table), answer.root.rows_of(table)
            if ROWS in columns:
                self.root.children = [row for row in self.root.children if row not in own] + theirs
            for row, other in ((row, other) for row in own for other in theirs if columns and ROWS not in columns):
                if len(own) == len(theirs) == 1 or _key(row) == _key(other):
                    _fill(row, other, columns)
        self.compare([*self.guesses, answer.root])
        withhold_broken(self.root)
        return replace(answer, root=self.root)

    def compared(self, answer: Extraction) -> Extraction:
        """A model's answer for the whole document."""
        if answer.root and self.guesses:
            replace(self, root=answer.root).compare(self.guesses)
        return answer

    def compare(self, readings: list[Row]) -> None:
        """Notes where another extractor read the same field of the same row."""
        others = defaultdict(list)
        for row in (row for reading in readings for row in reading.walk()):
            for cell in row.cells.values() if row.table.single or row.table.key else ():
                others[row.table.name, *_key(row), cell.column].append(cell)
        for row in self.root.walk():
            for name, cell in row.cells.items():
                rivals = (other for other in others[row.table.name, *_key(row), name] if other is not cell)
                verdicts = {f"extractors {'agree' if same(other, cell.value) else 'differ'}": 1.0 for other in rivals}
                row.cells[name] = replace(cell, signals=cell.signals | verdicts) if verdicts else cell

    def _take_rows(self, table: Table, rows: list[Row], trust: dict[str, HeldOut], target: float) -> None:
        found = trust.get(ROWS, HeldOut())
        if not (found.least_sureness(target) is not None if rows else found.trusts_blanks(target)):
            return
        doubts = [
            (row, column.name)
            for row in rows
            for column in table.columns
            if not _settles(trust.get(column.name), row.cells.get(column.name), target)
        ]
        # Only a key can join the model's cells to these rows.
        if any(name in table.key or not table.key for _, name in doubts):
            return
        for row, name in doubts:
            row.cells.pop(name, None)
        self.root.children += rows
        self.open = {own for own in self.open if own[0] != table.name} | {(table.name, name) for _, name in doubts}


def first_with_each_new_kind(readings: list[Reading]) -> list[Reading]:
    """Choose readings that have all the new kinds of line between them. Choose none if no other reading would gain."""
    waiting = [reading for reading in readings if reading.held_back and reading.new_kinds]
    chosen, covered = [], set[Kind]()
    for reading in waiting:
        if not reading.new_kinds <= covered:
            chosen.append(reading)
            covered |= reading.new_kinds
    return chosen if len(chosen) < len(waiting) else []


def _trusted_among(fields: set[Field], read: Row, trust: Trust, target: float) -> set[Field]:
    """Return those of the fields in which what was read, be it a value or none, meets the target."""
    found = {(name_of(row.table), name) for row in read.walk() for name in (*row.cells, ROWS)}

    def is_trusted(table: str, column: str) -> bool:
        held = trust[table][column]
        return held.least_sureness(target) is not None if (table, column) in found else held.trusts_blanks(target)

    return {field for field in fields if is_trusted(*field)}


def _with_label(text: str, line: Span) -> Span:
    """With the line before it, which may be its label."""
    end = line.start
    while end and text[end - 1].isspace():
        end -= 1
    return Span(text.rfind("\n", 0, end) + 1, line.end)


def _with_record(cell: Cell, held: HeldOut | None) -> Cell:
    right, wrong = held.counts if held else (0, 0)
    return replace(cell, signals={"wrong on held-out records": doubt((right + 1) / (right + wrong + 2))})


def _settles(held: HeldOut | None, cell: Cell | None, target: float) -> bool:
    if not held or not cell:
        return bool(held and held.trusts_blanks(target))
    least = held.least_sureness(target)
    return least is not None and cell.sureness >= least


def _fill(row: Row, other: Row, columns: set[str]) -> None:
    """Asked for one field alone, a model is quick to offer the value of another, which is refused."""
    copied = [own for own in row.cells.values() if not row.table.column(own.column).judged]
    taken = {(own.span, key_of(own.value)): own.column for own in copied if own.producer in ("rule", "tagger")}
    for cell in [*other.cells.values(), *other.withheld]:
        if cell.column in columns and cell.column not in row.cells:
            owner = not cell.fault and taken.get((cell.span, key_of(cell.value)))
            row.add(cell.withheld(Fault.WRONG_COLUMN, f"these words are the value of {owner}") if owner else cell)


def _key(row: Row) -> list[str | None]:
    return [key_of(row.cells[name].value) if name in row.cells else None for name in row.table.key]
