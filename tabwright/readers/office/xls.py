"""Excel 97-2003 workbooks, copied into the objects that an XLSX file is read into."""

import io
from typing import Any

import openpyxl
import xlrd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.worksheet.cell_range import CellRange

from tabwright.core import limits
from tabwright.core.errors import DocumentError


def xls_workbook(data: bytes) -> Any:
    try:
        old = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise DocumentError("it is a password-protected Office file; save it without the password") from None
        raise
    limits.check(sum(s.row_len(row) for s in old.sheets() for row in range(s.nrows)), limits.MAX_CELLS, "cells")
    book = openpyxl.Workbook()
    book.remove(book.worksheets[0])
    for source in old.sheets():
        sheet = book.create_sheet(source.name)
        sheet.sheet_state = "hidden" if source.visibility else "visible"
        for row in range(source.nrows):
            for column, own in enumerate(source.row(row)):
                if own.ctype not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                    _copy(
                        own, source.rich_text_runlist_map.get((row, column), []), old, sheet.cell(row + 1, column + 1)
                    )
        for top, bottom, left, right in source.merged_cells:
            sheet.merged_cells.ranges.add(CellRange(None, left + 1, top + 1, right, bottom))
        for row in (row for row, details in source.rowinfo_map.items() if details.hidden):
            sheet.row_dimensions[row + 1].hidden = True
        for column in (column for column, details in source.colinfo_map.items() if details.hidden):
            sheet.column_dimensions[get_column_letter(column + 1)].hidden = True
    return book


def _copy(own: Any, runs: list[tuple[int, int]], old: Any, cell: Any) -> None:
    style = old.xf_list[own.xf_index]
    form = old.format_map[style.format_key].format_str or BUILTIN_FORMATS.get(style.format_key, "General")
    if own.ctype == xlrd.XL_CELL_TEXT:
        starts = [(0, style.font_index), *runs]
        ends = [start for start, _ in runs] + [len(own.value)]
        pieces = [(own.value[start:end], old.font_list[font]) for (start, font), end in zip(starts, ends, strict=True)]
        cell.value = CellRichText(
            [
                TextBlock(
                    InlineFont(strike=bool(font.struck_out), vertAlign="superscript" if font.escapement == 1 else None),
                    ILLEGAL_CHARACTERS_RE.sub(" ", text),
                )
                for text, font in pieces
            ]
        )
    elif own.ctype == xlrd.XL_CELL_ERROR:
        cell.value = xlrd.error_text_from_code.get(own.value, "#N/A")
    elif own.ctype == xlrd.XL_CELL_DATE:
        cell.value = from_excel(own.value, MAC_EPOCH if old.datemode else WINDOWS_EPOCH, is_timedelta_format(form))
    else:
        cell.value = bool(own.value) if own.ctype == xlrd.XL_CELL_BOOLEAN else own.value
    if own.ctype != xlrd.XL_CELL_TEXT and old.font_list[style.font_index].struck_out:
        cell.value = None
    cell.number_format = form
