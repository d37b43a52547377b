"""Codes and signs of currencies."""

from functools import cache

# Not $ or ¥, which several currencies share.
SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₺": "TRY", "₽": "RUB", "₪": "ILS", "zł": "PLN", "US$": "USD"}
_ABBREVIATIONS = frozenset({"RM", "Rs", "kr", "Fr", "zł"})


@cache
def currency_codes() -> frozenset[str]:
    from babel.core import get_global

    territories = get_global("territory_currencies").values()
    return frozenset(code for used in territories for code, _, end, tender in used if tender and not end)


def is_currency(word: str) -> bool:
    return word in _ABBREVIATIONS or word in currency_codes()
