"""Tables that run on from one page to the next."""

from itertools import groupby, takewhile

from tabwright.core.layout import Page
from tabwright.readers.layout.parts import Block, PrintedTable, Row, Slot, is_figure
from tabwright.readers.layout.unruled import table_of

MARGIN = 0.12
MOST_MARGIN_ROWS = 4
ROWS_AT_FOOT = 50
LEAST_OVERLAP = 0.4
"""Two pages' columns are the same if they share more than this part of the narrower one."""
LEAST_SHARED_COLUMNS = 0.6
"""A table's continuation has at least this share of its columns."""


def in_margin(row: Row, page: Page) -> bool:
    """Whether a row is a running head or foot, or a watermark."""
    first = row[0].words[0]
    return not MARGIN < row[0].box.middle / page.upright_size[1] < 1 - MARGIN or first.sideways or first.overlay


def continued(table: PrintedTable, blocks: list[Block], page: Page) -> list[Block] | None:
    """Add to a table the rows with which the next page continues it, and return that page's other blocks.

    Return None if the page does not open with more of the table.
    """
    for at, block in enumerate(blocks[: MOST_MARGIN_ROWS + 1] if page.width else ()):
        if isinstance(block, PrintedTable):
            more, used = block, 1
        else:  # One or two rows are too few to be seen as a table by themselves.
            rows = list(takewhile(lambda row: _fits(row, table), blocks[at:]))
            more, used = table_of([row for row in rows if isinstance(row, list)], table.columns), len(rows)
        if more.slots and _append(table, more):
            return blocks[:at] + blocks[at + used :]
        if isinstance(block, PrintedTable) or not in_margin(block, page):
            break
    return None


def _fits(row: Block, table: PrintedTable) -> bool:
    return isinstance(row, list) and not table.ruled and len(row) >= max(len(table.columns) - 1, 2)


def _append(table: PrintedTable, more: PrintedTable) -> bool:
    homes = [
        [
            at
            for at, (left, right) in enumerate(table.columns)
            if min(right, end) - max(left, start) > LEAST_OVERLAP * min(right - left, end - start)
        ]
        for start, end in more.columns
    ]
    places = [home[0] for home in homes if len(home) == 1]
    if len(set(places)) < len(homes) or len(places) < LEAST_SHARED_COLUMNS * len(table.columns):
        return False
    # Only its ends are looked at, as a table may have run on for thousands of pages.
    head, foot, rows = (
        _rows(table.slots[: 2 * len(more.slots)]),
        table.slots[-ROWS_AT_FOOT * len(table.columns) :],
        _rows(more.slots),
    )
    repeated = len(list(takewhile(lambda pair: _texts(pair[0]) == _texts(pair[1]), zip(head, rows, strict=False))))
    has_figures = any(is_figure(slot.text) for slot in _rows(foot)[-1])
    if not repeated and has_figures and not any(char.isdigit() for slot in rows[0] for char in slot.text):
        return False  # Another header, so another table.
    if kept := [slot for row in rows[repeated:] for slot in row]:
        shift = max(slot.row + slot.rows for slot in foot) - kept[0].row
        for slot in kept:
            slot.row, slot.column = slot.row + shift, places[slot.column]
        table.slots += kept
    return True


def _rows(slots: list[Slot]) -> list[list[Slot]]:
    return [list(row) for _, row in groupby(slots, key=lambda slot: slot.row)]


def _texts(row: list[Slot]) -> list[str]:
    return [slot.text.casefold() for slot in row]
