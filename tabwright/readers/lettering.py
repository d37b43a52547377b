"""Find lines of print in a picture from the shapes of its marks, far sooner than OCR's detector does."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from tabwright.core.layout import Box, around

FEWEST_LETTERS = 8
"""A picture holds print only if a line of it has so many."""
MOST_MARKS, MOST_LINES = 12_000, 600
LEAST_CONTRAST = 35


class PrintedLine(NamedTuple):
    box: Box
    letters: int


def printed_lines(grey: np.ndarray) -> list[PrintedLine]:
    """Rows of marks that are of one height and stand on one line, dark on light or light on dark."""
    ground = cv2.blur(grey, (61, 61))
    inks = [(cv2.subtract(*pair) > LEAST_CONTRAST).view(np.uint8) for pair in ((ground, grey), (grey, ground))]
    found = [(row, side) for side, ink in enumerate(inks) for row in _rows(ink)]
    rows = sorted((pair for pair in found if _is_print(pair[0])), key=lambda pair: -len(pair[0]))[:MOST_LINES]
    if not rows or len(rows[0][0]) < FEWEST_LETTERS:
        return []
    kept: list[PrintedLine] = []
    for row, side in rows:
        box = around(row)
        level = [other for other, _ in kept if box.shared_height(other) > box.height / 3]
        # The holes in letters also form rows. A lone mark counts only as a figure in a row of a table.
        if any(box.shared_width(other) > 0 for other in level) or not _stands_clear(box, inks[side]):
            continue
        if len(row) > 2 or any(box.shared_height(other) > 0.65 * max(box.height, other.height) for other in level):
            kept.append(PrintedLine(box, len(row)))
    # In a photograph or among hatching, a short row of marks is seldom print.
    if 2 * sum(line.letters for line in kept) < max(
        sum(len(row) for row, own in found if own == side) for side in (0, 1)
    ):
        is_banner = grey.shape[1] > 3 * grey.shape[0]
        kept = [line for line in kept if line.letters >= FEWEST_LETTERS * (1 if is_banner else 3)]
    return kept if kept and kept[0].letters >= FEWEST_LETTERS else []


def _rows(ink: np.ndarray) -> list[list[Box]]:
    _, _, width, height, area = (shapes := cv2.connectedComponentsWithStats(ink)[2][1:]).T
    marks = shapes[(height >= 6) & (height < 200) & (width < 5 * height) & (area > 0.12 * width * height)][:MOST_MARKS]
    rows: list[list[Box]] = []
    open_rows: list[list[Box]] = []
    for x, y, across, down, _ in sorted(marks.tolist()):
        mark = Box(x, y, x + across, y + down)
        open_rows = [row for row in open_rows if x - row[-1].right < 1.6 * (row[-1].bottom - row[-1].top)]
        for row in open_rows:
            _, top, right, bottom = row[-1]
            if min(bottom, y + down) - max(top, y) > 0.42 * max(bottom - top, down) and x > right - down:
                row.append(mark)
                break
        else:
            rows.append([mark])
            open_rows.append(rows[-1])
    return rows


def _is_print(row: list[Box]) -> bool:
    """Letters share a baseline and differ in shape, which the marks of a photograph or a pattern do not."""
    pairs = list(pairwise(row))
    level = sum(abs(one.bottom - other.bottom) <= 0.13 * max(one.height, other.height) for one, other in pairs)
    sizes = Counter((mark.width, mark.height) for mark in row)
    return 2 * level >= len(pairs) and (
        len(row) < 8 or sum(count for _, count in sizes.most_common(2)) < 0.8 * len(row)
    )


def _stands_clear(box: Box, ink: np.ndarray) -> bool:
    """Print has blank space above it or below it, where hatching goes on."""
    left, top, right, bottom = map(int, box)
    reach = max((bottom - top) // 3, 3)
    bands = ink[max(top - reach, 0) : top, left:right], ink[bottom : bottom + reach, left:right]
    return any(not band.size or band.mean() < 0.2 * ink[top:bottom, left:right].mean() for band in bands)
