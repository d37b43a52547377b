"""What the readers of one file share."""

import re
from collections.abc import Callable, Iterator, Mapping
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
CUT_SHORT = "it is cut short, so some of it may be missing"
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
    pages: tuple[int, int] | None = None
    """The first and the last page of a PDF, if not all are wanted."""
    entered: Callable[[str], None] = lambda place: None
    """It is told the place of the page or attachment that is being read, or "" between them."""
    given_up: Mapping[str, str] = field(default_factory=dict)
    """The places at which an earlier try hung or crashed, each with its cause."""
    _names: list[str] = field(default_factory=list)
    """The names of the parts that are being read, from the outermost in."""
    _counts: list[int] = field(default_factory=lambda: [0])
    """At each depth, the number of the page or attachment that was begun last. Together they are a place."""

    def add(self, page: Page, blocks: list[Block]) -> None:
        """Add a page with its blocks, and report progress."""
        self.composer.add_page(replace(page, attachment=self.attachment), blocks)
        self.progressed()

    def add_scan(self, number: int | None, image: "Image") -> bool:
        """Read a picture by OCR, add it as a page, and return whether it has any words."""
        from tabwright.readers.ocr import scanned

        page, words, rules = scanned(image, self.saved_scans)
        self.add(replace(page, number=number), page_blocks(words, rules))
        return bool(words)

    def add_text(self, text: str) -> None:
        """Add plain text as a page without a number."""
        flow = Flow()
        flow.add_text(text)
        self.add(Page(None), flow.blocks)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Read one part of the file, such as a picture. If it fails, that is noted and the rest is read."""
        self._names.append(name)
        try:
            yield
        except Exception as error:
            self.note(cause_of(error))
            self.progressed()
        finally:
            self._names.pop()

    def read_part(self, name: str, read: Callable[[], object]) -> None:
        """Read a page or an attachment as a `part`. One on which an earlier try hung or crashed is only noted."""
        self._counts[-1] += 1
        place = ".".join(map(str, self._counts))
        self._counts.append(0)
        with self.part(name):
            if place in self.given_up:
                raise DocumentError(self.given_up[place])
            self.entered(place)
            read()
        self._counts.pop()
        self.entered(place.rpartition(".")[0])

    def note(self, problem: str) -> None:
        """Record a problem that does not stop the reading, under the names of the parts that it is in."""
        self.composer.layout.problems.append(": ".join([*self._names, problem]))


def cause_of(error: Exception) -> str:
    """Say in a user's words why reading failed."""
    if isinstance(error, DocumentError):
        return str(error)
    if isinstance(error, MemoryError):
        return "it takes too much memory to read"
    if isinstance(error, ImportError):
        return f"a library that reads it cannot be loaded ({error})"
    # A library names the bytes that it was given by their object's address.
    cause = " ".join(re.sub(r"<[\w.]+ object at 0x\w+>", "", str(error)).split())
    return f"it is damaged or cut short ({cause[:LONGEST_CAUSE] or type(error).__name__})"
