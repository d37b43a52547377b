"""A text as the encoder takes it: tokens with their shapes, in windows that end with sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from tabwright.core.span import Span
from tabwright.grounding.source import Source

WINDOW = 160
SHAPES = 21
"""An uncased encoder sees neither capitals nor line breaks, so each token is told them."""


class Tokens:
    def __init__(self, source: Source, tokenizer: Any) -> None:
        encoded = tokenizer.encode(source.text)
        self.text, (self._opening, *self.ids, self._closing) = source.text, encoded.ids
        self.spans = [Span(*offsets) for offsets in encoded.offsets[1:-1]]
        self.shapes = [_shape(source.text, span) for span in self.spans]
        self._starts = [span.start for span in self.spans]
        cuts = [bisect_left(self._starts, sentence.start) for sentence in source.sentences]
        self.sentences = np.searchsorted(cuts, np.arange(len(self.ids)), side="right")
        self.windows: list[Span] = []
        start, count = 0, len(self.ids)
        while start < count:
            cut = cuts[bisect_right(cuts, start + WINDOW) - 1]
            end = count if count - start <= WINDOW else cut if cut > start + WINDOW // 3 else start + WINDOW
            self.windows.append(Span(start, end))
            start = end

    def covering(self, span: Span) -> tuple[int, int]:
        """The first and the last token of a part of the text."""
        first = max(bisect_right(self._starts, span.start) - 1, 0)
        return first, max(bisect_left(self._starts, span.end) - 1, first)

    def between(self, first: int, last: int) -> Span:
        """Widened to whole words."""
        start, end, text = self.spans[first].start, self.spans[last].end, self.text
        while start and _in_one_word(text[start - 1 : start + 1]):
            start -= 1
        while _in_one_word(text[end - 1 : end + 1]):
            end += 1
        return Span(start, end)

    def framed(self, window: Span) -> tuple[list[int], list[int]]:
        return [self._opening, *self.ids[slice(*window)], self._closing], [0, *self.shapes[slice(*window)], 0]


def padded(windows: Sequence[tuple[list[int], list[int]]]) -> dict[str, np.ndarray]:
    inputs = {
        name: np.zeros((len(windows), max(len(ids) for ids, _ in windows)), np.int64)
        for name in ("ids", "shapes", "mask")
    }
    for at, (ids, shapes) in enumerate(windows):
        inputs["ids"][at, : len(ids)], inputs["shapes"][at, : len(ids)], inputs["mask"][at, : len(ids)] = ids, shapes, 1
    return inputs


def _in_one_word(pair: str) -> bool:
    return len(pair) == 2 and (pair.isdigit() or (pair.isalpha() and pair.lower() != pair.upper()))


def _shape(text: str, span: Span) -> int:
    token, before = span.of(text), text[max(span.start - 2, 0) : span.start]
    kind = 0 if token.islower() else 1 if token.istitle() else 2 if token.isupper() else 3 if token.isdigit() else 4
    gap = 0 if not before or "\n" in before else 1 if before in ("  ", "| ") else 2 if before[-1].isspace() else 3
    return 1 + 4 * kind + gap
