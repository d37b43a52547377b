"""Tick boxes that are drawn on the page, as a printed or flattened form has them."""

from tabwright.readers.layout.parts import PrintedWord
from tabwright.readers.marks import UNTICKED, tick_box
from tabwright.readers.pdf.drawing import Shape

MOST_SHAPES = 400
SIDES = (5, 19)
WIDEST_INNER_MARK = 0.85
"""The width of a mark within a box is measured as a share of the box's."""
NARROWEST_TICK = 0.15
TOUCHING_SLACK = 1.5
"""Boxes whose sides are less than so many points apart touch."""
_TICKS = frozenset("Xx✓✔✗✘✕✖×√●■")


def with_tick_boxes(words: list[PrintedWord], shapes: list[Shape]) -> list[PrintedWord]:
    """Return the words with each tick box as one character, ticked or empty, in place of the marks within it."""
    shapes = shapes if len(shapes) <= MOST_SHAPES else []  # So many are a chart, or letters drawn as shapes.
    printed = [word for word in words if word.text == UNTICKED and not word.in_field]
    outlines = [shape for shape in shapes if shape.is_outline and SIDES[0] < shape.box.width < SIDES[1]]
    if not printed and not outlines:
        return words
    used: set[int] = set()
    for word in printed:
        ticks = [other for other in words if other.text in _TICKS and word.box.holds(other.box)]
        word.text = tick_box(ticks or any(not s.is_outline and word.box.holds(s.box) for s in shapes))
        used.update(map(id, ticks))
    found: list[tuple[Shape, bool, list[PrintedWord]]] = []
    for shape in sorted(outlines, key=lambda shape: -shape.box.width):
        box = shape.box
        line = [word for word in words if not word.overlay and word.box.shared_height(box) > box.height / 2]
        inside = [word for word in line if word.box.shared_width(box) > min(box.width, word.box.width) / 3]
        if any(other.box.holds(box) for other, _, _ in found) or _is_in_a_strip(shape, outlines):
            continue
        ticked = bool(inside) or any(_is_tick(other, shape) for other in shapes)
        if len(line) > len(inside) and all(word.text in _TICKS for word in inside) and (ticked or not shape.is_solid):
            found.append((shape, ticked, inside))
    # Circles are mostly bullets, unless one of them is marked.
    has_choice = any(shape.is_round and ticked for shape, ticked, _ in found)
    boxes = []
    for shape, ticked, inside in found:
        if has_choice or not shape.is_round:
            boxes.append(PrintedWord(tick_box(ticked), shape.box))
            used.update(map(id, inside))
    return [word for word in words if id(word) not in used] + boxes


def _is_tick(mark: Shape, shape: Shape) -> bool:
    share = mark.box.width / shape.box.width
    if mark.is_outline:
        return share < WIDEST_INNER_MARK and mark.is_solid and mark.depth != shape.depth and shape.box.holds(mark.box)
    return share > NARROWEST_TICK and not (shape.is_solid and mark.depth == shape.depth) and shape.box.holds(mark.box)


def _is_in_a_strip(shape: Shape, outlines: list[Shape]) -> bool:
    """Whether a box touches another in its row. Such boxes take one letter each, and are no tick boxes."""
    box = shape.box
    return any(
        -TOUCHING_SLACK < box.shared_width(other.box) < TOUCHING_SLACK and abs(box.top - other.box.top) < 1
        for other in outlines
    )
