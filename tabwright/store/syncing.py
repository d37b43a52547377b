"""Bring a copy of the tables up to date, by document: in PostgreSQL, in SQLite, or as Parquet files on any store."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow
import pyarrow.compute

from tabwright.core import remote
from tabwright.core.duck import Connection, quoted
from tabwright.core.errors import UsageError
from tabwright.core.files import overwrite_error
from tabwright.core.json_schema import unique_name
from tabwright.store.confidence import hide_doubtful
from tabwright.store.database import reading
from tabwright.store.export import file_stem, write_parquet
from tabwright.store.meta import stored_schema
from tabwright.store.reader import current

DATABASES = ("postgresql://", "postgres://", "sqlite://")
MANIFEST = "_tabwright.json"
PARTS = 16
_DOCUMENTS = """(SELECT id, source, status, error, CASE WHEN stale THEN '' ELSE text END AS text,
                        kind, parent, first_page, last_page FROM _documents)"""


@dataclass(frozen=True)
class Snapshot:
    """What is to be copied, while the database is held open."""

    connection: Connection
    tables: dict[str, tuple[str, str]]
    """By name, its rows as SQL and its column for the document."""

    @property
    def origin(self) -> str:
        """Tells this database from any other."""
        return str(self.connection.execute("SELECT min(started) FROM _runs").fetchall()[0][0])

    def versions(self) -> dict[str, str]:
        """For each document, a digest of all its rows."""
        parts = (
            f"SELECT {key} AS id, md5_number({at} || to_json(own)) AS part FROM {rows} own"
            for at, (rows, key) in enumerate(self.tables.values())
        )
        query = f"SELECT id, bit_xor(part)::VARCHAR FROM ({' UNION ALL '.join(parts)}) GROUP BY id"
        return dict(self.connection.execute(query).fetchall())

    def rows(self, table: str, ids: Collection[str]) -> pyarrow.RecordBatchReader:
        rows, key = self.tables[table]
        self.connection.register("_outgoing", pyarrow.table({"id": pyarrow.array(ids, "string")}))
        return self.connection.sql(f"FROM {rows} WHERE {key} IN (FROM _outgoing)").to_arrow_reader(2000)


def sync(db: Path, url: str, evidence: bool, least: float | None, overwrite: bool) -> dict[str, Any]:
    """Returns how many documents were `written`, `removed` and `unchanged`."""
    with reading(db) as connection:
        if not (schema := stored_schema(connection)):
            raise UsageError(f"{db} has no tables yet; run tabwright extract first.")
        if least:
            hide_doubtful(connection, schema, least)
        tables = {own.stored_name: (current(connection, own.stored_name), "_document") for own in schema.tables}
        if evidence:
            cells = (
                f"(SELECT * REPLACE (to_json(box)::VARCHAR AS box) FROM {current(connection, '_cells', 'document')})"
            )
            tables |= {"_cells": (cells, "document"), "_documents": (_DOCUMENTS, quoted("id"))}
        snapshot = Snapshot(connection, tables)
        if url.startswith(DATABASES):
            from tabwright.store.sql_copy import sync_database

            counts = sync_database(snapshot, url, overwrite)
        else:
            counts = _sync_files(snapshot, url, overwrite)
    return {"to": remote.without_credentials(url.partition("?")[0]), "tables": list(tables), **counts}


def _sync_files(snapshot: Snapshot, url: str, overwrite: bool) -> dict[str, int]:
    """A document's id decides its file, and a file is replaced whole, so that no row can be there twice."""
    versions, folders, taken = snapshot.versions(), dict[str, str](), set[str]()
    folders = {name: unique_name(file_stem(name), taken) for name in snapshot.tables}
    with remote.file_system(url) as (system, root), TemporaryDirectory(prefix="tabwright-") as work:

        def put(file: Path, name: str) -> None:
            is_folder = {"file", "sftp"} & (
                {system.protocol} if isinstance(system.protocol, str) else {*system.protocol}
            )
            if is_folder:  # Elsewhere, an upload is whole or not there.
                system.makedirs(f"{root}/{name}".rpartition("/")[0], exist_ok=True)
                system.put_file(str(file), f"{root}/.partial")
                system.mv(f"{root}/.partial", f"{root}/{name}")
            else:
                system.put_file(str(file), f"{root}/{name}")

        def put_manifest(documents: dict[str, str], tables: Collection[str]) -> None:
            Path(work, MANIFEST).write_text(
                json.dumps({"origin": snapshot.origin, "folders": sorted(tables), "documents": documents})
            )
            put(Path(work, MANIFEST), MANIFEST)

        known = json.loads(system.cat_file(f"{root}/{MANIFEST}")) if system.exists(f"{root}/{MANIFEST}") else {}
        if known.get("origin", snapshot.origin) != snapshot.origin and not overwrite:
            raise overwrite_error(remote.without_credentials(url), "is the copy of another database")
        ours, stored = set(known.get("folders", ())), known.get("documents", {})
        for folder in (
            own for own in folders.values() if own not in ours and not overwrite and system.exists(f"{root}/{own}")
        ):
            raise overwrite_error(f"{remote.without_credentials(url)}/{folder}", "is no earlier export")
        changed = {name for name in versions.keys() | stored.keys() if versions.get(name) != stored.get(name)}
        parts = set(range(PARTS)) if ours != set(folders.values()) else set(map(_part_of, changed))
        if parts:  # Until they are written, these documents are known to be out of date.
            put_manifest(
                stored | dict.fromkeys(changed if parts != set(range(PARTS)) else versions | stored, ""),
                ours | set(folders.values()),
            )
            for part, ids in _by_part(versions, parts):
                for table, folder in folders.items():
                    write_parquet(snapshot.rows(table, ids), Path(work, "part"))
                    put(Path(work, "part"), f"{folder}/part-{part:02}.parquet")
            for folder in (own for own in ours - set(folders.values()) if own == file_stem(own)):
                system.rm(system.glob(f"{root}/{folder}/part-*.parquet"))
            put_manifest(versions, list(folders.values()))
    written = len(changed & versions.keys())
    return {"written": written, "removed": len(changed) - written, "unchanged": len(versions) - written}


def _part_of(document: str) -> int:
    return hashlib.sha256(document.encode()).digest()[0] % PARTS


def _by_part(documents: Collection[str], parts: set[int]) -> Iterator[tuple[int, list[str]]]:
    found = defaultdict(list)
    for document in documents:
        found[_part_of(document)].append(document)
    return ((part, found[part]) for part in sorted(parts))
