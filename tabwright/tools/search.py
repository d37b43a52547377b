"""Find the lines of a document that are about something, by their words and by their meaning."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest

import numpy as np

from tabwright.core.errors import TabwrightError
from tabwright.core.json_schema import spaced
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.grounding.passages import joined
from tabwright.grounding.source import Source
from tabwright.grounding.words import stems
from tabwright.llm.embedder import embed

MOST_EMBEDDED = 2000
SHORT_LINE = 60
OPENING_SHARE = 0.3
ALIKE = 0.3
SATURATION, LENGTH_WEIGHT = 1.2, 0.5  # BM25's k1 and b.
FOUND_LINES = 3


def query_for(column: Column) -> str:
    """Return the words by which to search for a column's value."""
    return " ".join([spaced(column.name), *column.synonyms, column.description])


class Search:
    """A search over some lines of a document, or over all."""

    def __init__(self, source: Source, embedder: str | None, lines: Sequence[Span] = ()) -> None:
        self._source, self._embedder, self._lines = source, embedder, lines or source.sentences

    def find(self, query: str, count: int = FOUND_LINES) -> list[Span]:
        """Return the `count` lines that are most about the query, with the neighbours of short ones."""
        found = {near for at in self._ranked(query)[:count] for near in self._with_context(at)}
        return joined(self._source.text, [self._lines[at] for at in found])

    def passage(self, queries: Sequence[str], size: int) -> list[Span]:
        """Choose lines of about `size` characters in all.

        They are the opening, which says what a document is, and the best lines for each query.
        """
        chosen: set[int] = set()
        used = 0
        for at, line in enumerate(self._lines):
            if used + line.length > size * OPENING_SHARE and chosen:
                break
            chosen.add(at)
            used += line.length + 1
        for places in zip_longest(*(self._ranked(query)[: size // SHORT_LINE] for query in queries)):
            for at in (at for at in places if at is not None):
                new = [near for near in self._with_context(at) if near not in chosen]
                if used + (length := sum(self._lines[near].length + 1 for near in new)) <= size:
                    chosen.update(new)
                    used += length
        return [self._lines[at] for at in sorted(chosen)]

    def _with_context(self, at: int) -> range:
        """Return the place of a line, with those of its neighbours if it is short.

        A short line may be a label, with its value below it, or a value below its label.
        """
        reach = self._lines[at].length < SHORT_LINE
        return range(max(at - reach, 0), min(at + 1 + 2 * reach, len(self._lines)))

    def _ranked(self, query: str) -> list[int]:
        """List the places of the lines that share a word with the query or are near in meaning, the best first."""
        by_words = self._by_words(query)
        scores = by_words / (by_words.max(initial=0) or 1)
        with suppress(TabwrightError):  # Offline, with no embedding model, the words are all there is.
            if self._embedder and self._lines:
                likeness = self._vectors @ embed(self._embedder, [query])[0]
                scores[: len(likeness)] += np.where(likeness >= ALIKE, likeness / max(likeness.max(), ALIKE), 0)
        return [int(at) for at in np.argsort(-scores, kind="stable") if scores[at] > 0]

    def _by_words(self, query: str) -> np.ndarray:
        """Score each line for the query by BM25."""
        scores, lengths = np.zeros(len(self._lines)), np.array([line.total() for line in self._stems])
        mean_length = max(lengths.sum() / max(len(lengths), 1), 1)
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / mean_length)
        for stem in set(stems(query)):
            counts = np.array([line[stem] for line in self._stems])
            if spread := np.count_nonzero(counts):
                scores += np.log(1 + (len(counts) - spread + 0.5) / (spread + 0.5)) * counts / (counts + damping)
        return scores

    @cached_property
    def _stems(self) -> list[Counter[str]]:
        return [Counter(stems(line.of(self._source.text))) for line in self._lines]

    @cached_property
    def _vectors(self) -> np.ndarray:
        return embed(self._embedder or "", [line.of(self._source.text) for line in self._lines[:MOST_EMBEDDED]])
