"""A document's tables as tables for SQL."""

import re

from tabwright.core.json_schema import unique_name
from tabwright.core.layout import Grid, Layout
from tabwright.grounding.words import keys
from tabwright.sandbox.running import Tables

MOST_TABLES = 50
LONGEST_COLUMN_NAME = 40


def sql_tables(text: str, layout: Layout) -> Tables:
    """Turn a document's first tables into columns of text, in tables that are named table_1, table_2 and so on."""
    return {f"table_{number}": _columns(text, grid) for number, grid in enumerate(layout.grids[:MOST_TABLES], 1)}


def _columns(text: str, grid: Grid) -> dict[str, list[str | None]]:
    matrix, taken = grid.matrix(), set[str]()
    # A second row of headings is told from a row of words by a merged cell above it.
    depth = 1 + (len(matrix) > 2 and any(cell.row == 0 and (cell.columns > 1 or cell.rows > 1) for cell in grid.cells))
    columns = {}
    for number, spans in enumerate(zip(*matrix, strict=True), 1):
        heading = " ".join(span.of(text) for span in dict.fromkeys(filter(None, spans[:depth])))
        name = re.sub(r"\W", "_", "_".join(keys(heading)))[:LONGEST_COLUMN_NAME] or f"column_{number}"
        columns[unique_name(name, taken)] = [span.of(text) if span else None for span in spans[depth:]]
    return columns
