"""Check that a program has each number of its question, in a form that code can verify."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from tabwright.core.answer import CodeError
from tabwright.core.catalog import Profile
from tabwright.core.json_schema import spaced
from tabwright.core.span import Span
from tabwright.grounding.values import units
from tabwright.grounding.values.numbers import find_numbers
from tabwright.grounding.values.scales import power_named
from tabwright.grounding.words import keys
from tabwright.query.written_numbers import WrittenNumber

USUAL_UNITS = (
    *("mm", "cm", "m", "km", "in", "ft", "yd", "mi", "m²", "ft²", "ha", "km²", "acre", "ml", "l", "gal"),
    *("mg", "g", "kg", "t", "oz", "lb", "ms", "s", "min", "h", "day", "week", "month", "year"),
    *("m/s", "km/h", "mph", "knot", "°C", "°F", "K", "B", "kB", "MB", "GB", "TB", "W", "kW", "MW", "Wh", "kWh", "MWh"),
)
"""The units in which a column may be whose name gives none."""
ROUNDING = Decimal("0.025")
"""The share by which a converted number may be off: three months are written as 90 days, and a kB as 1,024 bytes."""
UNREMARKABLE = frozenset({Decimal(0), Decimal(1)})
"""Numbers that code often needs where the question has neither, and the reverse."""
YEARS = range(1000, 2200)
HOURS_AT_NOON = 12
_NUMBER = re.compile(r"(?P<minus>(?<!\S)[-−])?(?<![\w.,])(?P<digits>\d+(?:[.,]\d+)*)(?![.,]?\d)(?P<letters>[a-zA-Z]*)")
_HUNDREDTHS = re.compile(r"\s?(%|percent|(per )?cents?\b)")
_AFTERNOON = re.compile(r"(:\d\d)* ?p\.?m\b", re.IGNORECASE)


class AskedNumber(NamedTuple):
    """One number of a question."""

    text: str
    span: Span
    values: set[Decimal]
    """The values that code may write for the number: 0.5 for 50%, and 1500000 for 1.5 million."""
    is_required: bool
    """Whether code must have the number. Right code often does without 1, or the `two` of "the two towns"."""


def check_numbers(written: Iterable[WrittenNumber], question: str, strict: bool, all_optional: bool = False) -> None:
    """Refuse a program that leaves out a number of the question, or has another in its place.

    Unless `strict`, a label of the table may stand for a number, as the class `18-30` does for an age of 25.
    A number that is optional is missed only if the program has a bound that the question does not explain.
    """
    written, asked = [number for number in written if number.values], numbers_asked(question)
    pairs = [pair for pair in product(asked, written) if pair[0].values & pair[1].values]
    for at, number in enumerate(asked):
        if not any(number.values & constant.values for constant in written):
            beside = [*asked[max(at - 1, 0) : at], *asked[at + 1 : at + 2]]
            neighbours = [other for other in beside if _are_adjacent(number, other, question)]
            pairs += [
                (number, constant) for constant in written if _is_converted(constant, number, neighbours, question)
            ]
    # A restated question has its numbers twice, and the unit of only one of them may be known.
    missing = [number for number in asked if not any(number.values == found.values for found, _ in pairs)]
    unexplained = [constant for constant in written if not any(constant is found for _, found in pairs)]
    if not any(map(_is_telling_bound, unexplained)):
        missing = [number for number in missing if number.is_required and not all_optional]
    labels = 0 if strict else sum(constant.is_label for constant in unexplained)
    if len({frozenset(number.values) for number in missing}) > labels:
        raise CodeError(f"the query leaves out the question's {missing[0].text}")


def numbers_asked(question: str) -> list[AskedNumber]:
    """Return the numbers of a question in their order, whether they are in digits or in words."""
    readings, asked = find_numbers(question), list[AskedNumber]()
    for match in _NUMBER.finditer(question):
        digits, span = match["digits"], Span(*match.span("digits"))
        overlapping = [reading for reading in readings if reading.span.overlaps(span)]
        values = {size for reading in overlapping for size in reading.spellings}
        is_afternoon = bool(_AFTERNOON.match(question, span.end))
        is_measure = match["letters"] in USUAL_UNITS or any(abs(reading.factor) > 1 for reading in overlapping)
        if not values or (match["letters"] and not is_measure and not is_afternoon):
            continue  # It is a date, an ordinal or a name, such as `5.3.2020`, `2nd` or `3D`.
        if is_afternoon:
            values |= {hour + HOURS_AT_NOON for hour in values}
        values = _with_shares(values, question, span)
        is_required = not match["letters"] and not values & UNREMARKABLE
        if match["minus"] and not question[: match.start()].rstrip()[-1:].isdigit():
            digits, values = f"-{digits}", {-value for value in values}
        asked.append(AskedNumber(digits, span, values, is_required))
    for reading in readings:
        text = reading.span.of(question)
        if not re.search(r"\d", text) and reading.sizes - UNREMARKABLE:
            values = _with_shares(reading.spellings, question, reading.span)
            asked.append(AskedNumber(text, reading.span, values, is_required=False))
    return sorted(asked, key=lambda number: number.span)


def _with_shares(values: set[Decimal], question: str, span: Span) -> set[Decimal]:
    """Add, for 20%, the share 0.2 and what is left or reached by it: 0.8, 1.2, 80 and 120."""
    if not _HUNDREDTHS.match(question, span.end):
        return values
    percentages = values | {100 + sign * value for value in values for sign in (1, -1) if value < 100}
    return percentages | {percentage / 100 for percentage in percentages}


def _is_telling_bound(constant: WrittenNumber) -> bool:
    """Tell whether it is a bound that a question would have to name. A year may follow from a decade or a century."""
    return constant.bound is not None and constant.bound not in UNREMARKABLE and int(constant.bound) not in YEARS


def _is_converted(constant: WrittenNumber, number: AskedNumber, neighbours: list[AskedNumber], question: str) -> bool:
    """Tell whether the constant is the number in the scale or the unit of its column."""
    column = constant.column
    if column is None:
        return False
    if constant.values & {value * factor for value in number.values for factor in _factors(column)}:
        return True
    amounts = [
        amount
        for unit in keys(spaced(column.name))[-1:]
        for amount in _converted_to(unit, number, neighbours, question)
    ]
    amounts = amounts or [
        amount for unit in USUAL_UNITS for amount in _converted_to(unit, number, neighbours, question)
    ]
    converted = set(amounts) - number.values
    return any(abs(value - amount) <= ROUNDING * abs(amount) for value in constant.values for amount in converted)


def _factors(column: Profile) -> Iterator[Decimal]:
    """Yield the factors that take a number to the scale that a column's name or description gives."""
    about = f"{spaced(column.name)} {column.description}"
    for word in [*keys(about), *re.findall("%", about)]:
        if power := power_named(word):
            yield Decimal(1).scaleb(-power)
        elif _HUNDREDTHS.match(word):
            yield Decimal(100)


def _are_adjacent(number: AskedNumber, other: AskedNumber, question: str) -> bool:
    """Tell whether at most one word stands between two numbers."""
    first, second = sorted([number.span, other.span])
    return len(keys(question[first.end : second.start])) <= 1


def _converted_to(unit: str, number: AskedNumber, neighbours: list[AskedNumber], question: str) -> list[Decimal]:
    """Convert a number to a unit. It may share a neighbour's unit ("1 to 2 m"), or add to it ("5 ft 6 in")."""

    def converted(values: set[Decimal], before_unit: Span) -> list[Decimal]:
        written = units.unit_after(question, before_unit)
        amounts = (units.converted(value, written.name, unit) for value in values) if written else ()
        return [amount for amount in amounts if amount is not None]

    amounts = converted(number.values, number.span)
    if not amounts:
        return [amount for other in neighbours for amount in converted(number.values, other.span)]
    parts = [part for other in neighbours for part in converted(other.values, other.span)]
    return amounts + [amount + part for amount in amounts for part in parts]
