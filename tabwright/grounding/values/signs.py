"""What makes the number beside it negative: a minus, brackets, or the mark of a credit."""

from typing import NamedTuple

import regex

from tabwright.core.span import Span
from tabwright.grounding.values.currencies import CURRENCY_LIKE, currencies_meant, is_currency
from tabwright.grounding.values.origin import Origin

REACH = 24
SCRIPT_REACH = 200
"""So many characters before a triangle's number are searched for Japanese script."""
LINE_REACH = 300
"""So many characters on each side of a dash are searched for the lines above and below."""
_GAP = r"[^\S\n\t]"
_DASH = r"[-−–‐‑‒—－﹣]"
_DIRECTION = r"[\u200e\u200f\u061c]*"
_CURRENCY_BEFORE = regex.compile(rf"(?r)({CURRENCY_LIKE}){_GAP}{{0,3}}{_DIRECTION}")
_CURRENCY_AFTER = regex.compile(rf"(?:[.,][-–]{{1,2}}|(?<=\p{{L}})\.)?{_GAP}?{_DIRECTION}({CURRENCY_LIKE})")
_DASH_BEFORE = regex.compile(rf"(?r)({_DASH})({_GAP}?|{_GAP}{{2,3}}(?=\p{{Sc}})){_DIRECTION}")
_MINUS_WORD = regex.compile(r"(?ri)(?<!\d\s*|or |/|\p{L})minus ")
_TRIANGLE = regex.compile(rf"(?r)[▲△▼▽]{_GAP}?")
_JOINS = regex.compile(rf"(?r)[\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\d)%/\p{{Sc}}]|{_DASH}")
_AFTER_NUMBER = regex.compile(rf"(?r)\d{_GAP}?[%\p{{Sc}}]?{_GAP}")
_CELL_START = regex.compile(rf"(?r)(?:[\t|:：=(]|\S{_GAP}{{2}}){_GAP}*")
_LINE_START = regex.compile(rf"(?r)(?<![^\n]){_GAP}*")
_CELL_END = regex.compile(rf"{_GAP}*(?:$|[\r\n\t|])|{_GAP}{{2}}")
_MINUS_AFTER = regex.compile(rf"(?<![.,]){_DASH}(?=\s|$|\p{{Sc}})(?!{_GAP}\p{{Sc}}?\d)")
_DASH_APART = regex.compile(rf"{_GAP}{_DASH}(?={_GAP}*(?:$|[\r\n|]))")
_CREDIT = regex.compile(rf"{_GAP}{{0,2}}(?:(?:CR|Cr|cr)\b(?!-)|\((?:CR|Cr|cr)\.?\))")
_CREDIT_BEFORE = regex.compile(rf"(?r)(?<=[:|\t]{_GAP}*)CR{_GAP}")
_OTHER_SIDE = regex.compile(rf"{_GAP}{{0,2}}(?:DR\b|Dr\b(?!\.? \p{{Lu}})|(?i:(?:in )?credit)\b|\((?:DR|Dr)\.?\))")
_LEDGER_LETTER = regex.compile(rf"{_GAP}?[SH](?={_GAP}*(?:$|[\r\n\t|]))")


class Sign(NamedTuple):
    """What the marks around a number say about its sign."""

    span: Span
    """The number with its sign."""
    is_negative: bool = False
    is_open: bool = False
    """Whether the mark can also mean the opposite: a dash may be punctuation, and a credit is owed to either side."""
    is_understood: bool = True


def currency_beside(text: str, span: Span) -> tuple[Span | None, Span | None]:
    """Return the spans of the currency before a number and of the one after it. Either may be None."""
    dash = _before(_DASH_BEFORE, text, span.start)
    before = _before(_CURRENCY_BEFORE, text, dash.start() if dash else span.start)
    after = _CURRENCY_AFTER.match(text, span.end)
    leads = before and (is_currency(before.group(1).rstrip(".")) or regex.search(r"\p{Sc}", before.group(1)))
    return (
        Span(*before.span(1)) if before and leads else None,
        Span(*after.span(1)) if after and currencies_meant(after.group(1)) else None,
    )


def sign_of(text: str, span: Span, digits: str, currency: tuple[Span | None, Span | None], origin: Origin) -> Sign:
    """Read the sign of a number from the marks around it.

    `span` is the number with its scale, and `currency` what stands before and after it.
    """
    outer = Span(currency[0].start if currency[0] else span.start, currency[1].end if currency[1] else span.end)
    is_amount = outer != span or not digits.isdigit()
    leading = _leading(text, span, outer, is_amount)
    if leading and leading.is_negative:
        return leading
    trailing = _trailing(text, span, outer, digits, origin) if is_amount else None
    return trailing or _bracketed(text, span, outer, digits) or leading or Sign(span)


def _before(pattern: regex.Pattern[str], text: str, position: int) -> regex.Match[str] | None:
    """Return the match of a reversed pattern that ends at the position."""
    return pattern.match(text, max(position - REACH, 0), position)


def _leading(text: str, span: Span, outer: Span, is_amount: bool) -> Sign | None:
    if (inner := _before(_DASH_BEFORE, text, span.start)) and outer.start < inner.start():
        if _before(_AFTER_NUMBER, text, outer.start) or text[outer.start - 1 : outer.start].isdigit():
            return None  # 5 € - 10 €
        is_code = text[inner.start() - 1].isalpha() and span.of(text).isdigit()  # PEN-204
        return None if is_code else Sign(Span(inner.start(), span.end), True)
    if word := _before(_MINUS_WORD, text, outer.start) or (is_amount and _before(_CREDIT_BEFORE, text, outer.start)):
        return Sign(Span(word.start(), span.end), True, is_open=True)
    if triangle := _before(_TRIANGLE, text, outer.start):
        # Japanese accounts mark a loss with ▲. Elsewhere it is a rise.
        is_loss = bool(
            regex.search(r"[\p{Han}\p{Hiragana}\p{Katakana}]", text[max(span.start - SCRIPT_REACH, 0) : span.end])
        )
        points_up = triangle.group()[0] in "▲△"
        return Sign(Span(triangle.start(), span.end), is_loss and points_up, True, points_up)
    if not (dash := _before(_DASH_BEFORE, text, outer.start)):
        return None
    at, signed = dash.start(), Span(dash.start(), span.end)
    if _before(_JOINS, text, at):
        return None
    if not dash.group(2):
        is_range = _before(_AFTER_NUMBER, text, at) and not is_amount
        return Sign(signed, dash.group(1) != "—", is_open=bool(is_range) or dash.group(1) == "—")
    if _before(_AFTER_NUMBER, text, at):
        return Sign(signed, is_open=True) if is_amount else None
    if text[at - 1 : at] == ":":  # Amount:- Rs 500
        return Sign(signed, is_open=True)
    if dash.group(1) == "−" or _before(_CELL_START, text, at):
        return Sign(signed, True, is_open=True)
    if not _before(_LINE_START, text, at):
        return Sign(signed, is_open=True)  # Tea - $3.50
    stands_alone = is_amount and _CELL_END.match(text, outer.end) and not _is_in_list(text, at)
    return Sign(signed, is_open=True, is_understood=False) if stands_alone else None


def _is_in_list(text: str, dash: int) -> bool:
    """Whether the line above or below begins with a dash too."""
    above = text[max(dash - LINE_REACH, 0) : dash].split("\n")[-2:-1]
    below = text[dash : dash + LINE_REACH].split("\n")[1:2]
    return any(line.lstrip().startswith(text[dash] + " ") for line in above + below)


def _trailing(text: str, span: Span, outer: Span, digits: str, origin: Origin) -> Sign | None:
    for end in dict.fromkeys((span.end, outer.end)):
        if minus := _MINUS_AFTER.match(text, end):
            # ¥1,000- only closes the amount, as 1.000,- does.
            is_closing = regex.search("[¥￥]", text[outer.start : span.start])
            return None if is_closing else Sign(Span(span.start, minus.end()), True)
    if credit := _CREDIT.match(text, outer.end):
        return Sign(Span(span.start, credit.end()), True, is_open=True)
    if side := _OTHER_SIDE.match(text, outer.end):
        return Sign(Span(span.start, side.end()), is_open=True)
    if dash := _DASH_APART.match(text, outer.end):
        return Sign(Span(span.start, dash.end()), is_open=True, is_understood=False)
    letter = _LEDGER_LETTER.match(text, outer.end)
    if letter and digits[-3:-2] == "," and "de" in origin.languages:  # Soll and Haben
        return Sign(Span(span.start, letter.end()), is_open=True, is_understood=False)
    return None


def _bracketed(text: str, span: Span, outer: Span, digits: str) -> Sign | None:
    """Return the sign that brackets give a number, if any.

    A ledger writes a loss as (300.00). Prose writes an aside as (2019) or ($300.00).
    """
    if text[span.start - 1 : span.start] not in ("(", "（") and text[outer.start - 1 : outer.start] not in ("(", "（"):
        return None
    start = span.start - 1 if text[span.start - 1] in "(（" else outer.start - 1
    closing = regex.compile(r" ?%?[)）]").match(text, outer.end)
    if not closing:
        return None
    whole = Span(start, closing.end())
    ends_cell = _CELL_END.match(text, whole.end)
    opens_cell = _before(_CELL_START, text, start)
    is_count = digits.isdigit() and outer == span and opens_cell and opens_cell.group().startswith(":")
    in_cell = ends_cell and opens_cell and not is_count
    after_sign = regex.search(r"\p{Sc} ?$", text[max(start - 2, 0) : start])
    is_aside = "%" in closing.group() or digits.isdigit() or (outer != span and not ends_cell)
    if in_cell or after_sign or not is_aside:
        return Sign(whole, True, is_open=not (in_cell or after_sign))
    return None
