"""A meaning tied to words of the question. Pieces combine only if no word serves twice."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Meaning = TypeVar("Meaning", covariant=True)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Piece(Generic[Meaning]):
    meaning: Meaning
    words: int = 0
    """One bit for each word's position."""
    score: float = 0
    """About 1 for each word that it explains well."""

    @property
    def start(self) -> int:
        return (self.words & -self.words).bit_length() - 1

    @property
    def end(self) -> int:
        return self.words.bit_length()


NOTHING: Piece[Any] = Piece(None)


def bits(start: int, end: int) -> int:
    return (1 << end) - (1 << start) if end > start else 0


def positions(words: int) -> list[int]:
    return [at for at in range(words.bit_length()) if words >> at & 1]


def joined(meaning: Other, *pieces: Piece[Any], bonus: float = 0) -> list[Piece[Other]]:
    """The one piece that these make, or none."""
    words = 0
    for piece in pieces:
        if words & piece.words:
            return []
        words, bonus = words | piece.words, bonus + piece.score
    return [Piece(meaning, words, bonus)]


def best(pieces: Iterable[Piece[Other]], most: int) -> list[Piece[Other]]:
    kept: dict[tuple[Other, int], Piece[Other]] = {}
    for piece in sorted(pieces, key=lambda piece: -piece.score):
        kept.setdefault((piece.meaning, piece.words), piece)
        if len(kept) == most:
            break
    return list(kept.values())
