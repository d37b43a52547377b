"""Excel workbooks: each sheet is a page, and each block of rows a table."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import Any

from tabwright.core import limits
from tabwright.core.errors import DocumentError
from tabwright.core.layout import Page
from tabwright.readers.layout.flow import Entry, Flow
from tabwright.readers.reading import Reading

_NEVER_CALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_RANGE = re.compile(rb"""(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_xlsx(data: bytes, reading: Reading) -> None:
    shown = _visible_sheets(data, reading.note)
    for number, sheet in shown:
        flow, blocks = Flow(), list(_blocks(sheet))
        if blocks and len(shown) > 1:
            flow.add_text(f"{sheet.title}\n", title=True)
        for rows in blocks:
            if len(rows) > 1:
                flow.add_table(entry for row in rows for entry in row)
            else:
                flow.add_text("\t".join(entry.text for entry in rows[0]))
        reading.add(Page(number), flow.blocks)


def sheet_texts(path: Path, note: Callable[[str], None]) -> list[tuple[str, Iterator[list[str]]]]:
    """Each sheet's title, and its rows from the first on. A merged cell stands in every place that it covers."""
    limits.check(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    try:
        found = _visible_sheets(path.read_bytes(), note)
    except DocumentError:
        raise
    except Exception as error:  # A damaged workbook fails in any of the libraries below openpyxl.
        raise DocumentError(f"it is not a readable XLSX file ({error})") from None
    return [(sheet.title, _texts(sheet)) for _, sheet in found]


def _texts(sheet: Any) -> Iterator[list[str]]:
    last, merged = 0, dict[int, tuple[int, str]]()
    for entries, _ in _rows(sheet):
        number = entries[0].row
        yield from ([] for _ in range(last + 1, number))
        last = number
        cells = {column: text for column, (until, text) in merged.items() if number < until}
        for entry in entries:
            spread = entry.columns if len(entries) > 1 else 1
            for column in range(entry.column, entry.column + spread):
                cells[column] = entry.text
                merged[column] = number + entry.rows, entry.text
        yield [cells.get(column, "") for column in range(1, max(cells) + 1)]


def _visible_sheets(data: bytes, note: Callable[[str], None]) -> list[tuple[int, Any]]:
    import openpyxl
    from openpyxl.worksheet.cell_range import CellRange

    cells = uncalculated = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check(sum(m.file_size for m in archive.infolist()), limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
        for name in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+", name)):
            markup = archive.read(name)
            uncalculated += len(_NEVER_CALCULATED.findall(markup))
            cells += markup.count(b"</c>") + markup.count(b":c>")
            # The library makes an object of every place in a merged or linked range.
            areas = (CellRange(area.decode()).size for area in _RANGE.findall(markup))
            cells += sum(size["rows"] * size["columns"] - 1 for size in areas)
    limits.check(cells, limits.MAX_CELLS, "cells")
    if uncalculated:
        note(f"{uncalculated} of its formulas have no saved result; open and save it in a spreadsheet program")
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
    return [(number, sheet) for number, sheet in enumerate(book.worksheets, 1) if sheet.sheet_state == "visible"]


def _rows(sheet: Any) -> Iterator[tuple[list[Entry], bool]]:
    """The filled cells of each row that has any, and whether all of them hold text."""
    merged = {(area.min_row, area.min_col): area.size for area in sheet.merged_cells.ranges}
    # Going through the rows would visit every empty cell up to the farthest one that has a format.
    cells = sorted(
        (place, cell) for place, cell in sheet._cells.items() if str(cell.value or "").strip() or cell.value == 0
    )
    for number, members in groupby(cells, key=lambda pair: pair[0][0]):
        row, is_text = [], True
        for place, cell in members:
            size = merged.get(place, {"rows": 1, "columns": 1})
            row.append(Entry(number, place[1], _shown(cell.value, cell.number_format), size["rows"], size["columns"]))
            is_text &= isinstance(cell.value, str)
        yield row, is_text


def _blocks(sheet: Any) -> Iterator[list[list[Entry]]]:
    """A title above a table is no part of it, and an empty row within one does not end it."""
    block: list[list[Entry]] = []
    for row, is_text in _rows(sheet):
        if block:
            widest, after_gap = max(map(len, block[:3])), row[0].row > block[-1][0].row + 1
            begins_anew = after_gap and (2 * len(row) <= widest or (is_text and len(row) != widest))
            if widest == 1 or begins_anew or (len(row) > widest + 1 and is_text and widest == 2):
                yield block
                block = []
        block.append(row)
    if block:
        yield block


def _shown(value: Any, form: str) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if re.fullmatch("0{2,}", form) and value == int(value):
        return f"{int(value):0{len(form)}d}"
    is_share = "%" in re.sub(r'"[^"]*"|\\.', "", form)
    text = f"{(Decimal(f'{value:.15g}') * (100 if is_share else 1)).normalize():f}"
    # 1.234 would be a thousand and more in a document with decimal commas.
    return text + "0" * bool(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)) + "%" * is_share
