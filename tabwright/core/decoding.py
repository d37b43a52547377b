"""Turn bytes into text, in whichever encoding a person's software saved them."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TextIO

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
_WESTERN = "Windows-1252"
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
# What a legacy Latin encoding never spells by chance, as it would have to be written "MÃ¼ller", "Â£", "â€™".
_SURELY_UTF_8 = re.compile("[a-z][À-ÿ]|[À-ßá-ùû-ÿ][a-z]|[\xa0-©°\u2010-\u2026€]")
_NON_LATIN_WORD = re.compile("[\udc80-\udcff]{4}")
_FEWEST_TO_DETECT = 20
"""Fewer accents than this do not tell one Latin encoding from another."""
_HEADER_BYTES, _HEADER_ZEROS = 16, 5
"""A file is binary if its first bytes hold a run of so many zeros."""


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """Open a text file of any encoding. The line ends of every system are read as a line feed."""
    with path.open("rb") as file:
        found, errors = _decoding(file, encoding)
    return path.open(encoding=found, errors=errors)


def read_text(path: Path) -> str:
    """Read a whole text file, such as a schema.

    Markdown's code fence, with which it may have been copied, is removed.
    """
    limits.check(path.stat().st_size, limits.MAX_TEXT_BYTES, "bytes")
    text = decoded(path.read_bytes())
    return CODE_FENCE.sub("", text) if CODE_FENCE.match(text.lstrip()) else text


def lines_of(file: TextIO) -> Iterator[str | None]:
    """Yield a file's lines, with None in place of a line past the limit, which is never held whole."""
    while line := file.readline(limits.MAX_TEXT_BYTES + 1):
        is_too_long = len(line) > limits.MAX_TEXT_BYTES
        while is_too_long and line and not line.endswith("\n"):
            line = file.readline(_SAMPLE_BYTES)
        yield None if is_too_long else line


def decoded(data: bytes, encoding: str | None = None) -> str:
    """Make text of bytes. `encoding` is only for what is not Unicode, so that it serves old and new files alike."""
    return cleaned(data.decode(*_decoding(io.BytesIO(data), encoding)))


def cleaned(text: str) -> str:
    """Remove from a text what no database stores, and what only says how a file was saved."""
    text = text.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", " ").removeprefix("\ufeff").rstrip("\x1a")


def _decoding(file: BinaryIO, given: str | None) -> tuple[str, str]:
    """Choose a file's encoding, and the error handler for the bytes that do not fit it."""
    sample = file.read(_SAMPLE_BYTES)
    while sample.isascii() and (more := file.read(_SAMPLE_BYTES)):  # The first accent may come late.
        sample = more
    found, mime_type = _detected(sample)
    # The header of a small binary file can pass for UTF-16, but no text begins with a run of zeros.
    if not found or bytes(_HEADER_ZEROS) in sample[:_HEADER_BYTES]:
        kind = (mime_type or "").rpartition("/")[2].upper()
        raise DocumentError("it is a binary file, not text" + (f" ({kind})" if kind.isalnum() else ""))
    is_unicode = found.lower().startswith("utf")
    if sample.isascii() or found.lower().startswith(("utf-16", "utf-32")):
        return found if is_unicode else given or found, "replace"
    # Rows that other software has added to a UTF-8 file make it look like a legacy one to the detector.
    text = _accented_lines(file).decode(errors="surrogateescape")
    if is_unicode or _has_utf_8(text):
        return "utf-8-sig", _handler_for(given or _legacy_encoding(text))
    return given or found, "replace"


def _detected(sample: bytes) -> tuple[str | None, str | None]:
    """Give the likeliest encoding of some bytes, if they are text, and their MIME type."""
    guesses = chardet.detect_all(
        sample.translate(_HARMLESS), ignore_threshold=True, prefer_superset=True, include_encodings=_IN_USE.split()
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * (_WESTERN_ODDS if guess["encoding"] == _WESTERN else 1))
    return best["encoding"], best["mime_type"]


def _accented_lines(file: BinaryIO) -> bytes:
    """Gather a sample of the lines that are not ASCII, however far apart they are."""
    file.seek(0)
    lines = b""
    while len(lines) < _SAMPLE_BYTES and (chunk := file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)):
        if not chunk.isascii():
            lines += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
    return lines


def _has_utf_8(text: str) -> bool:
    """Tell whether bytes decoded as UTF-8 by more than chance. `text` holds those that did not as surrogates."""
    if _utf_8_lead(text) > 0:
        return True
    lines = () if _NON_LATIN_WORD.search(text) else text.split("\n")
    return any(_SURELY_UTF_8.search(line) and _utf_8_lead(line) >= 0 for line in lines)


def _utf_8_lead(text: str) -> int:
    """Count how many more characters beyond ASCII decoded as UTF-8 than bytes did not."""
    return len(_BEYOND_ASCII.findall(text)) - len(_NOT_UTF_8.findall(text))


def _legacy_encoding(text: str) -> str:
    """Detect the encoding of the bytes that did not decode as UTF-8, which `text` holds as surrogates."""
    if len(_NOT_UTF_8.findall(text)) < _FEWEST_TO_DETECT and not _NON_LATIN_WORD.search(text):
        return _WESTERN
    lines = [line for line in text.split("\n") if _NOT_UTF_8.search(line)]
    # What is UTF-8 in such a line would mislead, unless there is so little that it may be so by chance.
    legacy = (_BEYOND_ASCII.sub("", line) if _utf_8_lead(line) >= 0 else line for line in lines)
    found, _ = _detected("\n".join(legacy).encode(errors="surrogateescape"))
    return found if found and not found.lower().startswith("utf") else _WESTERN


@cache
def _handler_for(legacy: str) -> str:
    """Register an error handler that reads bytes in a legacy encoding, and return its name."""

    def read_as_legacy(error: Any) -> tuple[str, int]:
        return bytes(error.object[error.start : error.end]).decode(legacy, "replace"), error.end

    codecs.register_error(name := f"tabwright-{legacy}", read_as_legacy)
    return name
