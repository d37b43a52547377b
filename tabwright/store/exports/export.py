"""Write the stored tables as Parquet, CSV, XLSX or JSONL."""

import csv
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import orjson
import pyarrow
import pyarrow.parquet

from tabwright.core.duck import Connection
from tabwright.core.errors import UsageError
from tabwright.core.files import replacing
from tabwright.core.json_schema import unique_name
from tabwright.core.records import as_text
from tabwright.core.remote import upload, without_credentials
from tabwright.core.schema import Schema
from tabwright.store.beside import columns_beside
from tabwright.store.confidence import hide_doubtful
from tabwright.store.database import reading
from tabwright.store.exports.overwriting import check_file, check_url
from tabwright.store.meta import stored_schema
from tabwright.store.reader import EVIDENCE_TABLES, evidence_batches, records, table_batches

FORMATS = ("parquet", "csv", "xlsx", "jsonl", "dataset")
SHEET_ROWS = 1_048_575
CELL_CHARACTERS = 32_767
_DEVICES = ("con", "nul", "prn", "aux", *(f"{port}{number}" for port in ("com", "lpt") for number in range(10)))
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?[\d.,]+")
STEM_CHARACTERS, STEM_BYTES = 60, 200
SHEET_NAME_BYTES = 54
"""Excel allows 31 UTF-16 units, of which a few are kept for a number."""
COLUMN_WIDTH = 18
EXACT_IN_EXCEL = 10**13
"""An integer or amount from this size on is written as text, so that it loses no digit."""
FIRST_YEAR_IN_EXCEL = 1900
_CUT_MARK = " [cut]"

Tables = dict[str, Callable[[], pyarrow.RecordBatchReader]]


class Contents(NamedTuple):
    """What an export has besides the values, or without them."""

    evidence: bool = False
    min_confidence: float | None = None
    """A less certain cell is left empty."""
    made_by: bool = False
    """Whether each row says which model and program made it."""
    precision: float | None = None
    """Only the cells for which the audit shows this precision have their values."""


def leave_out_doubtful(connection: Connection, schema: Schema, contents: Contents) -> None:
    """Empty the cells that are not certain enough for an export, for this connection alone."""
    if contents.precision:
        from tabwright.store.audit_findings import promise_of

        promise = promise_of(connection, schema, contents.precision)
        hide_doubtful(connection, schema, promise.least_confidence, promise.calibration)
    elif contents.min_confidence:
        hide_doubtful(connection, schema, contents.min_confidence)


def export_database(db: Path, form: str, out: Path, contents: Contents, overwrite: bool = False) -> list[Path]:
    """Write the tables in one format, and return the files."""
    evidence, made_by = contents.evidence, contents.made_by
    if form not in FORMATS:
        raise UsageError(f"Unknown format {form!r}: use {', '.join(FORMATS)}.")
    if evidence and form in ("jsonl", "dataset"):
        raise UsageError("--evidence needs the format parquet, csv or xlsx.")
    with reading(db) as connection:
        schema = stored_schema(connection)
        if schema is None:
            raise UsageError(f"{db} has no tables yet; run tabwright extract first.")
        if form == "dataset":
            from tabwright.store.exports.dataset import write_dataset

            return write_dataset(connection, schema, db, out, overwrite)
        leave_out_doubtful(connection, schema, contents)
        tables: Tables = {
            table.name: partial(table_batches, connection, schema, table, columns_beside(connection, table, made_by))
            for table in schema.tables
        }
        for name in EVIDENCE_TABLES if evidence else ():
            tables[unique_name(name, {taken.lower() for taken in tables})] = partial(evidence_batches, connection, name)
        targets = _targets(tables, form, out, db)
        for target in targets:
            if target.exists() and target.samefile(db):
                raise UsageError(f"--out would overwrite the database {db}.")
            if not overwrite:
                check_file(connection, db, target, form)
        for target, read in zip(targets, tables.values(), strict=False):
            with replacing(target) as path:
                if form == "xlsx":
                    write_workbook(tables, path)
                elif form == "jsonl":
                    _write_jsonl(records(connection, schema, made_by=made_by), path)
                else:
                    (write_csv if form == "csv" else write_parquet)(read(), path)
        return targets


def export_to_url(db: Path, form: str, url: str, contents: Contents, overwrite: bool) -> list[str]:
    """Export the tables and upload them. The URL is a file if it has the format's ending, and otherwise a folder."""
    if form == "dataset":
        raise UsageError("A dataset is exported to a local folder.")
    is_file = url.lower().endswith(f".{form}")
    with TemporaryDirectory(prefix="tabwright-") as folder:
        files = export_database(db, form, Path(folder, f"only.{form}" if is_file else ""), contents)
        targets = [url if is_file else f"{url.rstrip('/')}/{file.name}" for file in files]
        for target in () if overwrite else targets:
            with reading(db) as connection:
                check_url(connection, target, form)
        for file, target in zip(files, targets, strict=True):
            upload(file, target)
    return list(map(without_credentials, targets))


def _targets(tables: Tables, form: str, out: Path, db: Path) -> list[Path]:
    """Return the files to write: one for all tables, or one for each."""
    if form in ("xlsx", "jsonl"):
        return [out / f"{db.stem}.{form}" if out.is_dir() else out]
    if out.suffix.lower() == f".{form}" and not out.is_dir():
        if len(tables) > 1:
            raise UsageError(f"There are {len(tables)} tables and a {form} file holds one; give --out a folder.")
        return [out]
    if out.is_file():
        raise UsageError(f"{out} is a file; give --out a folder, or a name that ends in .{form}.")
    taken = set(_DEVICES)
    return [out / f"{unique_name(file_stem(name), taken)}.{form}" for name in tables]


def file_stem(name: str) -> str:
    """Turn a table's name into a safe file name.

    File systems count a name's bytes, and a shell takes a leading dash for a flag.
    """
    return re.sub(r'[\\/:*?"<>|]|^[.-]', "_", name)[:STEM_CHARACTERS].encode()[:STEM_BYTES].decode(errors="ignore")


def _sheet_name(name: str) -> str:
    """Turn a table's name into one that Excel allows for a sheet."""
    return (
        re.sub(r"[\[\]:*?/\\']", "_", name).encode("utf-16-le")[:SHEET_NAME_BYTES].decode("utf-16-le", errors="ignore")
    )


def _rows(batches: pyarrow.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def write_parquet(batches: pyarrow.RecordBatchReader, path: Path) -> None:
    with pyarrow.parquet.ParquetWriter(path, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def write_csv(batches: pyarrow.RecordBatchReader, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_csv_cell, batches.schema.names))
        writer.writerows(map(_csv_cell, row) for row in _rows(batches))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
        return f"'{value}"  # A spreadsheet would run it as a formula.
    return as_text(value) if isinstance(value, Decimal) else value


def _write_jsonl(lines: Iterator[dict[str, Any]], path: Path) -> None:
    with path.open("wb") as file:
        for line in lines:
            file.write(orjson.dumps(line, default=lambda value: orjson.Fragment(str(as_text(value)))) + b"\n")


def write_workbook(tables: Tables, path: Path) -> None:
    """Write each table as a sheet, or as several if it has more rows than a sheet holds."""
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        formats = {
            date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        taken = {"history"}

        def new_sheet(name: str, header: list[str]) -> Any:
            sheet = workbook.add_worksheet(unique_name(_sheet_name(name), taken))
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(header) - 1, COLUMN_WIDTH)
            for column, title in enumerate(header):
                sheet.write_string(0, column, title, bold)
            return sheet

        for name, read in tables.items():
            batches = read()
            sheet = new_sheet(name, batches.schema.names)
            for number, row in enumerate(_rows(batches)):
                if number and number % SHEET_ROWS == 0:
                    sheet = new_sheet(name, batches.schema.names)
                for column, value in enumerate(row):
                    _write_cell(sheet, number % SHEET_ROWS + 1, column, value, formats)


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[Any, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, float) or (isinstance(value, int | Decimal) and -EXACT_IN_EXCEL < value < EXACT_IN_EXCEL):
        sheet.write_number(row, column, float(value))
    elif isinstance(value, date) and value.year >= FIRST_YEAR_IN_EXCEL:
        sheet.write_datetime(row, column, value, formats[type(value)])
    elif value is not None:
        # Also what Excel would get wrong: long numbers and early dates.
        text = str(value)
        sheet.write_string(
            row, column, text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - len(_CUT_MARK)] + _CUT_MARK
        )
