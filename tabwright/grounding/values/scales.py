"""Words that scale the number before them, such as million, Mio. and 万, from CLDR's compact number formats."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import regex

from tabwright.grounding.values.currencies import CURRENCY_LIKE, currencies_meant, is_currency
from tabwright.grounding.values.locales import known_locales
from tabwright.grounding.values.origin import Origin

LONGEST_UNSPACED_SCALE = 9
LONGEST_ABBREVIATION = 5
LONGEST_ENGLISH_ABBREVIATION = 3
SHORTEST_FULL_WORD = 5
TRILLION_POWER = 12
# In daily use, though CLDR lacks them.
_INFORMAL = {
    "en": {"hundred": 2, "thousands": 3, "millions": 6, "billions": 9, "mn": 6, "mm": 6, "mln": 6, "bn": 9, "bln": 9,
           "lakhs": 5, "crores": 7},
    "de": {"tsd": 3, "t": 3, "mill": 6},
    "fr": {"mds": 9},
    "ja": {"百": 2, "千": 3, "百万": 6, "千万": 7, "十億": 9, "百億": 10, "千億": 11},
    "zh": {"十万": 5, "十亿": 9, "百亿": 10, "千亿": 11, "百萬": 6, "千萬": 7},
    "ko": {"백": 2, "백만": 6, "천만": 7, "천억": 11},
}  # fmt: skip
_UNSPACED = r"[\p{Han}\p{Hangul}\p{Thai}]"
_WORDS = regex.compile(r"([^\S\t]?|-| \n)([\p{L}\p{M}]+॰?)(\.?)(?:[^\S\n\t]([\p{L}\p{M}]+))?")
_CURRENCY_NEXT = regex.compile(rf"\.? ?(?:d[e'’i] ?)?({CURRENCY_LIKE})(?!\s?[-−]?\d)")
_BEFORE_CURRENCY = regex.compile(r"(?P<scale>[kKtTmM]|[mM]d)(?P<currency>[A-Z]{3}|kr)")  # TEUR, Mkr
_RUNS_ON = regex.compile(r"[\d²³]|[-/'’]\p{L}")


class Scale(NamedTuple):
    """A scale after a number: where it ends in the text, and what it may multiply by."""

    end: int
    powers: tuple[int, ...]
    """The powers of ten that it may stand for, 0 if it may be no scale. With any but one it is not understood."""


def scale_after(text: str, end: int, digits: str, is_money: bool, origin: Origin) -> Scale | None:
    """Return the scale that follows the digits which stop at `end`. `is_money` says that a currency precedes them."""
    found = _WORDS.match(text, end)
    if not found:
        return None
    gap, word, dot, second = found.groups()
    start, stop = found.span(2)
    if ("\n" in gap or gap == "-") and not (word.islower() and power_named(word)):
        return None
    if regex.match(_UNSPACED, word):
        size = next(
            (size for size in range(min(len(word), LONGEST_UNSPACED_SCALE), 0, -1) if word[:size] in _scales()), 0
        )
        is_unit = size == 1 and regex.match("千[克米瓦卡焦帕赫]|百分|兆[瓦帕赫字]|조(?![ 원])", word)
        is_unit = is_unit or (gap and regex.match(r"\p{Hangul}[^원]", word))
        return Scale(start + size, _powers(word[:size], origin)) if size and not is_unit else None
    if second and (both := f"{word} {second}".casefold()) in _scales():
        return Scale(found.end(), _powers(both, origin))
    if (joined := _BEFORE_CURRENCY.fullmatch(word)) and is_currency(joined["currency"]):
        return Scale(start + len(joined["scale"]), ({"m": 6, "md": 9}.get(joined["scale"].lower(), 3),))
    key = word.casefold()
    following = _CURRENCY_NEXT.match(text, stop) if dot or key in _scales() else None
    before_currency = bool(following and currencies_meant(following.group(1)))
    if key not in _scales():
        is_abbreviation = (
            before_currency and key[0] in "mbt" and len(word) <= LONGEST_ABBREVIATION and not currencies_meant(word)
        )
        return Scale(stop + 1, ()) if is_abbreviation else None
    if key == "mill" and not (dot or is_money or before_currency):
        return None
    if (
        len(word) > LONGEST_ABBREVIATION
        or (len(word) > LONGEST_ENGLISH_ABBREVIATION and "en" in _scales()[key])
        or (len(word) > 1 and not word.isascii())
    ):
        return Scale(stop, _powers(key, origin))
    if _RUNS_ON.match(text, stop):
        return None
    if before_currency:
        powers = (3,) if key == "t" and text[stop : stop + 1] == "€" else _powers(key, origin)
    elif len(word) > 2:
        powers = _of_abbreviation(key, is_money or bool(dot and not digits.isdigit()), origin)
    else:
        powers = _of_letters(word, digits, bool(gap), is_money, origin)
    return Scale(stop, powers) if powers else None


def power_named(word: str) -> int | None:
    """Return the power of ten of a word that is a scale wherever it stands, such as `millions`."""
    meanings = _scales().get(word.casefold(), {})
    if len(word) < SHORTEST_FULL_WORD and word.casefold() not in ("mio", "mrd", "mln", "bn", "lakh"):
        return None
    return meanings.get("en") or min(meanings.values(), default=None)


def _of_abbreviation(key: str, is_amount: bool, origin: Origin) -> tuple[int, ...]:
    """Return the powers of ten that a short word may stand for.

    `mil` and `bin` are a thousand in one language and ordinary words in another.
    """
    powers = _powers(key, origin)
    if is_amount:
        return powers
    if min(powers) >= TRILLION_POWER and len(key) == 3:
        return ()
    is_shared = len(_scales()[key]) > 1 and len(set(_scales()[key].values())) == 1
    spoken = [*origin.languages[:2], origin.locale and origin.locale.language]
    return powers if is_shared or not _scales()[key].keys().isdisjoint(spoken) else (0, *powers)


def _of_letters(word: str, digits: str, is_apart: bool, is_money: bool, origin: Origin) -> tuple[int, ...]:
    """Return the powers of ten that one or two letters may stand for.

    Mostly they are a unit, a mark or part of a name, and stand for none.
    """
    key, has_cents = word.casefold(), bool(regex.search(r"[.,]\d\d$", digits))
    if key == "bn" or (word == "k" and not is_apart):
        return _powers(key, origin)
    if not is_money:
        if is_apart or word not in ("K", "M", "B"):
            return ()
        return (0, *_powers(key, origin)) if digits.isdigit() else _powers(key, origin)
    if key in ("cr", "l"):  # Crores and lakhs, which `numbers` tells from a credit and litres by the currency.
        return ()
    if len(key) == 1 and has_cents and key not in "km" and (is_apart or key != "b"):
        return (0, TRILLION_POWER) if key == "t" and not is_apart else ()  # Receipts mark the rate of tax so.
    return _powers(key, origin) if not _scales()[key].keys().isdisjoint(["en", *origin.languages[:2]]) else ()


def _powers(key: str, origin: Origin) -> tuple[int, ...]:
    """Return a scale's powers of ten in the text's language: a billion is 10⁹ in English and 10¹² in French."""
    meanings = _scales()[key]
    if len(set(meanings.values())) > 1:
        likely = [language for language in origin.languages if language in meanings]
        if "en" in meanings and (len(origin.languages) > 2 or "en" in likely or not likely):
            return (meanings["en"],)
        meanings = {language: meanings[language] for language in likely} or meanings
    return tuple(sorted(set(meanings.values())))


@cache
def _scales() -> dict[str, dict[str, int]]:
    """Return the power of ten of each word, by language."""
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for locale in known_locales():
        for by_plural in locale.compact_decimal_formats.values():
            for size, form in (pair for by_size in by_plural.values() for pair in by_size.items()):
                if written := regex.fullmatch(r"(0+)\s*([^0;]+)", regex.sub(r"'\.'|\p{Cf}", "", form.pattern)):
                    word = " ".join(written.group(2).casefold().split())
                    found[word].setdefault(locale.language, len(size) - len(written.group(1)))
    for language, words in _INFORMAL.items():
        for word, power in words.items():
            found[word][language] = power
    return dict(found)
