"""Conditions on dates: a day, a month, a weekday, or the time before, after or between them."""

import calendar
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import product

from tabwright.checks.dates import find_dates, read_date
from tabwright.questions.comparisons import Test
from tabwright.questions.linking import Linker
from tabwright.questions.pieces import Piece, joined
from tabwright.questions.query import Condition, Part
from tabwright.questions.terms import YEARS, name_words
from tabwright.questions.wording import Wording

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
           "november", "december"]  # fmt: skip
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
Found = Iterator[Piece[Condition]]


def named_times(linker: Linker) -> Found:
    """Months and weekdays of any year."""
    wording = linker.wording
    for at, key in enumerate(key.removesuffix("s") for key in wording.keys):
        if key in _MONTHS and (key not in ("may", "march") or wording.spelled(1 << at).istitle()):
            yield from _on_dates(Piece(Test("=", key.title()), 1 << at, 1.1), "month", linker)
            for term in linker.terms:
                if term.kind == "number" and {"month", "mo"} & set(dict(name_words(term.column))):
                    yield Piece(Condition(term, "=", _MONTHS.index(key) + 1), 1 << at, 1.15)
        elif key in (*_DAYS, "weekend"):
            test = Test("in", ("Saturday", "Sunday")) if key == "weekend" else Test("=", key.title())
            yield from _on_dates(Piece(test, 1 << at, 1.1), "weekday", linker)


def within_periods(cues: list[Piece[Test]], linker: Linker) -> Found:
    wording, tests = linker.wording, list[Piece[Test]]()
    periods = list(_periods(wording))
    for period in periods:
        first, last = period.meaning
        tests += joined(Test("=", first) if first == last else Test("between", (first, last)), period)
        for cue in (cue for cue in cues if cue.end <= period.start and wording.gap(cue, period) < 1):
            if not cue.meaning.implied:
                tests += joined(
                    cue.meaning._replace(value=last if cue.meaning.operator in (">", "<=") else first), cue, period
                )
        for later, opening in product(periods, wording.before(period, "between")):
            if later.start >= period.end:
                tests += joined(Test("between", (first, later.meaning[1])), opening, period, later)
    for test in tests:
        yield from _on_dates(test, "date", linker)


def _on_dates(test: Piece[Test], part: Part, linker: Linker) -> Found:
    for column in linker.dates(test):
        term = replace(column.meaning, part="" if part == "date" and column.meaning.profile.whole else part)
        yield from joined(Condition(term, test.meaning.operator, test.meaning.value), test, column)


def _periods(wording: Wording) -> Iterator[Piece[tuple[date, date]]]:
    for span in find_dates(wording.text):
        if len(readings := read_date(span.of(wording.text), wording.conventions.day_first)) == 1:
            mask = wording.covering(span)
            yield Piece((readings[0].date(), readings[0].date()), mask, 1.4 * mask.bit_count())
    for year in (number for number in wording.numbers if number.meaning in YEARS and number.start):
        if (month := wording.keys[year.start - 1]) in _MONTHS:
            first = date(int(year.meaning), _MONTHS.index(month) + 1, 1)
            last = first.replace(day=calendar.monthrange(first.year, first.month)[1])
            yield Piece((first, last), year.words | year.words >> 1, 2.4)
