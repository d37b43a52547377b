"""What is learned from: a document with its record, and the places that bear each value out."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from rapidfuzz import fuzz

from tabwright.core.extraction import Cell, Row
from tabwright.core.fields import Field
from tabwright.core.records import key_of, letters_and_digits, value_of
from tabwright.core.schema import NUMERIC, Column, Table
from tabwright.core.span import Span
from tabwright.grounding import cues
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.values.dates import read_date

NEARLY = 88
"""The likeness, of 100, from which a scan's words are taken for a label's."""
SHORTEST_NEARLY = 8
"""Letters of a label below which it must be printed exactly."""


@dataclass(frozen=True, eq=False)
class Sample:
    """A document with the record that a person or a model gave for it."""

    indexed: IndexedDocument
    record: Any
    row: Row | None = None
    """The record with its evidence, if a model made it."""
    asked: set[Field] | None = None
    """The fields that the model read, if rules had settled the others. Only these say how right a rule is."""


def places_of_value(indexed: IndexedDocument, column: Column, value: Any) -> list[Span]:
    """Return the places at which a document prints a labelled value."""
    source, everywhere = indexed.source, [Span(0, len(indexed.text))]
    if column.is_composed:
        return []
    if cues.yes_no(column):
        said = (word.span for word in source.words if cues.as_yes_no(word.key) is not None)
        return [span for span in said if same(indexed.cell(column, span), value)]
    if column.choices:
        return [span for option, span in cues.option_mentions(source, everywhere, column) if option == value]
    try:
        if column.kind in NUMERIC:
            size = abs(Decimal(str(value)))
            return [number.span for number in source.numbers if size in number.sizes]
        if column.kind != "text":
            day = datetime.fromisoformat(str(value)).date()
            return [span for span in source.dates if day in {at.date() for at in read_date(span.of(source.text), None)}]
    except (InvalidOperation, ValueError):
        return []
    return source.find(str(value), everywhere) or (_nearly(indexed.text, str(value)) if indexed.scanned else [])


def _nearly(text: str, value: str) -> list[Span]:
    """Return the place that spells the value but for a few characters. OCR drops and adds spaces, so none count."""
    places, wanted = [at for at, char in enumerate(text) if char.isalnum()], letters_and_digits(value)
    if not SHORTEST_NEARLY <= len(wanted) <= len(places):
        return []
    match = fuzz.partial_ratio_alignment(wanted, "".join(text[at].lower()[0] for at in places), score_cutoff=NEARLY)
    return [Span(places[match.dest_start], places[match.dest_end - 1] + 1)] if match else []


def same(cell: Cell | None, value: Any) -> bool:
    return key_of(cell.value if cell else None) == key_of(value)


def values_of(table: Table, row: Any) -> dict[str, Any]:
    values = {column.name: value_of(row, column) for column in table.columns}
    return {name: value for name, value in values.items() if key_of(value) is not None}
