"""Turn one claim into typed cells: one for each place in the document that bears it out.

The model decides what a value is. What code verifies depends on how the value follows from the document's words:

- copied: the words are there, and a number or date is one that they can mean;
- converted: the quote is there, and a number or date is one that it can mean;
- computed: the quotes of its inputs are there;
- judged, or a choice: the passage is there, and the value is one that the column allows.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.records import plain, written
from tabwright.core.schema import NUMERIC, Column
from tabwright.core.span import Span
from tabwright.grounding.judged import choice_cell, composed_cell, option_named
from tabwright.grounding.passages import touching
from tabwright.grounding.source import Source
from tabwright.grounding.text_cells import QuotePlace, places_of, text_cells
from tabwright.grounding.values.date_cells import date_cells
from tabwright.grounding.values.number_cells import is_one_number, number_cells

NOT_FOUND = "the document does not say this"
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def candidates(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """Return a cell for each place that bears the claim out, or one withheld cell if none does."""
    cells = _cells(source, column, claim, passages)
    if not cells:
        return [Cell(column.name, claim.value or claim.quote).withheld(Fault.UNSUPPORTED, NOT_FOUND)]
    context = sorted(source.find(claim.quote, passages)) if len(cells) > 1 else []
    return [cell for cell in cells if cell.span and touching(context, cell.span)] or cells


def _cells(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    if column.choices:
        return [choice_cell(source, column, claim, place) for place in _passages_for(source, column, claim, passages)]
    if column.mode == "judged":
        places = _passages_for(source, column, claim, passages)
        return [composed_cell(source, column, claim.value or claim.quote, place) for place in places]
    if column.mode == "computed" and claim.value is not None:
        return _computed(source, column, claim, passages)
    if column.kind in NUMERIC:
        return number_cells(source, column, claim, passages)
    if column.kind in ("date", "datetime"):
        return date_cells(source, column, claim, passages)
    if column.other_kinds and (cells := _of_another_kind(source, column, claim, passages)) is not None:
        return cells
    if column.mode == "converted":
        return _converted_text(source, column, claim, passages)
    return text_cells(source, column, claim.value or claim.quote, passages)


def _passages_for(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[QuotePlace]:
    """Return the places of the claim's quote. A judged value whose quote is not found rests on all that was read."""
    everything = [QuotePlace(Span(passages[0].start, passages[-1].end))] if column.mode == "judged" and passages else []
    return places_of(source, claim.quote, passages) or everything


def _computed(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """Return the cells of a computed value, each of which cites all its inputs.

    A value that its quote prints after all is checked as a copied one is.
    """
    assert claim.value is not None
    inputs = [places_of(source, quote, passages) for quote in (claim.quote, *claim.more_quotes)]
    if not all(inputs):
        return []
    cells = []
    for place in inputs[0]:
        nearest = (min(others, key=lambda other: other.span.gap(place.span)).span for others in inputs[1:])
        cell = composed_cell(source, column, claim.value, place)
        cells.append(replace(cell, method="computed", more_spans=(*place.more_spans, *nearest)))
    printed = [] if claim.more_quotes else _cells(source, replace(column, mode="copied"), claim, [inputs[0][0].span])
    return [cell for cell in printed if not cell.fault and cell.value == cells[0].value] or cells


def _converted_text(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """Return the cells of a converted value in a text column.

    A date is checked against its quote. Of a code, a label or a name, code can check only the quote.
    """
    value = claim.value or claim.quote
    if _ISO_DAY.fullmatch(value):
        return _as_text(date_cells(source, replace(column, kind="date"), claim, passages))
    if claim.value is None or claim.value == claim.quote:
        return text_cells(source, column, value, passages)
    places = places_of(source, claim.quote, passages)
    within = text_cells(source, column, value, [place.span for place in places])
    return [cell for cell in within if cell.value == value] or [
        Cell(column.name, value, span, "derived", "converted", more_spans=more_spans) for span, _, more_spans in places
    ]


def _of_another_kind(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell] | None:
    """Return the cells of a number or a yes or no in a column that also holds words. None if it is words."""
    value = claim.value or claim.quote
    if set(column.other_kinds) & set(NUMERIC) and is_one_number(value):
        as_number = replace(column, kind="number" if "number" in column.other_kinds else "integer")
        cells = number_cells(source, as_number, claim, passages)
        if not any(cell.fault for cell in cells):
            return _as_text(cells)
    as_boolean = replace(column, kind="boolean")
    if "boolean" in column.other_kinds and claim.value and option_named(as_boolean, value) is not None:
        return _as_text(_cells(source, as_boolean, claim, passages))
    return None


def _as_text(cells: list[Cell]) -> list[Cell]:
    """Write typed values as a text column holds them."""
    return [
        replace(
            cell,
            value=cell.value if cell.fault else written(plain(cell.value)),
            meanings=tuple(map(plain, cell.meanings)),
        )
        for cell in cells
    ]
