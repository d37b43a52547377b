"""What lies behind the text of a slide. Text is removed only where it certainly has the colour of its ground."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tabwright.core.layout import Box
from tabwright.readers.markup import local_name
from tabwright.readers.office.colours import (
    UNKNOWN,
    WHITE,
    Theme,
    colour_in,
    colour_of,
    fill_in,
    remove_runs,
    runs_coloured,
    theme_of,
)

Placed = tuple[Box, Any]
"""A shape with its box."""
_FIRST_BACKGROUND_STYLE = "1001"
"""The theme's first style of background, which is a plain fill in all of Office's themes."""


def remove_unseen_text(slide: Any, shapes: Sequence[Placed], inherited: int) -> None:
    """Take out of a slide's shapes the text that cannot be told from its ground.

    `shapes` are in the order of painting. The first `inherited` are shared with other slides, and are left as they are.
    """
    sources = (slide, slide.slide_layout, slide.slide_layout.slide_master)
    theme = _theme(sources)
    background, fills = _background(sources, theme), [_shape_fill(shape, theme) for _, shape in shapes]
    painted = [(box, fill) for (box, _), fill in zip(shapes, fills, strict=True)]
    for at, (box, shape) in islice(enumerate(shapes), inherited, None):
        holders = _cells(shape, theme) if getattr(shape, "has_table", False) else [(shape.element, fills[at])]
        for holder, fill in holders:
            runs = runs_coloured(fill or background, holder, theme)
            below = (colour for other, colour in islice(painted, at) if colour and _overlap(box, other))
            if runs and (fill or all(colour == background for colour in below)):
                remove_runs(runs)


def _theme(sources: Sequence[Any]) -> Theme:
    master = sources[-1]
    links = [link for link in master.part.rels.values() if link.reltype.endswith("/theme") and not link.is_external]
    maps = (found for source in sources for found in source.element.iter("{*}overrideClrMapping", "{*}clrMap"))
    return theme_of(links[0].target_part.blob if links else None, next((dict(found.attrib) for found in maps), {}))


def _background(sources: Sequence[Any], theme: Theme) -> str:
    """Give the colour of the slide's background, or else of its layout's or its master's."""
    for source in sources:
        if (fill := fill_in(source.element.find("{*}cSld/{*}bg/{*}bgPr"))) is not None:
            return colour_of(fill, theme) or WHITE
        if (style := source.element.find("{*}cSld/{*}bg/{*}bgRef")) is not None:
            return colour_in(style, theme) if style.get("idx") == _FIRST_BACKGROUND_STYLE else UNKNOWN
    return WHITE


def _shape_fill(shape: Any, theme: Theme) -> str | None:
    """Give the colour that a shape is filled with, or None if it is clear. A placeholder may inherit its fill."""
    if local_name(shape.element) != "sp":
        return UNKNOWN
    while shape is not None:
        if (fill := fill_in(shape.element.find("{*}spPr"))) is not None:
            return colour_of(fill, theme)
        if (style := shape.element.find("{*}style/{*}fillRef")) is not None and style.get("idx") != "0":
            return UNKNOWN
        shape = getattr(shape, "_base_placeholder", None)
    return None


def _cells(shape: Any, theme: Theme) -> Iterator[tuple[Any, str | None]]:
    """Give each cell of a table with its fill. One that has none of its own may be filled by the table's style."""
    is_styled = shape.element.find(".//{*}tblPr/*") is not None
    for cell in shape.element.iterfind(".//{*}tc"):
        fill = fill_in(cell.find("{*}tcPr"))
        yield cell, colour_of(fill, theme) if fill is not None else UNKNOWN if is_styled else None


def _overlap(box: Box, other: Box) -> bool:
    return box.left < other.right and other.left < box.right and box.top < other.bottom and other.top < box.bottom
