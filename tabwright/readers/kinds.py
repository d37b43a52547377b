"""What a file is, by its first bytes rather than its name."""

import re
from typing import Literal

Kind = Literal["pdf", "image", "zip", "old office", "mail", "text"]
HEAD_BYTES = 16_384
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL)
_HEADER = re.compile(rb"(\xef\xbb\xbf)?(From |[\w-]+:)")
_MIME = re.compile(rb"(?im)^mime-version: *1")


def kind_of(head: bytes, name: str) -> Kind:
    if _IMAGE.match(head):
        return "image"
    if head.startswith(b"PK\x03\x04"):
        return "zip"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "old office"
    # Some servers put a few bytes before a PDF, and some texts speak of one.
    if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"%PDF-") or re.search(
        rb"%PDF-\d\.\d\s*[\r\n]\s*(%[\x80-\xff]|\d+ 0 obj)", head[:1024]
    ):
        return "pdf"
    headers = re.split(rb"\r?\n\r?\n", head, maxsplit=1)[0]
    is_mail = _HEADER.match(head) and (name.lower().endswith(".eml") or _MIME.search(headers))
    return "mail" if is_mail else "text"
