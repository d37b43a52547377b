"""How the page names a cell, and what those names stand for in the database."""

from dataclasses import dataclass, field

from tabwright.core.duck import Connection
from tabwright.core.errors import UsageError
from tabwright.core.schema import Column, Schema, Table
from tabwright.store.decisions.editing import Editor


class UnknownError(UsageError):
    """The database has nothing of that name."""


@dataclass(frozen=True)
class Place:
    """A document, or a table, row or cell of it, by their stored names."""

    document: str
    table: str | None = None
    row: int | None = None
    column: str | None = None
    withheld: str | None = field(default=None, kw_only=True)
    """The withheld value that is meant, of those that the cell has."""


def run_of(connection: Connection, document: str) -> int | None:
    """Return the run that last wrote the document, or None if it is not stored."""
    found = connection.execute("SELECT run FROM _documents WHERE id = ?", [document]).fetchall()
    return int(found[0][0]) if found else None


def editor_of(connection: Connection, schema: Schema, document: str) -> Editor:
    """Return an editor for the document, or raise `UnknownError` if it is not stored."""
    if run_of(connection, document) is None:
        raise UnknownError("The database has no such document.")
    return Editor(connection, schema, document)


def named(schema: Schema, table_name: str | None, column_name: str | None) -> tuple[Table, Column | None]:
    """Return the table and column of these stored names, or raise `UnknownError`."""
    table = next((table for table in schema.tables if table.stored_name == table_name), None)
    column = next((column for column in table.columns if column.stored_name == column_name), None) if table else None
    if not table or (column_name and not column):
        raise UnknownError("The database has no such table or column.")
    return table, column
