"""The copy of the tables in PostgreSQL or SQLite. One transaction changes it, so a kill leaves it as it was."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

import pyarrow
import sqlalchemy as sql

from tabwright.core import extras
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.files import overwrite_error
from tabwright.core.remote import without_credentials

if TYPE_CHECKING:
    from tabwright.store.syncing import Snapshot

AT_ONCE = 500
LONGEST_NAME = 63
CONNECT_SECONDS = 10
_OWN = sql.MetaData()
_VERSIONS = sql.Table(
    "_tabwright_documents", _OWN, sql.Column("id", sql.Text, primary_key=True), sql.Column("version", sql.Text)
)
_TABLES = sql.Table("_tabwright_tables", _OWN, *(sql.Column(name, sql.Text) for name in ("name", "columns", "origin")))


def sync_database(snapshot: "Snapshot", url: str, overwrite: bool) -> dict[str, int]:
    shown, versions = without_credentials(url.partition("?")[0]), snapshot.versions()
    layouts = {name: snapshot.rows(name, []).schema for name in snapshot.tables}
    for name in (own for table, layout in layouts.items() for own in (table, *layout.names)):
        if len(name.encode()) > LONGEST_NAME and not url.startswith("sqlite"):
            raise UsageError(
                f"The name {name!r} is longer than PostgreSQL's {LONGEST_NAME} bytes; rename it in the schema."
            )
    with _transaction(url, shown) as target:
        _OWN.create_all(target)
        known = {name: (columns, origin) for name, columns, origin in target.execute(sql.select(_TABLES))}
        if any(origin != snapshot.origin for _, origin in known.values()) and not overwrite:
            raise overwrite_error(shown, "holds the copy of another database")
        for name in (
            own for own in layouts if own not in known and not overwrite and sql.inspect(target).has_table(own)
        ):
            raise overwrite_error(f"The table {name!r} in {shown}", "is no earlier export")
        stored = {row.id: row.version for row in target.execute(sql.select(_VERSIONS))}
        written = [name for name, version in versions.items() if stored.get(name) != version]
        outdated = [name for name, version in stored.items() if versions.get(name) != version]
        for name in known.keys() - layouts.keys():
            sql.Table(name, sql.MetaData()).drop(target, checkfirst=True)
        for name, layout in layouts.items():
            table, key = _table(name, layout), snapshot.tables[name][1].strip('"')
            is_new = known.get(name, [None])[0] != str(layout) or not sql.inspect(target).has_table(name)
            if is_new:
                table.drop(target, checkfirst=True)
                table.create(target)
            _delete(target, table.c[key], [] if is_new else outdated)
            for batch in snapshot.rows(name, versions if is_new else written):
                rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
                target.execute(table.insert(), [dict(zip(table.c.keys(), row, strict=True)) for row in rows])
        _delete(target, _VERSIONS.c.id, outdated)
        if written:
            target.execute(_VERSIONS.insert(), [{"id": name, "version": versions[name]} for name in written])
        target.execute(_TABLES.delete())
        target.execute(
            _TABLES.insert(),
            [{"name": n, "columns": str(own), "origin": snapshot.origin} for n, own in layouts.items()],
        )
    return {
        "written": len(written),
        "removed": len(stored.keys() - versions.keys()),
        "unchanged": len(versions) - len(written),
    }


@contextmanager
def _transaction(url: str, shown: str) -> Iterator[sql.Connection]:
    """Of two exports at once, the second waits."""
    is_sqlite = url.startswith("sqlite")
    if not is_sqlite:
        extras.require("postgres", shown)
    try:
        address = sql.make_url(url).set(drivername="sqlite" if is_sqlite else "postgresql+psycopg")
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


def _table(name: str, layout: pyarrow.Schema) -> sql.Table:
    """A column's key is ours, since SQLAlchemy makes a parameter's name of it."""
    links = ("_document", "document", "id")
    first = next(own for own in links if own in layout.names)
    columns = (
        sql.Column(own.name, _type(own.type), key=own.name if own.name == first else f"c{at}", index=own.name == first)
        for at, own in enumerate(layout)
    )
    return sql.Table(name, sql.MetaData(), *columns)


def _type(kind: pyarrow.DataType) -> sql.types.TypeEngine:  # type: ignore[type-arg]
    if pyarrow.types.is_decimal(kind):
        return sql.Numeric(kind.precision, kind.scale)
    types = {
        "int": sql.BigInteger,
        "double": sql.Double,
        "bool": sql.Boolean,
        "date": sql.Date,
        "timestamp": sql.DateTime,
    }
    return next((own() for start, own in types.items() if str(kind).startswith(start)), sql.Text())


def _delete(target: sql.Connection, column: sql.Column, ids: Collection[str]) -> None:  # type: ignore[type-arg]
    left = iter(ids)
    while some := list(islice(left, AT_ONCE)):
        target.execute(sql.delete(column.table).where(column.in_(some)))
