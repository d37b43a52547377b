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

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Reading:
    passwords: tuple[str, ...] = ()
    saved_scans: Path | None = None
    progressed: Callable[[], None] = lambda: None
    encoding: str | None = None
    """Of attached text files that are not in Unicode."""
    composer: Composer = field(default_factory=Composer)
    attachment: tuple[int, ...] = ()
    name: str = ""
    """Of the attachment."""
    pages: tuple[int, int] | None = None
    """The first and the last of a PDF, if not all are wanted."""

    def add(self, page: Page, blocks: list[Block]) -> None:
        self.composer.add_page(replace(page, attachment=self.attachment), blocks)
        self.progressed()

    def add_scan(self, number: int | None, image: "Image") -> None:
        from tabwright.readers.ocr import scanned

        page, words, rules = scanned(image, self.saved_scans)
        self.add(replace(page, number=number), page_blocks(words, rules))

    def add_text(self, text: str) -> None:
        flow = Flow()
        flow.add_text(text)
        self.add(Page(None), flow.blocks)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """A page or an attachment that fails is listed, and the rest is read."""
        try:
            yield
        except Exception as error:
            self.note(f"{name}: {cause_of(error)}")
            self.progressed()

    def note(self, problem: str) -> None:
        self.composer.layout.problems.append(f"{self.name}: {problem}" if self.name else problem)


def cause_of(error: Exception) -> str:
    if isinstance(error, DocumentError):
        return str(error)
    if isinstance(error, MemoryError):
        return "it takes too much memory to read"
    if isinstance(error, ImportError):
        return f"a library that reads it cannot be loaded ({error})"
    return f"it is damaged or cut short ({' '.join(str(error).split())[:160] or type(error).__name__})"
