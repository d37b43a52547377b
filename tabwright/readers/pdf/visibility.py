"""Which words of a text layer a reader sees, and which of those lie across the page as a watermark or a stamp."""

from functools import lru_cache
from itertools import groupby
from statistics import median
from typing import Any

import numpy as np
import pypdfium2 as pdfium

from tabwright.core.layout import Box, Page, around
from tabwright.readers.layout.parts import PrintedWord
from tabwright.readers.marks import aside
from tabwright.readers.pdf.drawing import Area, Colour, Drawing, switched_off
from tabwright.readers.pdf.text import Drawn

LEAST_CONTRAST = 12
SMALLEST_TYPE = 1.6
MOST_PAIRS = 5_000_000
MOST_TIMES_SMALLER = 3
"""Type below `SMALLEST_TYPE` is still seen if the page's usual type is less than so many times as large."""
HUGE_TYPE = 3
"""Larger type may be an overlay. It is in heights of the page's usual type, as are the next two."""
LARGE_SLANTED_TYPE = 1.1
LARGE_PALE_TYPE = 2.2
WATERMARK_TOP, WATERMARK_BOTTOM = 0.2, 0.85
"""A level watermark that crosses no text lies between these shares of the page's height."""
BLANK_EDGE = 0.2
"""This share of a word's box, at its top and at its bottom, is taken to have no ink."""
CROSSING_WIDTH, CROSSING_HEIGHT = 0.4, 0.5
"""A word crosses another if they share this width and this height, in heights of the other."""
PALE_ALPHA, LEAST_PALE_DARKNESS, MOST_PALE_DARKNESS = 160, 6, 105
"""A colour is pale below this opacity, or between these darknesses, all on a scale from 0 to 255."""
LEAST_SHOWN_HEIGHT = 0.25
"""A word is shown if more than this share of its height lies within its clipping box."""
WHOLE_PAPER = Box(-1e6, -1e6, 1e6, 1e6)
NO_COLOUR = (-99, -99, -99, 0)
"""It stands for the colour of a picture or a gradient, and is like that of no text."""
LONGEST_RENDERED_SIDE = 1500


def shown_words(
    found: list[Drawn], drawing: Drawing, pdf_page: pdfium.PdfPage, page: Page
) -> tuple[list[Drawn], list[Any]]:
    """Return the words that are seen, and the text objects that are painted over or lost in their ground."""
    width, height = page.upright_size
    found = [
        item for item in _unclipped(found) if 0 <= item.word.box.centre <= width and 0 <= item.word.box.middle <= height
    ]
    if not found:
        return [], []
    size = median(word.size for word, _ in found)
    # The invisible text over a scan, or over letters that are drawn as shapes, says what the page shows.
    is_transcript = 2 * sum(style.invisible for _, style in found) > len(found) and not drawing.is_blank
    found = [
        item
        for item in found
        if (not item.style.invisible or is_transcript or _is_on(item.word.box, drawing.pictures))
        and item.word.size > min(SMALLEST_TYPE, size / MOST_TIMES_SMALLER)
    ]
    unseen: set[int] = set()
    if suspects := _suspects(found, drawing):
        # pdfium lists text that is printed twice in one place only once, so the unlisted objects go too.
        others = {bytes(style.handle) for _, style in found} - {bytes(style.handle) for _, style in suspects}
        handles = [handle for address, (handle, _, _) in drawing.texts.items() if address not in others]
        unseen = _unseen(suspects, handles, pdf_page, page)
    shown = [item for item in found if id(item) not in unseen]
    hidden = {style for _, style in suspects} - {style for _, style in shown}
    # Some programs make text bold by printing it twice.
    once = {(item.word.text, round(item.word.box.left / 2), round(item.word.box.top / 2)): item for item in shown}
    return list(once.values()), [style.handle for style in hidden]


def with_overlays(found: list[Drawn], page: Page) -> list[PrintedWord]:
    """Return the words, with each watermark and stamp taken out of the lines that it crosses."""
    level = [word.size for word, style in found if not style.is_slanted and not _is_pale(style.colour)]
    if not level:
        return [word for word, _ in found]
    size = median(level)
    unusual = [
        item
        for item in found
        if item.style.is_slanted or _is_pale(item.style.colour) or item.word.size > HUGE_TYPE * size
    ]
    if not unusual:
        return [word for word, _ in found]
    left_out = set(map(id, unusual))
    body = np.array([item.word.box for item in found if id(item) not in left_out]).reshape(-1, 4)
    overlays: dict[str, PrintedWord] = {}
    taken: set[int] = set()
    for _, members in groupby(
        unusual, key=lambda d: (d.style.colour, d.style.depth if d.style.is_slanted else round(d.word.box.top))
    ):
        line = list(members)
        if _is_overlay(line, body, size, page):
            text = " ".join(word.text for word, _ in line)
            kind = "watermark" if _is_pale(line[0].style.colour) else "stamp"
            overlays.setdefault(
                text, PrintedWord(aside(kind, text), around([word.box for word, _ in line]), overlay=True)
            )
            taken.update(map(id, line))
    return [item.word for item in found if id(item) not in taken] + list(overlays.values())


def _is_overlay(line: list[Drawn], body: np.ndarray, size: float, page: Page) -> bool:
    word, style = line[0]
    pale, crosses = _is_pale(style.colour), any(_crosses(item.word.box, body) for item in line)
    if style.is_slanted:  # The slanted headings of a table or a chart are small, dark and clear of other text.
        return pale or crosses or (word.box.width + word.box.height) / (len(word.text) + 2) > LARGE_SLANTED_TYPE * size
    return crosses or (
        pale
        and word.size > LARGE_PALE_TYPE * size
        and WATERMARK_TOP < word.box.middle / page.upright_size[1] < WATERMARK_BOTTOM
    )


def _crosses(box: Box, others: np.ndarray) -> bool:
    across = np.minimum(others[:, 2], box.right) - np.maximum(others[:, 0], box.left)
    down = np.minimum(others[:, 3], box.bottom - BLANK_EDGE * box.height) - np.maximum(
        others[:, 1], box.top + BLANK_EDGE * box.height
    )
    heights = others[:, 3] - others[:, 1]
    return bool(((across > CROSSING_WIDTH * heights) & (down > CROSSING_HEIGHT * heights)).any())


@lru_cache(maxsize=64)
def _is_pale(colour: Colour) -> bool:
    red, green, blue, alpha = colour
    darkness = (255 - 0.3 * red - 0.59 * green - 0.11 * blue) * alpha / 255
    return 0 < alpha < PALE_ALPHA or LEAST_PALE_DARKNESS < darkness < MOST_PALE_DARKNESS


def _unclipped(found: list[Drawn]) -> list[Drawn]:
    """Return the words that their clipping boxes show.

    Text that is cut off at the edge of its cell stays whole, in that cell. Text with no part shown is left out.
    """
    kept: list[Drawn] = []
    for style, members in groupby(found, key=lambda item: item.style):
        clip = style.clip
        if clip is None:
            kept += members
            continue
        line = [
            item
            for item in members
            if item.word.box.shared_height(clip) > LEAST_SHOWN_HEIGHT * min(item.word.size, clip.height)
        ]
        shown = [at for at, (word, _) in enumerate(line) if word.box.shared_width(clip) > min(2, word.box.width / 2)]
        if not shown or clip.height <= 0:
            continue
        first, last = line[shown[0]].word, line[shown[-1]].word
        if shown[0]:
            first.text = _joined(line[: shown[0] + 1])
        last.text = _joined(line[shown[-1] :])
        first.box = first.box._replace(left=max(first.box.left, clip.left))
        last.box = last.box._replace(right=min(last.box.right, clip.right))
        kept += line[shown[0] : shown[-1] + 1]
    return kept


def _joined(line: list[Drawn]) -> str:
    return "".join(word.text if word.lead == "touch" else f" {word.text}" for word, _ in line).lstrip()


def _is_on(box: Box, areas: list[Area]) -> bool:
    return any(area.box.shared_width(box) > 0 and area.box.shared_height(box) > 0 for area in areas)


def _suspects(found: list[Drawn], drawing: Drawing) -> list[Drawn]:
    """Return the words that may have the colour of their ground, be painted over, or be in a layer that is off."""
    found = [item for item in found if not item.style.invisible]
    areas = sorted([*drawing.areas, *drawing.pictures], key=lambda area: area.depth)
    areas = [Area(WHOLE_PAPER, -1, (255, 255, 255, 255)), *areas[-MOST_PAIRS // max(len(found), 1) :]]
    if not found:
        return []
    words = np.array([(word.box.centre, word.box.middle, style.depth, *style.colour[:3]) for word, style in found])
    grounds = np.array([(*area.box, area.depth, *(area.colour or NO_COLOUR)) for area in areas])
    x, y = words[:, :1], words[:, 1:2]
    inside = (grounds[:, 0] < x) & (x < grounds[:, 2]) & (grounds[:, 1] < y) & (y < grounds[:, 3])
    top = grounds[len(areas) - 1 - inside[:, ::-1].argmax(axis=1)]
    covered = (top[:, 4] > words[:, 2]) & (top[:, 8] == 255)
    alike = np.abs(top[:, 5:8] - words[:, 3:]).max(axis=1) < LEAST_CONTRAST
    return [item for item, doubt in zip(found, (covered | alike).tolist(), strict=True) if doubt or item.style.optional]


def _unseen(suspects: list[Drawn], handles: list[Any], pdf_page: pdfium.PdfPage, page: Page) -> set[int]:
    """Return the ids of the words in whose place the page looks the same without the text objects."""

    def rendered() -> np.ndarray:
        return np.array(
            pdf_page.render(scale=min(1, LONGEST_RENDERED_SIDE / max(page.width, page.height))).to_numpy(), np.int16
        )

    with_them = rendered()
    with switched_off(handles):
        change = np.abs(with_them - rendered()).max(axis=2)
    height, width = change.shape
    unseen = set()
    for item in suspects:
        box = item.word.box
        left, top, right, bottom = page.shown(
            box._replace(top=box.top + box.height / 5, bottom=box.bottom - box.height / 8)
        )
        part = change[int(top * height) : int(bottom * height) + 1, int(left * width) : int(right * width) + 1]
        if part.max(initial=0) < LEAST_CONTRAST:
            unseen.add(id(item))
    return unseen
