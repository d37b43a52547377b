"""How to read numbers and dates that can be read in two ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from tabwright.core.errors import UsageError

SET_LOCALE = "; set --locale"
"""Ends the reason of every cell that had two readings."""


@dataclass(frozen=True)
class Conventions:
    """Each is None where it is not known."""

    decimal_comma: bool | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    """Whether 26/03/04 is in 2026."""
    locale: str | None = None
    collection: "Conventions | None" = None
    """What the other documents of the run show. It settles what the locale and a document leave open."""


def agreed(shown: Sequence[Conventions]) -> Conventions:
    """What nine in ten of those that show anything show."""

    def common(votes: list[bool | None]) -> bool | None:
        return next((one for one in (True, False) if votes.count(one) >= max(9 * votes.count(not one), 1)), None)

    return Conventions(common([one.decimal_comma for one in shown]), common([one.day_first for one in shown]))


@cache
def conventions_of(locale: str | None) -> Conventions:
    if not locale:
        return Conventions()
    import babel

    try:
        parsed = babel.Locale.parse(locale.replace("-", "_"))
    except (ValueError, babel.UnknownLocaleError):
        raise UsageError(f"Unknown locale {locale!r}: use a name such as en_US, en_GB or de_DE.") from None
    pattern = parsed.date_formats["short"].pattern
    year_first = pattern.find("y") < pattern.find("M")
    if year_first:  # Sweden writes 2026-03-04, but 4/3.
        pattern = parsed.datetime_skeletons["Md"].pattern
    day_first = pattern.find("d") < pattern.find("M")
    return Conventions(parsed.number_symbols["latn"]["decimal"] == ",", day_first, year_first, str(parsed))
