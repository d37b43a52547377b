"""A passage as a model sees it on its pages."""

from contextlib import suppress
from itertools import pairwise

from tabwright.core.errors import DocumentError
from tabwright.core.layout import Box, Layout
from tabwright.core.span import Span
from tabwright.grounding.doubts import LEGIBLE
from tabwright.tools.resources import Resources

MOST_PICTURES = 3
WHOLE_PAGE = Box(0, 0, 1, 1)


def with_pages(text: str, passage: list[Span], layout: Layout | None) -> str:
    """Return a passage's text, with a line that says where each new page begins.

    Tables and reading order are in the text already.
    """
    parts = []
    for span in passage:
        start = span.start
        for before, line in pairwise(layout.lines_in(span) if layout else ()):
            row = text.rfind("\n", start, line.span.start)
            if layout and line.page != before.page and row > start and (number := layout.pages[line.page].number):
                parts += [text[start:row], f"[page {number}]"]
                start = row + 1
        parts.append(text[start : span.end])
    return "\n".join(parts)


def unclear_pages(passage: list[Span], resources: Resources) -> list[bytes]:
    """Return pictures of the passage's pages on which OCR was unsure of a line."""
    layout, pictures = resources.layout, []
    if layout and resources.picture:
        lines = (line for span in passage for line in layout.lines_in(span))
        pages = sorted({line.page for line in lines if line.confidence is not None and line.confidence < LEGIBLE})
        for page in (layout.pages[at] for at in pages[:MOST_PICTURES]):
            with suppress(DocumentError):
                pictures += [resources.picture(page, WHOLE_PAGE)] if page.width else []
    return pictures
