"""The time zone that is written after a time, from the IANA database and CLDR."""

import zoneinfo
from collections import defaultdict
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple

import regex
from babel import Locale
from babel.core import get_global

from tabwright.grounding.values.currencies import currencies_meant, home_locales
from tabwright.grounding.values.origin import Origin

MOST_OFFSET_HOURS = 14
_AMERICAN = ("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles")
_OFFSET = r"(?P<sign>[-+−–])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?![\d:])"
_NAMED_OFFSET = regex.compile(rf",?[^\S\n]?[(\[]?(?:UTC|GMT) ?{_OFFSET}[)\]]?")
_BARE_OFFSET = regex.compile(rf" ?{_OFFSET}")
_NAME = regex.compile(
    r",?[^\S\n]?[(\[]?(?P<name>[A-Z][a-z]+(?:/[A-Z][\w-]+){1,2}|(?:\p{Lu}[\p{L}.]+ ){1,4}[Tt]ime|\p{Lu}{1,5}"
    r"|(?i:utc|gmt|[ecmp][sd]t|ces?t)|Eastern|Central|Mountain|Pacific|\p{Lu}\p{Ll}+er Zeit|heure d[e'’] ?\p{Lu}\p{L}+)"
    r"(?![\p{L}\d:/])(?P<closing>[)\]])?"
)


class Zone(NamedTuple):
    """A time zone as it is written, and where it ends in the text."""

    end: int
    name: str
    offset: tzinfo | None = None
    """Its offset from UTC, if the zone is written as an offset."""


def zone_after(text: str, end: int, is_precise: bool) -> Zone | None:
    """Return the zone that follows a time which stops at `end`.

    `is_precise` says that the time has seconds or is in ISO form, so that -05:00 does not end a period.
    """
    offset = _NAMED_OFFSET.match(text, end)
    if not offset and (bare := _BARE_OFFSET.match(text, end)):
        is_long = len(bare["hours"]) == 2 and bool(bare["minutes"])
        is_plain = is_long and (bare["sign"] == "+" or regex.match(r" .\d{4}", bare.group()))
        offset = (
            bare
            if int(bare["hours"]) <= MOST_OFFSET_HOURS and (is_plain or (is_precise and len(bare["hours"]) == 2))
            else None
        )
    if offset:
        size = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return Zone(offset.end(), offset.group().strip(), timezone(size if offset["sign"] == "+" else -size))
    if not (found := _NAME.match(text, end)):
        return None
    name = found["name"]
    # Capitals that are no known zone are taken for one only if they are formed like one.
    is_formed = regex.fullmatch(r"(?!OUT)\p{Lu}{1,4}[TZ]", name) and not regex.match(
        r" \p{Lu}|[.#]\S", text[found.end() : found.end() + 2]
    )
    if name.lower() == "local time" or (name.isupper() and name not in _current() and name != "Z" and not is_formed):
        return None
    return Zone(found.end(), name)


def zone_named(name: str, origin: Origin) -> tzinfo | None:
    """Return the zone of a name.

    Return None if it is unknown, or is the name of several and the document does not tell which.
    """
    if name in _iana_names() and "/" in name:
        return zoneinfo.ZoneInfo(name)
    key = regex.sub(r" TIME$", "", name.upper())
    if len(zones := _current().get(key, {})) > 1:
        near = [zone for zone, places in zones.items() if any(_is_near(place, origin) for place in places)]
        if len(near) == 1:
            return near[0]
    if name.lower().endswith(" time") and key not in _cldr_names():  # London time
        cities = (zone for zone in sorted(_iana_names()) if zone.upper().endswith("/" + key.replace(" ", "_")))
        return next(map(zoneinfo.ZoneInfo, cities), None)
    if key in _cldr_names():
        return _cldr_names()[key]
    return next(iter(zones)) if len(zones) == 1 else None if zones else _other_abbreviations().get(key)


def offsets_named(name: str) -> list[tzinfo]:
    """Return all the offsets that an abbreviation such as IST stands for."""
    return list(_current().get(name.upper(), ()))


def _is_near(zone: str, origin: Origin) -> bool:
    territory = get_global("zone_territories").get(zone)
    if origin.locale:
        return bool(origin.locale.territory == territory)
    codes = currencies_meant(origin.currency or "")
    pays_there = len(codes) == 1 and [locale.territory for locale in home_locales(min(codes))] == [territory]
    names = (Locale("en").territories.get(territory), zone.rpartition("/")[2].replace("_", " "))
    speaks = territory == "CN" and origin.languages[0] == "zh"
    return (
        pays_there or speaks or any(name and regex.search(rf"\b{regex.escape(name)}\b", origin.text) for name in names)
    )


@cache
def _iana_names() -> frozenset[str]:
    return frozenset(zoneinfo.available_timezones())


def _seasons(zone: str) -> list[datetime]:
    """Return a day of winter and one of summer there, in that order."""
    days = [datetime(date.today().year, month, 15, tzinfo=zoneinfo.ZoneInfo(zone)) for month in (1, 7)]
    return sorted(days, key=lambda day: day.utcoffset() or timedelta())


def _fixed(moment: datetime) -> tzinfo:
    return timezone(moment.utcoffset() or timedelta())


@cache
def _current() -> dict[str, dict[tzinfo, list[str]]]:
    """Return the offsets of each abbreviation that is in use, with the zones that use it so."""
    found: dict[str, dict[tzinfo, list[str]]] = defaultdict(lambda: defaultdict(list))
    for zone in sorted(_iana_names()):
        for day in _seasons(zone):
            found[(day.tzname() or "").upper()][_fixed(day)].append(zone)
    return dict(found)


@cache
def _cldr_names() -> dict[str, tzinfo]:
    """Map English names, such as Pacific Time and PT, to their zones.

    The short names of North America go before their namesakes.
    """
    zones = defaultdict(list)
    for zone, group in sorted(get_global("meta_zones").items()):
        if zone in _iana_names():
            zones[group].append(zone)
    found: dict[str, tzinfo] = {}
    for group, names in Locale("en").meta_zones.items():
        if group in zones:
            # Most of a group's zones keep summer time if any does.
            zone = max(zones[group], key=lambda zone: (len(set(map(_fixed, _seasons(zone)))), zone in _AMERICAN))
            winter, summer = _seasons(zone)
            meanings = {"generic": zoneinfo.ZoneInfo(zone), "standard": _fixed(winter), "daylight": _fixed(summer)}
            for kind, name in (pair for width in names.values() for pair in width.items()):
                if kind != "daylight" or meanings[kind] != meanings["standard"]:
                    found[regex.sub(r" TIME$", "", name.upper())] = meanings[kind]
    return found


@cache
def _other_abbreviations() -> dict[str, tzinfo]:
    """Map the abbreviations that the IANA database lacks, such as MESZ and SGT, to their offsets."""
    from dateparser.timezones import timezone_info_list

    pairs = (pair for group in timezone_info_list for pair in group["timezones"])
    return {name: timezone(timedelta(seconds=seconds)) for name, seconds in pairs if name.isalpha()}
