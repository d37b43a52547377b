"""Find the lines of a document that are about something: by their words, or else by their meaning."""

from collections import Counter
from contextlib import suppress
from functools import cached_property
from math import log

import numpy as np

from tabwright.checks.passages import joined
from tabwright.checks.source import Source
from tabwright.checks.vocabulary import GENERAL, terms
from tabwright.core.errors import TabwrightError
from tabwright.core.span import Span
from tabwright.llm.embedder import embed

MOST_EMBEDDED = 2000
ALIKE = 0.45
CAPTION = 40


class Search:
    def __init__(self, source: Source, embedder: str | None) -> None:
        self._source, self._embedder = source, embedder

    def find(self, query: str, count: int = 3) -> list[Span]:
        """A short line may be a caption, so the line after it comes too."""
        lines = self._source.sentences
        found = self._by_words(query, count) or self._by_meaning(query, count)
        spans = [line for at in found for line in lines[at : at + 1 + (lines[at].length < CAPTION)]]
        return joined(self._source.text, spans)

    def _by_words(self, query: str, count: int) -> list[int]:
        wanted = set(terms(query))
        spread = Counter(term for line in self._terms for term in line & wanted)
        scores = [
            (-sum(log(1 + len(self._terms) / spread[term]) for term in line & wanted), at)
            for at, line in enumerate(self._terms)
            if line & (wanted - GENERAL or wanted)
        ]
        return [at for _, at in sorted(scores)[:count]]

    def _by_meaning(self, query: str, count: int) -> list[int]:
        with suppress(TabwrightError):  # Offline, with no embedding model, the words are all there is.
            if self._embedder:
                likeness = self._vectors @ embed(self._embedder, [query])[0]
                return [int(at) for at in np.argsort(-likeness)[:count] if likeness[at] >= ALIKE]
        return []

    @cached_property
    def _terms(self) -> list[set[str]]:
        return [set(terms(line.of(self._source.text))) for line in self._source.sentences]

    @cached_property
    def _vectors(self) -> np.ndarray:
        lines = self._source.sentences[:MOST_EMBEDDED]
        return embed(self._embedder or "", [line.of(self._source.text) for line in lines])
