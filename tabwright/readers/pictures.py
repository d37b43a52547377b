"""The text in a picture that stands among a document's other text."""

from collections.abc import Sequence
from dataclasses import replace

from PIL import Image

from tabwright.core.layout import Box, Page
from tabwright.readers.images import image_picture
from tabwright.readers.kinds import HEAD_BYTES, kind_of
from tabwright.readers.layout.compose import Composer
from tabwright.readers.layout.order import page_blocks
from tabwright.readers.layout.parts import Block, DrawnLine, Rules
from tabwright.readers.reading import Reading

NARROWEST, LOWEST, LONGEST_SIDE = 120, 12, 3000
"""These sizes are in pixels. A narrower or lower picture is an icon."""


def picture_blocks(image: Image.Image, reading: Reading, box: Box | None, known: Sequence[Box] = ()) -> list[Block]:
    """Read a picture's text as blocks that are placed within `box`, without the words at the `known` places."""
    from tabwright.readers.ocr import scanned_if_printed

    reading.progressed()
    if not (scan := scanned_if_printed(image, reading.saved_scans)):
        return []
    page, words, rules = scan
    width, height = page.upright_size
    left, top, right, bottom = box or (0, 0, width, height)
    across, down = (right - left) / width, (bottom - top) / height

    def x(picture_x: float) -> float:
        return left + picture_x * across

    def y(picture_y: float) -> float:
        return top + picture_y * down

    words = [replace(w, box=Box(x(w.box.left), y(w.box.top), x(w.box.right), y(w.box.bottom))) for w in words]
    level = [DrawnLine(y(at), x(start), x(end)) for at, start, end in rules.level]
    upright = [DrawnLine(x(at), y(start), y(end)) for at, start, end in rules.upright]
    return page_blocks([word for word in words if not any(b.holds(word.box) for b in known)], Rules(level, upright))


def file_picture_blocks(data: bytes, reading: Reading, box: Box | None = None) -> list[Block]:
    """Read the text of a picture file as blocks. An icon or a vector drawing gives none."""
    if not is_bitmap(data):
        return []
    image = image_picture(data, 1)
    if image.width < NARROWEST or image.height < LOWEST:
        return []
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return picture_blocks(image, reading, box)


def picture_text(data: bytes, reading: Reading) -> str:
    """Return the text in a picture file."""
    composer = Composer()
    with reading.part("a picture"):
        composer.add_page(Page(None), file_picture_blocks(data, reading))
    return composer.finish()[0]


def is_bitmap(data: bytes) -> bool:
    """Whether a picture is made of pixels, and is not a vector drawing, which nothing here can render."""
    return kind_of(data[:HEAD_BYTES], "") == "image"
