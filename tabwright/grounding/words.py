"""Split text into words that compare without regard to case, accents or punctuation."""

import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex
import snowballstemmer
from text_to_num import text2num

from tabwright.core.span import Span

# These scripts put no space between words, so each character stands alone.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A number with its separators is one word, so that nothing can match a part of it.
_WORD = regex.compile(rf"(?V1)\d+(?:[.,'’]\d+)*|[{_UNSPACED}]\p{{M}}*|(?:[\p{{L}}--[{_UNSPACED}]][\p{{M}}\xad]*)+")
FUNCTION_WORDS = frozenset(
    "a an the of in on at to for by with from as is are was were be been it its this that has have had s".split()  # noqa: SIM905
)


class Word(NamedTuple):
    """A word's place in a text, and the key by which it is compared."""

    span: Span
    key: str


def words(text: str) -> list[Word]:
    """Split a text into words, each with its span and its key."""
    return [Word(Span(*match.span()), _folded(match.group())) for match in _WORD.finditer(text)]


def keys(text: str) -> tuple[str, ...]:
    """Return the words of a text without case, accents or punctuation."""
    return tuple(word.key for word in words(text))


def stems(text: str) -> tuple[str, ...]:
    """Return the stem of each word of a text."""
    return tuple(stem(key) for key in keys(text))


@lru_cache(maxsize=50_000)
def stem(key: str) -> str:
    """Return one form for words such as `rated` and `rating`, `centre` and `center`, or `five` and `5`."""
    try:
        return key if key[:1].isdigit() else str(text2num(key, "en"))
    except ValueError:
        american = regex.sub(r"(?<=..[tb])re(?=s?$)", "er", regex.sub(r"(?<=...)our(?=s?$)", "or", key))
        american = regex.sub(r"^percentages?$", "percent", american)
        # A stemmer keeps state, so threads cannot share one.
        return str(snowballstemmer.stemmer("english").stemWord(american))


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    parts = unicodedata.normalize("NFKD", word.casefold())
    return "".join(part for part in parts if not ("\u0300" <= part <= "\u036f" or part == "\xad"))
