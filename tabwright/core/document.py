"""A document: its canonical text, and where that stands on its pages."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tabwright.core.layout import Layout


@dataclass(frozen=True)
class Document:
    id: str
    source: str
    text: str
    """Never altered after reading: every span indexes it."""
    error: str | None = None
    """Why it could not be read."""
    file: Path | None = None
    """Set for a file that is slow to read. It has no text until it is opened."""
    file_digest: str | None = None
    layout: Layout | None = None
    stalled: bool = False
    """Whether reading it ran past the deadline."""
    parent: str | None = None
    """The id of the file or mail that it came in."""
    pages: tuple[int, int] | None = None
    """The first and the last, if it is only a part of its file."""

    @property
    def digest(self) -> str:
        return self.file_digest or hashlib.sha256(self.text.encode()).hexdigest()
