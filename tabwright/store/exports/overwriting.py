"""Which files an export may replace: earlier exports, known by the columns that every export has."""

import csv
import os
from collections.abc import Callable, Iterable
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

import pyarrow.parquet

from tabwright.core import remote
from tabwright.core.duck import Connection
from tabwright.core.files import has_content, overwrite_error
from tabwright.readers.listing import located, source_name

_HEADERS = ({"_document", "_row"}, {"id", "source", "status", "error", "text"}, {"table_name", "span_start", "support"})
_LONGEST_HEADER = 1_000_000


def check_file(connection: Connection, db: Path, target: Path, form: str) -> None:
    """Refuse to replace a local file that is a source of the database, or is no earlier export."""
    if has_content(target):
        home = os.path.dirname(located(db))
        _check_sources(
            connection, target, [source_name(path, home) for path in (located(target), str(target.resolve()))]
        )
        _check_kind(target, form, lambda: target.open("rb"))


def check_url(connection: Connection, url: str, form: str) -> None:
    """Refuse to replace a remote file that is a source of the database, or is no earlier export."""
    shown = remote.without_credentials(url)
    with remote.file_system(url) as (system, path):
        if system.isfile(path) and system.size(path):
            _check_sources(connection, shown, [shown])
            _check_kind(shown, form, lambda: system.open(path, "rb"))


def _check_sources(connection: Connection, target: Path | str, names: list[str]) -> None:
    if connection.execute("SELECT 1 FROM _documents WHERE list_contains(?, source) LIMIT 1", [names]).fetchall():
        raise overwrite_error(target, "is a source of this database")


def _check_kind(target: Path | str, form: str, opened: Callable[[], IO[bytes]]) -> None:
    try:
        with opened() as file:
            is_export = _is_export(file, form)
    except Exception:  # Whatever its parser cannot read is no export of ours.
        is_export = False
    if not is_export:
        raise overwrite_error(target, f"is not an earlier {form} export")


def _is_export(file: IO[bytes], form: str) -> bool:
    if form == "jsonl":
        line = file.readline(_LONGEST_HEADER)
        return line.startswith(b'{"id":"') and all(b',"%s":' % key in line for key in (b"source", b"error", b"record"))
    if form == "csv":
        return _is_header(next(csv.reader(TextIOWrapper(file, "utf-8", newline=""))))
    if form == "parquet":
        return _is_header(pyarrow.parquet.read_schema(file).names)
    import openpyxl

    sheets = openpyxl.load_workbook(file, read_only=True)
    return all(_is_header(next(sheet.values)) for sheet in sheets)


def _is_header(names: Iterable[Any]) -> bool:
    return any(map(set(names).issuperset, _HEADERS))
