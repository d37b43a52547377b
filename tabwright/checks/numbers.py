"""Find the numbers that a text states, and read each as its writer meant it."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from typing import Any

import regex
from text_to_num import text2num

from tabwright.core.span import Span

_DIGITS = regex.compile(r"(?<!#DIV/)\d+(?:[.,'’]\d+|[\xa0\u202f\u2009]\d{3}(?!\d))*|(?<![\w.])\.\d+")
_WIDE_MARK = regex.compile(r"(?<=[０-９])(?:．(?=[０-９])|，(?=[０-９]{3}(?![０-９])))")
_SPACED = regex.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_CURRENCY = r"(?:\p{Sc}|\b[A-Z]{3}\b)"
_CURRENCY_AFTER = regex.compile(rf"\s?{_CURRENCY}(?!\s?\d)")
_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "mn": 6, "billion": 9, "bn": 9, "trillion": 12,
           "万": 4, "亿": 8, "億": 8, "m": 6, "b": 9}  # fmt: skip
_SCALE = regex.compile(r"(?i)[ \xa0]?(hundred|thousand|million|billion|trillion|bn|mn)\b|((?-i:k))\b|([万亿億])")
_MONEY_SCALE = regex.compile(r"(?i)([kmb])\b")
_EXPONENT = regex.compile(r"[eE]([-+]?\d{1,2})\b")
_MINUS = regex.compile(rf"(?<![\p{{Latin}}\d)%-])[-−–]{_CURRENCY}?$")
_TRAILING_MINUS = regex.compile(r"-(?=\s|$)")
_OPENING = regex.compile(rf"\(({_CURRENCY} ?)?$")
_CLOSING = regex.compile(rf"( ?{_CURRENCY})?\)")
_CELL_END = regex.compile(r" *(?:$|[\n\t|])")
_NUMBER_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|billion)"
)
_SPELLED = regex.compile(
    rf"(?i)(?<!\d\s?)\b{_NUMBER_WORD}(?:(?:[ -]|(?<=hundred|thousand) and ){_NUMBER_WORD}){{0,12}}\b"
)
_UNIT_AFTER = regex.compile(r"[ \xa0-]?([\p{L}°][\p{L}²³/]{0,15})(?![\p{L}\d])")


@dataclass(frozen=True)
class Number:
    span: Span
    digits: str
    """As written, without sign or scale."""
    factor: Decimal = Decimal(1)

    def value(self, decimal_comma: bool) -> Decimal | None:
        plain = _plain(self.digits, decimal_comma)
        return None if plain is None else plain * self.factor

    @cached_property
    def spellings(self) -> set[Decimal]:
        """The sizes by which it may be quoted: `2.5 million` also as 2.5."""
        return self.sizes if abs(self.factor) == 1 else self.sizes | Number(self.span, self.digits).sizes

    @property
    def is_ambiguous(self) -> bool:
        """As 1,234 is."""
        return len(self.sizes) > 1

    @cached_property
    def sizes(self) -> set[Decimal]:
        """Its value under either convention, without the sign."""
        return {abs(value) for comma in (False, True) if (value := self.value(comma)) is not None}


def find_numbers(text: str) -> list[Number]:
    text = text if text.isascii() else _WIDE_MARK.sub(lambda mark: "." if mark.group() == "．" else ",", text)
    found: list[Number] = []
    certain: set[int] = set()
    for match in _SPACED.finditer(text):
        found.append(_in_context(text, Span(*match.span())))
        # "2 100.00" may be a quantity and a price, so its parts count as numbers too.
        if "," in match.group() or " 0" in match.group() or _CURRENCY_AFTER.match(text, match.end()):
            certain.update(range(*match.span()))
    found += [_in_context(text, Span(*m.span())) for m in _DIGITS.finditer(text) if m.start() not in certain]
    found += _spelled(text)
    return sorted(found, key=lambda number: number.span)


def uses_decimal_comma(numbers: list[Number]) -> bool | None:
    """What the numbers that have only one reading say about the others."""
    votes = 0
    for number in numbers:
        marks = [char for char in number.digits if char in ".,"]
        tail = regex.split(r"[.,]", number.digits)[-1]
        if marks and number.value(False) is not None and (len(set(marks)) == 2 or len(tail) < 3):
            votes += 1 if marks[-1] == "," else -1
    return votes > 0 if votes else None


def in_unit(value: Decimal, text: str, span: Span, unit: str) -> tuple[Decimal, Span] | None:
    """The value converted from the unit written after it, if one of the same kind is."""
    written = _UNIT_AFTER.match(text, span.end)
    if not written or written.group(1) == unit:
        return None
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


@lru_cache(maxsize=4096)
def _plain(digits: str, decimal_comma: bool) -> Decimal | None:
    digits, grouped = regex.subn(r"[\s'’](?=\d{3}(?!\d))", "", digits)
    marks = [char for char in digits if not char.isdigit()]
    if not marks:
        return Decimal(digits)
    if set(marks) - set(".,"):
        return None
    whole, mark, tail = digits.rpartition(marks[-1])
    could_group = not grouped and len(tail) == 3 and 1 <= len(whole) <= 3 and int(whole) > 0
    if marks.count(mark) > 1 or (len(marks) == 1 and could_group and (mark == ",") != decimal_comma):
        whole, tail = digits, ""
    if not regex.fullmatch(r"\d*|\d{1,3}([.,])(?:\d{2,3}\1)*\d{3}", whole):
        return None
    return Decimal(regex.sub(r"\D", "", whole) + "." + tail)


def _in_context(text: str, span: Span) -> Number:
    digits, factor = span.of(text), Decimal(1)
    start, end = span
    before = text[max(start - 8, 0) : start]
    is_money = regex.search(r"\p{Sc} ?$", before)
    if exponent := _EXPONENT.match(text, end):
        factor, end = factor.scaleb(int(exponent.group(1))), exponent.end()
    elif scale := _SCALE.match(text, end) or (is_money and _MONEY_SCALE.match(text, end)):
        factor, end = factor.scaleb(_SCALES[scale.group().strip().lower()]), scale.end()

    looks_like_amount = not digits.isdigit()
    opening, closing = _OPENING.search(before), _CLOSING.match(text, end)
    if minus := _MINUS.search(before):
        return Number(Span(start - len(minus.group()), end), digits, -factor)
    if looks_like_amount and _TRAILING_MINUS.match(text, end):
        return Number(Span(start, end + 1), digits, -factor)
    if opening and closing:
        # A ledger writes a loss as (300.00). Prose writes an aside as (2019) or ($300.00).
        in_cell = _CELL_END.match(text, closing.end()) and regex.search(r"(?:\t|\| ?|  |: )\($", before)
        has_currency = opening.group(1) or closing.group(1)
        ends_line = _CELL_END.match(text, closing.end())
        if in_cell or (looks_like_amount and (not has_currency or ends_line)):
            return Number(Span(start - len(opening.group()), closing.end()), digits, -factor)
    return Number(Span(start, end), digits, factor)


def _spelled(text: str) -> Iterator[Number]:
    for match in _SPELLED.finditer(text):
        try:
            yield Number(Span(*match.span()), str(text2num(match.group(), "en")))
        except ValueError:  # "two three-room flats" holds two numbers.
            for part in regex.compile(rf"(?i)\b{_NUMBER_WORD}\b").finditer(text, *match.span()):
                yield Number(Span(*part.span()), str(text2num(part.group(), "en")))
