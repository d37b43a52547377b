"""How to read numbers and dates that can be read in two ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from tabwright.core.errors import UsageError

SET_LOCALE = "; set --locale"
"""The words that end the reason of every cell that had two readings."""
AGREEING_PER_DISSENT = 9
"""A convention is agreed if so many documents show it for each that shows the opposite."""


@dataclass(frozen=True)
class Conventions:
    """The way in which numbers and dates are written. Each field is None where it is not known."""

    decimal_comma: bool | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    """Whether 26/03/04 is in 2026."""
    locale: str | None = None
    collection: "Conventions | None" = None
    """What the other documents of the run show. It settles what the locale and a document leave open."""


def agreed(shown: Sequence[Conventions]) -> Conventions:
    """Return the conventions on which nine in ten agree, of the documents that show any."""

    def common(votes: list[bool | None]) -> bool | None:
        for answer in (True, False):
            if votes.count(answer) >= max(AGREEING_PER_DISSENT * votes.count(not answer), 1):
                return answer
        return None

    return Conventions(
        common([document.decimal_comma for document in shown]), common([document.day_first for document in shown])
    )


@cache
def conventions_of(locale: str | None) -> Conventions:
    """Return the conventions of a locale such as de_DE. With no locale, nothing is known."""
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
