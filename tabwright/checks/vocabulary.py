"""The meanings of the words in a label, so that `Rechnungs-Nr.` and `invoice_number` compare as equal."""

import tomllib
from collections import defaultdict
from functools import lru_cache
from importlib.resources import files

import regex

from tabwright.checks.words import FUNCTION_WORDS, keys, stem

_GROUPS = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
GENERAL, PAPERS, PARTIES, CONTACTS = (frozenset(_GROUPS[name]) for name in ("general", "papers", "parties", "contacts"))
KNOWN = frozenset(meaning for group in _GROUPS.values() for meaning in group)
_FILLERS = (FUNCTION_WORDS - {"s"}) | {"or", "and", "per", "any", "your", "our", "else", "if"} | {
    "der", "die", "das", "des", "und", "de", "du", "la", "le", "les", "el", "del", "di", "van", "het", "d", "l",
}  # fmt: skip
_PAIRS = {("with", "tax"): "gross", ("tax", "with"): "gross", ("without", "tax"): "net", ("tax", "without"): "net"}
LONGEST_PHRASE = 2

_MEANINGS: dict[str, list[str]] = defaultdict(list)
for _group in _GROUPS.values():
    for _meaning, _entries in _group.items():
        for _entry in _entries.split(", "):
            _MEANINGS[_entry].append(_meaning)


@lru_cache(maxsize=20_000)
def terms(label: str) -> tuple[str, ...]:
    """A word that the vocabulary lacks stands for itself. Codes such as `A03` and `20%` stand for nothing."""
    label = regex.sub(r"(?<=\p{Ll}{2})(?=\p{Lu})|_", " ", regex.sub(r"#|№|\b[nN]°", " number ", label))
    words = [key for key in keys(regex.sub(r"\b(?:\p{Lu}{1,4}[-/]|\p{L})?\d\S*", " ", label)) if not key[0].isdigit()]
    found: list[str] = []
    while words:
        length = LONGEST_PHRASE if " ".join(words[:LONGEST_PHRASE]) in _MEANINGS else 1
        phrase, words = " ".join(words[:length]), words[length:]
        for meaning in _meanings(phrase):
            if found and (found[-1], meaning) in _PAIRS:
                found[-1] = _PAIRS[found[-1], meaning]
            else:
                found.append(meaning)
    return tuple(dict.fromkeys(found))


def _meanings(word: str) -> list[str]:
    if known := _MEANINGS.get(word) or (len(word) > 3 and _MEANINGS.get(word.removesuffix("s"))):
        return known
    return [] if word in _FILLERS else _parts(word) or [stem(word)]


def _parts(word: str) -> list[str]:
    """`nettopreis` as net and price. An unknown rest is allowed only beside a long part."""
    for size in range(len(word) - 2, 3, -1):
        for known, rest, first in ((word[:size], word[size:], True), (word[-size:], word[:-size], False)):
            if known in _MEANINGS:
                bare = rest.removeprefix("s") if first else rest.removesuffix("s")
                other = _MEANINGS.get(rest) or _MEANINGS.get(bare) or _parts(rest)
                other = other or ([rest] if size >= 5 and len(rest) >= 3 and rest not in ("ing", "ion") else [])
                if other:
                    return _MEANINGS[known] + other if first else other + _MEANINGS[known]
    return []
