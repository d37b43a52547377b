"""Tell which names are spellings of one name. What a word weighs comes from how rare it is among the names."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import regex
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

SAME, DOUBTFUL = 0.75, 0.5
"""The likeness from which two names are taken for one, and from which a person is asked."""
MARGIN = 0.05
"""By which the best match must lead the next."""
MOST_SHARING = 200
"""A part of a word that more names have is no guide to any of them."""
COMPARED = 8
_WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+|(?<=\w)[+#]+")
_INITIALS = regex.compile(r"(?<=\b\p{L})\.(?=\p{L}\b)|['’]|(?<=\p{Latin})\p{M}+")

Words = tuple[str, ...]


class Match(NamedTuple):
    name: str | None
    """None where a list was given, and has no such name."""
    likeness: float
    rival: str | None = None
    """What it may be instead."""


def matched(counts: Mapping[str, int], known: Sequence[str] = (), only_known: bool = False) -> dict[str, Match]:
    """Each name's match among the `known`, or else among the others, of which the fullest spelling stands for all."""
    words = {name: _words(name) for name in (*known, *counts)}
    index, found = _Index(words.values()), {}
    for name in known:
        index.add(name, words[name])
    for name in sorted(counts, key=lambda name: (-len(words[name]), -counts[name], -len(name), name)):
        (best, likeness), (_, runner_up) = [*index.nearest(words[name]), (None, 0.0), (None, 0.0)][:2]
        if likeness == 1 or (likeness >= SAME and likeness - runner_up >= MARGIN):
            found[name] = Match(best, likeness)
            continue
        rival = best if likeness >= DOUBTFUL else None
        found[name] = Match(None if only_known else name, 1 - likeness if rival else 1, rival)
        if not only_known:
            index.add(name, words[name])
    return found


class _Index:
    def __init__(self, all_names: Iterable[Words]) -> None:
        distinct = set(all_names)
        counts = Counter(word for words in distinct for word in set(words))
        self._weights = {word: math.log(1 + len(distinct) / count) for word, count in counts.items()}
        self._names: dict[str, tuple[str, Words]] = {}
        self._sharing: dict[str, list[str]] = defaultdict(list)

    def add(self, name: str, words: Words) -> None:
        if (key := "".join(words)) not in self._names:
            self._names[key] = name, words
            for part in set(_parts(words)):
                self._sharing[part].append(key)

    def nearest(self, words: Words) -> list[tuple[str | None, float]]:
        if same := self._names.get("".join(words)):
            return [(same[0], 1)]
        sharing = (self._sharing.get(part, ()) for part in set(_parts(words)))
        keys = sorted({key for own in sharing if len(own) <= MOST_SHARING for key in own})
        spelled = {key: " ".join(self._names[key][1]) for key in keys}
        near = process.extract(" ".join(words), spelled, scorer=fuzz.token_set_ratio, limit=COMPARED, score_cutoff=50)
        scores = [(self._names[key][0], self._likeness(words, self._names[key][1])) for _, _, key in near]
        return sorted(scores, key=lambda pair: -pair[1])

    def _likeness(self, first: Words, second: Words) -> float:
        """Each name's share of weight that the other has too. A name may also be the beginning of the other."""
        numbers = [{word for word in words if not word[0].isalpha()} for words in (first, second)]
        pairs = sorted(((_alike(a, b), i, j) for i, a in enumerate(first) for j, b in enumerate(second)), reverse=True)
        mine: dict[int, float] = {}
        theirs: dict[int, float] = {}
        for score, i, j in pairs:
            if score and i not in mine and j not in theirs:
                mine[i] = theirs[j] = score
        shares = sorted((self._share(first, mine), self._share(second, theirs)))
        likeness = shares[0] * shares[1] ** 0.5
        if shares[1] > 0.9 and mine.get(0) == theirs.get(0) == 1 and not any(numbers):  # Model 3 is not Model 3 Pro.
            likeness = max(likeness, SAME + (1 - SAME) * shares[0] ** 2)
        if min(len(first), len(second)) > 1 < max(len(first), len(second)) or max(mine.values(), default=0) == 1:
            likeness = max(likeness, (fuzz.ratio("".join(first), "".join(second)) / 100) ** 4)
        else:  # Austria is not Australia, and nothing else tells.
            likeness = min(likeness, SAME - MARGIN)
        if any(numbers) and len(first) != len(second) and shares[0] < 0.9:
            likeness = min(likeness, SAME - MARGIN)
        # Another number makes another thing; a number that only one has may.
        return min(likeness, 0.99 if numbers[0] == numbers[1] else 0 if all(numbers) else SAME - MARGIN)

    def _share(self, words: Words, scores: dict[int, float]) -> float:
        weights = [self._weights[word] for word in words]
        return sum(weights[at] * score for at, score in scores.items()) / sum(weights)


def _words(name: str) -> Words:
    return tuple(_WORD.findall(_INITIALS.sub("", unicodedata.normalize("NFKD", name.casefold())))) or (name or " ",)


def _parts(words: Words) -> Iterator[str]:
    """Of which a misspelling or a missing word leaves some as they were."""
    for word in words:
        yield from (word, f"{word[:4]}<", f">{word[-4:]}")
    yield "".join(words)[:8]
    yield from (f"{first[:3]} {second[:3]}" for first in words[:4] for second in words[:4] if first < second)


def _alike(first: str, second: str) -> float:
    short, long = sorted((first, second), key=len)
    if short == long or not short[0].isalpha():
        return float(short == long)
    letters = iter(long)
    if (
        len(short) <= 4 < len(long) + 1 - (len(short) > 1)
        and short[0] == long[0]
        and all(own in letters for own in short)
    ):
        return 0.9 if len(short) > 1 else 0.7  # An abbreviation, or an initial.
    slips = OSA.distance(short, long, score_cutoff=2)
    return 1 - slips / len(long) if len(long) > 3 and slips <= 1 + (len(long) > 7) else 0
