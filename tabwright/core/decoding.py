"""Bytes to text, in whichever encoding a person's software saved them."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

from tabwright.core import limits
from tabwright.core.errors import DocumentError

_SAMPLE_BYTES = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"%PDF-": "a PDF file",
    b"PK\x03\x04": "an Office file or a ZIP archive",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"{\\rtf": "an RTF file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_DECLARED = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)


def open_text(path: Path) -> TextIO:
    """Line ends of every system read as a line feed."""
    with path.open("rb") as file:
        return path.open(encoding=_encoding(file), errors="replace")


def read_text(path: Path) -> str:
    """For a file that is read whole, such as a schema."""
    limits.check(path.stat().st_size, limits.MAX_TEXT_BYTES, "bytes")
    return decoded(path.read_bytes())


def lines_of(file: TextIO) -> Iterator[str | None]:
    """None in place of a line past the limit, which is never held whole."""
    while line := file.readline(limits.MAX_TEXT_BYTES + 1):
        is_too_long = len(line) > limits.MAX_TEXT_BYTES
        while is_too_long and line and not line.endswith("\n"):
            line = file.readline(_SAMPLE_BYTES)
        yield None if is_too_long else line


def decoded(data: bytes) -> str:
    return cleaned(data.decode(_encoding(io.BytesIO(data)), errors="replace"))


def cleaned(text: str) -> str:
    """Without what no database stores, and what only says how a file was saved."""
    text = text.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", " ").removeprefix("\ufeff").rstrip("\x1a")


def _encoding(file: BinaryIO) -> str:
    head = file.read(_SAMPLE_BYTES)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for mark, kind in _NOT_TEXT.items():
        if head.startswith(mark):
            raise DocumentError(f"it is {kind}, not plain text")
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[offset::2].count(0) > len(head) / 4 and head[1 - offset :: 2].count(0) < len(head) / 50:
            return encoding
    if len(_CONTROL.findall(head)) > max(len(head) / 100, 1):
        raise DocumentError("it is a binary file, not text")
    sample = head
    while sample.isascii() and (more := file.read(_SAMPLE_BYTES)):
        sample = more

    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd") - sample.count("\ufffd".encode())
    if sum(not char.isascii() for char in as_utf8) >= 4 * broken:
        return "utf-8"
    return _declared(head) or _guessed(sample)


def _declared(head: bytes) -> str | None:
    declared = _DECLARED.search(head[:4096])
    try:
        name = declared.group(1).decode() if declared else "utf-8"
        b"a".decode(name, errors="replace")
    except (LookupError, UnicodeError):
        return None
    name = codecs.lookup(name).name
    return None if name.startswith("utf") else "cp1252" if name in ("iso8859-1", "ascii") else name


def _guessed(sample: bytes) -> str:
    """Windows-1252 unless it reads as nonsense: detectors guess wildly on short Western text."""
    western = sample.decode("cp1252", errors="replace")
    if not re.search(r"[^\x00-\x7f]{4}|\ufffd|[^\W\d_][¹³¿±¶¼¾][a-z]", western):
        return "cp1252"
    import charset_normalizer

    best = charset_normalizer.from_bytes(sample).best()
    if best is None:
        raise DocumentError("it is not text in any known encoding")
    return best.encoding
