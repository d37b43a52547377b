"""Read the date at the place that a model quotes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import regex

from tabwright.core.conventions import SET_LOCALE
from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.grounding.source import Source
from tabwright.grounding.values.dates import YEARS_AHEAD, Date, as_utc, dates_in
from tabwright.grounding.values.partial_dates import completions, places_of_day
from tabwright.grounding.values.times import times_in
from tabwright.grounding.values.zones import offsets_named

REACH = 80
"""Characters around a quote within which the rest of its date may stand."""
TIME_REACH = 400
"""Characters around a date within which its time may stand."""
SHORTEST_QUOTE = 5
LONGEST_QUOTE = 4 * REACH
FURTHEST_AHEAD = 2 * YEARS_AHEAD
"""A year of two digits that would lie at most so far ahead may also be the one a century earlier."""
_NOT_A_DATE = "it is not one whole date"


def date_cells(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """Return a cell for each place of the quote. The model's reading chooses among what the words there can mean."""
    stated = claim.value or claim.quote
    claimed = dates_in(stated[:LONGEST_QUOTE], loosely=True)
    said = claimed[0].days() if len(claimed) == 1 else []
    reading = said[0] if len(said) == 1 and stated.strip() != claim.quote.strip() else None
    moment = claimed[0].moment(reading, source.origin) if reading else None
    places = source.find(claim.quote, passages)
    found = []
    for place in (place for place in places if place.length >= SHORTEST_QUOTE):
        around = Span(max(place.start - REACH, 0), place.end + REACH)
        quoted = [
            written for written in dates_in(source.text, around, loosely=True) if _is_quoted(written, place, column)
        ]
        quoted = [written for written in quoted if not reading or _may_be(written, reading)]
        found += [(written, place) for written in quoted] if len(quoted) == 1 or reading else []
    if found:
        return list(dict.fromkeys(_timed(source, column, written, place, moment) for written, place in found))
    if completed := [cell for place in places if (cell := _completed(source, column, place, moment))]:
        return completed
    if said and (column.kind == "datetime" or not (reading and places)):  # It wrote the date in a form of its own.
        inside = (written for written in source.written_dates if any(written.span.overlaps(span) for span in passages))
        same = [
            _timed(source, column, written, written.span, moment)
            for written in inside
            if set(said) & set(_readings(written))
        ]
        partial = [] if same or column.kind == "datetime" else places_of_day(source, said[0], passages)
        return same + [Cell(column.name, said[0], span, "derived", "date") for span in partial]
    wrong = [] if said else places or source.find(stated, passages)
    return [Cell(column.name, stated, span).withheld(Fault.WRONG_TYPE, _NOT_A_DATE) for span in wrong]


def _is_quoted(written: Date, place: Span, column: Column) -> bool:
    """Whether a quote covers enough of a date. A lone number within it, such as its year, is not enough."""
    overlap = min(written.span.end, place.end) - max(written.span.start, place.start)
    return overlap >= SHORTEST_QUOTE and (column.kind == "datetime" or written.day_span.overlaps(place))


def _timed(source: Source, column: Column, written: Date, place: Span, reading: datetime | None) -> Cell:
    """Return the cell for a date with its time of day.

    A time that does not stand beside its date counts only where the model quotes it, or reads it.
    """
    if written.time and not (written.time.is_plain or written.time.span.overlaps(place)):
        written = replace(written, time=None)
    if column.kind == "date" or written.time:
        return _cell(source, column, written, reading)
    times = [
        found_time for found_time in times_in(source.text, place) if not found_time.span.overlaps(written.day_span)
    ][:1]
    has_time = bool(reading and reading.time() != time())
    if reading and has_time and not times:
        around = Span(max(place.start - TIME_REACH, 0), place.end + TIME_REACH)
        times = [found_time for found_time in times_in(source.text, around) if found_time.clock == reading.time()]
    clock = min(times, key=lambda found_time: found_time.span.gap(place), default=None)
    cell = _cell(source, column, replace(written, time=clock), reading)
    says_more = regex.search(r"\d", source.text[written.span.end : place.end])
    if not clock and not cell.fault and (has_time or says_more):
        return replace(cell, value=place.of(source.text)).withheld(Fault.WRONG_TYPE, "its time is not understood")
    return cell


def _readings(written: Date) -> list[date]:
    """Return the days that a date can be, in any order of day, month and year."""
    return [day for order in (True, False) for first in (False, True) for day in written.days(order, first)]


def _may_be(written: Date, reading: date) -> bool:
    """Whether a written date can be the day that the model read.

    The model may have chosen another century, or moved a time with a zone to the next day.
    """
    slack = timedelta(days=bool(written.time and written.time.zone))
    return any(
        abs(day - reading) <= slack or _in_century(day, reading, written) == reading for day in _readings(written)
    )


def _has_short_year(written: Date) -> bool:
    return all(len(field) != 4 or not field.isdecimal() for field in written.fields)


def _in_century(day: date, reading: date | None, written: Date) -> date:
    """Move a day whose year has two digits to the century that the model read."""
    return reading if _has_short_year(written) and reading and f"{day:%y%m%d}" == f"{reading:%y%m%d}" else day


def _centuries(day: date, written: Date) -> tuple[date, ...]:
    """Return the day in the past and in the future, if its year of two digits can well be either."""
    this_year = date.today().year
    ahead = (day.year - this_year) % 100
    if not _has_short_year(written) or not 0 < ahead <= FURTHEST_AHEAD:
        return ()
    return day.replace(year=this_year + ahead - 100), day.replace(year=this_year + ahead)


def _cell(source: Source, column: Column, written: Date, said: datetime | None) -> Cell:
    reading = said.date() if said else None
    span = written.span if column.kind == "datetime" else written.day_span
    cell = Cell(column.name, span.of(source.text), span, method="date")
    days = [_in_century(day, reading, written) for day in _days(source, written, reading)]
    if len(days) != 1:
        either = "its month's name is that of two" if written.is_ordered else "day and month could be either way round"
        return cell.withheld(Fault.WRONG_TYPE, either + SET_LOCALE if days else _NOT_A_DATE)
    if column.kind == "date":
        return replace(cell, value=days[0], meanings=() if reading else _centuries(days[0], written))
    if moment := written.moment(days[0], source.origin):
        centuries = () if reading else _centuries(days[0], written)
        meanings = tuple(as_utc(moment.replace(year=day.year)) for day in centuries)
        return replace(cell, value=as_utc(moment), meanings=meanings)
    assert written.time and written.time.zone
    for offset in offsets_named(written.time.zone.name):  # The model may know which of them is meant.
        if said and said.tzinfo and datetime.combine(days[0], written.time.clock, offset) == said:
            return replace(cell, value=as_utc(said))
    return cell.withheld(Fault.WRONG_TYPE, f"the time zone {written.time.zone.name!r} is not understood")


def _days(source: Source, written: Date, reading: date | None) -> list[date]:
    """Return the days that a date can be. The locale and the document's other dates go before all else."""
    if written.is_ordered:
        days = written.days()
        return days if len(days) < 2 else written.days(languages=source.origin.languages)
    year_first = len(written.fields[2]) <= 2 and source.year_first
    days = written.days(source.day_first, year_first)
    if len(days) < 2:
        return days
    read = [day for day in days if _in_century(day, reading, written) == reading]
    hinted = written.days(source.hinted_day_first, year_first)
    if len(hinted) == 1 and read in ([], hinted):  # A hint does not overrule the model.
        return hinted
    usual = written.days(source.collection.day_first, year_first)
    return usual if len(usual) == 1 else read or days


def _completed(source: Source, column: Column, place: Span, reading: datetime | None) -> Cell | None:
    """Return the cell for a quote that is no whole date by itself. Of several meanings, the model has yet to choose."""
    if place.length > LONGEST_QUOTE or (column.kind == "datetime" and regex.search(r"\d:\d", place.of(source.text))):
        return None
    days = completions(source, place, reading and reading.date())
    if not days or (column.kind == "datetime" and reading and reading.time() != time()):
        return None
    meanings = tuple(day if column.kind == "date" else datetime.combine(day, time()) for day in days)
    cell = Cell(column.name, meanings[0], place, "derived", "date")
    has_year = reading or str(days[0].year) in place.of(source.text)
    if len(days) == 1 and has_year:
        return cell
    return replace(cell, value=place.of(source.text), meanings=meanings).withheld(Fault.WRONG_TYPE, _NOT_A_DATE)
