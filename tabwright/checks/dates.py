"""Find the dates that a text states, and read each as its writer meant it."""

import threading
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import regex

from tabwright.core.span import Span

_TIME = r"(?:(?:T|,? (?:at |um )?)\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp]\.?[Mm]\b)?(?:Z|[+-]\d\d:?\d\d| UTC)?)?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|er|\.)?"
_DATE = regex.compile(
    rf"(?<![\d.,/])(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|\d{{1,2}}[-/.]\d{{1,2}}[-/.](?:\d{{4}}|\d\d)"
    rf"|{_DAY}[\s/-](?:of |de )?\p{{L}}{{3,12}}\.?,?(?:[\s/-](?:de )?\d{{4}}|[-/]\d\d)"
    rf"|\b\p{{L}}{{3,12}}\.?\s{_DAY},?\s\d{{4}}|\d{{4}} ?年 ?\d{{1,2}} ?月 ?\d{{1,2}} ?日)"
    # OCR often drops the space before the time.
    rf"(?:(?!\d){_TIME}|(?<=\d{{4}})(?=\d\d:\d\d))"
)
_NUMERIC = regex.compile(r"(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d\d)(?!\d)")
_LANGUAGES = ["en", "de", "fr", "es", "it", "pt", "nl", "pl", "sv", "da", "ru", "tr", "zh", "ja"]
_PARSER_LOCK = threading.Lock()  # dateparser keeps shared state.


def find_dates(text: str) -> list[Span]:
    return [Span(*match.span()) for match in _DATE.finditer(text)]


def puts_day_first(dates: list[str]) -> bool | None:
    """What the dates that have only one reading say about the others."""
    numeric = [(int(m.group(1)), int(m.group(3))) for date in dates if (m := _NUMERIC.match(date))]
    votes = {first > 12 for first, second in numeric if (first > 12) != (second > 12)}
    return votes.pop() if len(votes) == 1 else None


def is_american(text: str) -> bool:
    """Dollars, and an address with a state and a ZIP code."""
    return "$" in text and bool(regex.search(r"\p{L}, [A-Z]{2} +\d{5}(-\d{4})?\b", text))


def read_date(written: str, day_first: bool | None) -> list[datetime]:
    """Its readings: none if it is no whole date, and two if day and month could be either way round."""
    numeric = _NUMERIC.match(written)
    if not numeric:
        orders = ["YMD" if written[:4].isdigit() else "DMY" if written[:1].isdigit() else "MDY"]
    elif int(numeric.group(1)) > 12 or int(numeric.group(3)) > 12:
        orders = ["DMY" if int(numeric.group(1)) > 12 else "MDY"]
    elif day_first is not None:
        orders = ["DMY" if day_first else "MDY"]
    else:
        orders = ["DMY"] if numeric.group(2) == "." else ["DMY", "MDY"]
    return sorted({moment for order in orders if (moment := _parsed(written, order))}, key=str)


def as_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


@lru_cache(maxsize=4096)
def _parsed(written: str, order: str) -> datetime | None:
    with suppress(ValueError):  # The commonest form, and a hundred times as quick.
        if regex.fullmatch(r"\d{4}-\d\d-\d\d", written):
            return datetime.fromisoformat(written)
    # dateparser would swap day and month to save an impossible date such as 2025/13/01.
    if (parts := regex.match(r"\d{4}[-/.](\d+)", written)) and int(parts.group(1)) > 12:
        return None
    import dateparser

    settings = {"DATE_ORDER": order, "STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    with _PARSER_LOCK:
        try:
            moment: datetime | None = dateparser.parse(written, languages=_LANGUAGES, settings=settings)
        except (ValueError, OverflowError):
            return None
    return moment
