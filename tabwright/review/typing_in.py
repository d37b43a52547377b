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


def checked_value(column: Column, typed: str, conventions: Conventions) -> str:
    text = cleaned(typed).strip()
    try:
        cell = constrained(column, Cell(column.name, _value(column, text, conventions)))
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    if cell.fault:
        raise UsageError(f"{text!r} does not fit {column.name!r}: {cell.reason}.")
    return str(as_text(cell.value))


def _value(column: Column, text: str, conventions: Conventions) -> Any:
    if column.options:
        if (option := option_named(column, text)) is None:
            raise ValueError(f"{column.name!r} takes {', '.join(map(str, column.options))}")
        return option
    if column.kind in NUMERIC and not _BARE_NUMBER.fullmatch(text):
        raise ValueError(f"{text!r} is not a number, as {column.name!r} needs")
    # The page writes numbers with a point, and shows at once what was made of the typing.
    value = typed_label(column, text, replace(conventions, decimal_comma=bool(conventions.decimal_comma)))
    if value is None:
        raise ValueError(f"{text!r} is no value of {column.name!r}; Delete clears the cell")
    if column.kind == "integer" and value != int(value):
        raise ValueError(f"{text!r} is not a whole number, as {column.name!r} needs")
    return {"integer": int, "number": float, "money": Decimal}.get(column.kind, lambda same: same)(value)
