"""Characters that a line is drawn through."""

import numpy as np

from tabwright.readers.layout.parts import DrawnLine

BAND = (0.36, 0.68)
"""Where a line crosses a character's box to strike it out, from the top. An underline is near 0.9."""
MOST_OVERHANG, MOST_OVERHANG_POINTS = 0.7, 8
"""A line that strikes text out runs on beyond it by less than this, in heights of the text and in points."""
MANY_CHARACTERS, MOST_OVERHANG_SHARE = 7, 0.2
"""A line through more characters may run on by this share of its length."""
FEWEST_SHADING_STRIPS = 4
LEAST_TEXT_SHARE = 0.2


def struck_characters(boxes: np.ndarray, rules: list[DrawnLine], strike_outs: list[DrawnLine]) -> np.ndarray:
    """Tell for each character's box, whether one of the page's rules or of its strike-out annotations cancels it."""
    lines = np.array([*strike_outs, *rules]).reshape(-1, 3)
    struck, crossings = np.zeros(len(boxes), bool), np.zeros(len(boxes), int)
    if not len(lines):
        return struck
    heights, centres = boxes[:, 3] - boxes[:, 1], (boxes[:, 0] + boxes[:, 2]) / 2
    tops, bottoms = (boxes[:, 1] + share * heights for share in BAND)
    reach = float(np.median(heights))
    bottoms = np.where(bottoms - tops > reach, tops, bottoms)  # Far larger type is a watermark, which any rule crosses.
    order = np.argsort(tops)
    firsts, stops = np.searchsorted(tops[order], [lines[:, 0] - reach, lines[:, 0]])
    lowest = np.maximum.accumulate(bottoms[order])
    for number in np.flatnonzero((firsts < stops) & (lowest[stops - 1] > lines[:, 0])).tolist():
        (at, start, end), near = lines[number].tolist(), order[firsts[number] : stops[number]]
        crossed = near[(bottoms[near] > at) & (centres[near] > start) & (centres[near] < end)]
        if not len(crossed):
            continue
        crossings[crossed] += 1
        # A rule of a table or a chart that happens to pass through text runs on well beyond it.
        overhang = max(boxes[crossed, 0].min() - start, end - boxes[crossed, 2].max())
        is_flush = overhang < min(MOST_OVERHANG * heights[crossed[0]], MOST_OVERHANG_POINTS) or (
            len(crossed) > MANY_CHARACTERS and overhang < MOST_OVERHANG_SHARE * (end - start)
        )
        if number < len(strike_outs) or (is_flush and _keeps_to_the_text(boxes[crossed], end - start)):
            struck[crossed] = True
    return struck & (crossings < FEWEST_SHADING_STRIPS)  # Shading may be drawn as many thin strips.


def _keeps_to_the_text(boxes: np.ndarray, length: float) -> bool:
    """Whether characters cover enough of a line. A chart's grid line between the labels of two axes fails this."""
    return bool((boxes[:, 2] - boxes[:, 0]).sum() > LEAST_TEXT_SHARE * length)
