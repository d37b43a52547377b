"""Which text in the cells of a sheet has the colour of its ground."""

import re
from functools import cached_property
from typing import Any

from tabwright.readers.office.colours import UNKNOWN, WHITE, theme_of

_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)), "hlink", "folHlink")
_PALETTE_SIZE = 64
"""The numbers above these stand for the colours of the viewer's system."""
_FORMAT_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)


class CellColours:
    """The colours of one sheet. Text counts as unseen only where nothing else could colour it or its cell."""

    def __init__(self, sheet: Any, has_background_picture: bool) -> None:
        self._sheet, self._book = sheet, sheet.parent
        self._theme = theme_of(self._book.loaded_theme)
        self._paper = UNKNOWN if has_background_picture else WHITE
        self._grounds: dict[int, str] = {}

    def hides(self, cell: Any, font: Any) -> bool:
        """Tell whether text in this font cannot be seen in this cell."""
        colour = self._rgb(font.color)
        if colour == UNKNOWN or colour != self._ground(cell._style.fillId if cell.has_style else 0):
            return False
        is_restyled = any(
            left <= cell.column <= right and top <= cell.row <= bottom for left, top, right, bottom in self._restyled
        )
        return not is_restyled and not _FORMAT_COLOUR.search(cell.number_format)

    @cached_property
    def _restyled(self) -> list[tuple[int, int, int, int]]:
        """The bounds of the areas that a conditional format, or the style of a table or pivot table, may colour."""
        from openpyxl.worksheet.cell_range import CellRange

        sheet = self._sheet
        tables = [table.ref for table in sheet.tables.values() if table.tableStyleInfo and table.tableStyleInfo.name]
        areas = [CellRange(area) for area in (*tables, *(pivot.location.ref for pivot in sheet._pivots))]
        areas += [area for rules in sheet.conditional_formatting for area in rules.sqref.ranges]
        return [area.bounds for area in areas]

    def _ground(self, fill_id: int) -> str:
        if fill_id not in self._grounds:
            fill = self._book._fills[fill_id]
            pattern = getattr(fill, "patternType", "gradient")
            self._grounds[fill_id] = (
                self._rgb(fill.fgColor) if pattern == "solid" else UNKNOWN if pattern else self._paper
            )
        return self._grounds[fill_id]

    def _rgb(self, colour: Any) -> str:
        if colour is None or colour.tint:
            return UNKNOWN
        if colour.type == "theme" and 0 <= colour.value < len(_THEME_ORDER):
            return self._theme.get(_THEME_ORDER[colour.value], UNKNOWN)
        if colour.type == "indexed" and 0 <= colour.value < min(len(self._book._colors), _PALETTE_SIZE):
            return str(self._book._colors[colour.value])[-6:].upper()
        return str(colour.value)[-6:].upper() if colour.type == "rgb" else UNKNOWN
