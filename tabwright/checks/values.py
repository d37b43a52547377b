"""Turn one claim into typed cells: one for each place in the source that bears it out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from tabwright.checks import cues
from tabwright.checks.constraints import matches
from tabwright.checks.dates import as_utc, find_dates, read_date
from tabwright.checks.judged import judged_cell
from tabwright.checks.numbers import Number, find_numbers, in_unit
from tabwright.checks.passages import touching
from tabwright.checks.source import Source
from tabwright.checks.words import stem
from tabwright.core.conventions import SET_LOCALE
from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.schema import MONEY_DIGITS, NUMERIC, Column
from tabwright.core.span import Span

_NOTHING = re.compile(
    r"null|none|n/?a|nil|unknown|-*|not (stated|specified|mentioned|given|provided|available|applicable)"
)
_SIGNS = re.compile(r"^[-+#=@<{]+|[-+#>}]+$")
_NOT_FOUND = "the document does not say this"


def candidates(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """Empty if the claim only says that there is no value; one withheld cell if nothing bears it out."""
    stated = claim.value or claim.quote
    if column.judged:
        places = _places(source, claim.quote, passages)
        cells = [judged_cell(source, column, claim, span) for span, _ in places]
    elif column.kind in NUMERIC:
        cells = _numbers(source, column, claim, passages)
    elif column.kind in ("date", "datetime"):
        cells = _dates(source, column, claim, passages)
    else:
        cells = _texts(source, column, stated, passages)

    if _NOTHING.fullmatch(stated.strip().lower()):
        # "None" is a value only where the document itself writes it beside the column's name.
        return [cell for cell in cells if cell.span and not cell.fault and stated.strip("- ")
                and cues.affinity(source, cell.span, column)]  # fmt: skip
    if not cells:
        return [Cell(column.name, stated).withheld(Fault.UNSUPPORTED, _NOT_FOUND)]
    context = source.find(claim.quote, passages)
    quoted = [cell for cell in cells if cell.span and any(span.overlaps(cell.span) for span in context)]
    return quoted or cells


def _places(source: Source, quote: str, passages: Sequence[Span]) -> list[tuple[Span, str]]:
    if exact := source.find(quote, passages):
        # Words compare without their signs, but a quote of A+ does not mean the A- beside it.
        signed = [span for span in exact if _SIGNS.findall(span.of(source.text)) == _SIGNS.findall(quote.strip())]
        return [(span, "exact") for span in signed or exact]
    inexact = source.find_inexact(quote, passages)
    return [(inexact, "fuzzy")] if inexact else []


def _texts(source: Source, column: Column, stated: str, passages: Sequence[Span]) -> list[Cell]:
    cells = []
    for span, method in _places(source, stated, passages):
        span = _without_label(source, column, span)
        if column.pattern and not matches(column.pattern, span.of(source.text)):
            # "ID 00417" for the pattern ^\d+$
            inner = [Span(*m.span()) for m in re.compile(r"\S*\w").finditer(source.text, *span)]
            fitting = [part for part in inner if matches(column.pattern, part.of(source.text))]
            span = fitting[0] if len(fitting) == 1 else span
        cells.append(Cell(column.name, " ".join(span.of(source.text).split()), span, method=method))
    return cells


def _without_label(source: Source, column: Column, span: Span) -> Span:
    """`Author: Ada` and `author Ada` as `Ada`, for a column Author. `Hotel Astoria` stays whole."""
    present, name = source.words_in(span), cues.name_stems(column.name)
    count = len(name)
    if not 0 < count < len(present) or {stem(word.key) for word in present[:count]} != name:
        return span
    label, between = (
        present[0].span.of(source.text),
        source.text[present[count - 1].span.end : present[count].span.start],
    )
    if between.strip() == ":" or (between == " " and (label.islower() or present[count].key[0].isdigit())):
        return Span(present[count].span.start, span.end)
    return span


def _wrong_type(source: Source, column: Column, stated: str, passages: Sequence[Span], reason: str) -> list[Cell]:
    return [
        Cell(column.name, stated, span).withheld(Fault.WRONG_TYPE, reason) for span in source.find(stated, passages)
    ]


def _numbers(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    stated = claim.value or claim.quote
    found = find_numbers(stated)
    claimed = [n for n in found if not any(other.span != n.span and other.span.contains(n.span) for other in found)]
    if len(claimed) != 1:
        return _wrong_type(source, column, stated, passages, "it is not one number")
    sizes = claimed[0].sizes
    cells = []
    for number in source.numbers_in(passages):
        same = not sizes.isdisjoint(number.spellings)
        if same or column.unit:
            cell = _number_cell(source, column, number)
            if cell and (same or abs(Decimal(str(cell.value))) in sizes):
                cells.append(cell)
    return cells


def _number_cell(source: Source, column: Column, number: Number) -> Cell | None:
    decimal_comma, is_guess = source.decimal_comma, False
    if column.kind == "integer" and "." in number.digits and number.factor.adjusted() == 0:
        decimal_comma = True  # 1.234 is only an integer if the point groups thousands.
    elif decimal_comma is None:
        is_guess = number.is_ambiguous and (column.kind != "integer" or abs(number.factor) != 1)
        in_euros = "." in number.digits and re.match(r"\s?(€|EUR)", source.text[number.span.end : number.span.end + 4])
        decimal_comma = is_guess and bool(in_euros or source.is_continental)
    value, span, method = number.value(decimal_comma), number.span, "number"
    if value is None:
        return None
    if column.unit and (converted := in_unit(value, source.text, span, column.unit)):
        (value, span), method = converted, "unit"
    cell = Cell(column.name, value, span, "derived" if method == "unit" else "quoted", method)
    if is_guess:
        cell = replace(cell, reason=f"it is read with a decimal {'comma' if decimal_comma else 'point'}{SET_LOCALE}")
    if column.kind == "integer":
        if value != value.to_integral_value():
            return cell.withheld(Fault.WRONG_TYPE, "it is no whole number")
        # A longer one is refused by its constraints, and Python cannot print an int of thousands of digits.
        return replace(cell, value=int(value)) if value.adjusted() < MONEY_DIGITS else cell
    return cell if column.kind == "money" else replace(cell, value=float(value))


def _dates(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    stated = claim.value or claim.quote
    inner = [span.of(stated) for span in find_dates(stated)]
    written = inner[0] if len(inner) == 1 else stated.strip()
    days = {moment.date() for moment in read_date(written[:80], None)}
    if not days:
        return _wrong_type(source, column, stated, passages, "it is not one whole date")
    quoted = source.find(written, passages)
    known = sorted({span for passage in passages for span in touching(source.dates, passage)})
    places = [next((span for span in touching(known, place) if span.contains(place)), place) for place in quoted]
    # A model often writes the date in a form of its own.
    places = places or [span for span in known if days & {m.date() for m in read_date(span.of(source.text), None)}]
    return [_date_cell(source, column, span) for span in places]


def _date_cell(source: Source, column: Column, span: Span) -> Cell:
    raw = span.of(source.text)
    readings = read_date(" ".join(raw.split()), source.day_first)
    if len(readings) == 1:
        value = readings[0].date() if column.kind == "date" else as_utc(readings[0])
        return Cell(column.name, value, span, method="date")
    reason = f"day and month could be either way round{SET_LOCALE}" if readings else "it is not one whole date"
    return Cell(column.name, raw, span).withheld(Fault.WRONG_TYPE, reason)
