"""Convert a number from the unit that is written after it."""

from decimal import Decimal
from functools import cache
from typing import Any

import regex

from tabwright.core.span import Span

_UNIT_AFTER = regex.compile(r"[ \xa0\u202f-]?([\p{L}°][\p{L}²³/]{0,15})(?![\p{L}\d])")


def in_unit(value: Decimal, text: str, span: Span, unit: str) -> tuple[Decimal, Span] | None:
    """The value in `unit`, and its span with the written unit. None unless a unit of the same kind follows."""
    written = _UNIT_AFTER.match(text, span.end)
    if not written:
        return None
    if written.group(1) == unit:
        return value, span
    if written.group(1) == "in" and regex.match(r" \p{L}", text[written.end() : written.end() + 2]):
        return None  # "5 in stock"
    try:
        converted = _units().Quantity(float(value), written.group(1)).to(unit).magnitude
    except Exception:  # Pint has many ways to say that a word is no such unit.
        return None
    return Decimal(f"{converted:.12g}"), Span(span.start, written.end())


@cache
def _units() -> Any:
    import pint

    return pint.UnitRegistry()
