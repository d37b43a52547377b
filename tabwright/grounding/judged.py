"""Check the values that a model reads from a passage rather than copies: options, yes or no, ratings, summaries."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.schema import NUMERIC, Column
from tabwright.grounding import cues
from tabwright.grounding.source import Source
from tabwright.grounding.text_cells import QuotePlace
from tabwright.grounding.values.dates import as_utc
from tabwright.grounding.values.number_cells import plain_number, typed_number
from tabwright.grounding.words import keys, stem

NO_OPTION = "these words do not give one of the column's options"


def choice_cell(source: Source, column: Column, claim: Claim, place: QuotePlace) -> Cell:
    """Return the cell for the option that the model chose. If it only quoted, and no option, it has yet to choose."""
    cell = Cell(column.name, claim.value or claim.quote, place.span, more_spans=place.more_spans)
    option = option_named(column, cell.value)
    if option is None and claim.value is not None:
        return cell.withheld(Fault.WRONG_TYPE, "it is not one of the column's options")
    if option is None:
        return replace(cell, method="judged", meanings=column.choices).withheld(Fault.WRONG_VALUE, NO_OPTION)
    spelled = [mentioned for mentioned, _ in cues.option_mentions(source, [place.span], column)]
    if option in spelled or option == option_named(column, place.span.of(source.text)):
        return replace(cell, value=option, method="option")
    return replace(cell, value=option, support="derived", method="judged")


def option_named(column: Column, name: str) -> Any:
    """Return the one option that has this name, or None."""
    answer = cues.as_yes_no(name)
    if answer is not None and cues.yes_no(column):
        return cues.yes_no(column)[answer]
    exact = [option for option in column.choices if str(option) == name]
    loose = [option for option in column.choices if keys(str(option)) == keys(name)]
    return exact[0] if exact else loose[0] if len(loose) == 1 else None


def composed_cell(source: Source, column: Column, value: str, place: QuotePlace) -> Cell:
    """Return the cell for a value that the model made up from a passage, in the column's type."""
    cell = Cell(column.name, value.strip(), place.span, "derived", "judged", more_spans=place.more_spans)
    wrong_type = cell.withheld(Fault.WRONG_TYPE, f"it is no {column.kind} value")
    if column.kind in NUMERIC:
        return (
            typed_number(column, replace(cell, value=Decimal(cell.value))) if plain_number(cell.value) else wrong_type
        )
    if column.kind in ("date", "datetime"):
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell.value)
            return replace(cell, value=moment.date() if column.kind == "date" else as_utc(moment))
        return wrong_type
    numerals = {key for key in keys(value) if key[:1].isdigit()} if column.mode == "judged" else set()
    invented = numerals and numerals - {stem(word.key) for word in source.words}
    return cell.withheld(Fault.UNSUPPORTED, f"the document has no {min(invented)}") if invented else cell
