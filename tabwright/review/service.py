"""One review of one database. It holds the file only for the moment of a request, so that a run can go on."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from tabwright.core.conventions import Conventions, conventions_of
from tabwright.core.document import Document
from tabwright.core.duck import Connection
from tabwright.core.errors import DocumentError, TabwrightError, UsageError
from tabwright.core.layout import Box, Page
from tabwright.core.schema import Schema
from tabwright.core.settings import Settings
from tabwright.core.span import Span
from tabwright.grounding.values.ambiguity import MOST_CHARACTERS, MOST_DOCUMENTS, with_collection
from tabwright.readers.parsers import Parsers
from tabwright.readers.sources import original_file
from tabwright.review import audit_lines, browsing, details, lists
from tabwright.review.decisions import Decision, Pointed, carry_out
from tabwright.review.filtering import View
from tabwright.review.places import Place, UnknownError, editor_of, named
from tabwright.review.typing_in import readings_of
from tabwright.store import audits, confidence, database, reader
from tabwright.store.decisions import corrections
from tabwright.store.decisions.corrections import Correction
from tabwright.store.explaining import explanation
from tabwright.store.memory import set_remembered
from tabwright.store.meta import stored_schema
from tabwright.store.names import canonical_columns, resolve_names


@dataclass(frozen=True)
class Decided(Place):
    """The cell that a decision was made on."""

    waiting: int = 0
    """How many flagged decisions still wait in its document."""


class ReviewService:
    """What the page's routes call."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        """DuckDB lets a process open a file in one way at a time."""
        with self._open():
            pass  # A file that is no database of ours is refused before anything is written to it.
        with self._open(write=True):
            pass  # This migrates a file of an older format.
        conventions_of(settings.locale)  # An unknown locale is refused at the start.
        self._parsers = Parsers(settings)
        self._opened: Document | None = None

    def close(self) -> None:
        """End the review, and fit the confidences to all that was decided."""
        self._parsers.close()
        with self._open(write=True) as (connection, _):
            confidence.recalibrate(connection)

    def begin_audit(self, checks: int, seed: int | None = None) -> None:
        with self._open(write=True) as (connection, schema):
            audits.begin(connection, schema, checks, seed)

    def audit(self) -> list[str]:
        """Return what the audit has found, in words."""
        with self._open() as (connection, schema):
            found = reader.audit_status(connection, schema)
        return audit_lines.findings(found) if found else []

    def overview(self) -> dict[str, Any]:
        """Return the tables with their columns and counts of rows, and the length of each list."""
        with self._open() as (connection, schema):
            tables = [browsing.described(connection, table) for table in schema.tables]
            return {"db": self.settings.db.name, "tables": tables, "lists": lists.list_lengths(connection, schema)}

    def listed(self, name: str, view: View = View()) -> dict[str, Any]:  # noqa: B008
        with self._open() as (connection, schema):
            return lists.list_page(connection, schema, name, view)

    def rows(self, table: str, view: View) -> dict[str, Any]:
        with self._open() as (connection, schema):
            return browsing.table_page(connection, named(schema, table, None)[0], view)

    def rows_again(self, name: str, places: Sequence[browsing.RowPlace]) -> list[dict[str, Any]]:
        """Return these rows of a table as they are now."""
        with self._open() as (connection, schema):
            table = named(schema, name, None)[0]
            return browsing.with_confidences(connection, table, browsing.rows_at(connection, table, places))

    def details(self, place: Place, whole: bool = False) -> dict[str, Any]:
        """Return all that the page shows of a cell, with the `readings` as which its withheld value can be stored."""
        with self._open() as (connection, schema):
            found = details.cell_details(connection, schema, place, whole)
            if found.get("withheld") is None or not (column := named(schema, place.table, place.column)[1]):
                return found
            locale = self._locale(connection, place)
        conventions = conventions_of(locale) if locale else self._collection
        return found | {"readings": readings_of(column, found["withheld"], conventions)}

    def explained(self, place: Place) -> dict[str, Any]:
        """Return the calls about a cell's field, and what the checks decided."""
        with self._open() as (connection, schema):
            table, column = named(schema, place.table, place.column) if place.table else (None, None)
            return explanation(connection, place.document, f"{table.name}.{column.name}" if table and column else None)

    def picture(self, document: str, page: int) -> bytes:
        """Return a page of the document as a PNG image."""
        try:
            return self._parsers.picture(self._original(document)[0], Page(page), Box(0, 0, 1, 1))
        except DocumentError as error:
            raise UnknownError(f"The page cannot be shown: {error}.") from None

    def words(self, document: str, page: int, box: Box) -> Pointed:
        """Return the words from the first to the last that a box on the page's picture touches, with their own box."""
        original, text = self._original(document)
        if not self._opened or (self._opened.id, self._opened.text) != (document, text):
            self._opened = self._parsers.opened(original)  # The layout is not stored.
        if not (layout := self._opened.layout) or self._opened.text != text:
            raise UsageError("This file is now read as another text; select the words under Show all text.")
        if not (span := layout.words_under(page, box)):
            raise UsageError("There are no words at that place.")
        words = span.of(text).rstrip()
        place = layout.place(Span(span.start, span.start + len(words)))
        return Pointed(span.start, words, page, place[1] if place else None)

    def _original(self, document: str) -> tuple[Document, str]:
        """Return the document with its unchanged file, and its stored text."""
        with self._open() as (connection, schema):
            stored = editor_of(connection, schema, document).stored
            [pages] = connection.execute(
                "SELECT first_page, last_page FROM _documents WHERE id = ?", [document]
            ).fetchall()
        if not (file := original_file(self.settings.db, stored.source, stored.digest, or_part=True)):
            raise UnknownError(f"{stored.source} has changed or gone since it was read.")
        return Document(
            document, stored.source, "", file=file, pages=(pages[0], pages[1]) if pages[0] else None
        ), stored.text

    def decide(self, decision: Decision) -> Decided:
        """Carry out a decision, and bring the canonical names and the confidences up to date."""
        collection = self._collection
        with self._open(write=True) as (connection, schema):
            locale = self._locale(connection, decision)
            made = carry_out(connection, schema, decision, conventions_of(locale) if locale else collection)
            audits.note_outcomes(connection, schema, decision.document)
            if made:
                set_remembered(connection, decision.document, self.settings.memory)
            _follow_names(connection, schema, made)
            if confidence.is_outgrown(connection):
                confidence.recalibrate(connection)
            waiting = corrections.waiting(connection, "document = ?", [decision.document])
        return Decided(**asdict(_place_of(made[0]) if made else Place(decision.document)), waiting=len(waiting))

    def undo(self) -> Place:
        """Take back the last step, and return the place that it was on."""
        with self._open(write=True) as (connection, schema):
            undone = corrections.undo(connection, schema)
            for document in {correction.document for correction in undone}:
                audits.note_outcomes(connection, schema, document)
            _follow_names(connection, schema, undone)
        if not undone:
            raise UsageError("There is nothing to undo.")
        return _place_of(undone[0])

    def _locale(self, connection: Connection, place: Place) -> str | None:
        """Return the review's locale, or else that of the run that read the document, if it had one."""
        if self.settings.locale:
            return self.settings.locale
        query = "SELECT settings FROM _runs WHERE id = (SELECT run FROM _documents WHERE id = ?)"
        runs = connection.execute(query, [place.document]).fetchall()
        return json.loads(runs[0][0]).get("locale") if runs else None

    @cached_property
    def _collection(self) -> Conventions:
        """How the stored documents write their numbers, for one that does not show it."""
        with self.lock:
            texts = reader.sample_texts(self.settings.db, MOST_DOCUMENTS, MOST_CHARACTERS + 1)
        return with_collection(Conventions(), texts)

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[tuple[Connection, Schema]]:
        with self.lock, (database.writing if write else database.reading)(self.settings.db) as connection:
            if not (schema := stored_schema(connection)):
                raise TabwrightError(f"{self.settings.db} has no tables yet; run tabwright extract first.")
            yield connection, schema


def _follow_names(connection: Connection, schema: Schema, changed: list[Correction]) -> None:
    """Make a decision on a name hold at once for the other cells that have that name."""
    places = {(correction.table_name, correction.column_name) for correction in changed}
    for table, column in canonical_columns(schema):
        if places & {
            (table.stored_name, member.stored_name) for member in (column, table.column(str(column.canonical_of)))
        }:
            resolve_names(connection, schema)
            return


def _place_of(correction: Correction) -> Place:
    return Place(correction.document, correction.table_name, correction.row_index, correction.column_name)
