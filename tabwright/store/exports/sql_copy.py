"""The copy of the tables in PostgreSQL or SQLite. One transaction changes it, so a kill leaves it as it was."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow
import sqlalchemy as sql

from tabwright.core import extras
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.files import overwrite_error
from tabwright.core.json_schema import unique_name
from tabwright.core.remote import without_credentials
from tabwright.store.exports.outgoing import Snapshot, counts, key_of
from tabwright.store.exports.sql_rows import CopiedRows, in_batches
from tabwright.store.exports.sql_tables import Columns, Tables

LONGEST_NAME = 63
CONNECT_SECONDS = 10
_POSTGRES_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
_STATE = sql.MetaData()
_VERSIONS = sql.Table(
    "_tabwright_documents", _STATE, sql.Column("id", sql.Text, primary_key=True), sql.Column("version", sql.Text)
)
_TABLES = sql.Table(
    "_tabwright_tables", _STATE, *(sql.Column(name, sql.Text) for name in ("name", "columns", "origin"))
)


def sync_database(snapshot: Snapshot, url: str | Path, overwrite: bool) -> dict[str, int]:
    """Make our tables and columns in a database, or in a SQLite file, equal the snapshot, and count the documents."""
    shown, versions = without_credentials(str(url).partition("?")[0]), snapshot.versions()
    with _transaction(url, shown) as target:
        _STATE.create_all(target)
        tables = Tables(target, shown)
        wanted = {name: _columns(name, snapshot.layout(name), tables.is_sqlite) for name in snapshot.tables}
        ours = _our_tables(tables, snapshot.origin, overwrite)
        _arrange_tables(tables, snapshot, ours, overwrite)
        stored = {row.id: row.version for row in target.execute(sql.select(_VERSIONS))}
        outdated = [name for name, version in stored.items() if versions.get(name) != version]
        new = [name for name, version in versions.items() if stored.get(name) != version]
        changed = set(new)
        for name, columns in wanted.items():
            if name in ours:
                emptied = tables.alter(name, ours[name], columns, snapshot.tables[name].earlier_columns)
            else:
                tables.create(name, columns)
                emptied = set()
            rows = CopiedRows(tables, name, columns, emptied)
            rows.delete_documents(stored.keys() - versions.keys())
            changed |= rows.update(snapshot.rows(name, versions), versions)
        for batch in in_batches(outdated):
            target.execute(_VERSIONS.delete().where(_VERSIONS.c.id.in_(batch)))
        if new:
            target.execute(_VERSIONS.insert(), [{"id": name, "version": versions[name]} for name in new])
        target.execute(_TABLES.delete())
        target.execute(
            _TABLES.insert(),
            [{"name": name, "columns": json.dumps(wanted[name]), "origin": snapshot.origin} for name in wanted],
        )
    return counts(versions, stored, changed)


def _columns(table: str, layout: pyarrow.Schema, is_sqlite: bool) -> Columns:
    """Give a table's columns the names that they have in the copy. In PostgreSQL, `xmin` becomes `xmin_2`."""
    if is_sqlite:
        return {column.name: str(column.type) for column in layout}
    for name in (table, *layout.names):
        if len(name.encode()) > LONGEST_NAME:
            raise UsageError(
                f"The name {name!r} is longer than PostgreSQL's {LONGEST_NAME} bytes; rename it in the schema."
            )
    taken = {name.lower() for name in layout.names}
    names = [unique_name(name, taken) if name in _POSTGRES_SYSTEM_COLUMNS else name for name in layout.names]
    return dict(zip(names, map(str, layout.types), strict=True))


def _our_tables(tables: Tables, origin: str, overwrite: bool) -> dict[str, Columns]:
    """Find the tables that earlier exports made and that are still there, each with the columns that are ours."""
    ours = {}
    for state in tables.target.execute(sql.select(_TABLES)).all():
        if state.origin != origin and not overwrite:
            raise overwrite_error(tables.shown, "holds the copy of another database")
        present = tables.column_names(state.name)
        recorded = _recorded_columns(state.columns, present)
        columns = {name: recorded[name] for name in present if name in recorded}
        # The user may have put a table of their own in its place. Ours has its key, and most of our columns.
        if columns.keys() >= set(key_of(state.name)) and 2 * len(columns) > len(recorded):
            ours[state.name] = columns
    return ours


def _recorded_columns(text: str, present: list[str]) -> Columns:
    """Read a table's columns from the copy's state: JSON, or the lines `name: type` that release 0.1.0 wrote."""
    if text.startswith('{"'):
        return dict(json.loads(text))
    lines = dict(line.rpartition(": ")[::2] for line in text.split("\n"))
    # PyArrow printed them, and shortened long names.
    printed = {str(pyarrow.schema([(name, "null")])).removesuffix(": null"): name for name in present}
    return {printed.get(name, name): kind for name, kind in lines.items()}


def _arrange_tables(tables: Tables, snapshot: Snapshot, ours: dict[str, Columns], overwrite: bool) -> None:
    """Rename and drop tables, in the copy and in `ours`, until each name that we need is ours or free."""
    missing = {name: table for name, table in snapshot.tables.items() if name not in ours}
    new_names = {table.renamed_from: name for name, table in missing.items()}
    gone = [name for name in ours if name not in snapshot.tables]
    for name in gone:
        if name not in new_names:
            tables.drop(name, ours.pop(name))
    for name, table in missing.items():
        if sql.inspect(tables.target).has_table(name) and name.lower() not in map(str.lower, ours):
            if not overwrite:
                raise overwrite_error(f"The table {name!r} in {tables.shown}", "is no earlier export")
            tables.execute("DROP TABLE {}", name)
        if table.renamed_from in gone and table.renamed_from in ours:
            tables.rename(table.renamed_from, name)
            ours[name] = ours.pop(table.renamed_from)


@contextmanager
def _transaction(url: str | Path, shown: str) -> Iterator[sql.Connection]:
    """Open the copy for one transaction. Of two exports at once, the second waits."""
    is_sqlite = isinstance(url, Path) or url.startswith("sqlite")
    if not is_sqlite:
        extras.require("postgres", shown)
    try:
        address = sql.URL.create("sqlite", database=str(url)) if isinstance(url, Path) else sql.make_url(url)
        address = address.set(drivername="sqlite" if is_sqlite else "postgresql+psycopg")
        if is_sqlite and not address.database:
            raise UsageError("Name SQLite's file, as in sqlite:///tables.db.")
        options = {"isolation_level": None} if is_sqlite else {"connect_timeout": CONNECT_SECONDS}
        with sql.create_engine(
            address, connect_args=options, poolclass=sql.NullPool, hide_parameters=True
        ).begin() as target:
            target.exec_driver_sql(
                "BEGIN IMMEDIATE" if is_sqlite else "SELECT pg_advisory_xact_lock(hashtext('tabwright'))"
            )
            yield target
    except (sql.exc.SQLAlchemyError, ValueError) as error:
        cause = without_credentials(str(getattr(error, "orig", None) or error)).strip().splitlines()[0]
        raise TabwrightError(f"{shown} cannot be used: {cause.rstrip('.')}.") from None
