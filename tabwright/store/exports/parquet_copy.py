"""The copy of the tables as Parquet files.

A document's id decides its part, and a part's file is replaced whole, so that no row can be there twice.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow.parquet
from pydantic import BaseModel, ValidationError

from tabwright.core import remote
from tabwright.core.duck import literal
from tabwright.core.files import overwrite_error
from tabwright.core.json_schema import unique_name
from tabwright.store.exports.export import file_stem, write_parquet
from tabwright.store.exports.outgoing import Snapshot, counts, key_of

MANIFEST = "_tabwright.json"
PARTS = 16


class Manifest(BaseModel):
    """What earlier exports wrote. That of release 0.1.0 has neither `columns` nor `stamps`."""

    origin: str
    folders: list[str] = []
    documents: dict[str, str] = {}
    """The version of each document, which is empty while its files are being written."""
    columns: dict[str, list[str]] = {}
    """The names of the columns in each folder."""
    stamps: dict[str, str | None] = {}
    """Each file's stamp when it was written. A file with another stamp is read to see what it holds."""


@dataclass(frozen=True)
class _Store:
    """The copy's folder, on any file system. Names are relative to it."""

    system: Any
    root: str
    shown: str
    scratch: Path
    """The local file through which each file is sent or fetched."""

    def stamps(self, folder: str) -> dict[str, str | None]:
        """List the files of one table's folder, with their stamps."""
        found = self.system.find(f"{self.root}/{folder}", maxdepth=1, detail=True)
        return {f"{folder}/{name.rpartition('/')[2]}": remote.stamp_of(details) for name, details in found.items()}

    def fetch(self, name: str) -> Path:
        self.system.get_file(f"{self.root}/{name}", str(self.scratch))
        return self.scratch

    def send(self, name: str) -> None:
        """Put the scratch file in its place, whole or not at all."""
        target = f"{self.root}/{name}"
        if remote.has_folders(self.system):
            self.system.makedirs(target.rpartition("/")[0], exist_ok=True)
            self.system.put_file(str(self.scratch), f"{self.root}/.partial")
            self.system.mv(f"{self.root}/.partial", target)
        else:
            self.system.put_file(str(self.scratch), target)

    def save(self, manifest: Manifest) -> None:
        self.scratch.write_text(manifest.model_dump_json(), encoding="utf-8")
        self.send(MANIFEST)


def sync_files(snapshot: Snapshot, url: str, overwrite: bool) -> dict[str, int]:
    """Write the files that differ from the database, and count the documents."""
    with remote.file_system(url) as (system, root), TemporaryDirectory(prefix="tabwright-") as work:
        store = _Store(system, root, remote.without_credentials(url), Path(work, "scratch"))
        return _Export(snapshot, store, overwrite).run()


class _Export:
    """One export to a folder. It checks every file before it changes any."""

    def __init__(self, snapshot: Snapshot, store: _Store, overwrite: bool) -> None:
        self.snapshot, self.store, self.overwrite = snapshot, store, overwrite
        self.known = self._manifest()
        self.versions = snapshot.versions()
        taken: set[str] = set()
        self.tables = {unique_name(file_stem(name), taken): name for name in snapshot.tables}
        self.columns = {folder: snapshot.layout(table).names for folder, table in self.tables.items()}
        self.parts: list[list[str]] = [[] for _ in range(PARTS)]
        for document in self.versions:
            self.parts[_part_of(document)].append(document)
        stored = self.known.documents
        self.changed = {name for name in self.versions | stored if self.versions.get(name) != stored.get(name)}

    def run(self) -> dict[str, int]:
        known, store = self.known, self.store
        outdated_parts = set(map(_part_of, self.changed))
        outdated, changed = [], set(self.changed)
        for folder in self.tables:
            damaged = self._damaged(folder)
            changed.update(*damaged.values())
            has_new_columns = known.columns.get(folder, self.columns[folder]) != self.columns[folder]
            parts = range(PARTS) if has_new_columns else outdated_parts | damaged.keys()
            outdated += [(folder, part) for part in parts]
        gone = [name for folder in known.folders if folder not in self.tables for name in self._our_files(folder)]
        if outdated:
            store.save(self._unfinished(changed))
        for folder, part in sorted(outdated):
            write_parquet(self.snapshot.rows(self.tables[folder], self.parts[part]), store.scratch)
            store.send(_file_name(folder, part))
        for name in gone:
            store.system.rm_file(f"{store.root}/{name}")
        if (finished := self._finished()) != known or outdated:
            store.save(finished)
        return counts(self.versions, known.documents, changed)

    def _manifest(self) -> Manifest:
        """Read what earlier exports wrote, and refuse the copy of another database."""
        store, manifest = self.store, Manifest(origin=self.snapshot.origin)
        if store.system.exists(f"{store.root}/{MANIFEST}"):
            try:
                manifest = Manifest.model_validate_json(store.fetch(MANIFEST).read_bytes())
            except ValidationError:
                self._refuse(f"{store.shown}/{MANIFEST}", "is damaged")
        if manifest.origin != self.snapshot.origin:
            self._refuse(store.shown, "is the copy of another database")
        return manifest

    def _unfinished(self, changed: set[str]) -> Manifest:
        """Make the manifest that holds while files are written, so that the export after a kill finishes the work."""
        known = self.known
        columns = {
            folder: list(dict.fromkeys(known.columns[folder] + names))
            for folder, names in self.columns.items()
            if folder in known.columns
        }
        return Manifest(
            origin=self.snapshot.origin,
            folders=sorted({*known.folders, *self.tables}),
            documents=known.documents | dict.fromkeys(changed, ""),
            columns=known.columns | columns,
            stamps=known.stamps,
        )

    def _finished(self) -> Manifest:
        return Manifest(
            origin=self.snapshot.origin,
            folders=sorted(self.tables),
            documents=self.versions,
            columns=self.columns,
            stamps={name: stamp for folder in self.tables for name, stamp in self.store.stamps(folder).items()},
        )

    def _damaged(self, folder: str) -> dict[int, list[str]]:
        """Find the parts of a table whose files are missing or were changed, with the documents that this touches."""
        stamps, damaged = self.store.stamps(folder), {}
        if folder in self.known.folders:
            is_theirs = bool(stamps) and stamps.keys().isdisjoint(_file_name(folder, part) for part in range(PARTS))
        else:
            is_theirs = self.store.system.exists(f"{self.store.root}/{folder}")
        if is_theirs:
            self._refuse(f"{self.store.shown}/{folder}", "is no earlier export")
        for part, ids in enumerate(self.parts):
            name = _file_name(folder, part)
            if name not in stamps:
                damaged[part] = ids
            elif not self._is_as_written(name, stamps[name]):
                if self._checked_columns(folder, name) != self.columns[folder]:
                    damaged[part] = ids
                elif differing := self._differing(self.tables[folder], ids):
                    damaged[part] = differing
        return damaged

    def _our_files(self, folder: str) -> list[str]:
        """List the files that exports wrote for a table that is gone."""
        stamps = self.store.stamps(folder) if folder == file_stem(folder) else {}  # A manifest could name any path.
        names = [name for part in range(PARTS) if (name := _file_name(folder, part)) in stamps]
        for name in names:
            if not self._is_as_written(name, stamps[name]):
                self._checked_columns(folder, name)
        return names

    def _is_as_written(self, name: str, stamp: str | None) -> bool:
        return stamp is not None and stamp == self.known.stamps.get(name)

    def _checked_columns(self, folder: str, name: str) -> list[str]:
        """Fetch a file and name its columns. One with a column of the user's is refused, as writing would lose that."""
        try:
            found: list[str] = pyarrow.parquet.read_schema(self.store.fetch(name)).names
        except (pyarrow.ArrowInvalid, OSError):
            return []
        ours = self.known.columns.get(folder)
        if ours is None:  # They were not recorded. If no document has changed since, they are today's.
            ours = found if self.changed else self.columns.get(folder, found)
        if theirs := [column for column in found if column not in ours]:
            self._refuse(f"{self.store.shown}/{name}", f"has the column {theirs[0]!r}, which no export wrote")
        return found

    def _differing(self, table: str, ids: list[str]) -> list[str]:
        """Name the documents whose rows in the file last fetched are not the database's."""
        wanted, found = self.snapshot.rows_in_sql(table, ids), f"read_parquet({literal(self.store.scratch)})"
        rows = f"(FROM {wanted} EXCEPT ALL FROM {found}) UNION ALL (FROM {found} EXCEPT ALL FROM {wanted})"
        try:
            differing = self.snapshot.connection.execute(f"SELECT DISTINCT {key_of(table)[0]} FROM ({rows})").fetchall()
        except duckdb.Error:  # Its columns are named as they should be, but its rows cannot be read.
            return ids
        return [document for (document,) in differing]

    def _refuse(self, place: str, cause: str) -> None:
        if not self.overwrite:
            raise overwrite_error(place, cause)


def _part_of(document: str) -> int:
    return hashlib.sha256(document.encode()).digest()[0] % PARTS


def _file_name(folder: str, part: int) -> str:
    return f"{folder}/part-{part:02}.parquet"
