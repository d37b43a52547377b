"""Files in which each row is a document: JSONL, CSV and Parquet."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tabwright.core.errors import DocumentError
from tabwright.readers.decoding import open_text

HEADER_WITHIN_LINES = 20
_DELIMITERS = ",;\t|"


class TextRow(NamedTuple):
    number: int
    """Its line in JSONL; its place among the rows in CSV and Parquet. From 1."""
    id: Any = None
    text: Any = None
    error: str | None = None


def _named(names: Iterable[str], wanted: str) -> str | None:
    names = list(names)
    alike = (name for name in names if name.strip().casefold() == wanted.strip().casefold())
    return wanted if wanted in names else next(alike, None)


def _no_column(wanted: str, names: Iterable[str]) -> str:
    present = ", ".join(repr(name[:30]) for name in islice(names, 12))
    return f"it has no column {wanted!r}, only {present}; set --text-column"


def json_objects(path: Path) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Each line's number and its object, or None if it holds none. Blank lines are passed over."""
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line := line.strip().strip("\ufeff\x1a"):
                try:
                    row = json.loads(line, strict=False)
                except (ValueError, RecursionError):
                    row = None
                yield number, row if isinstance(row, dict) else None


def jsonl_rows(path: Path, text_column: str, id_column: str) -> Iterator[TextRow]:
    for number, row in json_objects(path):
        if row is None:
            yield TextRow(number, error=f"line {number} is not a JSON object")
            continue
        text_key, id_key = _named(row, text_column), _named(row, id_column)
        error = None if text_key else _no_column(text_column, row)
        yield TextRow(number, row.get(id_key) if id_key else None, row.get(text_key) if text_key else None, error)


def csv_rows(path: Path, text_column: str, id_column: str) -> Iterator[TextRow]:
    csv.field_size_limit(2**31 - 1)
    with open_text(path) as file:
        skip, delimiter, header = _header(list(islice(file, HEADER_WITHIN_LINES)), text_column)
        text_at = header.index(_named(header, text_column) or "")
        id_at = header.index(name) if (name := _named(header, id_column)) else None
        file.seek(0)
        lines = _Lines(islice(file, skip + 1, None))
        number = 0
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if not any(cell.strip(" \x1a") for cell in row) or row == header:
                continue
            number += 1
            if len(header) == 1:
                row = [delimiter.join(row)] if len(row) == 1 else [lines.last.rstrip("\n")]
            row_id = row[id_at] if id_at is not None and id_at < len(row) else None
            if lines.ended:
                yield TextRow(number, row_id, error=f"row {number} opens a quote that is never closed")
            elif any(cell.strip() for cell in row[len(header) :]):
                yield TextRow(number, row_id, error=f"row {number} has more cells than the header; quote its text")
            else:
                yield TextRow(number, row_id, row[text_at] if text_at < len(row) else None)


class _Lines:
    """Tells when the CSV reader ran into the end of the file in the middle of a row."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self.last = ""
        self.ended = False

    def __iter__(self) -> Iterator[str]:
        for self.last in self._lines:  # noqa: B020
            yield self.last
        self.ended = True


def _header(lines: list[str], text_column: str) -> tuple[int, str, list[str]]:
    """The first line that names the text column. A title may stand above it."""
    first: list[str] = []
    for number, line in enumerate(lines):
        splits = [(next(csv.reader([line], delimiter=mark, skipinitialspace=True), []), mark) for mark in _DELIMITERS]
        splits.sort(key=lambda split: -len(split[0]))
        first = first or splits[0][0]
        for cells, mark in splits:
            if _named(cells, text_column):
                return number, mark, cells
    raise DocumentError(_no_column(text_column, first) if first else "it is empty")


def parquet_rows(path: Path, text_column: str, id_column: str) -> Iterator[TextRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            text_key, id_key = _named(names, text_column), _named(names, id_column)
            if not text_key:
                raise DocumentError(_no_column(text_column, names))
            batches = file.iter_batches(1024, columns=list({text_key, id_key or text_key}))
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                text = row[text_key]
                yield TextRow(
                    number, row.get(id_key), text.decode(errors="replace") if isinstance(text, bytes) else text
                )
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise DocumentError(f"it is not a readable Parquet file ({str(error).splitlines()[0]})") from error


ROW_READERS: dict[str, Callable[[Path, str, str], Iterator[TextRow]]] = {
    ".jsonl": jsonl_rows,
    ".ndjson": jsonl_rows,
    ".csv": csv_rows,
    ".tsv": csv_rows,
    ".parquet": parquet_rows,
}
