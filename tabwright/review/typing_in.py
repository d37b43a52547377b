"""Check what a person types against the column's type, options and limits."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any

from tabwright.checks.constraints import constrained
from tabwright.checks.judged import option_named
from tabwright.core.conventions import Conventions
from tabwright.core.decoding import cleaned
from tabwright.core.errors import UsageError
from tabwright.core.extraction import Cell
from tabwright.core.records import as_text
from tabwright.core.schema import NUMERIC, Column
from tabwright.datasets.labels import typed_label

_BARE_NUMBER = re.compile(r"[-+−]?[$€£¥]?\s?\d[\d\s.,'’]*[$€£¥]?")


def checked_value(column: Column, given: str, conventions: Conventions, typed: bool = True) -> str:
    """The value as it is stored. If not `typed`, it is a withheld one that the person accepts as it stands."""
    text = cleaned(given).strip()
    try:
        cell = constrained(column, Cell(column.name, _value(column, text, conventions, typed)))
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    if cell.fault:
        raise UsageError(f"{text!r} does not fit {column.name!r}: {cell.reason}.")
    return str(as_text(cell.value))


def _value(column: Column, text: str, conventions: Conventions, typed: bool) -> Any:
    if column.options:
        if (option := option_named(column, text)) is None:
            raise ValueError(f"{column.name!r} takes {', '.join(map(str, column.options))}")
        return option
    if column.kind in NUMERIC and not _BARE_NUMBER.fullmatch(text):
        raise ValueError(f"{text!r} is not a number, as {column.name!r} needs")
    by_point, by_comma = (typed_label(column, text, replace(conventions, decimal_comma=own)) for own in (False, True))
    # The page writes a decimal point, whatever the locale, so a point alone cannot be taken to group digits.
    if by_point != by_comma and (not typed or (conventions.decimal_comma and "." in text)):
        raise ValueError(
            f"{text!r} can be read in two ways; type it with no separator of thousands, or with a fourth decimal"
        )
    value = by_comma if conventions.decimal_comma else by_point
    if value is None:
        raise ValueError(f"{text!r} is no value of {column.name!r}; Delete clears the cell")
    if column.kind == "integer" and value != int(value):
        raise ValueError(f"{text!r} is not a whole number, as {column.name!r} needs")
    return {"integer": int, "number": float, "money": Decimal}.get(column.kind, lambda same: same)(value)
