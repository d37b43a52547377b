"""Find the table in a CSV file or a sheet as people save it, and write its cells as text to Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path

import pyarrow
import pyarrow.parquet

from tabwright.core import limits
from tabwright.core.errors import DocumentError
from tabwright.readers import delimited
from tabwright.readers.data.conversions import MISSING
from tabwright.readers.workbook import sheet_texts

SAMPLE_ROWS, BATCH_ROWS = 200, 50_000
BLANK_COLUMNS_UP_TO = 100
SHOWN_CHARACTERS = 30
"""An error message quotes this much of a cell."""
UNIT_SAMPLE_ROWS = 6
"""So many rows, from the header on, are looked at for a row of units."""
LONGEST_UNIT = 12
MOST_VALUE_WORDS = 3
"""A lone cell with more words reads as a remark."""
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|summe|gesamt(summe)?|totale|totaal|somme|razem):?")
_FIGURE = re.compile(r"\W*\d[\d\W]*")
# No-break spaces, and full-width digits and marks.
_LOOKALIKES = {0xA0: " ", 0xFEFF: ""} | {ord(char) + 0xFEE0: char for char in "0123456789.-%"}
Row = list[str]
Note = Callable[[str], None]


def delimiter_of(path: Path, encoding: str | None = None) -> str:
    return delimited.delimiter_of(delimited.first_lines(path, encoding), _is_header)


def csv_rows(path: Path, delimiter: str, encoding: str | None = None) -> Iterator[Row]:
    """Yield the tidied cells of each row of a CSV file, leaving out a first line that declares the delimiter."""
    for record in delimited.records(delimited.lines_in(path, encoding), delimiter):
        if record.unclosed:
            raise DocumentError(f"a quote is opened and never closed, at {record.cells[-1][:SHOWN_CHARACTERS]!r}")
        if record.line > 1 or not record.last_line.lower().lstrip('"').startswith("sep="):
            yield _tidy_row(record.cells)


def sheets(path: Path, note: Note) -> Iterator[tuple[str, Iterator[Row]]]:
    """Yield the title and the tidied rows of each visible sheet of a workbook."""
    return ((title, map(_tidy_row, rows)) for title, rows in sheet_texts(path, note))


def write_table(rows: Iterable[Row], file: Path, note: Note) -> list[str] | None:
    """Write the table in these rows to a Parquet file, and return its column names, or None if there is no table.

    The file itself calls the columns by their positions.
    """
    rows = iter(rows)
    above, first = next(((at, row) for at, row in enumerate(rows) if any(row)), (0, None))
    if not first:
        return None
    sample = [first, *islice(rows, SAMPLE_ROWS)]
    start, names = _header(sample)
    header, width = sample[start], len(names)
    limits.check(width, limits.MAX_TABLE_COLUMNS, "columns")
    schema = pyarrow.schema([(str(at), pyarrow.string()) for at in range(width)])
    body = _body(chain(sample[start + 1 :], rows), header, width, above + start + 2, note)
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        while batch := list(islice(body, BATCH_ROWS)):
            columns = [column[1:] for column in zip_longest([""] * width, *batch, fillvalue="")][:width]
            writer.write_table(pyarrow.table(columns, schema=schema))
    return names


def first_column(rows: Iterable[Row]) -> list[str]:
    """Return the values of the first column, below the header."""
    filled = [row for row in rows if any(row)]
    start = _header(filled[:SAMPLE_ROWS])[0] if filled else 0
    return [name for row in filled[start + 1 :] if (name := row[0].strip())]


def _tidy_row(cells: list[str]) -> Row:
    return [_tidy(cell) for cell in cells]


def _tidy(cell: str) -> str:
    cell = cell.strip(" \t\r\n\0\x1a")
    return cell if cell.isascii() else cell.translate(_LOOKALIKES).strip()


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_header(row: Row) -> bool:
    figures = [cell for cell in row if _FIGURE.fullmatch(cell)]
    return len(figures) < _filled(row) and all(re.fullmatch(r"(19|20)\d\d(-\d\d)?", cell) for cell in figures)


def _header(sample: list[Row]) -> tuple[int, list[str]]:
    """Return the position of the header's last row, and the column names.

    Titles and remarks above the header fill fewer cells than it does.
    """
    counts = sorted(filter(None, map(_filled, sample)))
    upper_quartile = len(counts) * 3 // 4
    usual = counts[min(upper_quartile, len(counts) - 1)]
    start = next(at for at, row in enumerate(sample) if _filled(row) > usual / 2)
    full = next(at for at, row in enumerate(sample) if _filled(row) >= usual)
    if start < full and _is_header(sample[full]):
        is_apart = any(_filled(row) < 2 for row in sample[start:full])
        start = full if is_apart or not _is_header(sample[start]) or sample[start][0].endswith(":") else start
    names, below = sample[start], sample[start + 1 : start + 2]
    spans = any(cell and cell == after for cell, after in pairwise(names))
    if spans and below and _is_header(below[0]) and not all(_is_header(row) for row in sample[start:] if any(row)):
        pairs = zip_longest(names, below[0], fillvalue="")
        start, names = start + 1, [" ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]
    elif _are_units(sample[start + 1 : start + UNIT_SAMPLE_ROWS]):
        pairs = zip_longest(names, below[0], fillvalue="")
        start, names = (
            start + 1,
            [f"{name} ({unit.strip('()[]')})" if unit.lower() not in MISSING else name for name, unit in pairs],
        )
    # A last column may have values and no heading, and a spreadsheet may write thousands that have neither.
    reach = max(at + 1 for row in (names, *sample[start:]) for at, cell in enumerate(row) if cell)
    is_regular = len(set(map(len, filter(any, sample[start + 1 :])))) == 1
    width = max(len(names), reach) if is_regular else len(names)
    width = min(width, max(reach, BLANK_COLUMNS_UP_TO))
    return start, [*names, *[""] * (width - len(names))][:width]


def _are_units(below: list[Row]) -> bool:
    """Whether the first row holds units: it has short words wherever the next rows have figures."""
    units, *rest = below or [[]]
    columns = [column for column in zip_longest(units, *rest, fillvalue="") if all(map(_FIGURE.fullmatch, column[1:]))]
    are_short = all(len(cell) <= LONGEST_UNIT and not re.search(r"\d", cell) for cell in units)
    is_stated = any(column[0].lower() not in MISSING for column in columns)
    return len(rest) > 1 and are_short and is_stated and _filled(units) == sum(bool(column[0]) for column in columns)


def _body(rows: Iterator[Row], header: Row, width: int, first_number: int, note: Note) -> Iterator[Row]:
    """Yield the table's rows, without empty rows, repeated headers, rows of totals, and remarks below the table."""
    remarks: list[Row] = []
    after_gap, overlong, totals, columns = False, list[int](), 0, _filled(header)
    for number, row in enumerate(rows, first_number):
        filled = _filled(row)
        if not filled or row == header:
            after_gap = True
        elif any(row[width:]):
            overlong.append(number)
        elif filled == 1 < columns and _is_remark("".join(row), after_gap or bool(remarks), columns):
            remarks.append(row)
        elif columns > 1 and _is_total(row):
            totals += 1
        else:
            yield from remarks
            yield row
            remarks, after_gap = [], False
    if totals:
        note(f"Rows of totals are left out: {totals:,}")
    if overlong:
        note(f"Rows with more cells than the header are left out: {len(overlong):,}, the first is row {overlong[0]}")


def _is_remark(text: str, is_apart: bool, columns: int) -> bool:
    is_prose = len(text.split()) > MOST_VALUE_WORDS or ":" in text or not re.search(r"\w", text)
    return not _FIGURE.fullmatch(text) and (is_apart or (is_prose and columns > 2))


def _is_total(row: Row) -> bool:
    first = next(cell for cell in row if cell)
    return bool(_TOTAL.fullmatch(first)) and all(
        cell == first or not cell or re.fullmatch(r"\W*[A-Z]{0,3}\W*\d[\d\W]*[A-Za-z]{0,3}", cell) for cell in row
    )
