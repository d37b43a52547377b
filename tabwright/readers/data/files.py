"""The tables of a Parquet, CSV or spreadsheet file, laid out in a folder."""

import re
from collections.abc import Iterator
from pathlib import Path

import duckdb

from tabwright.checks.words import keys
from tabwright.core.catalog import DataTable
from tabwright.core.conventions import Conventions
from tabwright.core.duck import scratch
from tabwright.core.errors import DocumentError
from tabwright.readers.data import grids
from tabwright.readers.data.profiling import profiles_of
from tabwright.readers.kinds import HEAD_BYTES, kind_of


def tables_of_file(path: Path, folder: Path, conventions: Conventions, encoding: str | None = None) -> list[DataTable]:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    try:
        tables = list(_tables(path, head, folder, conventions, encoding))
    except duckdb.Error as error:
        cause = re.sub(r"""['"]?/\S+\.parquet['"]?""", path.name.replace("\\", ""), str(error).splitlines()[0])
        raise DocumentError(f"it is not a readable Parquet file ({cause})") from None
    if not tables:
        raise DocumentError("it is empty")
    return [table for table in tables if table.rows] or tables[:1]


def plain_name(title: str) -> str:
    name = re.sub(r"\W", "_", "_".join(keys(title)))[:60] or "data"
    return f"t_{name}" if name[0].isdigit() else name


def _tables(
    path: Path, head: bytes, folder: Path, conventions: Conventions, encoding: str | None
) -> Iterator[DataTable]:
    notes: list[str] = []
    with scratch() as connection:

        def table(title: str, file: Path, names: list[str] | None, guess: Conventions | None = None) -> DataTable:
            rows, columns = profiles_of(connection, file, names, conventions, guess)
            return DataTable(plain_name(title), path.name, file, rows, columns, notes=tuple(notes))

        if head.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
            # Under its own name, DuckDB would read a file such as sales[1].parquet as a pattern.
            (folder / "0.parquet").symlink_to(path.resolve())
            yield table(path.stem, folder / "0.parquet", None)
        elif kind_of(head, path.name) in ("zip", "old office"):
            sheets = list(grids.sheets(path, notes.append))
            of_book = len(notes)
            for at, (title, rows) in enumerate(sheets):
                del notes[of_book:]
                if names := grids.write_table(rows, folder / f"{at}.parquet", notes.append):
                    unnamed = re.fullmatch(r"(Sheet|Tabelle|Feuil|Hoja|Blad|Foglio) ?1?", title)
                    yield table(path.stem if unnamed or len(sheets) == 1 else title, folder / f"{at}.parquet", names)
        elif path.suffix.lower() in (".json", ".jsonl", ".html", ".htm", ".md", ".xml"):
            raise DocumentError("it is no Parquet, CSV, XLSX or DuckDB file")
        else:
            delimiter = grids.delimiter_of(path, encoding)
            rows = grids.csv_rows(path, delimiter, encoding)
            if names := grids.write_table(rows, folder / "0.parquet", notes.append):
                # Semicolons part the cells where commas are taken for decimals.
                guess = Conventions(decimal_comma=True) if delimiter == ";" and len(names) > 1 else None
                yield table(path.stem, folder / "0.parquet", names, guess)
