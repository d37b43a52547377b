"""Where the work on a run's documents is done. `Workers` are threads of this process; see also `cluster`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from tabwright.core.document import Document
from tabwright.core.threads import in_parallel
from tabwright.flows.fan_out import Spread
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.record import Record
from tabwright.runs.committing import Results
from tabwright.runs.document_reader import DocumentReader

CHEAP_BATCH = 500
CHEAP_BATCHES_AT_ONCE = 2

Outcome = TypeVar("Outcome")


class Workers:
    """The threads of this process, which work on a run's documents. `extractor` is their `DocumentReader`."""

    width = 1
    """How many times the usual block of documents it takes to keep them busy."""

    def __init__(self, reader: DocumentReader) -> None:
        self.extractor, self.runtime = reader, reader.runtime
        self._spread: Spread

    def extract(self, documents: Iterable[Document], total: int, commit: Callable[[Results], None]) -> None:
        """Run a flow in which the model reads every document."""
        self.runtime.over("extract", "Extracting", documents, total, self.extractor, commit)

    def flow(self, body: Callable[[], None], total: int) -> None:
        """Run a flow whose `body` gives out work by the other methods."""

        def with_spread(spread: Spread) -> None:
            self._spread = spread
            body()

        self.runtime.reporter.started("Extracting", total)
        self.runtime.flow("extract", with_spread, total, self._task_runner())

    def opened(self, documents: list[Document]) -> list[Document]:
        """Return the documents with their files parsed."""
        return open_all(self.extractor, documents)

    def begin(self, documents: list[IndexedDocument]) -> list[Record]:
        """Return a record for each document, filled as far as the learned extractors can."""
        records: list[Record] = []
        self._spread(cheap_batches(documents), self.extractor.begin, records.extend, CHEAP_BATCHES_AT_ONCE)
        return records

    def with_model(
        self,
        items: Sequence[Record],
        work: Callable[[DocumentReader, Record], Outcome],
        commit: Callable[[list[tuple[Record, Outcome]]], None],
    ) -> None:
        """Do `work`, which may call the model, on each record. It may be run in another process, on a copy."""
        self.runtime.with_model(self._spread, items, document_of, partial(work, self.extractor), commit)

    def _task_runner(self) -> object:
        return None


def document_of(item: Record) -> Document:
    return item.indexed.document


def open_all(reader: DocumentReader, documents: list[Document]) -> list[Document]:
    return in_parallel(reader.runtime.parsers.opened, documents)


def cheap_batches(documents: list[IndexedDocument]) -> Iterator[list[IndexedDocument]]:
    """Cut documents into large batches, for the learned extractors, which call no model."""
    return (documents[start : start + CHEAP_BATCH] for start in range(0, len(documents), CHEAP_BATCH))
