"""How to read numbers and dates that can be read in two ways."""

from dataclasses import dataclass

from tabwright.core.errors import UsageError

SET_LOCALE = "; set --locale"
"""Ends the reason of every cell that had two readings."""


@dataclass(frozen=True)
class Conventions:
    decimal_comma: bool | None = None
    day_first: bool | None = None


def conventions_of(locale: str | None) -> Conventions:
    if not locale:
        return Conventions()
    import babel

    try:
        parsed = babel.Locale.parse(locale.replace("-", "_"))
    except (ValueError, babel.UnknownLocaleError):
        raise UsageError(f"Unknown locale {locale!r}: use a name such as en_US, en_GB or de_DE.") from None
    pattern = parsed.date_formats["short"].pattern
    return Conventions(parsed.number_symbols["latn"]["decimal"] == ",", pattern.find("d") < pattern.find("M"))
