"""The schema's own limits on a value, and those of the type that stores it."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import regex

from tabwright.core.extraction import Cell, Fault
from tabwright.core.schema import MONEY_DECIMALS, MONEY_DIGITS, NUMERIC, Column

PATTERN_SECONDS = 1
_BOUNDS: dict[str, Callable[[Any, Any], bool]] = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_LENGTHS: dict[str, Callable[[Any, Any], bool]] = {"minLength": operator.ge, "maxLength": operator.le}


def constrained(column: Column, cell: Cell) -> Cell:
    """Return the cell, withheld if its value breaks a limit of its column."""
    if cell.fault or cell.value is None:
        return cell
    broken = _broken_rule(column, cell.value)
    return cell.withheld(Fault.BREAKS_RULE, broken) if broken else cell


def _broken_rule(column: Column, value: Any) -> str | None:
    if column.kind in NUMERIC and not _storable(column, value):
        return "it has more digits than the column's type holds"
    for name, bound in column.limits:
        if column.kind in NUMERIC and name in _BOUNDS and not _BOUNDS[name](Decimal(str(value)), Decimal(str(bound))):
            return f"it breaks the {name} of {bound}"
        if column.kind == "text" and name in _LENGTHS and not _LENGTHS[name](len(value), bound):
            return f"it breaks the {name} of {bound}"
    if column.pattern and column.kind == "text" and not matches(column.pattern, value):
        return f"it does not match the pattern {column.pattern}"
    return None


def matches(pattern: str, text: str) -> bool:
    """Whether a pattern is found in a text. A search that takes too long counts as no match."""
    try:
        return bool(regex.search(pattern, text, timeout=PATTERN_SECONDS))
    except TimeoutError:
        return False


def _storable(column: Column, value: Any) -> bool:
    if column.kind == "integer":
        return bool(abs(value) < 2**63)
    if column.kind == "number":
        return math.isfinite(value)
    return bool(abs(value) < 10 ** (MONEY_DIGITS - MONEY_DECIMALS) and value == round(value, MONEY_DECIMALS))
