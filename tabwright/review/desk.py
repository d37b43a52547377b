"""One review of one database. It holds the file only for the moment of a request, so that a run can go on."""

import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from tabwright.core.conventions import conventions_of
from tabwright.core.document import Document
from tabwright.core.duck import Connection
from tabwright.core.errors import DocumentError, TabwrightError, UsageError
from tabwright.core.layout import Box, Page
from tabwright.core.schema import Column, Schema, Table
from tabwright.core.settings import Settings
from tabwright.memory.recall import Recall
from tabwright.readers.parsers import Parsers
from tabwright.readers.sources import original_file
from tabwright.review import browsing
from tabwright.review.teaching import settled_for
from tabwright.review.typing_in import checked_value
from tabwright.store import confidence, corrections, database
from tabwright.store.corrections import Action, Correction
from tabwright.store.editing import Editor


class UnknownError(UsageError):
    pass


class StaleError(UsageError):
    pass


@dataclass(frozen=True)
class Place:
    document: str
    table: str | None = None
    row: int | None = None
    column: str | None = None


@dataclass(frozen=True)
class Decision(Place):
    action: Action | Literal["accept_document"] = "accept"
    value: str = ""
    seen: str | None = None
    """The value that the person was shown. A run may have changed the cell since."""


class Desk:
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self.settings, self._notify = settings, notify
        self.lock = threading.RLock()
        """DuckDB lets a process open a file in one way at a time."""
        with self._open():
            pass  # A file that is no database of ours is refused before anything is written to it.
        with self._open(write=True) as (connection, _):
            runs = connection.execute("SELECT settings FROM _runs ORDER BY id DESC LIMIT 1").fetchall()
        last = json.loads(runs[0][0]) if runs else {}
        self._conventions = conventions_of(settings.locale or last.get("locale"))
        # An error pattern quotes its document, and is shown only to the model that has read it.
        reader = {name: last[name] for name in ("model", "base_url", "strategy") if name in last}
        self._readers_settings = settings.model_copy(update=reader)
        self._recall, self._parsers = Recall(self._readers_settings, notify), Parsers(settings)
        self._background, self._untaught = ThreadPoolExecutor(1), set[str]()

    def close(self) -> None:
        self._background.shutdown()
        self._parsers.close()
        with self._open(write=True) as (connection, _):
            confidence.recalibrate(connection)

    def overview(self) -> dict[str, Any]:
        with self._open() as (connection, schema):
            return browsing.overview(connection, schema) | {"db": self.settings.db.name}

    def listed(self, name: str, page: int) -> dict[str, Any]:
        if name not in browsing.LISTS:
            raise UnknownError("There is no such list.")
        with self._open() as (connection, _):
            return browsing.list_page(connection, name, page)

    def rows(self, table: str, view: browsing.View) -> dict[str, Any]:
        with self._open() as (connection, schema):
            return browsing.table_page(connection, _named(schema, table, None)[0], view)

    def details(self, place: Place, at: int | None = None) -> dict[str, Any]:
        with self._open() as (connection, schema):
            table, column = _named(schema, place.table, place.column) if place.table else (None, None)
            editor = _editor(connection, schema, place.document)
            return browsing.cell_details(connection, editor, table, place.row, column, at)

    def picture(self, document: str, page: int) -> bytes:
        with self._open() as (connection, schema):
            stored = _editor(connection, schema, document).stored
        file = original_file(self.settings.db, stored.source, stored.digest)
        if not file:
            raise UnknownError(f"{stored.source} has changed or gone since it was read.")
        try:
            return self._parsers.picture(Document(document, stored.source, "", file=file), Page(page), Box(0, 0, 1, 1))
        except DocumentError as error:
            raise UnknownError(f"The page cannot be shown: {error}.") from None

    def decide(self, decision: Decision) -> Place:
        with self._open(write=True) as (connection, schema):
            editor = _editor(connection, schema, decision.document)
            if decision.action == "accept_document":
                made = corrections.unreviewed(connection, editor)
                query = "UPDATE _corrections SET flagged = false, digest = ? WHERE document = ? AND column_name IS NULL"
                connection.execute(query, [editor.stored.digest, editor.document])
            else:
                made = [self._correction(editor, decision, decision.action)]
            corrections.record(connection, editor, made)
        self._learn_later(decision.document)
        return _place_of(made[0]) if made else Place(decision.document)

    def undo(self) -> Place:
        with self._open(write=True) as (connection, schema):
            undone = corrections.undo(connection, schema)
        if not undone:
            raise UsageError("There is nothing to undo.")
        self._learn_later(undone[0].document)
        return _place_of(undone[0])

    def _correction(self, editor: Editor, decision: Decision, action: Action) -> Correction:
        table, column = _named(editor.schema, decision.table, decision.column)
        rows, row = editor.rows(table), decision.row
        if table.single and (action == "remove_row" or (action == "add_row" and rows)):
            raise UsageError(f"{table.name} has one row for each document; clear or correct its cells.")
        if action == "add_row":
            parent, parent_row = editor.schema.parent(table), None
            if parent and not parent.single:
                parent_row = editor.parent_row(table, row) if row in rows else max(editor.rows(parent), default=None)
                if parent_row is None:
                    raise UsageError(f"Add a row of {parent.name} first.")
            return Correction(action, editor.document, table.stored_name, parent_row=parent_row)
        if not column:
            raise UsageError("Select a cell first.")
        if row not in rows or rows[row][column.stored_name] != decision.seen:
            raise StaleError("This cell has changed since it was shown. Look at it again.")
        if action == "remove_row":
            return Correction(action, editor.document, table.stored_name, row)
        value = None
        if action == "correct" and decision.value.strip():
            is_same = decision.value == decision.seen
            value = decision.seen if is_same else checked_value(column, decision.value, self._conventions)
        if action != "accept":
            action = "accept" if value == decision.seen else "clear" if value is None else "correct"
        return Correction(action, editor.document, table.stored_name, row, None, column.stored_name, value)

    def _learn_later(self, document: str) -> None:
        with self.lock:
            if document not in self._untaught:
                self._untaught.add(document)
                self._background.submit(self._learn, document)

    def _learn(self, document: str) -> None:
        try:
            with self._open() as (connection, schema):
                self._untaught.discard(document)
                settled = settled_for(connection, schema, document, self._readers_settings)
                is_outgrown = confidence.is_outgrown(connection)
            if is_outgrown:
                with self._open(write=True) as (connection, _):
                    confidence.recalibrate(connection)
            settled.teach(self._recall)
        except Exception as error:  # The correction itself is stored.
            self._notify(f"Nothing could be learned from {document}: {error}")

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[tuple[Connection, Schema]]:
        with self.lock, (database.writing if write else database.reading)(self.settings.db) as connection:
            if not (schema := database.stored_schema(connection)):
                raise TabwrightError(f"{self.settings.db} has no tables yet; run tabwright extract first.")
            yield connection, schema


def _editor(connection: Connection, schema: Schema, document: str) -> Editor:
    if not connection.execute("SELECT 1 FROM _documents WHERE id = ?", [document]).fetchall():
        raise UnknownError("The database has no such document.")
    return Editor(connection, schema, document)


def _named(schema: Schema, table_name: str | None, column_name: str | None) -> tuple[Table, Column | None]:
    table = next((table for table in schema.tables if table.stored_name == table_name), None)
    column = next((column for column in table.columns if column.stored_name == column_name), None) if table else None
    if not table or (column_name and not column):
        raise UnknownError("The database has no such table or column.")
    return table, column


def _place_of(correction: Correction) -> Place:
    return Place(correction.document, correction.table_name, correction.row_index, correction.column_name)
