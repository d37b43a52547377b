"""Tell when a run that finished has gone wrong as a whole: most of it failed, or all of it came back empty."""

from collections.abc import Iterable, Mapping

from tabwright.core.document import Document
from tabwright.core.duck import Connection
from tabwright.core.extraction import Extraction
from tabwright.store.writer import Run, Stored

UNLIKELY = 0.05
"""A run came back empty if the chance that all its documents are rightly empty is at most this."""
FEWEST_EMPTY = 2
"""So many empty documents are a problem where no earlier one has a value to tell how common they are."""


class Health:
    """Counts the documents of one run that were read, that gave a value, and that failed."""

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
        """Say what has gone wrong with the run as a whole, or return None."""
        if self._failed > self._read:
            return f"{self._failed:,} of the {self._failed + self._read:,} documents that it worked on failed"
        if 2 * run.failed > run.total:
            return f"{run.failed:,} of its {run.total:,} documents have failed"
        if self.came_back_empty(connection, run):
            return f"every field came back empty in all that it read ({self._read:,} of {run.total:,} documents)"
        return None
