"""Read a file of any kind into one text and its layout. This runs in the readers' own process."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace

from PIL.Image import Image

from tabwright.core import limits
from tabwright.core.decoding import decoded
from tabwright.core.errors import DocumentError
from tabwright.core.layout import Layout, Page
from tabwright.readers.html import visible_text
from tabwright.readers.images import image_picture, read_images
from tabwright.readers.kinds import HEAD_BYTES, kind_of
from tabwright.readers.layout.flow import Flow
from tabwright.readers.mail import parsed_mail
from tabwright.readers.office import read_docx, read_pptx
from tabwright.readers.pdf.files import pdf_picture, read_pdf
from tabwright.readers.reading import Reading
from tabwright.readers.workbook import read_xlsx

_OFFICE = {"word/document": read_docx, "xl/workbook.xml": read_xlsx, "ppt/presentation.xml": read_pptx}


def read_bytes(data: bytes, name: str, reading: Reading) -> tuple[str, Layout]:
    _read(data, name, reading)
    text, layout = reading.composer.finish()
    if not text.strip():
        raise DocumentError(layout.problems[0] if layout.problems else "it has no text, and OCR found none")
    return text, layout


def picture_of(data: bytes, name: str, page: Page, passwords: tuple[str, ...]) -> Image:
    """The page as a viewer shows it."""
    for at in page.attachment:
        name, data = parsed_mail(data)[1][at]
    kind = kind_of(data[:HEAD_BYTES], name)
    if kind not in ("pdf", "image") or page.number is None:
        raise DocumentError("only PDF files and images have pictures of their pages")
    return pdf_picture(data, page.number, passwords) if kind == "pdf" else image_picture(data, page.number)


def _read(data: bytes, name: str, reading: Reading) -> None:
    match kind_of(data[:HEAD_BYTES], name):
        case "pdf":
            read_pdf(data, reading)
        case "image":
            read_images(data, reading)
        case "zip":
            _read_office(data, reading)
        case "mail":
            _read_mail(data, reading)
        case "text":
            limits.check(len(data), limits.MAX_TEXT_BYTES, "bytes")
            _add_text(visible_text(decoded(data), name), reading)
        case _ if "EncryptedPackage".encode("utf-16-le") in data:
            raise DocumentError("it is a password-protected Office file; save it without the password")
        case _:
            raise DocumentError("it is an old Office file; save it as DOCX, XLSX, PPTX, EML or PDF")


def _read_office(data: bytes, reading: Reading) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members: Sequence[zipfile.ZipInfo] = archive.infolist()
    limits.check(sum(member.file_size for member in members), limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
    for start, read in _OFFICE.items():
        if any(member.filename.startswith(start) for member in members):
            return read(data, reading)
    raise DocumentError("it is a ZIP archive, but no DOCX, XLSX or PPTX file")


def _read_mail(data: bytes, reading: Reading) -> None:
    limits.check(len(reading.attachment), limits.MAX_NESTED_MAILS, "mails one inside the other")
    text, attachments = parsed_mail(data)
    _add_text(text, reading)
    for at, (name, content) in enumerate(attachments):
        _add_text(f"Attachment: {name}", reading)
        with reading.part(name):
            _read(content, name, replace(reading, attachment=(*reading.attachment, at), name=name))


def _add_text(text: str, reading: Reading) -> None:
    flow = Flow()
    flow.add_text(text)
    reading.add(Page(None), flow.blocks)
