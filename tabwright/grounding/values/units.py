"""Convert a number from the unit that is written after it. Units are known from Pint, and their names from CLDR."""

from collections import defaultdict
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple

import regex

from tabwright.core.span import Span
from tabwright.grounding.values.locales import known_locales

_UNIT_AFTER = regex.compile(r"[ \xa0\u202f-]?([\p{L}°][\p{L}²³/]{0,15})(?![\p{L}\d])")
_RUNS_ON = regex.compile(r" \p{L}")
_UNIT_NAME = regex.compile(r"[\p{L}°][\p{L}²³/]*")


class WrittenUnit(NamedTuple):
    """The word that follows a number, which may be its unit."""

    name: str
    span: Span


def unit_after(text: str, number: Span) -> WrittenUnit | None:
    """Return the word that follows the number."""
    found = _UNIT_AFTER.match(text, number.end)
    if not found or (found[1] == "in" and _RUNS_ON.match(text, found.end())):  # No inches in "5 in stock".
        return None
    return WrittenUnit(found[1], Span(*found.span(1)))


def is_unit(text: str, written: WrittenUnit) -> bool:
    """Whether a known language has a unit of this name. One letter before a word, as in `5 a piece`, is a word."""
    is_article = len(written.name) == 1 and _RUNS_ON.match(text, written.span.end)
    return not is_article and written.name.casefold() in _names()


def converted(value: Decimal, written: str, wanted: str) -> Decimal | None:
    """Return the value in the wanted unit. None unless both are understood, and measure the same kind of thing."""
    if written == wanted:
        return value
    for read in (_as_symbol, _as_name):
        source, target = read(written), _as_symbol(wanted) or _as_name(wanted)
        if source is not None and target is not None and source.dimensionality == target.dimensionality:
            return Decimal(f"{_registry().Quantity(float(value), source).to(target).magnitude:.12g}")
    return None


def units_named(words: str) -> list[str]:
    """Return those of the words that name a unit."""
    return [name for name in _UNIT_NAME.findall(words) if name.casefold() in _names()]


def _as_name(name: str) -> Any:
    """Return the one unit that a word names, in any letter case or language."""
    units = _names().get(name.casefold(), ())
    return _as_symbol(min(units)) if len(units) == 1 else None


@lru_cache(maxsize=4096)
def _as_symbol(name: str) -> Any:
    try:
        return _registry().parse_units(name)
    except Exception:  # Pint has many ways to say that a word is no unit.
        return None


@cache
def _names() -> dict[str, set[str]]:
    """Return Pint's name for each word by which CLDR's languages write a unit."""
    found = defaultdict(set)
    for locale in known_locales():
        for identifier, by_length in locale._data["unit_patterns"].items():
            unit = identifier.partition("-")[2].replace("-", "_")
            for pattern in (pattern for by_plural in by_length.values() for pattern in by_plural.values()):
                if _UNIT_NAME.fullmatch(name := pattern.replace("{0}", "").strip().rstrip(".")):
                    found[name.casefold()].add(unit)
    return dict(found)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
