"""The ink of a straightened scan: its rules, and the marks in table cells that the text detector passed over."""

from collections.abc import Iterator

import cv2
import numpy as np

from tabwright.core.layout import Box
from tabwright.readers.layout.parts import DrawnLine, Rules

MOST_STRAYS = 400
LEAST_CONTRAST = 25
"""Ink is so many grey levels darker than what is around it."""
SHORTEST_LEVEL_RULE = 3
"""This length and the next three are in heights of a line of text."""
SHORTEST_UPRIGHT_RULE = 1.6
LOWEST_LETTER, TALLEST_LETTER = 0.4, 1.2
GAPS_PER_HEIGHT = 3
"""A mark stands apart from a word if their gap is at least the height of the text divided by this."""


class Ink:
    """The dark pixels of a scan, in which it finds the rules and the marks that were not read."""

    def __init__(self, grey: np.ndarray, size: float) -> None:
        """Separate the ink from the paper, and find the rules. `size` is the height of a line of text."""
        self._grey, self._size = grey, size
        block = int(size) * 2 + 3
        self._ink = cv2.adaptiveThreshold(
            grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, block, LEAST_CONTRAST
        )
        level, flat = self._level(self._ink, SHORTEST_LEVEL_RULE * size)
        upright, standing = self._level(np.ascontiguousarray(self._ink.T), SHORTEST_UPRIGHT_RULE * size)
        self.rules = Rules(level, upright)
        self._drawn = cv2.dilate(flat | standing.T, np.ones((3, 3))) > 0

    def strays(self, read: list[Box]) -> Iterator[tuple[Box, np.ndarray]]:
        """Yield the lone letters and digits between two upright rules, each with its picture."""
        marks, size = np.where(self._drawn, 0, self._ink).astype(np.uint8), self._size
        for box in read:
            marks[max(int(box.top), 0) : max(int(box.bottom), 0), max(int(box.left), 0) : int(box.right) + 2] = 0
        joined = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((2, int(size / 2) + 1)))
        shapes = cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
        lettered = [
            shape for shape in shapes if LOWEST_LETTER * size < shape[3] < TALLEST_LETTER * size and shape[4] > size
        ]
        for x, y, width, height, _ in lettered[:MOST_STRAYS]:
            box = Box(x, y + (height - size) / 2, x + width, y + (height + size) / 2)
            walls = [rule.at for rule in self.rules.upright if rule.start < box.middle < rule.end]
            apart = not any(
                other.shared_height(box) > size / 2 and other.shared_width(box) > -size / GAPS_PER_HEIGHT
                for other in read
            )
            if apart and sum(wall < x for wall in walls) and len(walls) > 2 and max(walls) > x:
                picture = self._grey[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
                above, beside = height // 4, height // 2
                yield box, np.pad(picture, ((above, above), (beside, beside)), constant_values=picture.max())

    def _level(self, ink: np.ndarray, shortest: float) -> tuple[list[DrawnLine], np.ndarray]:
        # Thickened first, since a scanned line wanders by a pixel.
        lines = cv2.morphologyEx(cv2.dilate(ink, np.ones((2, 1))), cv2.MORPH_OPEN, np.ones((1, int(shortest) + 1)))
        _, _, shapes, centres = cv2.connectedComponentsWithStats(lines)
        found = zip(shapes[1:].tolist(), centres[1:].tolist(), strict=True)
        thin = [
            DrawnLine(y, x, x + length) for (x, _, length, _, area), (_, y) in found if area < length * self._size / 2
        ]
        return thin, lines
