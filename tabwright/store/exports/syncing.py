"""Bring a copy of the tables up to date: in PostgreSQL, in SQLite, or as Parquet files on any store."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from tabwright.core import remote
from tabwright.core.errors import UsageError
from tabwright.store.database import reading
from tabwright.store.exports.export import Contents, leave_out_doubtful
from tabwright.store.exports.outgoing import snapshot_of
from tabwright.store.exports.parquet_copy import sync_files
from tabwright.store.meta import stored_schema

_DATABASE_URL = re.compile(r"(postgres|postgresql|sqlite)(\+\w+)?://")
_SQLITE_ENDINGS = (".sqlite", ".sqlite3", ".db")
_OTHER_FILE_ENDINGS = (".duckdb", ".csv", ".xlsx", ".jsonl", ".json", ".sql")


def sync(db: Path, url: str, contents: Contents, overwrite: bool) -> dict[str, Any]:
    """Bring the copy at `url` up to date, and count the documents `written`, `removed` and `unchanged`."""
    database = url if _DATABASE_URL.match(url) else _sqlite_file(url)
    with reading(db) as connection:
        if not (schema := stored_schema(connection)):
            raise UsageError(f"{db} has no tables yet; run tabwright extract first.")
        leave_out_doubtful(connection, schema, contents)
        snapshot = snapshot_of(connection, schema, contents.evidence, contents.made_by)
        if database:
            from tabwright.store.exports.sql_copy import sync_database

            counts = sync_database(snapshot, database, overwrite)
        else:
            counts = sync_files(snapshot, url, overwrite)
    return {"to": remote.without_credentials(url.partition("?")[0]), "tables": list(snapshot.tables), **counts}


def _sqlite_file(url: str) -> Path | None:
    """Give the SQLite file that a path names, or None if it names a folder. Any other kind of file is refused."""
    ending = PurePosixPath(url).suffix.lower()
    with remote.file_system(url) as (system, path):
        if url.endswith("/") or system.isdir(path):
            return None
        if ending in _SQLITE_ENDINGS and "local" in system.protocol:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            return Path(path)
        if ending in _SQLITE_ENDINGS + _OTHER_FILE_ENDINGS or system.isfile(path):
            raise UsageError(
                f"{remote.without_credentials(url)} names a file, but --to takes a folder, postgresql://, or a local "
                "SQLite file (NAME.sqlite or sqlite:///NAME). For a file of another kind, use --format and --out."
            )
    return None
