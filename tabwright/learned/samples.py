"""What is learned from: a document with its record, and the places that bear each value out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

from rapidfuzz import fuzz

from tabwright.checks import cues
from tabwright.checks.constraints import constrained
from tabwright.checks.dates import read_date
from tabwright.checks.source import Source
from tabwright.checks.values import candidates
from tabwright.core.conventions import Conventions
from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Claim, Row
from tabwright.core.records import comparable, letters_and_digits, plain, value_at, written
from tabwright.core.schema import NUMERIC, Column, Table
from tabwright.core.span import Span
from tabwright.learned.pieces import Pieces

Field = tuple[str, str]
"""The names of a table and a column. The document's own fields have no table name."""
ROWS = ""
"""In place of a column's name: a table's rows as such."""
NEARLY = 88


class IndexedDocument:
    """A document, indexed as far as the extractors ask."""

    def __init__(self, document: Document, conventions: Conventions) -> None:
        self.document, self.text, self._conventions = document, document.text, conventions

    def __reduce__(self) -> tuple[Any, ...]:
        """For another process, which makes the indexes again faster than it could read them."""
        return IndexedDocument, (self.document, self._conventions)

    @cached_property
    def source(self) -> Source:
        return Source(self.text, self._conventions)

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(self.text, Span(0, len(self.text)), self.document.layout)

    @property
    def scanned(self) -> bool:
        return bool(self.document.layout and any(page.scanned for page in self.document.layout.pages))

    @cached_property
    def squeezed(self) -> tuple[str, list[int]]:
        """Its letters and digits alone, as OCR drops and adds spaces; and where each stands in the text."""
        at = [index for index, char in enumerate(self.text) if char.isalnum()]
        return "".join(self.text[index].lower()[0] for index in at), at

    def nearly(self, value: str) -> tuple[Span, str] | None:
        """The place that spells the value but for a few characters, and what it spells."""
        (letters, at), wanted = self.squeezed, letters_and_digits(value)
        match = fuzz.partial_ratio_alignment(wanted, letters, score_cutoff=NEARLY) if len(wanted) > 7 else None
        if not match or len(letters) < len(wanted):
            return None
        return Span(at[match.dest_start], at[match.dest_end - 1] + 1), letters[match.dest_start : match.dest_end]

    def cell(self, column: Column, span: Span) -> Cell | None:
        """The typed value of the words at one place, if it passes the checks that a model's quote must."""
        if column.kind == "text" and not column.judged:
            cells = [Cell(column.name, " ".join(span.of(self.text).split()), span)]
        else:
            cells = candidates(self.source, column, Claim(span.of(self.text)), [span])
        cell = constrained(column, cells[0]) if cells and not column.summary else None
        return cell if cell and not cell.fault and cell.value not in (None, "") else None

    def places(self, column: Column, value: Any) -> list[Span]:
        source, everywhere = self.source, [Span(0, len(self.text))]
        if column.summary:
            return []
        if column.judged:
            if cues.yes_no(column):
                said = (word.span for word in source.words if cues.as_yes_no(word.key) is not None)
                return [span for span in said if same(self.cell(column, span), value)]
            return [span for option, span in cues.option_mentions(source, everywhere, column) if option == value]
        try:
            if column.kind in NUMERIC:
                size = abs(Decimal(str(value)))
                return [number.span for number in source.numbers if size in number.sizes]
            if column.kind != "text":
                day = datetime.fromisoformat(str(value)).date()
                return [span for span in source.dates if day in {m.date() for m in read_date(span.of(self.text), None)}]
        except (InvalidOperation, ValueError):
            return []
        found = source.find(str(value), everywhere)
        near = self.nearly(str(value)) if not found and self.scanned else None
        return [near[0]] if near else found


@dataclass(frozen=True, eq=False)
class Sample:
    indexed: IndexedDocument
    record: Any
    row: Row | None = None
    """The record with its evidence, if a model made it."""
    asked: set[Field] | None = None
    """The fields that the model read, if rules had settled the others. Only these say how right a rule is."""


def key_of(value: Any) -> str | None:
    """Return a key that is equal for two values that a score would take as equal, or None for no value."""
    return None if value is None or value == "" else comparable(written(plain(value)))


def same(cell: Cell | None, value: Any) -> bool:
    return key_of(cell.value if cell else None) == key_of(value)


def values_of(table: Table, row: Any) -> dict[str, Any]:
    values = {column.name: value_at(row, column.path) for column in table.columns}
    return {name: value for name, value in values.items() if key_of(value) is not None}


def name_of(table: Table) -> str:
    return "" if table.single else table.name


def fields_of(root: Table) -> Iterator[Field]:
    for table in root.walk():
        yield from ((name_of(table), column.name) for column in table.columns)
        if not table.single:
            yield table.name, ROWS


def flat_tables(root: Table) -> list[Table]:
    """Rows within rows are left to the model."""
    return [table for table in root.children if not table.children]


def narrowed(root: Table, fields: set[Field]) -> Table:
    """The part of the schema that has these fields. A row's other columns go only if a key tells the rows apart."""

    def part(table: Table) -> Table:
        if not table.single and ((table.name, ROWS) in fields or not table.key):
            return table
        kept = (c for c in table.columns if (name_of(table), c.name) in fields or c.name in table.key)
        return replace(table, columns=tuple(kept), rules=())

    named = {table for table, _ in fields}
    return replace(part(root), children=tuple(part(table) for table in root.children if table.name in named))
