"""What a file is, by its first bytes rather than its name."""

import io
import re
from contextlib import suppress
from typing import Literal

import olefile

from tabwright.core.errors import DocumentError
from tabwright.readers.office.package import Package

Kind = Literal["pdf", "image", "zip", "old office", "rtf", "mail", "html with pictures", "text"]
HEAD_BYTES = 16_384
PDF_MARK_WITHIN_BYTES = 1024
_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|\0...ftyp(hei|hev|m[is]f1|avif)",
    re.DOTALL,
)
_INLINE_PICTURE = re.compile(rb"""(?i)<img\s[^<>]{0,300}src=["']data:image/(png|jpe?g|gif|webp);base64,[^"']{1000}""")
_PARTS = {"word/document": "docx", "xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "ppt/presentation.xml": "pptx"}
_OPEN_DOCUMENTS = {b"text": "odt", b"spreadsheet": "ods", b"presentation": "odp"}
_STREAMS = {
    "WordDocument": "doc",
    "Workbook": "xls",
    "Book": "xls",
    "PowerPoint Document": "ppt",
    "__properties_version1.0": "msg",
}
_HEADER = re.compile(rb"(\xef\xbb\xbf)?(From |[\w-]+:)")
_MIME = re.compile(rb"(?im)^mime-version: *1")


def kind_of(head: bytes, name: str) -> Kind:
    """Tell a file's kind from its first bytes. The name counts only for mail and HTML."""
    if _IMAGE.match(head):
        return "image"
    if head.startswith(b"PK\x03\x04"):
        return "zip"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "old office"
    if head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{\\rtf"):
        return "rtf"
    # Some servers put a few bytes before a PDF, and some texts speak of one.
    if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"%PDF-") or re.search(
        rb"%PDF-\d\.\d\s*[\r\n]\s*(%[\x80-\xff]|\d+ 0 obj)", head[:PDF_MARK_WITHIN_BYTES]
    ):
        return "pdf"
    headers = re.split(rb"\r?\n\r?\n", head, maxsplit=1)[0]
    is_mail = _HEADER.match(head) and (name.lower().endswith(".eml") or _MIME.search(headers))
    if is_mail:
        return "mail"
    return "html with pictures" if name.lower().endswith((".html", ".htm")) and _INLINE_PICTURE.search(head) else "text"


def office_format(data: bytes) -> str:
    """Return the usual ending of a file that is a ZIP archive or an old Office file, by the parts in it."""
    if data.startswith(b"PK"):
        package = Package(data)
        for start, ending in _PARTS.items():
            if any(name.startswith(start) for name in package.names):
                return ending
        kind = package.content("mimetype").rpartition(b".")[2] if "mimetype" in package.names else b""
        if found := _OPEN_DOCUMENTS.get(kind.strip().removesuffix(b"-template")):
            return found
        raise DocumentError("it is a ZIP archive, but no Office or OpenDocument file")
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise DocumentError("it is a password-protected Office file; save it without the password")
    with suppress(OSError, ValueError), olefile.OleFileIO(io.BytesIO(data)) as file:
        if found := next((ending for stream, ending in _STREAMS.items() if file.exists(stream)), None):
            return found
    raise DocumentError("it is a damaged or unknown old Office file; save it as DOCX, XLSX, PPTX, EML or PDF")
