"""A text as the encoder takes it: tokens with their shapes, in windows that end with sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from tabwright.core.span import Span
from tabwright.grounding.source import Source

WINDOW = 160
"""The most tokens that the encoder reads at once."""
SHAPES = 21
"""How many shapes a token can have. An uncased encoder sees neither capitals nor line breaks, so a shape tells them."""
SHORTEST_WINDOW = WINDOW // 3
"""A window ends with a sentence only if that leaves it more tokens than this."""
KINDS_OF_GAP = 4


class Tokens:
    """The tokens of one text, with the span, shape and sentence of each, and the windows that they are read in."""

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
            end = count if count - start <= WINDOW else cut if cut > start + SHORTEST_WINDOW else start + WINDOW
            self.windows.append(Span(start, end))
            start = end

    def covering(self, span: Span) -> tuple[int, int]:
        """Return the first and the last token of a part of the text."""
        first = max(bisect_right(self._starts, span.start) - 1, 0)
        return first, max(bisect_left(self._starts, span.end) - 1, first)

    def between(self, first: int, last: int) -> Span:
        """Return the span from one token to another, widened to whole words."""
        start, end, text = self.spans[first].start, self.spans[last].end, self.text
        while start and _in_one_word(text[start - 1 : start + 1]):
            start -= 1
        while _in_one_word(text[end - 1 : end + 1]):
            end += 1
        return Span(start, end)

    def framed(self, window: Span) -> tuple[list[int], list[int]]:
        """Return a window's ids and shapes, between the encoder's opening and closing tokens."""
        return [self._opening, *self.ids[slice(*window)], self._closing], [0, *self.shapes[slice(*window)], 0]


def padded(windows: Sequence[tuple[list[int], list[int]]]) -> dict[str, np.ndarray]:
    """Return the network's inputs for framed windows, each padded to the length of the longest."""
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
    """Return a number from 1 for a token's kind of characters and the gap before it."""
    token, before = span.of(text), text[max(span.start - 2, 0) : span.start]
    kind = 0 if token.islower() else 1 if token.istitle() else 2 if token.isupper() else 3 if token.isdigit() else 4
    gap = 0 if not before or "\n" in before else 1 if before in ("  ", "| ") else 2 if before[-1].isspace() else 3
    return 1 + KINDS_OF_GAP * kind + gap
