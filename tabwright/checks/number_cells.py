"""Read the number at the place that a model quotes."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import regex

from tabwright.checks.currencies import currencies_meant
from tabwright.checks.number_words import spelled_in_any
from tabwright.checks.numbers import Number, find_numbers, in_context, outermost
from tabwright.checks.scales import power_named
from tabwright.checks.source import Source
from tabwright.checks.units import in_unit
from tabwright.core.conventions import SET_LOCALE
from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.json_schema import spaced
from tabwright.core.schema import MONEY_DECIMALS, MONEY_DIGITS, Column
from tabwright.core.span import Span


def number_cells(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """The model points at a number, and the document says what it is, with the sign and scale beside it."""
    stated = claim.value or claim.quote
    claimed = outermost(find_numbers(stated, source.origin))
    said = claimed[0] if len(claimed) == 1 else None
    reading = said if stated.strip() != claim.quote.strip() else None
    places = source.find(claim.quote, passages)
    quoted = [(number, place) for place in places for number in _quoted(source, column, place, reading)]
    if said and not quoted:  # It wrote the number in a form of its own.
        numbers = source.numbers_in(passages)
        quoted = [(one, one.span) for one in numbers if _is_meant(source, column, one, said)]
        reading = said if claim.value or not said.is_ambiguous else None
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


def _quoted(source: Source, column: Column, place: Span, reading: Number | None) -> list[Number]:
    """The one number of a quote, or those that agree with the model's reading."""
    near = source.numbers_in([Span(max(place.start - 40, 0), place.end)])
    numbers = [number for number in near if number.span.overlaps(place) and number.sizes]
    if not any(char.isnumeric() and not char.isalpha() for char in place.of(source.text)):
        spelled = spelled_in_any(source.text, _with_whole_words(source, place), place, source.origin.languages)
        found = [in_context(source.text, span, source.origin, size) for span, size in spelled]
        numbers = outermost(sorted([*found, *numbers], key=lambda number: number.span))
    if reading:
        return outermost([number for number in numbers if _is_meant(source, column, number, reading)])
    numbers = outermost([number for number in numbers if not _is_only_touched(source, column, number, place)])
    if len(numbers) > 1 and column.unit:
        numbers = [one for one in numbers if in_unit(Decimal(1), source.text, one.span, column.unit)][:1] or numbers
    if len(numbers) > 1 and column.kind == "money":
        numbers = [one for one in numbers if one.currency] or numbers
    if len(numbers) > 1:  # The 2 of m2 is no number of its own.
        numbers = [
            one for one in numbers if not regex.match(r"\p{Latin}", source.text[one.span.start - 1 : one.span.start])
        ]
    return numbers if len(numbers) == 1 else []


def _is_cut_short(source: Source, span: Span) -> bool:
    starts_inside = regex.compile(r"(?<=\d[.,'’]?)\d").match(source.text, span.start)
    return not starts_inside and bool(regex.compile(r"[.,'’]\d|(?<=[.,])\d").match(source.text, span.end))


def _with_whole_words(source: Source, place: Span) -> Span:
    """Wide enough for the rest of a number in words."""
    words = source.words_in(Span(max(place.start - 60, 0), place.end + 60))
    return Span(min(place.start, words[0].span.start), max(place.end, words[-1].span.end)) if words else place


def _is_only_touched(source: Source, column: Column, number: Number, place: Span) -> bool:
    """Whether the quote picks one part of what may be two numbers, as 3 of 3/4 and 2 of `2 100.00`."""
    parts = [one for one in source.numbers_in([number.span]) if one != number and number.span.contains(one.span)]
    is_mixed = len(parts) == 3 and number.is_worked_out and not number.doubt and column.kind != "integer"
    return not is_mixed and not all(part.span.overlaps(place) for part in parts)


def _values(number: Number) -> set[Decimal]:
    return {size.copy_sign(number.factor) for size in number.sizes}


def _is_meant(source: Source, column: Column, number: Number, said: Number) -> bool:
    if not said.sizes.isdisjoint(number.spellings):
        return True
    sizes = set(number.sizes) if number.is_worked_out else set()
    if source.text[number.span.end : number.span.end + 2].lstrip().startswith("%"):
        sizes |= {size / 100 for size in number.sizes}
    if column.unit:
        converted = (in_unit(value, source.text, number.span, column.unit) for value in _values(number))
        sizes |= {abs(pair[0]) for pair in converted if pair}
    # The model may round a third, or a converted value.
    return any(
        size == own or (own != own.to_integral_value() and abs(size - own) <= size / 90)
        for size in sizes
        for own in said.sizes
    )


def _cell(source: Source, column: Column, number: Number, place: Span, reading: Number | None) -> Cell | None:
    if not number.sizes:
        return None
    written = Cell(column.name, number.span.of(source.text), number.span, method="number")
    size = _size(source, column, number, reading)
    if size is None:
        either = " or ".join(f"{one.normalize():f}" for one in sorted(_values(number)))
        return written.withheld(Fault.WRONG_TYPE, f"it could be {either}{SET_LOCALE}")
    factor = _factor(source, column, number, size, place, reading)
    if factor is None:
        return written.withheld(Fault.WRONG_TYPE, number.doubt or "")
    span = number.mark if number.mark and factor < 0 else number.span
    cell = replace(written, value=size * factor, span=span)
    if abs(factor) > 1 and (power := _power_of(column)):
        cell = replace(cell, value=cell.value.scaleb(-power))
    converted = column.unit and in_unit(cell.value, source.text, span, column.unit)
    if converted and converted[1] != span:
        cell = replace(cell, value=converted[0], span=converted[1], support="derived", method="unit")
    return _typed(column, cell, number.is_worked_out)


def _size(source: Source, column: Column, number: Number, reading: Number | None) -> Decimal | None:
    """What its digits say. None if they have two readings and nothing decides."""
    if not number.is_ambiguous:
        return number.size(False)
    comma = source.decimal_comma
    if comma is None and column.kind == "integer" and not column.unit:
        whole = [one for one in (False, True) if (value := number.value(one)) and value == value.to_integral_value()]
        comma = whole[0] if len(whole) == 1 else None
    if comma is None:
        is_own = reading and reading.digits != number.digits
        read = [one for one in (False, True) if is_own and reading and abs(number.value(one) or 0) in reading.sizes]
        comma = source.hints.decimal_comma(number, column.kind, read[0] if len(read) == 1 else None)
    if comma is None:
        comma = source.collection.decimal_comma
    return None if comma is None else number.size(comma)


def _factor(
    source: Source, column: Column, number: Number, size: Decimal, place: Span, reading: Number | None
) -> Decimal | None:
    """Its sign and scale. Where the document allows several, the model's reading chooses. None if they are in doubt."""
    if reading:
        chosen = [one for one in (number.factor, *number.other_factors) if size * one in _values(reading)]
        # A model that left a sign out of its quote has not judged it.
        overlooked = number.factor < 0 and number.mark and not place.contains(number.mark)
        if chosen and not overlooked and (number.other_factors or number.is_worked_out or not number.doubt):
            return chosen[0]
        if number.is_worked_out and number.doubt:
            return number.factor
        if reading.factor < 0 < number.factor and not number.doubt:
            # Words give the sign: those of "a loss of $5 million", or those that the column asks about.
            is_asked = regex.search(r"(?i)negativ|négati|minus", column.description)
            return -number.factor if is_asked or _has_other_words(source, number, place) else number.factor
    elif number.mark and number.mark.start == place.start < place.end <= number.mark.end + 4:
        has_one_scale = {abs(one) for one in number.other_factors} == {abs(number.factor)}
        if has_one_scale and regex.match(r"\p{Pd}", source.text[place.start]):
            return -abs(number.factor)  # It quoted the dash with the number alone.
    return None if number.doubt else number.factor


def _has_other_words(source: Source, number: Number, place: Span) -> bool:
    others = (word.span for word in source.words_in(place) if not word.span.overlaps(number.span))
    return any(not currencies_meant(span.of(source.text)) for span in others)


def _power_of(column: Column) -> int | None:
    """The scale that a column counts in, as `revenue_millions` and "in thousands of euros" do."""
    named = regex.findall(r"\p{L}+", f"{spaced(column.name)} {column.unit or ''}")
    described = regex.findall(r"(?i)(?<!\b(?:not|nicht) )\b[ie]n (\p{L}+)", column.description)
    return next(filter(None, map(power_named, described if "per" in named else named + described)), None)


def _typed(column: Column, cell: Cell, is_fraction: bool) -> Cell:
    value: Decimal = cell.value
    if column.kind == "integer":
        if value != value.to_integral_value():
            return cell.withheld(Fault.WRONG_TYPE, "it is no whole number")
        # A longer one is refused by its constraints, and Python cannot print an int of thousands of digits.
        return replace(cell, value=int(value)) if value.adjusted() < MONEY_DIGITS else cell
    if column.kind == "money":
        is_endless = is_fraction and value.adjusted() < 12 and value != round(value, MONEY_DECIMALS)
        return replace(cell, value=round(value, MONEY_DECIMALS)) if is_endless else cell
    return replace(cell, value=float(value))
