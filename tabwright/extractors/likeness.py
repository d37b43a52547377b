"""Find the name that is most like another. What a word weighs comes from how rare it is among the names."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import regex
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

BEGINS_ALIKE = 0.75
"""The least likeness of a name and one that begins with it."""
MOST_SHARING = 200
"""A part of a word that more names have is no guide to any of them."""
COMPARED = 8
"""So many of the roughly nearest names are compared word by word."""
_WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+|(?<=\w)[+#]+")
_INITIALS = regex.compile(r"(?<=\b\p{L})\.(?=\p{L}\b)|['’]|(?<=\p{Latin})\p{M}+")
ROUGHLY_ALIKE = 50
"""The least rough likeness, from 0 to 100, at which two names are compared."""
NEARLY_ALL = 0.9
"""From this share of its weight on, a name counts as contained in the other."""
LETTERS_POWER = 4
"""The share of common letters is raised to this power, so that only a share near 1 counts."""
WORD_END, NAME_START, PAIR_START, PAIRED_WORDS = 4, 8, 3, 4
"""The sizes of a name's parts.

They are the letters at each end of a word, at the start of the name, and at the start of each word in a pair, and how
many of the first words are paired.
"""
LONGEST_ABBREVIATION = 4
ABBREVIATION, INITIAL = 0.9, 0.7
"""How alike a word is to its abbreviation, and to its initial."""
LONGEST_WITHOUT_SLIP, LONGEST_WITH_ONE_SLIP = 3, 7
"""A longer word than the first may be misspelled by one letter, and a longer one than the second by two."""

Words = tuple[str, ...]


class LikeNames:
    """An index of the names that were added to it. The weights of words come from `all_names`."""

    def __init__(self, all_names: Iterable[str]) -> None:
        distinct = set(map(_words, all_names))
        counts = Counter(word for words in distinct for word in set(words))
        self._weights = {word: math.log(1 + len(distinct) / count) for word, count in counts.items()}
        self._names: dict[str, tuple[str, Words]] = {}
        self._sharing: dict[str, list[str]] = defaultdict(list)

    def add(self, name: str) -> None:
        words = _words(name)
        if (key := " ".join(words)) not in self._names:
            self._names[key] = name, words
            for part in set(_parts(words)):
                self._sharing[part].append(key)

    def nearest(self, name: str) -> tuple[str | None, float]:
        """Return the other name that is most like this one, and their likeness from 0 to 1."""
        words = _words(name)
        sharing = (self._sharing.get(part, ()) for part in set(_parts(words)))
        keys = sorted({key for sharers in sharing if len(sharers) <= MOST_SHARING for key in sharers})
        near = process.extract(
            " ".join(words), keys, scorer=fuzz.token_set_ratio, limit=COMPARED, score_cutoff=ROUGHLY_ALIKE
        )
        others = (self._names[key] for key, _, _ in near)
        scores = [(other, self._likeness(words, other_words)) for other, other_words in others if other != name]
        return max(scores, key=lambda pair: pair[1], default=(None, 0.0))

    def _likeness(self, first: Words, second: Words) -> float:
        """Rate two names by each one's share of weight that the other has too, or else by their letters."""
        numbers = [{word for word in words if not word[0].isalpha()} for words in (first, second)]
        if all(numbers) and numbers[0] != numbers[1]:  # Another number makes another thing.
            return 0
        pairs = sorted(((_alike(a, b), i, j) for i, a in enumerate(first) for j, b in enumerate(second)), reverse=True)
        mine: dict[int, float] = {}
        theirs: dict[int, float] = {}
        for score, i, j in pairs:
            if score and i not in mine and j not in theirs:
                mine[i] = theirs[j] = score
        shares = sorted((self._share(first, mine), self._share(second, theirs)))
        likeness = shares[0] * shares[1] ** 0.5
        begins_alike = shares[1] > NEARLY_ALL and mine.get(0) == theirs.get(0) == 1
        if begins_alike and not any(numbers):  # Model 3 is not Model 3 Pro.
            likeness = max(likeness, BEGINS_ALIKE + (1 - BEGINS_ALIKE) * shares[0] ** 2)
        return float(max(likeness, (fuzz.ratio("".join(first), "".join(second)) / 100) ** LETTERS_POWER))

    def _share(self, words: Words, scores: dict[int, float]) -> float:
        """Return the share of the words' weight that is matched. `scores` has how well, by each word's position."""
        weights = [self._weights[word] for word in words]
        return sum(weights[at] * score for at, score in scores.items()) / sum(weights)


def _words(name: str) -> Words:
    return tuple(_WORD.findall(_INITIALS.sub("", unicodedata.normalize("NFKD", name.casefold())))) or (name or " ",)


def _parts(words: Words) -> Iterator[str]:
    """Yield the parts under which a name is indexed. A misspelling or a missing word leaves some as they were."""
    for word in words:
        yield from (word, f"{word[:WORD_END]}<", f">{word[-WORD_END:]}")
    yield "".join(words)[:NAME_START]
    paired = words[:PAIRED_WORDS]
    yield from (
        f"{first[:PAIR_START]} {second[:PAIR_START]}" for first in paired for second in paired if first < second
    )


def _alike(first: str, second: str) -> float:
    """Rate from 0 to 1 how alike two words are: the same, an abbreviation, an initial or a misspelling."""
    short, long = sorted((first, second), key=len)
    if short == long or not short[0].isalpha():
        return float(short == long)
    letters = iter(long)
    is_initial = len(short) == 1
    is_shortened = len(short) <= LONGEST_ABBREVIATION < len(long) + is_initial
    if is_shortened and short[0] == long[0] and all(letter in letters for letter in short):
        return INITIAL if is_initial else ABBREVIATION
    slips = OSA.distance(short, long, score_cutoff=2)
    is_misspelling = len(long) > LONGEST_WITHOUT_SLIP and slips <= 1 + (len(long) > LONGEST_WITH_ONE_SLIP)
    return 1 - slips / len(long) if is_misspelling else 0
