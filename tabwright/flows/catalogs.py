"""From the paths and frames that a user names to profiled tables. A file is read once, until it changes."""

import glob
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tabwright.checks.words import stems
from tabwright.core.catalog import Catalog, DataTable, Link, Profile
from tabwright.core.conventions import conventions_of
from tabwright.core.decoding import cleaned
from tabwright.core.duck import is_duckdb, quoted, scratch
from tabwright.core.errors import DocumentError, TabwrightError, UsageError
from tabwright.core.json_schema import spaced, unique_name
from tabwright.core.privacy import private_folder
from tabwright.core.settings import Settings
from tabwright.readers.data.files import tables_of_file, tables_of_frame
from tabwright.readers.listing import find_files
from tabwright.store.snapshot import tables_of_database

VERSION = 3
"""Raised with any change to the tables that a file gives."""
SUFFIXES = (".parquet", ".csv", ".tsv", ".xlsx", ".xlsm")
KEPT_SECONDS, OUTDATED_KEPT_SECONDS = 7 * 86_400, 3600
_TABLES = TypeAdapter(list[DataTable])


def open_catalog(sources: Sequence[Any], settings: Settings, skipped: Callable[[str], None]) -> Catalog:
    """A file that cannot be read is reported to `skipped`, unless no other is left."""
    catalog: Catalog = {}
    problems, taken = [], set[str]()
    frames = [pair for source in sources if isinstance(source, Mapping) for pair in source.items()]
    for path, frame in [*dict.fromkeys(table_files(sources)).items(), *frames]:
        try:
            tables = _cached(path, settings) if frame is None else tables_of_frame(str(path), frame, settings.locale)
        except (DocumentError, OSError) as error:
            problems.append(cleaned(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}."))
            continue
        names = {table.name: unique_name(table.name, taken) for table in tables}
        for table in tables:
            links = tuple(replace(link, parent=names[link.parent]) for link in table.links)
            catalog[names[table.name]] = replace(table, name=names[table.name], stored_name=table.name, links=links)
    if not catalog:
        raise UsageError(problems[0] if problems else f"There is no table in {', '.join(map(str, sources))}.")
    for problem in problems:
        skipped(problem)
    return {name: replace(table, links=table.links or _links(table, catalog)) for name, table in catalog.items()}


def holds_documents(source: Any) -> bool:
    """A folder with files, but no table among them."""
    is_folder = isinstance(source, str | Path) and Path(source).expanduser().is_dir()
    return is_folder and not any(table_files([source])) and bool(find_files([source]))


def folder_for(key: object, settings: Settings) -> Path:
    """A lasting folder in the cache, which is removed like a table's copy."""
    folder = settings.cache.absolute() / f"tables-{VERSION}" / f"{_digest(key)}.documents"
    private_folder(folder)
    os.utime(folder)
    return folder


def table_files(sources: Sequence[Any]) -> Iterator[Path]:
    for source in (source for source in sources if not isinstance(source, Mapping)):
        path = Path(source).expanduser()
        if path.is_dir():
            yield from (file for file in find_files([path]) if file.suffix.lower() in SUFFIXES)
        elif path.is_file():
            yield path
        elif matches := sorted(filter(os.path.isfile, glob.glob(str(path), recursive=True))):
            yield from map(Path, matches)
        else:
            raise UsageError(f"No file or folder matches {str(source)!r}.")


def _cached(path: Path, settings: Settings) -> list[DataTable]:
    stats = [file.stat() for file in (path, Path(f"{path}.wal")) if file.exists()]
    stamp = [path.name, settings.locale, settings.encoding, *([s.st_size, s.st_mtime_ns, s.st_ctime_ns] for s in stats)]
    cache, prefix = settings.cache.absolute() / f"tables-{VERSION}", _digest(str(path.resolve()))
    index = cache / f"{prefix}-{_digest(stamp)}.json"
    with suppress(OSError, ValueError):
        tables = _TABLES.validate_json(index.read_bytes())
        if all(table.file.exists() for table in tables):
            os.utime(tables[0].file.parent)
            return tables
    try:
        cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        _prune(cache, prefix)
        folder = Path(tempfile.mkdtemp(prefix=f"{index.stem}.", dir=cache))
    except OSError as error:
        raise TabwrightError(f"The cache {cache} cannot be written: {error.strerror}; set TABWRIGHT_CACHE.") from None
    try:
        read = tables_of_database if is_duckdb(path) else partial(tables_of_file, encoding=settings.encoding)
        tables = [replace(t, source=cleaned(t.source)) for t in read(path, folder, conventions_of(settings.locale))]
        (folder / "index").write_bytes(_TABLES.dump_json(tables))
        (folder / "index").replace(index)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return tables


def _prune(cache: Path, prefix: str) -> None:
    """An outdated copy stays a while, since another command may be using it."""
    for folder in cache.glob("*.*/"):
        with suppress(OSError):
            kept = OUTDATED_KEPT_SECONDS if folder.name.startswith(prefix) else KEPT_SECONDS
            if folder.is_dir() and time.time() - folder.stat().st_mtime > kept:
                folder.with_suffix(".json").unlink(missing_ok=True)
                shutil.rmtree(folder)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _links(table: DataTable, catalog: Catalog) -> tuple[Link, ...]:
    """Where a column is named for another table's key, and its values are found there."""
    links = []
    for parent in catalog.values():
        alike = [column.name for column in parent.columns] == [column.name for column in table.columns]
        if alike or (table.evidence and parent.evidence):
            continue
        keys = [key for key in _stored(parent) if key.distinct == parent.rows and (key.is_text or key.whole)]
        pairs = ((own, key) for key in keys for own in _stored(table) if _refers(own, key, parent))
        if pair := next((pair for pair in pairs if _is_found(table, pair[0], parent, pair[1])), None):
            links.append(Link(parent.name, (pair[0].name,), (pair[1].name,)))
    return tuple(links)


def _stored(table: DataTable) -> list[Profile]:
    return [column for column in table.columns if column.derived is None]


def _refers(own: Profile, key: Profile, parent: DataTable) -> bool:
    mine, theirs, title = (set(stems(spaced(name))) for name in (own.name, key.name, parent.name))
    general = theirs <= {"id", "name", "no", "number", "code", "key"}
    named = mine == theirs | title or (mine == title and general) or (mine == theirs and not general)
    return named and own.is_text == key.is_text and (own.is_text or own.kind == key.kind == "number")


def _is_found(table: DataTable, own: Profile, parent: DataTable, key: Profile) -> bool:
    values = f"SELECT DISTINCT {quoted(own.name)} AS v FROM (FROM ({table.select}) LIMIT 10000) WHERE v IS NOT NULL"
    query = f"SELECT avg((v IN (SELECT {quoted(key.name)} FROM ({parent.select})))::INT) FROM ({values})"
    with scratch() as connection:
        return bool((connection.execute(query).fetchall()[0][0] or 0) >= 0.5)
