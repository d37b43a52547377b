"""Link words of a question to the columns, tables and values that they name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from tabwright.checks.words import keys, stem
from tabwright.core.catalog import Catalog, DataTable
from tabwright.questions.pieces import Piece, best, bits, positions
from tabwright.questions.query import Part, Term
from tabwright.questions.spelling import is_blend, likeness
from tabwright.questions.terms import as_label, is_key, is_year, name_words
from tabwright.questions.wording import Wording, english, phrases

Embed = Callable[[Sequence[str]], np.ndarray]
RELATED = 0.45
"""The least cosine similarity at which a word may stand for another."""
MOST_MENTIONS = 60
_PART_WORDS = ("year", "years", "month", "months", "hour", "hours")


class Linker:
    def __init__(self, wording: Wording, catalog: Catalog, embed: Embed | None) -> None:
        self.wording, self.catalog, self.embed = wording, catalog, embed
        self.terms = [
            Term(table.name, column.name, column)
            for table in catalog.values()
            for column in table.columns
            if column.distinct and not (table.evidence and column.name in ("_row", "_parent_row"))
        ]
        self._meanings = self._related(embed) if embed else {}
        named = [piece for term in self.terms for piece in self._mentions(term)]
        self.mentions = best([*named, *self._implied(), *self._parts(named)], MOST_MENTIONS)
        self.columns = [piece for piece in self.mentions if piece.meaning.kind != "list"]
        self.amounts = [
            piece for piece in self.columns if piece.meaning.kind == "number" and not self.is_bare_key(piece)
        ]
        self.labels = [label for table in catalog.values() for label in self._labels(table)]
        """The columns by which a row may be named. They take no words."""
        self.tables = [
            Piece(name, piece.words, piece.score) for name in catalog for piece in self._named(name_words(name))
        ]

    def of_dimension(self, dimension: dict[str, str]) -> Iterator[Piece[Term]]:
        """The columns that a word such as `oldest` may be about. They take no words."""
        names = [name for (name,) in phrases(dimension["names"])]
        is_measured = "more" in dimension or "quantity" in dimension["names"]
        for place, term in enumerate(self.terms):
            own = dict(name_words(term.column))
            found = [at for at, name in enumerate(names) if any(_is_named(key, name) for key in own)]
            if dimension.get("dates") and (term.kind == "date" or is_year(term)):
                yield Piece(term, 0, 0.55 + 0.1 * (term.kind == "date") - 0.001 * place - 0.2 * self._lacking(term))
            elif found and not dimension.get("dates") and (term.kind == "number") == is_measured:
                yield Piece(term, 0, 0.8 - 0.03 * found[0] - 0.05 * min(len(own) - 1, 3) - 0.2 * self._lacking(term))

    def dates(self, near: Piece[Any]) -> Iterator[Piece[Term]]:
        """Each column of dates, unnamed and as the question names it."""
        for at, term in enumerate(term for term in self.terms if term.kind == "date"):
            yield Piece(term, 0, -0.02 * at - 0.2 * self._lacking(term))
            for column in (column for column in self.columns if column.meaning == term):
                yield replace(column, score=column.score - 0.25 * self.wording.gap(column, near))

    def is_bare_key(self, column: Piece[Term]) -> bool:
        """As `customers` is for a column of customer ids."""
        return is_key(column.meaning) and not column.words & self.wording.mask(("id", "ids", "code", "codes"))

    def repeats(self, term: Term) -> bool:
        return bool(term.part) or term.profile.distinct < 0.9 * self.catalog[term.table].rows or len(self.catalog) > 1

    def _labels(self, table: DataTable) -> list[Piece[Term]]:
        terms = [term for term in self.terms if term.table == table.name]
        scores = [(as_label(term.profile, table) - 0.004 * at, term) for at, term in enumerate(terms)]
        return best((Piece(term, 0, score) for score, term in scores if score > 0.15), 2)

    def _lacking(self, term: Term) -> float:
        return term.profile.missing / max(self.catalog[term.table].rows, 1)

    def _related(self, embed: Embed) -> dict[str, list[tuple[int, float]]]:
        """For each word of a name, and each whole name, the words of the question that mean nearly the same."""
        wording = self.wording
        spans = {1 << at: wording.keys[at] for at in positions(wording.content) if wording.keys[at].isalpha()}
        spans |= {a | b: f"{spans[a]} {spans[b]}" for a, b in combinations(spans, 2) if b == a << 1}
        names = [" ".join(key for key, weight in name_words(term.column) if weight > 0.1) for term in self.terms]
        names = list(dict.fromkeys([*names, *(key for name in names for key in name.split() if len(key) > 2)]))
        spans = {mask: text for mask, text in spans.items() if text not in _PART_WORDS}
        if not spans or not names:
            return {}
        similarities = embed(names) @ embed(list(spans.values())).T
        return {
            name: [
                (mask, min(1.4 * (float(score) - 0.25), 0.65))
                for mask, score in zip(spans, row, strict=True)
                if score >= RELATED + 0.1 * (mask.bit_count() - 1)
            ]
            for name, row in zip(names, similarities, strict=True)
        }

    def _mentions(self, term: Term) -> Iterator[Piece[Term]]:
        own, lacking = name_words(term.column), 0.2 * self._lacking(term) + 0.6 * (self._lacking(term) > 0.9)
        found = list(self._named(own))
        whole = " ".join(key for key, weight in own if weight > 0.1)
        found += [Piece(None, mask, score) for mask, score in self._meanings.get(whole, ())]
        described = {stem(key) for key in keys(term.profile.description)}
        said = sum(1 << at for at in positions(self.wording.content) if self.wording.stems[at] in described)
        found += [Piece(None, run, 0.35 + 0.3 * run.bit_count()) for run in self.wording.runs(said)]
        for piece in found:
            is_quoted = any(quote.words == piece.words for quote in self.wording.quotes)
            is_whole = " ".join(self.wording.keys[at] for at in positions(piece.words)).removesuffix(
                "s"
            ) == whole.removesuffix("s")
            yield Piece(term, piece.words, piece.score + 0.6 * is_quoted + 0.15 * is_whole - lacking)

    def _matches(self, name: str) -> list[tuple[int, float]]:
        wording = self.wording
        found = [(mask, score) for mask, score in self._meanings.get(name, ()) if mask.bit_count() == 1]
        for at, key in enumerate(wording.keys):
            bit = 1 << at
            if (score := likeness(key, name)) and (not bit & wording.grammar or (score == 1 and bit & wording.quoted)):
                found.append((bit, score if score >= 0.9 or bit & wording.content else score - 0.3))
            for end in range(at + 2, min(at + 5, len(wording.keys) + 1)):
                run, mask = wording.keys[at:end], bits(at, end)
                if "".join(run) in (name, f"{name}s") or "".join(key for key in run if key != "the") == name:
                    found.append((mask, 0.6 + 0.5 * len(run)))
                elif "".join(key[0] for key in run) == name and not mask & wording.grammar:
                    found.append((mask, 0.45 * len(run) if mask & wording.content == mask else 0.2 * len(run)))
                elif len(run) == 2 and not mask & wording.grammar and is_blend(name, *run):
                    found.append((mask, 1.3))
        return found

    def _named(self, own: Sequence[tuple[str, float]]) -> Iterator[Piece[None]]:
        """From each word that fits, with the nearest that fit the name's other words."""
        wording, matches = self.wording, [self._matches(name) for name, _ in own]
        total = sum(weight for _, weight in own)
        for barred in (0, wording.cued):
            usable = [[match for match in found if not match[0] & barred] for found in matches]
            for anchor, (words, score) in ((at, match) for at, found in enumerate(usable) for match in found):
                covered, score = own[anchor][1], score * (1 if words & wording.content or len(own) == 1 else 0.7)
                for at in sorted(set(range(len(own))) - {anchor}, key=lambda at: abs(at - anchor)):
                    rated = [
                        (
                            quality
                            - 0.3
                            * wording.gap(*sorted((Piece(None, words), Piece(None, mask)), key=lambda p: p.start)),
                            mask,
                        )
                        for mask, quality in usable[at]
                        if not mask & words
                    ]
                    if rated and max(rated)[0] > 0.25:
                        words, score, covered = words | max(rated)[1], score + max(rated)[0], covered + own[at][1]
                score -= 0.5 * (1 - covered / total) + 0.3 * (covered < 0.5 and total >= 1)
                if score > 0.15:
                    yield Piece(None, words, score)

    def _implied(self) -> Iterator[Piece[Term]]:
        for dimension in english()["dimensions"]:
            for mask in self.wording.found(dimension.get("words", "")):
                if mask & self.wording.grammar and mask != 1 << max(self.wording.opening, 0):
                    continue
                yield from (Piece(piece.meaning, mask, piece.score) for piece in self.of_dimension(dimension))

    def _parts(self, named: list[Piece[Term]]) -> Iterator[Piece[Term]]:
        """Such as `the month of the order` or `the length of the title`. A date need not be named."""
        dates = [Piece(term, 0, -0.2 - 0.01 * at) for at, term in enumerate(t for t in self.terms if t.kind == "date")]
        part: Part
        for part, listed in english()["parts"].items():
            kind = "category" if part in ("length", "words") else "date"
            columns = [piece for piece in named if piece.meaning.kind == kind] + dates * (kind == "date")
            for mask in self.wording.found(listed):
                for column in (column for column in columns if not column.words & mask):
                    if part == "hour" and column.meaning.profile.whole:
                        continue
                    term = replace(column.meaning, part="" if part == "date" and column.meaning.profile.whole else part)
                    own = Piece(None, 0 if mask & self.wording.cued and kind == "category" else mask)
                    score = 0.7 * (own.words & ~self.wording.grammar).bit_count() + column.score
                    yield Piece(term, own.words | column.words, score - 0.15 * self.wording.gap(own, column))
        for piece in named:
            if piece.meaning.kind == "list":
                yield from (replace(piece, meaning=replace(piece.meaning, part=part)) for part in ("item", "size"))


def _is_named(key: str, name: str) -> bool:
    """Also as a part of a word that was written together, such as `bodyweight`."""
    is_part = (len(name) > 4 or name == "wt") and (key.startswith(name) or key.endswith(name))
    return is_part or key in (name, f"{name}s", name[:3])
