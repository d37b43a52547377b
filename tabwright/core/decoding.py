"""Bytes to text, in whichever encoding a person's software saved them."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet

from tabwright.core import limits
from tabwright.core.errors import DocumentError

CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_SAMPLE_BYTES = 1 << 17
# Those that software saves today. Among all that exist, a short text fits too many.
_IN_USE = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 iso8859-1 iso8859-2 iso8859-15 koi8-r cp874 cp1250 cp1251 "
    "iso8859-7 iso8859-9 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 shift_jis cp932 euc-jp gb18030 big5 cp949"
)
_WESTERN_ODDS = 1.5
"""How much likelier than any other legacy encoding Windows-1252 is taken to be."""
# Text may hold the end-of-file mark of DOS and the colours of a terminal.
_HARMLESS = bytes.maketrans(b"\x1a\x1b", b"  ")


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """Line ends of every system read as a line feed."""
    with path.open("rb") as file:
        return path.open(encoding=_encoding(file, encoding), errors="replace")


def read_text(path: Path) -> str:
    """For a file that is read whole, such as a schema. It may have been copied with Markdown's code fence."""
    limits.check(path.stat().st_size, limits.MAX_TEXT_BYTES, "bytes")
    text = decoded(path.read_bytes())
    return CODE_FENCE.sub("", text) if CODE_FENCE.match(text.lstrip()) else text


def lines_of(file: TextIO) -> Iterator[str | None]:
    """None in place of a line past the limit, which is never held whole."""
    while line := file.readline(limits.MAX_TEXT_BYTES + 1):
        is_too_long = len(line) > limits.MAX_TEXT_BYTES
        while is_too_long and line and not line.endswith("\n"):
            line = file.readline(_SAMPLE_BYTES)
        yield None if is_too_long else line


def decoded(data: bytes, encoding: str | None = None) -> str:
    """`encoding` is for text that is not in Unicode, so that one setting serves a folder of old and new files."""
    return cleaned(data.decode(_encoding(io.BytesIO(data), encoding), errors="replace"))


def cleaned(text: str) -> str:
    """Without what no database stores, and what only says how a file was saved."""
    text = text.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", " ").removeprefix("\ufeff").rstrip("\x1a")


def _encoding(file: BinaryIO, given: str | None) -> str:
    sample = file.read(_SAMPLE_BYTES)
    while sample.isascii() and (more := file.read(_SAMPLE_BYTES)):  # The first accent may come late.
        sample = more
    guesses = chardet.detect_all(
        sample.translate(_HARMLESS), ignore_threshold=True, prefer_superset=True, include_encodings=_IN_USE.split()
    )
    best = max(guesses, key=lambda one: one["confidence"] * (_WESTERN_ODDS if one["encoding"] == "Windows-1252" else 1))
    # The header of a small binary file can pass for UTF-16, but no text begins with a run of zeros.
    if (found := best["encoding"]) and (bytes(5) not in sample[:16]):
        return found if found.lower().startswith("utf") else given or found
    kind = (best["mime_type"] or "").rpartition("/")[2].upper()
    raise DocumentError("it is a binary file, not text" + (f" ({kind})" if kind.isalnum() else ""))
