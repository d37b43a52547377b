"""How a word of a question can resemble a word of a column's name."""

from functools import cache

import regex
from rapidfuzz import fuzz

from tabwright.checks.words import stem
from tabwright.questions.wording import english, phrases

_PARTICLES = ("up", "off", "in", "out", "down")


@cache
def likeness(word: str, name: str) -> float:
    """From 0 to 1: the same word, a synonym, a misspelling, or an abbreviation."""
    root, name_root = stem(word), stem(name)
    if root == name_root:
        return 1 if word.removesuffix("s") == name.removesuffix("s") else 0.92
    if not word.isalpha() or not name.isalpha() or len(word) < 3 or len(name) < 2:
        return 0
    if are_synonyms(word, name):
        return 0.9
    if min(len(word), len(name)) > 4 and fuzz.ratio(word, name) >= 84:
        return 0.8
    if any(name == word[0] + word[cut] for cut in range(3, len(word) - 1) if word[cut:] in _PARTICLES):
        return 0.7
    if word.startswith(name) or (len(root) > 3 and name.startswith(root)):
        return 0.7 if len(name) > 2 else 0.45
    if (len(root) > 4 and word.startswith(name[:6])) or (len(name_root) > 4 and word.startswith(name_root)):
        return 0.65
    if len(word) > 3 and (name.endswith((word, root)) or (len(name) > 3 and root.endswith(name_root))):
        return 0.55
    is_contraction = len(name) <= 4 and not regex.search("[aeiou]", name[1:])
    return 0.55 if is_contraction and regex.match(".*".join(name), word) else 0


@cache
def _synonyms() -> list[set[str]]:
    return [{stem(word) for (word,) in phrases(group["words"])} for group in english()["synonyms"]]


def are_synonyms(word: str, other: str) -> bool:
    return any({stem(word), stem(other)} <= group for group in _synonyms())


def is_blend(name: str, first: str, second: str) -> bool:
    """As `tmax` is of `temperature` and `maximum`, in either order."""
    return len(name) > 3 and any(
        one.startswith(name[:cut]) and other.startswith(name[cut:]) and max(cut, len(name) - cut) > 2
        for one, other in ((first, second), (second, first))
        for cut in range(1, len(name))
    )
