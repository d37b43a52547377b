"""Rules about proper names."""

import calendar
from collections.abc import Sequence

import regex

from tabwright.checks.source import Source
from tabwright.checks.words import FUNCTION_WORDS, keys
from tabwright.core.span import Span

MAX_UNLISTED = 40
_DAYS = {day.lower() for day in calendar.day_name}
_WORD = r"(?:(?:\p{Lu}\.){1,3}|\p{Lu}\p{L}+(?:['’-]\p{L}{2,})*)"
_FULL_NAME = regex.compile(rf"\b{_WORD}(?: {_WORD}){{1,3}}")


def bare_name(source: Source, name: str) -> str:
    """`The Finch (90 x 14)` as `Finch`. `The Hague` stays, if the text has that capital within a sentence."""
    name = regex.sub(r"(?<=\S) \(\d[^()]*\)$", "", name)
    has_capital = regex.search(rf"[\p{{Ll}},] The {regex.escape(name[4:])}", source.text)
    return name[4:] if name[:4].lower() == "the " and not has_capital else name


def listed_names(words: str) -> list[str]:
    """`Ida Moe, Jon Berg and Li Na` as three. `Moe, Ida` and `Moe and Sons Ltd` stay whole."""
    parts = regex.split(r",? and |[,;] | & ", words)
    return parts if all(map(_FULL_NAME.fullmatch, parts)) else [words]


def same_thing(first: str, second: str) -> bool:
    """One name is the other, or ends it."""
    shorter, longer = sorted((keys(first), keys(second)), key=len)
    return longer[-len(shorter) :] == shorter


def unlisted_names(source: Source, listed: Sequence[str]) -> dict[str, Span]:
    """Names of several words that no listed one shares a word with, and that a number follows in their sentence."""
    known = {key for name in listed for key in keys(name)} | _DAYS
    found: dict[str, Span] = {}
    for match in _FULL_NAME.finditer(source.text):
        span, words = Span(*match.span()), keys(match.group())
        rest = Span(span.end, source.sentence(span).end)
        if known.isdisjoint(words) and words[0] not in FUNCTION_WORDS and any(source.numbers_in([rest])):
            found.setdefault(match.group(), span)
    return dict(list(found.items())[:MAX_UNLISTED])
