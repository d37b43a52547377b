"""Numbers that are written in words: in the languages that text2num has, and in Chinese characters."""

import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache

import regex
from text_to_num import alpha2digit, text2num

from tabwright.core.span import Span

LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl", "da")
LONGEST = 14
"""The most words of one number."""
HAN_NUMERAL = r"[〇零一二两兩三四五六七八九壹贰貳叁參肆伍陆陸柒捌玖十拾百佰千仟万萬亿億]"
CONTEXT_CHARACTERS = 14
"""So much of the text before a number is searched for words that make it part of a larger one."""
_PART_OF_MORE = regex.compile(r"(?i)(?:\d[\s-]{0,2}|\b(?:half|quarter) (?:of )?(?:an? )?)\Z")
"""What stands before the `million` of `2 million` and of `half a million`."""
_AND_A_HALF = regex.compile(r"(?i)[ -]and[ -]a[ -]half\b")
_WORD = regex.compile(r"\p{Latin}+")


def spelled_numbers(text: str, within: Span, language: str) -> Iterator[tuple[Span, Decimal]]:
    """Yield the longest runs of words that are one number each: `two three-room flats` has two."""
    words = [Span(*match.span()) for match in _WORD.finditer(text, *within)]
    at = 0
    while at < len(words):
        start, found, misses = words[at].start, None, 0
        for last in range(at, min(at + LONGEST, len(words))):
            if last > at and text[words[last - 1].end : words[last].start] not in (" ", "-"):
                break
            value = _value(text[start : words[last].end].lower(), language)
            misses = misses + 1 if value is None else 0  # One word, such as `and`, may stand between two parts.
            if value is not None and (not found or value != found[1]):
                found = last, value
            if not found or misses > 1:
                break
        if found and not _PART_OF_MORE.search(text, max(start - CONTEXT_CHARACTERS, 0), start):
            end = words[found[0]].end
            half = _AND_A_HALF.match(text, end)
            yield Span(start, half.end() if half else end), found[1] + Decimal("0.5" if half else 0)
        at = found[0] + 1 if found else at + 1


def spelled_in_any(text: str, within: Span, quote: Span, languages: Sequence[str]) -> list[tuple[Span, Decimal]]:
    """Return the numbers in words that the quote touches, in the first of the languages in which there are any."""
    for language in (language for language in languages if language in LANGUAGES):
        if found := [pair for pair in spelled_numbers(text, within, language) if pair[0].overlaps(quote)]:
            # In `une table pour deux` the one is an article.
            return [pair for pair in found if pair[1] != 1] or found
    for word in _WORD.finditer(text, *quote):  # `third`
        ordinals = (alpha2digit(word.group(), language, 0) for language in languages[:2] if language in LANGUAGES)
        if ordinal := next(filter(None, (regex.fullmatch(r"(\d+)\D+", in_digits) for in_digits in ordinals)), None):
            return [(Span(*word.span()), Decimal(ordinal.group(1)))]
    runs = regex.compile(f"{HAN_NUMERAL}+").finditer(text, *within)
    spans = (Span(*run.span()) for run in runs)
    quoted = (span for span in spans if span.overlaps(quote) and span.length <= 2 * LONGEST)
    return [(span, Decimal(han_value(span.of(text)))) for span in quoted]


def han_value(numerals: str) -> int:
    """Return the value of Chinese numerals, whether with units, as in 三千五百, or digit by digit, as in 二〇二六."""
    total = section = digits = 0
    for char in numerals:
        value = 2 if char in "两兩" else int(unicodedata.numeric(char))
        if value < 10:
            digits = 10 * digits + value
        elif value < 10_000:
            section, digits = section + (digits or 1) * value, 0
        else:
            below = total % value + section + digits
            total, section, digits = total - total % value + (below or 1) * value, 0, 0
    return total + section + digits


@lru_cache(maxsize=50_000)
def _value(words: str, language: str) -> int | None:
    if len(words) == 1:  # text2num takes the letter o for a zero.
        return None
    try:
        return int(text2num(words, language))
    except ValueError:
        return None
