"""The time of day that stands beside a date."""

from datetime import time
from functools import cache
from typing import NamedTuple

import regex

from tabwright.core.span import Span
from tabwright.grounding.values.locales import known_locales
from tabwright.grounding.values.zones import Zone, zone_after

REACH = 48
"""A time is looked for within so many characters before its date."""
_GAP = r"[^\S\n]"
# What may stand between a date and its time: `T`, `, at`, `um`, `a las`, `Time:`.
_BETWEEN = regex.compile(
    rf"T|\.?(?:{_GAP}?[(（]\p{{L}}{{1,3}}[)）])?(?:{_GAP}|[,،;@·–-]){{0,4}}"
    rf"(?:[\p{{L}}\p{{M}}]{{1,7}}[.:]?,?{_GAP}){{0,2}}?(?=\d|\p{{Han}}|오[전후]|(?i:noon)\b)"
)
_BEFORE_DATE = regex.compile(rf",?{_GAP}(?:\p{{L}}{{1,9}},?{_GAP}){{0,2}}")
_CLOCK_START = regex.compile(r"(?<![\d:.,/-])\d|\b(?i:noon)\b|[午上下][前後午]|오[전후]")
_NOON = regex.compile(r"(?i)(?:12(?::00)? )?noon\b")


class Time(NamedTuple):
    """A time of day as a text writes it, with its zone if it has one."""

    span: Span
    clock: time
    zone: Zone | None
    is_afternoon: bool | None
    """Whether it is marked as after noon. It is None on a clock of 24 hours."""
    is_plain: bool
    """Whether it can only be a time. A bare 14.30 may also be an amount."""


def time_after(text: str, end: int, loosely: bool = False) -> Time | None:
    """Return the time that follows a date which stops at `end`. `loosely` also takes a bare 14.30 for one."""
    between = _BETWEEN.match(text, end)
    found = _time_at(text, between.end(), between.group() == "T") if between else None
    return found if found and (found.is_plain or loosely) else None


def times_in(text: str, within: Span) -> list[Time]:
    """Return what is plainly a time of day within a span of the text."""
    found: list[Time] = []
    for start in _CLOCK_START.finditer(text, *within):
        is_new = not found or start.start() >= found[-1].span.end
        if is_new and (written := _time_at(text, start.start(), False)) and written.is_plain:
            found.append(written)
    return found


def time_before(text: str, start: int, earliest: int) -> Time | None:
    """Return the time that precedes the date at `start`, as in `9:40 PM EST on March 3, 2026`."""
    for digit in _CLOCK_START.finditer(text, max(start - REACH, earliest), start):
        found = _time_at(text, digit.start(), False)
        if found and found.is_plain and found.span.end < start and _BEFORE_DATE.fullmatch(text, found.span.end, start):
            return found
    return None


def _time_at(text: str, start: int, is_iso: bool) -> Time | None:
    if noon := _NOON.match(text, start):
        zone = zone_after(text, noon.end(), False)
        return Time(Span(start, zone.end if zone else noon.end()), time(12), zone, True, True)
    found = _clock().match(text, start)
    if not found or not (found["minute"] or found["unit"] or found["period"]):
        return None
    hour, period, end = int(found["hour"]), found["period"], found.end()
    zone = zone_after(text, end, is_iso or bool(found["second"]))
    until = None if zone else regex.compile(rf"{_GAP}?(?:[-–]|to){_GAP}?").match(text, end)
    if until and (last := _clock().match(text, until.end())):  # 2:00-3:30 PM EST
        zone = zone_after(text, last.end(), False)
        is_earlier = int(last["hour"]) < hour and not period and not last["period"] and hour > 12
        if not zone and is_earlier and regex.fullmatch(r"-[01]\d:[03]0", text[end : last.end()]):
            zone = Zone(last.end(), text[end : last.end()])  # 21:40-05:00 is an offset, or a night.
        if not period and last["period"] and hour % 12 <= int(last["hour"]) % 12:
            period, end = last["period"], last.end()
    is_afternoon = _periods()[_key(period)] if period and hour <= 12 else None
    if is_afternoon is not None:
        hour = hour % 12 + 12 * is_afternoon
    if hour > 23:
        return None
    microsecond = int((found["fraction"] or "")[:6].ljust(6, "0"))
    clock = time(hour, int(found["minute"] or 0), int(found["second"] or 0), microsecond)
    is_plain = bool(found["colon"] or found["unit"] or period)
    return Time(Span(start, zone.end if zone else end), clock, zone, is_afternoon, is_plain)


def _key(period: str) -> str:
    return "".join(period.casefold().replace(".", "").split())


@cache
def _periods() -> dict[str, bool]:
    """Map each name of a half of the day to whether it means the afternoon."""
    found = {"晚上": True, "早上": False, "凌晨": False, "清晨": False, "中午": True}
    for locale in known_locales():
        # Where the clock has 24 hours, these are seldom written, and mean other things.
        if regex.search("[aB]", locale.time_formats["short"].pattern) or locale.language in ("ja", "zh"):
            names = locale.day_periods["format"]["abbreviated"]
            found |= {_key(names[half]): half == "pm" for half in ("am", "pm")}
    return found


@cache
def _clock() -> regex.Pattern[str]:
    names = "|".join(rf"\.?{_GAP}?".join(map(regex.escape, name)) for name in _periods())
    sixty = r"(?![6-9６-９])\d\d"
    return regex.compile(
        rf"(?i)(?:(?P<period>{names}){_GAP}?)?(?P<hour>\d{{1,2}})"
        rf"(?:(?P<colon>[:：])(?P<minute>{sixty})(?:[:：](?P<second>{sixty})(?:[.,](?P<fraction>\d{{1,9}}))?)?"
        rf"|(?P<unit>[時时点點시]) ?(?:(?P<minute>(?![6-9]\d)\d\d?)[分분] ?(?:(?P<second>(?![6-9]\d)\d\d?)[秒초])?)?"
        rf"|{_GAP}?(?P<unit>h){_GAP}?(?P<minute>{sixty})|(?<=kl(?:\.|o){_GAP}\d+)(?P<unit>\.)(?P<minute>{sixty})"
        rf"|\.(?P<minute>{sixty}))?(?!\d)"
        rf"(?:{_GAP}?(?P<unit>Uhr|uur|h|hrs)\b|{_GAP}?(?P<period>{names})(?:(?<=\..{{1,2}})\.)?(?!\p{{L}}))?"
    )
