"""Open PDFs, scans, Office files and mail in other processes, each page within a deadline."""

import base64
import os
import queue
from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter

from tabwright.core.child import Child, module_command
from tabwright.core.document import Document
from tabwright.core.errors import DocumentError, TabwrightError
from tabwright.core.layout import Box, Layout, Page
from tabwright.core.settings import Settings

VERSION = 3
"""Increase this with any change to the text that a file gives, so that stored documents are read again."""
WORKER = module_command("tabwright.readers.worker")
MOST_PROCESSES = 4
START_SECONDS = 120
_LAYOUT = TypeAdapter(Layout)


class StalledError(DocumentError):
    """Reading a page ran past the deadline."""


def stall_cause(seconds: float) -> str:
    """Return the cause that is stored for a document whose reading ran past this deadline."""
    return f"reading a page of it took more than {seconds:g} seconds; raise --read-timeout to try again"


def _reply_of(parser: Child, request: dict[str, Any], seconds: float) -> dict[str, Any]:
    """Send a parser a request, and return its reply. A parser that is silent for `seconds` is killed."""
    parser.send(request)
    try:
        reply = parser.receive(START_SECONDS)
        while reply == {}:  # An empty message says that the work goes on, and so puts off the deadline.
            reply = parser.receive(seconds)
    except TimeoutError:
        parser.close()
        raise StalledError(stall_cause(seconds)) from None
    if reply is None:
        parser.close()
        raise DocumentError(f"its parser crashed with status {parser.status}")
    return reply


class Parsers:
    """A pool of processes that read files. It starts a process only when a file needs one."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.read_timeout
        self._common = {
            "passwords": [settings.password.get_secret_value()] if settings.password else [],
            "encoding": settings.encoding,
            "saved_scans": str(settings.cache / f"scans-{VERSION}") if settings.reuse_replies else None,
        }
        self._processes: list[Child | None] = [None] * max(min((os.cpu_count() or 1) // 2, MOST_PROCESSES), 1)
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for at in range(len(self._processes)):
            self._free.put(at)
        self._closed = False

    def __enter__(self) -> "Parsers":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def opened(self, document: Document) -> Document:
        """Return the document with its text and layout, or with the cause if its file cannot be read."""
        if not document.file or document.text or document.error:
            return document
        try:
            reply = self._ask(document, pages=document.pages)
        except DocumentError as error:
            return replace(document, error=str(error), stalled=isinstance(error, StalledError))
        return replace(document, text=reply["text"], layout=_LAYOUT.validate_json(reply["layout"]))

    def picture(self, document: Document, page: Page, box: Box) -> bytes:
        """Return a part of a page, turned upright, as PNG. The box is in fractions of the page as a viewer shows it."""
        return base64.b64decode(self._ask(document, page=asdict(page), box=box)["png"])

    def close(self) -> None:
        self._closed = True
        for process in filter(None, self._processes):
            process.close()

    def _ask(self, document: Document, **more: Any) -> dict[str, Any]:
        at = self._free.get()
        try:
            self._check_open()
            process = self._processes[at]
            if not process or process.status is not None:
                process = self._processes[at] = Child(WORKER)
            reply = _reply_of(process, {"path": str(document.file), **self._common, **more}, self._seconds)
        finally:
            self._free.put(at)
            self._check_open()
        if "error" in reply:
            raise DocumentError(reply["error"])
        return reply

    def _check_open(self) -> None:
        if self._closed:
            raise TabwrightError("The run was stopped.")
