"""Find the dates that a text states, and read each as its writer meant it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cache
from importlib import import_module

import regex

from tabwright.core.span import Span
from tabwright.grounding.values.locales import LANGUAGES, known_locales
from tabwright.grounding.values.number_words import HAN_NUMERAL, han_value
from tabwright.grounding.values.origin import Origin
from tabwright.grounding.values.times import Time, time_after, time_before
from tabwright.grounding.values.zones import zone_named

YEARS_AHEAD = 20
"""A year of two digits is at most so far in the future, as in ICU."""
SAMPLE_CHARACTERS = 80
"""So much of each text is searched for a date that shows the order of day and month."""
LONGEST_DATE = 120
BUDDHIST_ERA_OFFSET = 543
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}
_BUDDHIST_YEARS = range(2400, 2700)
_MONTH_NAMES = "january february march april may june july august september october november december"

_DAY = r"(?P<day>\d{1,2})(?!\d)(?:st|nd|rd|th|ST|ND|RD|TH|er|ste|e|\.?[º°]|-го|\.)?"
_MONTH = r"(?P<month>\p{Thai}[\p{Thai}.]{2,11}?(?=\s?(?:[พค]\.ศ\.|\d))|[\p{L}\p{M}]{3,14}+|\p{Devanagari}{2})[.॰׳]?"
_GAP = r"(?:\s{0,2}[-/,،]?\s{0,2})"
# OCR often drops the space before a time.
_YEAR = r"(?P<year>\d{4})(?:(?!\d)|(?=\d\d:\d\d))"
_SHORT_YEAR = r"(?P<year>\d\d)(?![\d:]|[.,]\d)"
_HAN = rf"(?:\d{{1,4}}|{HAN_NUMERAL}{{1,4}}|元)"
_MARK = r"\u200f?(?:(?P<mark>[-/.／．‐‑–])|(?P<mark>\.) | (?P<mark>[-/]) )"
_FORMS = [
    rf"(?<![\d/]|\d[.,])(?P<year>\d{{4}}){_MARK}(?P<month>\d\d?){_MARK}(?P<day>\d\d?)(?!\d)",
    rf"(?<![\d/]|\d\.)(?P<first>\d\d?){_MARK}(?P<second>\d\d?){_MARK}(?:{_YEAR}|(?P<year>\d\d?)(?!\d|\.\d))",
    rf"(?P<era>{'|'.join(_ERAS)})? ?(?<!\d)(?P<year>{_HAN}) ?[年년] ?"
    rf"(?P<month>{_HAN}) ?[月월] ?(?P<day>{_HAN}) ?[日일号]",
    rf"(?<!\d)(?P<day>\d\d?) (?i:tháng|thg) (?P<month>\d\d?),? (?:(?i:năm) )?{_YEAR}",
    rf"(?<!\d[.,]?){_DAY}{_GAP}(?i:(?:day\s)?of\s|de\s|d[’'])?{_MONTH}"
    rf"(?:{_GAP}(?i:del?\s|of\s|[พค]\.ศ\. ?)?{_YEAR}|(?:[-/]| ?['’]|(?<=\d\p{{L}}{{3}})|(?P<loose>,? )){_SHORT_YEAR})",
    rf"(?<![\p{{L}}\p{{M}}]){_MONTH}{_GAP}(?:the )?{_DAY}"
    rf"(?:{_GAP}{_YEAR}|(?:[-/]|,? ['’]|(?P<loose>, )){_SHORT_YEAR}| (?=\d\d:)[\d:]{{8}} (?:[A-Z]{{3,4}} )?{_YEAR})",
    rf"(?<!\d)(?P<year>\d{{4}})(?:\. | m\. |[-/]|(?P<loose> )){_MONTH}{_GAP}(?P<day>\d\d?)(?![\d:])",
    rf"(?<!\d)(?P<year>\d{{4}})\. gada {_DAY} {_MONTH}",
    r"(?<![\d.,])(?P<loose>)(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?!\d)",
]
_PATTERNS = [regex.compile(form) for form in _FORMS]


@dataclass(frozen=True)
class Date:
    """A date as it is written."""

    day_span: Span
    fields: tuple[str, str, str]
    """Year, month and day; without an `order`, the three numbers as they stand."""
    order: str
    """The order in which the fields are written, such as `dmy`. Empty where the numbers alone do not tell."""
    mark: str = ""
    """The character that separates the numbers."""
    time: Time | None = None

    @property
    def is_ordered(self) -> bool:
        """Whether the way it is written tells which field is the day, the month and the year."""
        return bool(self.order)

    @property
    def span(self) -> Span:
        """Where it stands, with its time and zone."""
        clock = self.time.span if self.time else self.day_span
        return Span(min(clock.start, self.day_span.start), max(clock.end, self.day_span.end))

    def days(
        self, day_first: bool | None = None, year_first: bool | None = None, languages: Sequence[str] = ()
    ) -> list[date]:
        """Return the days that it can mean. An order that gives no real date yields to one that does."""
        if self.is_ordered:
            year, month, day = self.fields
            return _real([(year, str(number), day) for number in _months_meant(month, languages)])
        first, second, last = self.fields
        year_leads = _real([(first, second, last)] if len(first) == 2 and len(last) <= 2 else [])
        if year_first and year_leads:
            return year_leads
        orders = [(last, second, first), (last, first, second)] if len(last) > 1 else []
        if day_first is None and self.mark == ".":
            day_first = True
        preferred = orders if day_first is None else orders[:1] if day_first else orders[1:]
        return _real(preferred) or _real(orders) or year_leads

    def moment(self, day: date, origin: Origin) -> datetime | None:
        """Combine a day with this date's time and zone. Return None if the zone is not understood."""
        zone = self.time and self.time.zone
        offset = zone and (zone.offset or zone_named(zone.name, origin))
        if zone and not offset:
            return None
        return datetime.combine(day, self.time.clock if self.time else time(), offset or None)


def dates_in(text: str, within: Span | None = None, loosely: bool = False) -> list[Date]:
    """Return the dates of a text in order.

    `loosely` adds forms that are dates only where one is expected, such as 20260304 and 4 Mar 26.
    """
    found: list[Date] = []
    matches = [match for pattern in _PATTERNS for match in _matches(pattern, text, within, loosely)]
    matches.sort(key=lambda match: match.start())
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        end = found[-1].span.end if found else 0
        # Of two that overlap, the one with the full year is meant.
        yields = following and following.start() < match.end() and len(match["year"]) < len(following["year"])
        if match.start() >= end and not yields:
            found.append(_date(text, match, end, loosely))
    return found


def find_dates(text: str) -> list[Span]:
    """Return the span of each date in a text."""
    return [found.span for found in dates_in(text)]


def puts_day_first(dates: Sequence[str]) -> bool | None:
    """Whether these texts put the day before the month, going by the dates that have only one reading."""
    return shows_day_first([found for written in dates for found in dates_in(written[:SAMPLE_CHARACTERS])])


def shows_day_first(dates: Sequence[Date]) -> bool | None:
    """Whether the dates put the day before the month. Return None if none of them tells, or they differ."""
    unordered = [
        written for written in dates if not written.is_ordered and len(written.fields[2]) > 1 and written.days()
    ]
    pairs = [(int(written.fields[0]), int(written.fields[1])) for written in unordered]
    votes = {first > 12 for first, second in pairs if (first > 12) != (second > 12) and max(first, second) <= 31}
    return votes.pop() if len(votes) == 1 else None


def read_date(written: str, day_first: bool | None) -> list[datetime]:
    """Return the moments that a text can mean.

    There are none if it is not one whole date, and two if day and month could be either way round.
    """
    found = dates_in(written, loosely=True) if len(written) <= LONGEST_DATE else []
    if len(found) != 1 or regex.search(r"\d", written[: found[0].span.start] + written[found[0].span.end :]):
        return []
    moments = (found[0].moment(day, Origin(written)) for day in found[0].days(day_first))
    return [moment for moment in moments if moment]


def as_utc(moment: datetime) -> datetime:
    """Convert a moment to UTC and drop its zone. One without a zone stays as it is."""
    with suppress(OverflowError):  # At either end of the calendar.
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return moment.replace(tzinfo=None)


def _matches(pattern: regex.Pattern[str], text: str, within: Span | None, loosely: bool) -> Iterator[regex.Match[str]]:
    start, end = within or (0, len(text))
    for match in pattern.finditer(text, start, end, overlapped=True):
        parts = match.groupdict()
        month, marks = parts.get("month") or "1", match.captures("mark") if "mark" in parts else ()
        if (loosely or parts.get("loose") is None) and len(set(marks)) < 2 and _months_meant(month, ()):
            yield match


def _date(text: str, match: regex.Match[str], earliest: int, loosely: bool) -> Date:
    parts = match.groupdict()
    span = Span(match.start() + match.group().startswith(" "), match.end())
    inner = regex.compile(r" (?=\d\d:)").search(text, *span)  # Mar 3 21:40:00 2026
    clock = time_after(text, inner.start() if inner else span.end, loosely)
    clock = clock or time_before(text, span.start, earliest)
    if "first" in parts:
        return Date(span, (parts["first"], parts["second"], parts["year"]), "", parts["mark"], clock)
    year, day = (part if part.isdecimal() else str(_whole(part)) for part in (parts["year"], parts["day"]))
    year = str(int(year) + _ERAS[parts["era"]]) if parts.get("era") else year
    order = "".join(name[0] for name in sorted(("year", "month", "day"), key=match.start))
    return Date(span, (year, parts["month"], day), order, time=clock)


def _whole(numerals: str) -> int:
    return int(numerals) if numerals.isdecimal() else 1 if numerals == "元" else han_value(numerals)


def _real(readings: Sequence[tuple[str, str, str]]) -> list[date]:
    found = set()
    for written, month, day in readings:
        year = int(written)
        if len(written) == 2:
            latest = date.today().year + YEARS_AHEAD
            year = latest - (latest - year) % 100
        elif year in _BUDDHIST_YEARS:
            year -= BUDDHIST_ERA_OFFSET
        with suppress(ValueError):
            if len(written) in (2, 4):
                found.add(date(year, int(month), int(day)))
    return sorted(found)


def month_named(word: str, languages: Sequence[str]) -> int | None:
    """Return the month that a word names in the first of these languages that has it."""
    meanings = _months().get(_key(word), {})
    return next((meanings[language] for language in languages if language in meanings), None)


def _months_meant(written: str, languages: Sequence[str]) -> list[int]:
    """Return the months that a number or name can mean: `listopada` is November in Polish and October in Croatian."""
    if written.isdecimal() or regex.fullmatch(f"{HAN_NUMERAL}+", written):
        return [_whole(written)]
    key = _key(written)
    meanings = _months().get(key) or _months().get(key.removeprefix("ב"), {})  # Hebrew joins "in" to the month.
    likely = next(([meanings[language]] for language in (*languages, "en") if language in meanings), None)
    return likely or sorted(set(meanings.values()))


def _key(name: str) -> str:
    """Return a name without case, full stops and Latin accents."""
    parts = unicodedata.normalize("NFD", name.casefold().replace("ı", "i"))
    return "".join(part for part in parts if part not in ".॰׳" and not "\u0300" <= part <= "\u036f")


@cache
def _months() -> dict[str, dict[str, int]]:
    """Return the number of each month's name, by language. dateparser adds informal names to those of CLDR."""
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for language in LANGUAGES:
        info = import_module(f"dateparser.data.date_translation_data.{language}").info
        for number, month in enumerate(_MONTH_NAMES.split(), 1):
            for name in info[month]:
                found[_key(name)][language] = number
    for locale in known_locales():
        for context in ("format", "stand-alone"):
            for width in ("abbreviated", "wide"):
                for number, name in locale.months[context][width].items():
                    found[_key(name)][locale.language] = number
    return dict(found)
