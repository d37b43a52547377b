"""Check what a person types or selects against the column's type, options and limits."""

import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from tabwright.core.conventions import Conventions
from tabwright.core.decoding import cleaned
from tabwright.core.document import Document
from tabwright.core.errors import UsageError
from tabwright.core.extraction import Cell, Claim
from tabwright.core.records import as_text
from tabwright.core.schema import NUMERIC, Column
from tabwright.core.span import Span
from tabwright.datasets.labels import typed_label
from tabwright.extractors.samples import places_of_value
from tabwright.grounding.cells import candidates
from tabwright.grounding.constraints import constrained
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.judged import option_named
from tabwright.grounding.source import Source
from tabwright.grounding.values.numbers import find_numbers

_BARE_NUMBER = re.compile(r"[-+−]?[$€£¥]?\s?\d[\d\s.,'’]*[$€£¥]?")
_SHOWN_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def checked_value(
    column: Column,
    given: str,
    conventions: Conventions,
    typed: bool = True,
    document: str = "",
    shown: str | None = None,
) -> str:
    """Return the value as it is stored, or raise a `UsageError` that says why it cannot be.

    If not `typed`, it is a withheld one that the person accepts as it stands. A number with two readings is read as it
    would be in the text of its `document`. `shown` is the value that it was typed over.
    """
    text = cleaned(given).strip()
    if column.options:
        value = _option(column, text)
    elif column.kind in NUMERIC:
        value = _number(column, text, conventions, document if typed else None, shown)
    else:
        value = _label(column, text, conventions)
    return _fitting(column, value, text)


def selected_value(column: Column, words: str, span: Span, document: str, conventions: Conventions) -> str:
    """Return the value of words that were selected at `span`. They may have others around their one number."""
    try:
        return checked_value(column, words, conventions, document=document)
    except UsageError:
        if column.kind not in NUMERIC or len(find_numbers(words)) != 1:
            raise
        if len(numbers := set(_numbers_at(column, span, document, conventions))) != 1:
            raise
    return _fitting(column, _of_kind(column, numbers.pop(), words), words)


def readings_of(column: Column, withheld: str, conventions: Conventions) -> list[str]:
    """Return the values as which a withheld one can be stored: itself, each reading of an ambiguous one, or none."""
    with suppress(UsageError):
        return [checked_value(column, withheld, conventions, typed=False)]
    readings = set()
    for is_european in () if column.options else (False, True):
        with suppress(UsageError):
            settled = Conventions(decimal_comma=is_european, day_first=is_european)
            value = _label(column, withheld.strip(), settled)
            readings.add(_fitting(column, _of_kind(column, value, withheld), withheld))
    return sorted(readings)


def check_cited(column: Column, value: str | None, span: Span, document: str, conventions: Conventions) -> None:
    """Refuse the words at `span` of a document's text as evidence for an accepted value, unless they say that value."""
    words = span.of(document)
    if value is None:
        agrees = False
    elif not column.is_copied:  # Any words can be the ground for a judgement, unless they name another option.
        agrees = as_text(option_named(column, words)) in (None, value)
    elif column.kind in NUMERIC and (numbers := _numbers_at(column, span, document, conventions)):
        agrees = Decimal(value) in numbers
    else:
        agrees = bool(places_of_value(IndexedDocument(Document("", "", words), conventions), column, value))
    if not agrees:
        said = "that the cell is empty" if value is None else repr(value)
        raise UsageError(f"The selected words do not say {said}. To store them, select them and choose Use as value.")


def _option(column: Column, text: str) -> Any:
    if (option := option_named(column, text)) is None:
        raise UsageError(f"{column.name!r} takes {', '.join(map(str, column.options))}.")
    return option


def _label(column: Column, text: str, conventions: Conventions) -> Any:
    try:
        value = typed_label(column, text, conventions)
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    if value is None:
        raise UsageError(f"{text!r} is no value of {column.name!r}; Delete clears the cell.")
    return value


def _fitting(column: Column, value: Any, text: str) -> str:
    """Return the value of a text as it is stored, unless it breaks a limit of its column."""
    cell = constrained(column, Cell(column.name, value))
    if cell.fault:
        raise UsageError(f"{text!r} does not fit {column.name!r}: {cell.reason}.")
    return str(as_text(cell.value))


def _number(column: Column, text: str, conventions: Conventions, document: str | None, shown: str | None) -> Any:
    """Read a number. With no `document`, nothing chooses between two readings."""
    if not _BARE_NUMBER.fullmatch(text):
        raise UsageError(f"{text!r} is not a number, as {column.name!r} needs.")
    by_point, by_comma = (_label(column, text, replace(conventions, decimal_comma=comma)) for comma in (False, True))
    value = by_point if by_point == by_comma else None
    if value is None and document is not None:
        # It is read as a last line of the document, in a column that converts no unit or scale.
        whole, bare = f"{document}\n\n{text}", Column("", "", (), column.kind)
        read = _numbers_at(bare, Span(len(whole) - len(text), len(whole)), whole, conventions)
        value = next((reading for reading in (by_point, by_comma) if Decimal(str(reading)) in read), None)
        # The page writes a decimal point in any document, so a person who edits its 1.659 may mean that point too.
        if value == by_comma and "." in text and _SHOWN_LIKE_THOUSANDS.fullmatch(shown or ""):
            value = None
    if value is None:
        raise UsageError(
            f"{text!r} can be read in two ways; type it with no separator of thousands, or with a fourth decimal."
        )
    return _of_kind(column, value, text)


def _of_kind(column: Column, value: Any, text: str) -> Any:
    """Give a number the type of its column."""
    if column.kind == "integer" and value != int(value):
        raise UsageError(f"{text!r} is not a whole number, as {column.name!r} needs.")
    return {"integer": int, "number": float, "money": Decimal}[column.kind](value) if column.kind in NUMERIC else value


def _numbers_at(column: Column, span: Span, text: str, conventions: Conventions) -> list[Decimal]:
    """Return what an extraction would store if a model quoted the words at `span`."""
    cells = candidates(Source(text, conventions), column, Claim(span.of(text)), [span])
    return [Decimal(str(cell.value)) for cell in cells if not cell.fault]
