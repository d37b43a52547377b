"""Word documents and PowerPoint slides."""

import io
from collections.abc import Iterator
from typing import Any

from tabwright.core import limits
from tabwright.core.layout import Box, Page
from tabwright.readers.images import image_picture
from tabwright.readers.layout.flow import Entry, Flow
from tabwright.readers.layout.parts import Block, Run, Slot, Table, Word, compacted, rows_of
from tabwright.readers.reading import Reading

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MARKS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
# A second copy of a drawing for old programs, text that was moved or deleted, and tab positions.
_UNSEEN = ("Fallback", "moveFrom", "del", "pPr")
POINT = 12_700
SCAN_BYTES, CAPTION_CHARACTERS = 10_000, 150


def read_docx(data: bytes, reading: Reading) -> None:
    import docx

    document, flow = docx.Document(io.BytesIO(data)), Flow()
    related = [link for link in document.part.rels.values() if not link.is_external]

    def margins(kind: str) -> list[Any]:
        found = (link.target_part.element for link in related if link.reltype.endswith(kind))
        return list({_text(element): element for element in found}.values())

    for part in [*margins("/header"), document.element.body, *margins("/footer")]:
        _add_blocks(flow, part)
    reading.add(Page(None), flow.blocks)
    if len(_text(document.element.body).strip()) < CAPTION_CHARACTERS:  # A scan that was pasted in.
        pictures = [link.target_part.blob for link in related if link.reltype.endswith("/image")]
        for number, picture in enumerate((picture for picture in pictures if len(picture) > SCAN_BYTES), 1):
            with reading.part(f"picture {number}"):
                reading.add_scan(None, image_picture(picture, 1))


def _below(element: Any, *names: str) -> Iterator[Any]:
    """The nearest descendants with these names, whatever controls and revisions wrap them."""
    for child in element:
        name = str(child.tag).rpartition("}")[2]
        if name in names:
            yield child
        elif name not in _UNSEEN:
            yield from _below(child, *names)


def _text(element: Any) -> str:
    parts = []
    for node in _below(element, "t", "tab", "br", "cr", "noBreakHyphen", "p"):
        parts.append(f"\n{_text(node)}\n" if node.tag == f"{_W}p" else _MARKS.get(node.tag) or node.text or "")
    return "".join(parts)


def _setting(element: Any, path: str) -> str | None:
    found = element.find("/".join(f"{_W}{step}" for step in path.split("/")))
    return None if found is None else str(found.get(f"{_W}val", ""))


def _add_blocks(flow: Flow, parent: Any) -> None:
    for block in _below(parent, "p", "tbl"):
        if block.tag == f"{_W}p":
            style = (_setting(block, "pPr/pStyle") or "").lower()
            flow.add_text(_text(block), title=style.startswith(("heading", "title")))
        elif block.find(f".//{_W}tbl") is None:
            flow.add_table(_entries(block))
        else:  # It only lays out the page.
            for cell in _below(block, "tc"):
                _add_blocks(flow, cell)


def _entries(table: Any) -> list[Entry]:
    entries: list[Entry] = []
    above: dict[int, int] = {}
    for number, row in enumerate(_below(table, "tr")):
        column = int(_setting(row, "trPr/gridBefore") or 0)
        for cell in _below(row, "tc"):
            width = min(max(int(_setting(cell, "tcPr/gridSpan") or 1), 1), 64)
            if _setting(cell, "tcPr/vMerge") in ("", "continue") and column in above:
                entries[above[column]] = entries[above[column]]._replace(rows=entries[above[column]].rows + 1)
            else:
                above[column] = len(entries)
                entries.append(Entry(number, column, _text(cell), 1, width))
            column += width
    return entries


def read_pptx(data: bytes, reading: Reading) -> None:
    import pptx

    deck = pptx.Presentation(io.BytesIO(data))
    limits.check(len(deck.slides), limits.MAX_PAGES, "slides")
    size = (deck.slide_width or 0) / POINT, (deck.slide_height or 0) / POINT
    for number, slide in enumerate(deck.slides, 1):
        with reading.part(f"slide {number}"):
            shapes = [(_box(outer), shape) for outer in slide.shapes for shape in _leaves(outer)]
            shapes.sort(key=lambda placed: (round(placed[0].top / 10), placed[0].left))
            reading.add(Page(number, *size), [block for box, shape in shapes for block in _shape_blocks(box, shape)])


def _leaves(shape: Any) -> Iterator[Any]:
    """The members of a group are placed in a space of its own, so they are given the group's box."""
    yield from (leaf for inner in shape.shapes for leaf in _leaves(inner)) if hasattr(shape, "shapes") else [shape]


def _box(shape: Any) -> Box:
    left, top, width, height = ((length or 0) / POINT for length in (shape.left, shape.top, shape.width, shape.height))
    return Box(left, top, left + max(width, 1), top + max(height, 1))


def _stacked(text: str, box: Box) -> list[Run]:
    """The file does not say where a line stands within its shape, so the lines share its height."""
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    step = box.height / max(len(lines), 1)
    return [
        Run([Word(line, box._replace(top=box.top + at * step, bottom=box.top + (at + 1) * step))])
        for at, line in enumerate(lines)
    ]


def _shape_blocks(box: Box, shape: Any) -> list[Block]:
    if not getattr(shape, "has_table", False):
        return [*rows_of(_stacked(shape.text_frame.text, box))] if shape.has_text_frame else []
    xs, ys, slots = [box.left], [box.top], []
    for edges, lengths in ((xs, [c.width for c in shape.table.columns]), (ys, [r.height for r in shape.table.rows])):
        for length in lengths:
            edges.append(edges[-1] + max(length / POINT, 1))
    for row, column in ((row, column) for row in range(len(ys) - 1) for column in range(len(xs) - 1)):
        cell = shape.table.cell(row, column)
        rows, columns = (cell.span_height, cell.span_width) if cell.is_merge_origin else (1, 1)
        runs = _stacked(cell.text, Box(xs[column], ys[row], xs[column + columns], ys[row + rows]))
        if runs and not cell.is_spanned:
            slots.append(Slot(row, column, runs, rows, columns))
    return [Table(compacted(slots), ruled=True)] if slots else []
