"""Read the number at the place that a model quotes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import regex

from tabwright.core.conventions import SET_LOCALE
from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.json_schema import spaced
from tabwright.core.schema import MONEY_DECIMALS, MONEY_DIGITS, Column
from tabwright.core.span import Span
from tabwright.grounding.source import Source
from tabwright.grounding.values.currencies import currencies_meant
from tabwright.grounding.values.number_words import spelled_in_any
from tabwright.grounding.values.numbers import Number, find_numbers, in_context, outermost
from tabwright.grounding.values.scales import power_named
from tabwright.grounding.values.units import converted, is_unit, unit_after, units_named

LONGEST_NUMBER = 40
"""Characters from the start of a number to a quote of a later part of it."""
LONGEST_NUMBER_IN_WORDS = 60
ROUNDING = Decimal(1) / 90
"""The share by which a model may round a third, or a converted value."""
PERCENT = 2
"""The power of ten between a share and a percentage."""
MIXED_NUMBER_PARTS = 3
"""A number such as 2 3/4 has a whole part, a numerator and a denominator."""
LONGEST_QUOTE_TAIL = 4
"""A quote that runs at most so many characters past a signed number is a quote of that number alone."""
MOST_ROUNDED_DIGITS = 12
"""An amount with more digits than this before its decimal point is not rounded."""
_DIGITS_FIRST = regex.compile(r"\W*(?!0\d)\d")
_PLAIN = regex.compile(r"-?(?:0|[1-9][0-9]{0,40})(?:\.[0-9]{1,40})?(?:[eE][-+]?[0-9]{1,3})?")


def plain_number(text: str) -> Number | None:
    """Read a number as JSON writes it, which has one meaning."""
    if not _PLAIN.fullmatch(text := text.strip()):
        return None
    sign = Decimal(-1 if text.startswith("-") else 1)
    return Number(Span(0, len(text)), text.removeprefix("-"), sign, is_worked_out=True)


def is_one_number(words: str) -> bool:
    """Whether the words are a number in digits and nothing else. With a leading zero, as in 00417, they are a code."""
    numbers = outermost(find_numbers(words := words.strip()))
    return len(numbers) == 1 and numbers[0].span.length == len(words) and bool(_DIGITS_FIRST.match(words))


def number_cells(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """Return a cell for each place of the quote. The model's reading chooses among what the words there can mean."""
    places, reading = source.find(claim.quote, passages), plain_number(claim.value or "")
    if column.mode != "converted" or not reading:
        return _printed(source, column, claim, places, passages)
    [value] = _values(reading)
    printed = _printed(source, column, claim, places, passages)
    same = [cell for cell in printed if not cell.fault and _is_near(Decimal(str(cell.value)), value)]
    return same or [
        typed_number(column, Cell(column.name, meaning, place, "derived", "converted"))
        for place in places
        if (meaning := _conversion(source, column, place, value)) is not None
    ]


def _printed(source: Source, column: Column, claim: Claim, places: list[Span], passages: Sequence[Span]) -> list[Cell]:
    """Return the numbers as the document prints them, each with the sign and scale beside it."""
    stated = claim.value or claim.quote
    claimed = outermost(find_numbers(stated, source.origin))
    said = claimed[0] if len(claimed) == 1 else None
    reading = plain_number(claim.value or "") or (said if stated.strip() != claim.quote.strip() else None)
    quoted = [(number, place) for place in places for number in _quoted(source, column, place, reading)]
    if said and not quoted and not (reading and places):  # It wrote the number in a form of its own.
        numbers = source.numbers_in(passages)
        quoted = [(number, number.span) for number in numbers if _is_meant(source, column, number, reading or said)]
        reading = reading or (None if said.is_ambiguous else said)
    if said and not quoted and claim.value is None:  # It stopped at a mark within the number.
        cut = [span for span in source.find_characters(claim.quote.strip(), passages) if _is_cut_short(source, span)]
        quoted = [(number, place) for place in cut for number in _quoted(source, column, place, None)]
    if not quoted:
        wrong = [] if said else places or source.find(stated, passages)
        return [Cell(column.name, stated, span).withheld(Fault.WRONG_TYPE, "it is not one number") for span in wrong]
    cells = [cell for number, place in quoted if (cell := _cell(source, column, number, place, reading))]
    if said and said.factor != 1:  # A quote of -5 does not mean the 5 elsewhere.
        same = [cell for cell in cells if not cell.fault and Decimal(str(cell.value)) in _values(said)]
        cells = same or cells
    return cells


def _conversion(source: Source, column: Column, place: Span, value: Decimal) -> Decimal | None:
    """Return the model's value if the quote can mean it in a scale or unit that the column names, with either sign."""
    numbers = _numbers_at(source, place)
    if not numbers:  # As in "free", "a dozen" or "in millions".
        powers = _powers_named(place.of(source.text))
        return value if not powers or value in {Decimal(10) ** power for power in powers} else None
    meanings = (meaning for number in numbers for meaning in _conversions(source, column, number))
    return next((meaning.copy_sign(value) for meaning in meanings if _is_near(meaning, abs(value))), None)


def _conversions(source: Source, column: Column, number: Number) -> Iterator[Decimal]:
    words = f"{spaced(column.name)} {column.unit or ''} {column.description}"
    powers, written = _powers_named(words), unit_after(source.text, number.span)
    # Where the column names no scale, another column may hold it, and this one the digits alone.
    for size in number.sizes if powers else number.spellings:
        yield from (size.scaleb(-power) for power in (0, PERCENT, -PERCENT, *powers))
        for unit in units_named(words) if written else ():
            yield from filter(None, [written and converted(size, written.name, unit)])


def _numbers_at(source: Source, place: Span) -> list[Number]:
    """Return the numbers that a quote touches, in digits or in words."""
    near = source.numbers_in([Span(max(place.start - LONGEST_NUMBER, 0), place.end)])
    numbers = [number for number in near if number.span.overlaps(place) and number.sizes]
    if any(char.isnumeric() and not char.isalpha() for char in place.of(source.text)):
        return numbers
    spelled = spelled_in_any(source.text, _with_whole_words(source, place), place, source.origin.languages)
    found = [in_context(source.text, span, source.origin, size) for span, size in spelled]
    return outermost(sorted([*found, *numbers], key=lambda number: number.span))


def _quoted(source: Source, column: Column, place: Span, reading: Number | None) -> list[Number]:
    """Return the one number of a quote, or those that agree with the model's reading."""
    numbers = _numbers_at(source, place)
    if reading:
        return outermost([number for number in numbers if _is_meant(source, column, number, reading)])
    numbers = outermost([number for number in numbers if not _is_only_touched(source, column, number, place)])
    if len(numbers) > 1 and column.unit:
        numbers = [number for number in numbers if _in_unit(source, column, number, Decimal(1)) is not None][
            :1
        ] or numbers
    if len(numbers) > 1 and column.kind == "money":
        numbers = [number for number in numbers if number.currency] or numbers
    if len(numbers) > 1:  # The 2 of m2 is no number of its own.
        numbers = [
            number
            for number in numbers
            if not regex.match(r"\p{Latin}", source.text[number.span.start - 1 : number.span.start])
        ]
    return numbers if len(numbers) == 1 else []


def _is_cut_short(source: Source, span: Span) -> bool:
    starts_inside = regex.compile(r"(?<=\d[.,'’]?)\d").match(source.text, span.start)
    return not starts_inside and bool(regex.compile(r"[.,'’]\d|(?<=[.,])\d").match(source.text, span.end))


def _with_whole_words(source: Source, place: Span) -> Span:
    """Widen a place to hold the rest of a number in words."""
    words = source.words_in(Span(max(place.start - LONGEST_NUMBER_IN_WORDS, 0), place.end + LONGEST_NUMBER_IN_WORDS))
    return Span(min(place.start, words[0].span.start), max(place.end, words[-1].span.end)) if words else place


def _is_only_touched(source: Source, column: Column, number: Number, place: Span) -> bool:
    """Whether the quote picks one part of what may be two numbers, as 3 of 3/4 and 2 of `2 100.00`."""
    parts = [part for part in source.numbers_in([number.span]) if part != number and number.span.contains(part.span)]
    is_mixed = (
        len(parts) == MIXED_NUMBER_PARTS and number.is_worked_out and not number.doubt and column.kind != "integer"
    )
    return not is_mixed and not all(part.span.overlaps(place) for part in parts)


def _values(number: Number) -> set[Decimal]:
    return {size.copy_sign(number.factor) for size in number.sizes}


def _is_near(exact: Decimal, said: Decimal) -> bool:
    """Whether the model's number is the exact one, or that rounded to the decimals that it wrote."""
    if exact == said:
        return True
    last_digit = Decimal(1).scaleb(int(said.as_tuple().exponent))
    return last_digit < 1 and abs(exact - said) <= min(last_digit, abs(exact) * ROUNDING)


def _in_unit(source: Source, column: Column, number: Number, value: Decimal) -> Decimal | None:
    """Convert a value from the unit that follows the number to the column's."""
    written = unit_after(source.text, number.span)
    return converted(value, written.name, column.unit) if written and column.unit else None


def _is_meant(source: Source, column: Column, number: Number, said: Number) -> bool:
    """Whether a printed number can be the one that the model wrote."""
    if not said.sizes.isdisjoint(number.spellings):
        return True
    sizes = set(number.sizes) if number.is_worked_out else set()
    if source.text[number.span.end : number.span.end + 2].lstrip().startswith("%"):
        sizes |= {size.scaleb(-PERCENT) for size in number.sizes}
    if column.unit:
        sizes |= {abs(size) for value in _values(number) if (size := _in_unit(source, column, number, value))}
    if power := _power_of(column):
        sizes |= {size.scaleb(-power) for size in number.sizes}
    return any(_is_near(size, said_size) for size in sizes for said_size in said.sizes)


def _cell(source: Source, column: Column, number: Number, place: Span, reading: Number | None) -> Cell | None:
    if not number.sizes:
        return None
    written = Cell(column.name, number.span.of(source.text), number.span, method="number")
    size = _size(source, column, number, reading)
    if size is None:
        either = " or ".join(f"{meaning.normalize():f}" for meaning in sorted(_values(number)))
        return written.withheld(Fault.WRONG_TYPE, f"it could be {either}{SET_LOCALE}")
    factor = _factor(source, number, size, place, reading)
    if factor is None:
        return written.withheld(Fault.WRONG_TYPE, number.doubt or "")
    span = number.mark if number.mark and factor < 0 else number.span
    cell = replace(written, value=size * factor, span=span)
    if abs(factor) > 1 and (power := _power_of(column)):
        cell = replace(cell, value=cell.value.scaleb(-power))
    if column.unit:
        cell = _with_unit(source, column.unit, cell, place, is_read=reading is not None)
    return cell if cell.fault else typed_number(column, cell, number.is_worked_out)


def _with_unit(source: Source, unit: str, cell: Cell, quote: Span, is_read: bool) -> Cell:
    """Convert the cell to the column's unit. A unit that is written and cannot be converted is never dropped."""
    assert cell.span
    written = unit_after(source.text, cell.span)
    if not written:
        return cell
    whole = Span(cell.span.start, written.span.end)
    if (value := converted(cell.value, written.name, unit)) is not None:
        return cell if value == cell.value else replace(cell, value=value, span=whole, support="derived", method="unit")
    is_named = written.name.casefold() in unit.casefold().split() or currencies_meant(written.name)
    # A word that the model quoted with the number belongs to it, unless the model has read past it.
    if not is_named and (is_unit(source.text, written) or (quote.overlaps(written.span) and not is_read)):
        refused = replace(cell, value=whole.of(source.text), span=whole)
        return refused.withheld(Fault.WRONG_TYPE, f"{written.name!r} cannot be converted to {unit}")
    return cell


def _size(source: Source, column: Column, number: Number, reading: Number | None) -> Decimal | None:
    """Return a number's value without sign or scale. None if its digits have two meanings and nothing decides."""
    if not number.is_ambiguous:
        return number.size(False)
    if reading and reading.digits != number.digits and not source.has_locale:  # The same digits again are no reading.
        sizes = (number.size(comma) for comma in (False, True))
        read = [size for size in sizes if size and reading.sizes & {size, size * abs(number.factor)}]
        if len(read) == 1:
            return read[0]
    comma = source.decimal_comma
    if comma is None and column.kind == "integer" and not column.unit:
        whole = [
            has_comma
            for has_comma in (False, True)
            if (value := number.value(has_comma)) and value == value.to_integral_value()
        ]
        comma = whole[0] if len(whole) == 1 else None
    if comma is None:
        comma = source.hints.decimal_comma(number, column.kind)
    if comma is None:
        comma = source.collection.decimal_comma
    return None if comma is None else number.size(comma)


def _factor(source: Source, number: Number, size: Decimal, place: Span, reading: Number | None) -> Decimal | None:
    """Return a number's sign and scale, or None if they are in doubt. The model's reading chooses among several."""
    if reading:
        chosen = [factor for factor in (number.factor, *number.other_factors) if size * factor in _values(reading)]
        # A model that left a sign out of its quote has not judged it.
        overlooked = number.factor < 0 and number.mark and not place.contains(number.mark)
        if chosen and not overlooked and (number.other_factors or number.is_worked_out or not number.doubt):
            return chosen[0]
        if number.is_worked_out and number.doubt:
            return number.factor
        if reading.factor < 0 < number.factor and not number.doubt:
            # Words give the sign, as those of "a loss of $5 million" do.
            return -number.factor if _has_other_words(source, number, place) else number.factor
    elif number.mark and number.mark.start == place.start < place.end <= number.mark.end + LONGEST_QUOTE_TAIL:
        has_one_scale = {abs(factor) for factor in number.other_factors} == {abs(number.factor)}
        if has_one_scale and regex.match(r"\p{Pd}", source.text[place.start]):
            return -abs(number.factor)  # It quoted the dash with the number alone.
    return None if number.doubt else number.factor


def _has_other_words(source: Source, number: Number, place: Span) -> bool:
    others = (word.span for word in source.words_in(place) if not word.span.overlaps(number.span))
    return any(not currencies_meant(span.of(source.text)) for span in others)


def _powers_named(words: str) -> list[int]:
    """Return the power of ten of each scale among the words, in any known language."""
    return list(filter(None, map(power_named, regex.findall(r"\p{L}+", words))))


def _power_of(column: Column) -> int | None:
    """Return the scale that a column counts in, as `revenue_millions` does and `cases_per_million` does not."""
    words = f"{spaced(column.name)} {column.unit or ''}"
    return None if "per" in words.split() else next(iter(_powers_named(words)), None)


def typed_number(column: Column, cell: Cell, is_fraction: bool = True) -> Cell:
    """Give a cell's Decimal the column's type. Only a number that was worked out is rounded to fit money."""
    value: Decimal = cell.value
    if column.kind == "integer":
        if value != value.to_integral_value():
            return cell.withheld(Fault.WRONG_TYPE, "it is no whole number")
        # A longer one is refused by its constraints, and Python cannot print an int of thousands of digits.
        return replace(cell, value=int(value)) if value.adjusted() < MONEY_DIGITS else cell
    if column.kind == "money":
        is_endless = is_fraction and value.adjusted() < MOST_ROUNDED_DIGITS and value != round(value, MONEY_DECIMALS)
        return replace(cell, value=round(value, MONEY_DECIMALS)) if is_endless else cell
    return replace(cell, value=float(value))
