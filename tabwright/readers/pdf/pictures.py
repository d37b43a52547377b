"""The text in the pictures of a page that also has a text layer: a letterhead, a footer, a pasted table."""

from collections.abc import Iterator

import pypdfium2 as pdfium
from PIL.Image import Image

from tabwright.core.layout import Box, Page, around
from tabwright.readers.layout.parts import Block
from tabwright.readers.pdf.drawing import Area, switched_off
from tabwright.readers.pdf.text import Drawn
from tabwright.readers.pictures import picture_blocks
from tabwright.readers.reading import Reading

NARROWEST, LOWEST = 115, 8
"""These sizes are in points. A smaller picture is an emblem or an icon."""
SCALE, LONGEST_SIDE = 2.5, 3000
MOST_WORDS_BEHIND = 20
"""A picture that is drawn over more words is a scan whose text was recognised before."""
WIDEST_SEAM = 0.5
"""Pictures that are less than so many points apart are one."""


def pictured_text(
    pdf_page: pdfium.PdfPage, page: Page, pictures: list[Area], shown: list[Drawn], reading: Reading
) -> Iterator[tuple[Box, list[Block]]]:
    """Yield the box and the text of each picture, in the coordinates of the page."""
    sheet = Box(0, 0, *page.upright_size)
    for whole, depth, _ in _joined(pictures):
        box = whole.within(sheet)
        if box.width < NARROWEST or box.height < LOWEST:
            continue
        over = [item for item in shown if box.holds(item.word.box)]
        if (
            any(style.invisible for _, style in over)
            or sum(style.depth < depth for _, style in over) > MOST_WORDS_BEHIND
        ):
            continue  # A scan whose text was recognised before.
        with switched_off([style.handle for _, style in over]):
            image = _rendered(pdf_page, page, box)
        yield box, picture_blocks(image, reading, box, known=[word.box for word, _ in over])


def _joined(pictures: list[Area]) -> list[Area]:
    """Join pictures that touch, since printer drivers cut one into strips, and one may be drawn on another."""
    whole: list[Area] = []
    for picture in pictures:
        last = whole[-1].box if whole else None
        if last and min(last.shared_width(picture.box), last.shared_height(picture.box)) > -WIDEST_SEAM:
            whole[-1] = whole[-1]._replace(box=around([last, picture.box]))
        else:
            whole.append(picture)
    return whole


def _rendered(pdf_page: pdfium.PdfPage, page: Page, box: Box) -> Image:
    left, top, right, bottom = page.shown(box)
    crop = left * page.width, (1 - bottom) * page.height, (1 - right) * page.width, top * page.height
    scale = min(SCALE, LONGEST_SIDE / max(box.width, box.height))
    image: Image = pdf_page.render(scale, crop=crop, draw_annots=False, may_draw_forms=False, grayscale=True).to_pil()
    return image.rotate(page.angle, expand=True)
