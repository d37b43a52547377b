"""Tell when a run that finished has gone wrong as a whole: most of it failed, or all of it came back empty."""

from collections.abc import Iterable, Mapping

from tabwright.core.document import Document
from tabwright.core.duck import Connection
from tabwright.core.extraction import Extraction
from tabwright.store.writer import Run, Stored

UNLIKELY = 0.05
FEWEST_EMPTY = 2
"""Where no earlier document has a value, and so nothing says how common empty ones are."""


class Health:
    def __init__(self) -> None:
        self._read = self._filled = self._failed = 0

    def observe(self, results: Iterable[tuple[Document, Extraction]], stored: Mapping[str, Stored]) -> None:
        for document, extraction in results:
            if extraction.status != "failed":
                self._read += 1
                self._filled += bool(extraction.root and not extraction.root.empty)
            # A broken file is tried by every run, and is news only once.
            elif not (document.error and document.id in stored and stored[document.id].status == "failed"):
                self._failed += 1

    def came_back_empty(self, connection: Connection, run: Run) -> bool:
        """Whether no document gave a value, which the share of empty ones in earlier runs does not explain."""
        if self._filled or not self._read:
            return False
        query = """SELECT count(*), count(*) FILTER (id IN (SELECT document FROM _cells WHERE support != 'unsupported'))
                   FROM _documents WHERE run != ? AND status != 'failed' AND empty_runs = 0"""
        [(earlier, filled)] = connection.execute(query, [run.id]).fetchall()
        if not filled:
            return self._read >= FEWEST_EMPTY
        return bool(((earlier - filled + 1) / (earlier + 2)) ** self._read <= UNLIKELY)

    def problem(self, connection: Connection, run: Run) -> str | None:
        if self._failed > self._read:
            return f"{self._failed:,} of the {self._failed + self._read:,} documents that it worked on failed"
        if 2 * run.failed > run.total:
            return f"{run.failed:,} of its {run.total:,} documents have failed"
        if self.came_back_empty(connection, run):
            return f"every field came back empty in all that it read ({self._read:,} of {run.total:,} documents)"
        return None
