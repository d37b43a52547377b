"""Find the numbers that a text states, each with its sign, scale and currency."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache

import regex

from tabwright.core.span import Span
from tabwright.grounding.values.currencies import currencies_meant
from tabwright.grounding.values.number_words import spelled_numbers
from tabwright.grounding.values.origin import Origin
from tabwright.grounding.values.scales import Scale, scale_after
from tabwright.grounding.values.signs import Sign, currency_beside, sign_of

RANGE_START_BELOW_LENGTH = 6
"""Only a number of fewer characters takes its scale from the end of its range."""
FRACTION_DECIMALS = 15
CRORE_POWER, LAKH_POWER = 7, 5
_DIGITS = regex.compile(r"(?<!#DIV/)\d+(?:[.,'’٫٬]\d+|[\xa0\u202f\u2009]\d{3}(?!\d))*|(?<![\w.])\.\d+")
_WIDE_MARK = regex.compile(r"(?<=[０-９])(?:．(?=[０-９])|，(?=[０-９]{3}(?![０-９])))")
_SPACED = regex.compile(r"(?<![\d.,/])\d{1,3}(?: \d{3}){1,7}(?:[.,]\d+)?(?![\d/])")
_EXPONENT = regex.compile(r"[eE]([-+]?\d{1,3})\b| ?[×x·] ?10(?:\^([-−]?\d{1,2})|(⁻?[⁰¹²³⁴-⁹]{1,2}))")
_RAISED = regex.compile("⁻?[⁰¹²³⁴-⁹]{1,2}")
_FRACTION = regex.compile(
    r"(?<![\d.,/⁄])(?:(?:(\d{1,6})[ \xa0-])?(\d{1,2}[/⁄∕]\d{1,3})(?![\d/⁄]|[.,-]\d+(?![\d/]))"
    r"|(?:(\d{1,6})[ \xa0-]?)?([¼-¾⅐-⅞]|[⁰¹²³⁴-⁹]{1,2}[/⁄][₀-₉]{1,2}))"
)
_HALVINGS_AND_THIRDS = (2, 3, 4, 8, 16, 32, 64)
_UNTIL = regex.compile(r"(?: ?[-–] ?| (?:to|and|bis|und|à|et|a|y) )\p{Sc}?(?P<digits>\d{1,3}(?:[.,]\d\d?)?)")
_INDIAN_SCALE = regex.compile(r" ?(?:(Cr|cr|CR)|L)\b")


@dataclass(frozen=True)
class Number:
    """A number as a text writes it, with the values that it can mean."""

    span: Span
    """Where it stands, with its sign and scale."""
    digits: str
    """Its digits as written, without sign or scale. For a fraction or a number in words, this is its decimal form."""
    factor: Decimal = Decimal(1)
    currency: str | None = None
    """The currency beside it, as written."""
    other_factors: tuple[Decimal, ...] = ()
    """What its sign or scale can also mean."""
    doubt: str | None = None
    """Why `factor` cannot be relied on."""
    mark: Span | None = None
    """The span with a mark that may be its sign, such as the dash of `Tea - 3.50`."""
    is_worked_out: bool = False
    """Whether `digits` are not what is written."""

    def value(self, decimal_comma: bool) -> Decimal | None:
        """Return its value with sign and scale, or None if its digits form no number."""
        size = self.size(decimal_comma)
        return None if size is None else size * self.factor

    def size(self, decimal_comma: bool) -> Decimal | None:
        """Return what its digits say, without sign or scale."""
        return Decimal(self.digits) if self.is_worked_out else _plain(self.digits, decimal_comma)

    @cached_property
    def spellings(self) -> set[Decimal]:
        """The sizes by which it may be quoted: `2.5 million` also as 2.5."""
        sizes = {size for comma in (False, True) if (size := self.size(comma)) is not None}
        return {size * abs(factor) for size in sizes for factor in (Decimal(1), self.factor, *self.other_factors)}

    @property
    def is_ambiguous(self) -> bool:
        """Whether its value depends on which mark is the decimal one, as that of 1,234 does."""
        return len(self.sizes) > 1

    @cached_property
    def sizes(self) -> set[Decimal]:
        """Its value under either convention, without the sign."""
        return {abs(value) for comma in (False, True) if (value := self.value(comma)) is not None}


def find_numbers(text: str, origin: Origin | None = None) -> list[Number]:
    """Return the numbers of a text in order.

    Some lie within others: `2 100.00` may be a quantity and a price, and `3/4` a score.
    """
    origin = origin or Origin(text)
    text = text if text.isascii() else _WIDE_MARK.sub(lambda mark: "." if mark.group() == "．" else ",", text)
    found: list[Number] = []
    whole: set[int] = set()
    for match in _SPACED.finditer(text):
        found.append(number := in_context(text, Span(*match.span()), origin))
        if "," in match.group() or " 0" in match.group() or (number.currency and "." not in match.group()):
            whole.update(range(*match.span()))
    for match in _FRACTION.finditer(text):
        if fraction := _fraction(text, match, origin):
            found.append(fraction)
            whole.update(range(*match.span()) if not match.group().isascii() else ())
    plain, end = [], 0
    for match in _DIGITS.finditer(text):
        if match.start() not in whole and match.start() >= end:
            plain.append(in_context(text, Span(*match.span()), origin))
            end = plain[-1].span.end
    found += _joined(text, plain)
    found += [in_context(text, span, origin, value) for span, value in spelled_numbers(text, Span(0, len(text)), "en")]
    return sorted(found, key=lambda number: number.span)


def outermost(numbers: list[Number]) -> list[Number]:
    """Return those of the ordered numbers that lie within no other."""
    kept: list[Number] = []
    for number in numbers:
        while kept and number.span.contains(kept[-1].span):
            kept.pop()
        if not kept or not kept[-1].span.contains(number.span):
            kept.append(number)
    return kept


def uses_decimal_comma(numbers: list[Number]) -> bool | None:
    """Whether most of the numbers that have only one reading use a decimal comma. A tie gives None."""
    votes = [vote for number in numbers if (vote := shows_decimal_comma(number)) is not None]
    return None if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)


def shows_decimal_comma(number: Number) -> bool | None:
    """Whether a number shows that the comma is the decimal mark.

    Return None if it has no point or comma, or has two readings.
    """
    marks = [char for char in number.digits if char in ".,"]
    if not marks or number.is_worked_out or len(number.sizes) != 1:
        return None
    is_grouping = marks.count(marks[-1]) > 1
    return (marks[-1] == ",") != is_grouping


def in_context(text: str, span: Span, origin: Origin, worked_out: Decimal | None = None) -> Number:
    """Read the number at the span, with the sign, scale and currency that stand beside it."""
    digits = span.of(text) if worked_out is None else str(worked_out)
    before, after = currency_beside(text, span)
    scale = None if after else _scale(text, span, before, origin)
    if scale:
        span = Span(span.start, scale.end)
        after = currency_beside(text, span)[1]
    is_exact = worked_out is not None
    sign = Sign(span) if is_exact and text[span.start].isalpha() else None
    if not sign or text[max(span.start - len("minus "), 0) : span.start].lower() == "minus ":
        sign = sign_of(text, span, digits, (before, after), origin)
    powers = (scale.powers if scale else ()) or (0,)
    signs = (-1, 1) if sign.is_negative else (1, -1)
    factor, *others = (Decimal(direction).scaleb(power) for direction in signs[: 1 + sign.is_open] for power in powers)
    doubt = None
    if scale and len(scale.powers) != 1:
        doubt = f"the scale in {span.of(text)!r} is not understood"
    elif not sign.is_understood:
        doubt = f"the sign in {sign.span.of(text)!r} is not understood"
    currency = before or after
    return Number(
        sign.span if sign.is_negative or not sign.is_understood else span,
        digits,
        factor,
        currency.of(text) if currency else None,
        tuple(others),
        doubt,
        sign.span if sign.is_open else None,
        is_exact,
    )


def _scale(text: str, span: Span, currency: Span | None, origin: Origin) -> Scale | None:
    if exponent := _EXPONENT.match(text, span.end):
        return Scale(exponent.end(), (_whole(next(filter(None, exponent.groups()))),))
    digits = span.of(text)
    if digits == "10" and (raised := _RAISED.match(text, span.end)):  # A power, or the mark of a footnote.
        return Scale(raised.end(), (0, _whole(raised.group()) - 1))
    if currency and (indian := _INDIAN_SCALE.match(text, span.end)) and "INR" in currencies_meant(currency.of(text)):
        if not indian.group(1) or not regex.search(r"\.\d\d$", digits):
            return Scale(indian.end(), (CRORE_POWER if indian.group(1) else LAKH_POWER,))
        return None if "," in digits else Scale(indian.end(), (0, CRORE_POWER))  # A credit, or crores.
    if (until := _UNTIL.match(text, span.end)) and len(digits) < RANGE_START_BELOW_LENGTH:  # $3-5 million
        scale = scale_after(text, until.end(), until["digits"], bool(currency), origin)
        if scale and (_plain(digits, False) or 0) < (_plain(until["digits"], False) or 0):
            return Scale(span.end, (0, *scale.powers))
    return scale_after(text, span.end, digits, bool(currency), origin)


def _whole(exponent: str) -> int:
    return int(unicodedata.normalize("NFKC", exponent).replace("−", "-"))


def _fraction(text: str, match: regex.Match[str], origin: Origin) -> Number | None:
    whole, written = match.group(1) or match.group(3), match.group(2) or match.group(4)
    top, bottom = regex.split("[/⁄∕]", unicodedata.normalize("NFKC", written))
    if not 0 < int(top) < int(bottom) or top.startswith("0") or bottom.startswith("0"):
        return None
    is_usual = "/" not in written or int(bottom) in _HALVINGS_AND_THIRDS
    size = int(whole or 0) + round(Decimal(top) / Decimal(bottom), FRACTION_DECIMALS).normalize()
    number = in_context(text, Span(*match.span()), origin, size)
    return number if is_usual else replace(number, doubt=f"{written!r} may be a fraction, a score or a date")


def _joined(text: str, numbers: list[Number]) -> Iterator[Number]:
    """Yield the numbers, with the parts of one such as 1億2000万 joined."""
    last: Number | None = None
    unit = Decimal(0)
    for number in numbers:
        if last and text[last.span.end - 1] >= "\u4e00" and text[last.span.end : number.span.start] in ("", " "):
            head, tail = last.value(False), number.value(False)
            is_near = last.span.end == number.span.start or number.factor > 1
            if head and tail is not None and is_near and unit > 1 and abs(tail) < max(unit, number.factor * unit):
                size = _sum_of_parts(abs(head), unit, number)
                span = Span(last.span.start, number.span.end)
                currency = last.currency or number.currency
                last = Number(span, f"{size:f}", Decimal(1).copy_sign(head), currency, is_worked_out=True)
                unit = number.factor
                continue
        if last:
            yield last
        last, unit = number, abs(number.factor)
    if last:
        yield last


def _sum_of_parts(head: Decimal, unit: Decimal, part: Number) -> Decimal:
    size = part.size(False) or Decimal(0)
    if part.factor < unit:
        return head + size * part.factor
    below = head % part.factor  # 3千5百万: the last scale is that of the smaller parts before it too.
    scale = Decimal(10_000) ** (part.factor.adjusted() // 4)
    return head - below + below * scale + size * part.factor


@lru_cache(maxsize=4096)
def _plain(digits: str, decimal_comma: bool) -> Decimal | None:
    if "٫" in digits:
        return _plain(digits.replace("٫", "."), False)
    digits, grouped = regex.subn(r"[\s'’٬](?=\d{3}(?!\d))", "", digits)
    marks = [char for char in digits if not char.isdigit()]
    if not marks:
        return Decimal(digits)
    if set(marks) - set(".,"):
        return None
    whole, mark, tail = digits.rpartition(marks[-1])
    could_group = not grouped and len(tail) == 3 and 1 <= len(whole) <= 3 and int(whole[0]) > 0
    if marks.count(mark) > 1 or (len(marks) == 1 and could_group and (mark == ",") != decimal_comma):
        whole, tail = digits, ""
    if not regex.fullmatch(r"\d*|\d{1,3}([.,])(?:\d{2,3}\1)*\d{3}", whole):
        return None
    return Decimal(regex.sub(r"\D", "", whole) + "." + tail)
