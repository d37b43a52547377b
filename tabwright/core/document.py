"""A document: its canonical text, and where that stands on its pages."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tabwright.core.layout import Layout


@dataclass(frozen=True)
class Document:
    """One text from which one record is extracted, with where it came from."""

    id: str
    source: str
    text: str
    """Never altered after reading: every span indexes it."""
    error: str | None = None
    """Why it could not be read."""
    file: Path | None = None
    """The file, if it is one that is slow to read. The document then has no text until it is opened."""
    file_digest: str | None = None
    layout: Layout | None = None
    stalled: bool = False
    """Whether reading it ran past the deadline."""
    parent: str | None = None
    """The id of the file or mail that it came in."""
    pages: tuple[int, int] | None = None
    """Its first and last page, if it is only a part of its file."""

    @property
    def digest(self) -> str:
        """A hash of its file, or else of its text, which shows whether it has changed."""
        return self.file_digest or hashlib.sha256(self.text.encode()).hexdigest()
