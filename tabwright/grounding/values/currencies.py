"""Codes, signs and names of currencies, from CLDR."""

import unicodedata
from collections import defaultdict
from functools import cache

import regex
from babel import Locale
from babel.core import get_global

from tabwright.grounding.values.locales import known_locales, main_locale

# Not $ or ¥, which several currencies share.
SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₺": "TRY", "₽": "RUB", "₪": "ILS", "zł": "PLN", "US$": "USD"}
# In daily use, though CLDR has them as no locale's standard sign.
_INFORMAL = {"Rs": "INR", "Fr": "CHF", "円": "JPY", "元": "CNY", "원": "KRW", "руб": "RUB", "TL": "TRY", "lei": "RON"}
CURRENCY_LIKE = r"(?:(?<!\p{L})[A-Z]{1,3})?\p{Sc}|[円元원]|(?<![\p{L}\p{M}])[\p{L}\p{M}]{2,12}(?![\p{L}\p{M}])\.?"
"""A pattern for what may be a currency. `currencies_meant` tells whether it is one."""


@cache
def currency_codes() -> frozenset[str]:
    """Return the ISO codes of the currencies that are legal tender today."""
    return frozenset(code for territory in get_global("territory_currencies") for code in _tender(territory))


def is_currency(word: str) -> bool:
    """Whether a word is a currency's code or sign. A name, such as euros, is not."""
    return word in _signs()


def currencies_meant(word: str) -> frozenset[str]:
    """Return the codes that a code, sign or name can stand for."""
    word = unicodedata.normalize("NFKC", word).rstrip(".")
    found = _signs().get(word) or _names().get(word.casefold())
    if not found and regex.search(r"\p{Sc}$", word):
        return _signs().get(word[-1], frozenset({"XXX"}))
    return found or frozenset()


def is_used_in(word: str, locale: Locale) -> bool:
    """Whether a code, sign or name stands for a currency that the locale's territory pays in."""
    local_codes = _tender(locale.territory)
    return any(word == locale.currency_symbols.get(code) or code in currencies_meant(word) for code in local_codes)


@cache
def home_locales(code: str) -> tuple[Locale, ...]:
    """Return the main locale of each territory that pays in this currency."""
    territories = (territory for territory in get_global("territory_currencies") if code in _tender(territory))
    return tuple(filter(None, (main_locale(territory=territory) for territory in territories)))


def _tender(territory: str | None) -> list[str]:
    used = get_global("territory_currencies").get(territory or "", ())
    return [code for code, _, end, tender in used if tender and not end]


@cache
def _signs() -> dict[str, frozenset[str]]:
    found = defaultdict(set, {code: {code} for code in currency_codes()})
    for sign, code in (SIGNS | _INFORMAL).items():
        found[sign].add(code)
    for locale in known_locales():
        for code, sign in locale.currency_symbols.items():
            sign = unicodedata.normalize("NFKC", sign).rstrip(".")
            if code in _tender(locale.territory) or (code in currency_codes() and regex.search(r"\p{Sc}$", sign)):
                found[sign].add(code)
    return {sign: frozenset(codes) for sign, codes in found.items()}


@cache
def _names() -> dict[str, frozenset[str]]:
    """Map the last word of each currency's name, such as `dollars` of `US dollars`, to its codes."""
    found = defaultdict(set)
    english = known_locales()[0]
    for locale in known_locales():
        local_codes = _tender(locale.territory)
        for speaker, code in [
            (locale, "EUR"),
            *((speaker, code) for speaker in (locale, english) for code in local_codes),
        ]:
            for name in speaker._data["currency_names_plural"].get(code, {}).values():
                if speaker.language == "en" or " " not in name:
                    found[name.split()[-1].casefold()].add(code)
    return {name: frozenset(codes) for name, codes in found.items()}
