"""PDF files: the text layer where it is sound, and OCR where it is missing or garbage."""

from contextlib import closing
from dataclasses import replace

import pypdfium2 as pdfium
from PIL.Image import Image

from tabwright.core import limits
from tabwright.core.errors import DocumentError
from tabwright.readers.layout.order import page_blocks
from tabwright.readers.pdf_layer import Layer, read_layer
from tabwright.readers.reading import Reading

SCAN_DPI, LONGEST_SIDE = 200, 4000
# A scan may carry a stamp or a page number as text.
STAMP_CHARACTERS = 150


def read_pdf(data: bytes, reading: Reading) -> None:
    with closing(_opened(data, reading.passwords)) as pdf:
        limits.check(len(pdf), limits.MAX_PAGES, "pages")
        if b"%%EOF" not in data.rstrip(b"\0")[-100_000:]:
            reading.note("it is cut short, so some of it may be missing")
        for index in range(len(pdf)):
            with reading.part(f"page {index + 1}"), closing(pdf[index]) as page:
                layer = read_layer(page, pdf.formenv.raw if pdf.formenv else None)
                if _needs_ocr(layer):
                    reading.add_scan(index + 1, _rendered(page))
                else:
                    reading.add(replace(layer.page, number=index + 1), page_blocks(layer.words, layer.rules))


def pdf_picture(data: bytes, number: int, passwords: tuple[str, ...]) -> Image:
    with closing(_opened(data, passwords)) as pdf, closing(pdf[number - 1]) as page:
        return _rendered(page)


def _opened(data: bytes, passwords: tuple[str, ...]) -> pdfium.PdfDocument:
    for password in (None, *passwords):
        try:
            pdf = pdfium.PdfDocument(data, password=password)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_SECURITY:
                raise DocumentError("it is encrypted in a way that Tabwright cannot open") from None
            if error.err_code != pdfium.raw.FPDF_ERR_PASSWORD:
                raise DocumentError("it is a damaged or truncated PDF") from None
        else:
            pdf.init_forms()
            return pdf
    advice = "the given password does not open it" if passwords else "give its password with --password"
    raise DocumentError(f"it is password-protected; {advice}")


def _needs_ocr(layer: Layer) -> bool:
    characters = sum(len(word.text) for word in layer.words)
    return layer.garbled or (layer.drawn and not characters) or (layer.pictured > 0.5 and characters < STAMP_CHARACTERS)


def _rendered(page: pdfium.PdfPage) -> Image:
    image: Image = (
        page.render(scale=min(SCAN_DPI / 72, LONGEST_SIDE / max(*page.get_size(), 1))).to_pil().convert("RGB")
    )
    return image
