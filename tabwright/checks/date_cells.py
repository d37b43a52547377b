"""Read the date at the place that a model quotes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import regex
from text_to_num import alpha2digit

from tabwright.checks import number_words
from tabwright.checks.dates import YEARS_AHEAD, Date, as_utc, dates_in
from tabwright.checks.source import Source
from tabwright.checks.times import times_in
from tabwright.checks.zones import offsets_named
from tabwright.core.conventions import SET_LOCALE
from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.json_schema import spaced
from tabwright.core.schema import Column
from tabwright.core.span import Span

REACH, TIME_REACH, SHORTEST_QUOTE = 80, 400, 5
_NOT_A_DATE = "it is not one whole date"
# What a column's name, or the label before a date, says of the century of a year of two digits.
_PAST = regex.compile(r"\b(birth|born|dob\b|d o b|geb(urt|oorte|oren)|naissance|nacimiento|nascita|nascimento)")
_FUTURE = regex.compile(r"\b(expir|matur|until|due\b)")


def date_cells(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """The model points at a date, and the document says what it is, with the time and zone beside it."""
    stated = claim.value or claim.quote
    claimed = dates_in(stated[: 4 * REACH], loosely=True)
    said = claimed[0].days() if len(claimed) == 1 else []
    reading = said[0] if len(said) == 1 and stated.strip() != claim.quote.strip() else None
    moment = claimed[0].moment(reading, source.origin) if reading else None
    places = source.find(claim.quote, passages)
    found = []
    for place in (place for place in places if place.length >= SHORTEST_QUOTE):
        around = Span(max(place.start - REACH, 0), place.end + REACH)
        quoted = [one for one in dates_in(source.text, around, loosely=True) if _is_quoted(one, place, column)]
        quoted = [one for one in quoted if not reading or _may_be(one, reading)]
        found += [(one, place) for one in quoted] if len(quoted) == 1 or reading else []
    if found:
        return list(dict.fromkeys(_timed(source, column, one, place, moment) for one, place in found))
    if completed := [cell for place in places if (cell := _completed(source, column, place, reading))]:
        return completed
    if said:  # It wrote the date in a form of its own.
        inside = (one for one in source.written_dates if any(one.span.overlaps(span) for span in passages))
        same = (one for one in inside if set(said) & set(_readings(one)))
        return [_timed(source, column, one, one.span, moment) for one in same]
    wrong = places or source.find(stated, passages)
    return [Cell(column.name, stated, span).withheld(Fault.WRONG_TYPE, _NOT_A_DATE) for span in wrong]


def _is_quoted(written: Date, place: Span, column: Column) -> bool:
    """A lone number within a date, such as its year, is no quote of it."""
    overlap = min(written.span.end, place.end) - max(written.span.start, place.start)
    return overlap >= SHORTEST_QUOTE and (column.kind == "datetime" or written.day_span.overlaps(place))


def _timed(source: Source, column: Column, written: Date, place: Span, reading: datetime | None) -> Cell:
    """A time that does not stand beside its date counts where the model quotes it, or reads it."""
    if written.time and not (written.time.is_plain or written.time.span.overlaps(place)):
        written = replace(written, time=None)
    if column.kind == "date" or written.time:
        return _cell(source, column, written, reading)
    times = [one for one in times_in(source.text, place) if not one.span.overlaps(written.day_span)][:1]
    has_time = bool(reading and reading.time() != time())
    if reading and has_time and not times:
        around = Span(max(place.start - TIME_REACH, 0), place.end + TIME_REACH)
        times = [one for one in times_in(source.text, around) if one.clock == reading.time()]
    clock = min(times, key=lambda one: one.span.gap(place), default=None)
    cell = _cell(source, column, replace(written, time=clock), reading)
    says_more = regex.search(r"\d", source.text[written.span.end : place.end])
    if not clock and not cell.fault and (has_time or says_more):
        return replace(cell, value=place.of(source.text)).withheld(Fault.WRONG_TYPE, "its time is not understood")
    return cell


def _readings(written: Date) -> list[date]:
    return [day for order in (True, False) for first in (False, True) for day in written.days(order, first)]


def _may_be(written: Date, reading: date) -> bool:
    """The model may have chosen another century, or moved a time with a zone to the next day."""
    slack = timedelta(days=bool(written.time and written.time.zone))
    return any(
        abs(day - reading) <= slack or _in_century(day, reading, written) == reading for day in _readings(written)
    )


def _in_century(day: date, reading: date | None, written: Date) -> date:
    is_short = all(len(field) != 4 or not field.isdecimal() for field in written.fields)
    return reading if is_short and reading and f"{day:%y%m%d}" == f"{reading:%y%m%d}" else day


def _cell(source: Source, column: Column, written: Date, said: datetime | None) -> Cell:
    reading = said.date() if said else None
    span = written.span if column.kind == "datetime" else written.day_span
    cell = Cell(column.name, span.of(source.text), span, method="date")
    days = [_in_century(day, reading, written) for day in _days(source, column, written, reading)]
    if len(days) != 1:
        either = "its month's name is that of two" if written.is_ordered else "day and month could be either way round"
        return cell.withheld(Fault.WRONG_TYPE, either + SET_LOCALE if days else _NOT_A_DATE)
    if column.kind == "date":
        return replace(cell, value=days[0])
    if moment := written.moment(days[0], source.origin):
        return replace(cell, value=as_utc(moment))
    assert written.time and written.time.zone
    for offset in offsets_named(written.time.zone.name):  # The model may know which of them is meant.
        if said and said.tzinfo and datetime.combine(days[0], written.time.clock, offset) == said:
            return replace(cell, value=as_utc(said))
    return cell.withheld(Fault.WRONG_TYPE, f"the time zone {written.time.zone.name!r} is not understood")


def _days(source: Source, column: Column, written: Date, reading: date | None) -> list[date]:
    label = regex.split(r"[\d\n]", source.text[max(written.span.start - 24, 0) : written.span.start])[-1]
    ahead = _years_ahead(spaced(column.name), column.description, label)
    if written.is_ordered:
        days = written.days(years_ahead=ahead)
        return days if len(days) < 2 else written.days(languages=source.origin.languages, years_ahead=ahead)
    year_first = len(written.fields[2]) <= 2 and source.year_first
    days = written.days(source.day_first, year_first, years_ahead=ahead)
    if len(days) > 1 and (hinted := source.hinted_day_first) is not None:
        likely = written.days(hinted, year_first, years_ahead=ahead)
        if reading not in days or reading in likely:  # A hint does not overrule the model.
            return likely
    return days if len(days) < 2 else written.days(source.collection.day_first, year_first, years_ahead=ahead)


def _years_ahead(*descriptions: str) -> int:
    for words in map(str.lower, descriptions):
        if _PAST.search(words):
            return 0
        if _FUTURE.search(words):
            return 2 * YEARS_AHEAD
    return YEARS_AHEAD


def _completed(source: Source, column: Column, place: Span, reading: date | None) -> Cell | None:
    """A date whose day is in words, or whose year the model took from elsewhere in the document."""
    quote = place.of(source.text)
    if not SHORTEST_QUOTE <= len(quote) <= REACH or dates_in(quote):
        return None
    languages = [language for language in source.origin.languages if language in number_words.LANGUAGES]
    texts = [alpha2digit(quote, language, 0) for language in languages[:2]]
    period = regex.compile(r" ?[-–] ?\d\d?,? (\d{4})\b").match(source.text, place.end)  # March 3-5, 2026
    year = period.group(1) if period else str(reading.year) if reading else None
    if year and column.kind == "date" and year in source.text:
        texts += [f"{text.rstrip('., ')} {year}" for text in [quote, *texts]]
    for text in texts:
        found = dates_in(text)
        if len(found) == 1 and found[0].is_ordered and (not reading or reading in found[0].days()):
            days = found[0].days(languages=source.origin.languages)
            moment = found[0].moment(days[0], source.origin) if len(days) == 1 else None
            if moment:
                value = moment.date() if column.kind == "date" else as_utc(moment)
                return Cell(column.name, value, place, "derived", "date")
    return None
