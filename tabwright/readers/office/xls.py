"""Excel 97-2003 workbooks, copied into the objects that an XLSX file is read into."""

import io
from typing import Any

import openpyxl
import xlrd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.worksheet.cell_range import CellRange

from tabwright.core import limits
from tabwright.core.errors import DocumentError
from tabwright.readers.office.colours import WHITE

_NO_FILL, _SOLID_FILL = 0, 1


def xls_workbook(data: bytes) -> Any:
    """Read an XLS file into an openpyxl workbook."""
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
            for column, stored in enumerate(source.row(row)):
                if stored.ctype not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                    _copy(
                        stored,
                        source.rich_text_runlist_map.get((row, column), []),
                        old,
                        sheet.cell(row + 1, column + 1),
                    )
        for top, bottom, left, right in source.merged_cells:
            sheet.merged_cells.ranges.add(CellRange(None, left + 1, top + 1, right, bottom))
        for row in (row for row, details in source.rowinfo_map.items() if details.hidden):
            sheet.row_dimensions[row + 1].hidden = True
        for column in (column for column, details in source.colinfo_map.items() if details.hidden):
            sheet.column_dimensions[get_column_letter(column + 1)].hidden = True
    return book


def _copy(stored: Any, runs: list[tuple[int, int]], old: Any, cell: Any) -> None:
    """Copy a cell's value and format. Text in the colour of its fill is copied as white text on no fill."""
    style = old.xf_list[stored.xf_index]
    form = old.format_map[style.format_key].format_str or BUILTIN_FORMATS.get(style.format_key, "General")
    if stored.ctype == xlrd.XL_CELL_TEXT:
        starts = [(0, style.font_index), *runs]
        ends = [start for start, _ in runs] + [len(stored.value)]
        pieces = [
            (stored.value[start:end], old.font_list[font]) for (start, font), end in zip(starts, ends, strict=True)
        ]
        cell.value = CellRichText(
            [
                TextBlock(_inline_font(font, _is_unseen(font, style, old)), ILLEGAL_CHARACTERS_RE.sub(" ", text))
                for text, font in pieces
            ]
        )
    elif stored.ctype == xlrd.XL_CELL_ERROR:
        cell.value = xlrd.error_text_from_code.get(stored.value, "#N/A")
    elif stored.ctype == xlrd.XL_CELL_DATE:
        cell.value = from_excel(stored.value, MAC_EPOCH if old.datemode else WINDOWS_EPOCH, is_timedelta_format(form))
    else:
        cell.value = bool(stored.value) if stored.ctype == xlrd.XL_CELL_BOOLEAN else stored.value
    if stored.ctype != xlrd.XL_CELL_TEXT and old.font_list[style.font_index].struck_out:
        cell.value = None
    if stored.ctype != xlrd.XL_CELL_TEXT and _is_unseen(old.font_list[style.font_index], style, old):
        cell.font = Font(color=WHITE)
    cell.number_format = form


def _inline_font(font: Any, is_unseen: bool) -> InlineFont:
    raised = "superscript" if font.escapement == 1 else None
    return InlineFont(strike=bool(font.struck_out), vertAlign=raised, color=WHITE if is_unseen else None)


def _is_unseen(font: Any, style: Any, old: Any) -> bool:
    """Tell whether a font has the colour of a cell's fill."""
    fill, colour = style.background, old.colour_map.get(font.colour_index)
    grounds = {_NO_FILL: (255, 255, 255), _SOLID_FILL: old.colour_map.get(fill.pattern_colour_index)}
    return colour is not None and colour == grounds.get(fill.fill_pattern)
