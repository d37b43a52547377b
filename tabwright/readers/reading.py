"""What the readers of one file share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tabwright.core.errors import DocumentError
from tabwright.core.layout import Page
from tabwright.readers.layout.compose import Composer
from tabwright.readers.layout.flow import Flow
from tabwright.readers.layout.order import page_blocks
from tabwright.readers.layout.parts import Block

LONGEST_CAUSE = 160
if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Reading:
    """The options for reading one file, and the composer that collects its pages and problems."""

    passwords: tuple[str, ...] = ()
    saved_scans: Path | None = None
    progressed: Callable[[], None] = lambda: None
    encoding: str | None = None
    """The encoding of attached text files that are not in Unicode."""
    composer: Composer = field(default_factory=Composer)
    attachment: tuple[int, ...] = ()
    name: str = ""
    """The name of the attachment that is being read."""
    pages: tuple[int, int] | None = None
    """The first and the last page of a PDF, if not all are wanted."""

    def add(self, page: Page, blocks: list[Block]) -> None:
        """Add a page with its blocks, and report progress."""
        self.composer.add_page(replace(page, attachment=self.attachment), blocks)
        self.progressed()

    def add_scan(self, number: int | None, image: "Image") -> None:
        """Read a picture by OCR, and add it as a page."""
        from tabwright.readers.ocr import scanned

        page, words, rules = scanned(image, self.saved_scans)
        self.add(replace(page, number=number), page_blocks(words, rules))

    def add_text(self, text: str) -> None:
        """Add plain text as a page without a number."""
        flow = Flow()
        flow.add_text(text)
        self.add(Page(None), flow.blocks)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Read one part of the file, such as a page or an attachment.

        If it fails, that is noted and the rest is read.
        """
        try:
            yield
        except Exception as error:
            self.note(f"{name}: {cause_of(error)}")
            self.progressed()

    def note(self, problem: str) -> None:
        """Record a problem that does not stop the reading."""
        self.composer.layout.problems.append(f"{self.name}: {problem}" if self.name else problem)


def cause_of(error: Exception) -> str:
    """Say in a user's words why reading failed."""
    if isinstance(error, DocumentError):
        return str(error)
    if isinstance(error, MemoryError):
        return "it takes too much memory to read"
    if isinstance(error, ImportError):
        return f"a library that reads it cannot be loaded ({error})"
    return f"it is damaged or cut short ({' '.join(str(error).split())[:LONGEST_CAUSE] or type(error).__name__})"
