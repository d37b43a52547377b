"""Tell which days some words can mean that are no whole date: `March 4`, `3-5 March 2025`, `March fourth, 2026`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import product

from text_to_num import alpha2digit

from tabwright.core.span import Span
from tabwright.grounding.source import Source
from tabwright.grounding.values import number_words
from tabwright.grounding.values.dates import dates_in, month_named
from tabwright.grounding.words import keys

YEARS = range(1000, 2200)
MOST_MEANINGS = 8
"""With more than these, the words say too little to be a date."""
DAY_REACH, YEAR_REACH = 3, 4
"""Words between a month's name and its day, and to the year after it."""
LIKELY_LANGUAGES = 2


def completions(source: Source, place: Span, reading: date | None) -> list[date]:
    """Return the days that the words can mean, or only the model's reading if it is one of them.

    The year is one that they give, or else one that stands anywhere in the document.
    """
    found = _keys_with_digits(source, place.of(source.text))
    named = [month for key in found if (month := month_named(key, _languages(source)))]
    numbers = [int(part) for key in found for part in key.split(".") if part.isdecimal() and len(part) <= 4]
    small, years = [number for number in numbers if number not in YEARS], _years(source, place, numbers)
    if named:
        pairs = set(product(named, small))
    elif reading and len(small) > 2 * len(dates_in(place.of(source.text))):  # `3/4`, or `03.-05.03.2025`.
        pairs = {(small[-1], day) for day in small[:-1]} | {(small[0], day) for day in small[1:]}
    else:
        return []
    if reading:
        return [reading] * ((reading.month, reading.day) in pairs and reading.year in years)
    days = sorted(_real_days(years, pairs))
    return days if len(days) <= MOST_MEANINGS else []


def places_of_day(source: Source, day: date, passages: Sequence[Span]) -> list[Span]:
    """Return the places that name the day's month beside its number, and no other year."""
    places = []
    for passage in passages:
        present = source.words_in(passage)
        for at, word in enumerate(present):
            if month_named(word.key, _languages(source)) == day.month:
                near = present[max(at - DAY_REACH, 0) : at + DAY_REACH + 1]
                numbers = [other.span for other in near if other.key.lstrip("0") == str(day.day)]
                spans = (Span(min(word.span, number).start, max(word.span, number).end) for number in numbers)
                places += [span for span in spans if completions(source, span, day)][:1]
    return places


def _languages(source: Source) -> list[str]:
    return list(dict.fromkeys([*source.origin.languages[:LIKELY_LANGUAGES], "en"]))


def _keys_with_digits(source: Source, words: str) -> tuple[str, ...]:
    """Return the keys of the words, with a day that is spelled out in digits."""
    if not any(key.isdecimal() and int(key[:4]) not in YEARS for key in keys(words)):
        for language in (language for language in _languages(source) if language in number_words.LANGUAGES):
            words = alpha2digit(words, language, 0)
    return keys(words)


def _years(source: Source, place: Span, numbers: list[int]) -> list[int]:
    """Return the years in the words; or else the one that follows them, as in `March 3-5, 2026`; or else any."""
    after = source.word_range(place).stop
    following = [
        word.key for word in source.words[after : after + YEAR_REACH] if word.span.end <= source.sentence(place).end
    ]
    for offered in (map(str, numbers), following, source.places):
        if years := [int(key) for key in offered if len(key) == 4 and key.isdecimal() and int(key) in YEARS]:
            return years
    return []


def _real_days(years: list[int], months_and_days: set[tuple[int, int]]) -> Iterator[date]:
    for year, (month, day) in product(set(years), months_and_days):
        with suppress(ValueError):
            yield date(year, month, day)
