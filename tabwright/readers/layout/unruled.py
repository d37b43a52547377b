"""Tables that only the alignment of their text shows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise, takewhile

from tabwright.readers.layout.parts import Block, PrintedTable, Row, Slot, WordRun, is_figure
from tabwright.readers.layout.wrapped import gap_between, joined_lines

Columns = list[tuple[float, float]]
WIDEST_ROW_GAP = 2.2
MOST_LONE_LINES = 2
MOST_NOTE_LINES = 8
FEWEST_RESUMING_RUNS = 4
"""A row with fewer runs is a note, and does not resume a table."""
FLUSH_SHARE = 0.7
"""A row that resumes a table lines up with this share of its columns."""
MOST_COLUMNS_WITHOUT_SUMMARY = 3
GRAZE = 0.15
"""A run that reaches less far into a column, in heights of the text, is not in it."""
FLUSH_SLACK = 0.2
"""A word this near to a column's edge, in heights of the text, starts or ends with it."""
WIDEST_HANGING_GAP = 0.6
"""A lone line this near to the one above, in heights of the text, may belong to its row."""
SETTLING_ROWS = 30
"""After so many rows, a table's columns are not worked out again."""
EDGE_SLACK = 0.5
MOST_LABELS_PER_ROW = 0.4
"""With more cells that begin or end with a colon, the rows are labels and values."""
FEWEST_FIGURE_ROWS, FIGURE_ROW_SHARE = 3, 0.7
"""Two columns are a table only if so many of the rows, and this share of them, have a figure."""
LEAST_FILL_OF_TWO_ROWS = 0.75
"""The fill of a table is the share of its places that have text."""
LEAST_FILL = 0.4
LEAST_FILL_WITHOUT_FIGURES = 0.85
MANY_FIGURES = 3
"""One row with more figures than this shows a table."""


def with_tables(rows: list[Row]) -> list[Block]:
    """Return the rows as blocks, with those that line up in columns gathered into tables."""
    blocks: list[Block] = []
    for stretch in _stretches(rows):
        if not _resumed(blocks, stretch):
            blocks += _blocks(stretch) if len(stretch) > 1 else stretch
    return blocks


def _resumed(blocks: list[Block], rows: list[Row]) -> bool:
    """Add the rows to a table that a few lines of notes broke off, with those notes, and tell whether they fitted."""
    recent = blocks[-MOST_NOTE_LINES - 1 :]
    notes = [row for row in takewhile(lambda block: isinstance(block, list), recent[::-1]) if isinstance(row, list)]
    table = recent[-len(notes) - 1] if len(notes) < len(recent) else None
    short = list(takewhile(lambda row: len(row) < FEWEST_RESUMING_RUNS, rows))
    if (
        not isinstance(table, PrintedTable)
        or any(len(note) >= FEWEST_RESUMING_RUNS for note in notes)
        or len(short) == len(rows)
    ):
        return False
    replaced, notes, rows = len(notes), notes[::-1] + short, rows[len(short) :]
    columns, cells = table.columns, _cells(rows[0], table.columns)
    flush = sum(
        min(abs(cell.runs[0].box.left - left), abs(cell.runs[-1].box.right - right)) < cell.runs[0].size
        for cell in cells
        for left, right in [columns[cell.column]]
    )
    numeric = {slot.column for slot in table.slots if is_figure(slot.text)}
    figures = [cell.column in numeric for cell in cells if is_figure(cell.text)]
    if flush < max(FLUSH_SHARE * len(columns), len(rows[0]) - 1) or sum(figures) < 2:
        return False
    cut = _summary_start([rows[0], *rows], columns) - 1
    first = table.slots[-1].row + 1
    table.slots += [Slot(first + at, 0, note, columns=len(columns)) for at, note in enumerate(notes)]
    table.slots += [replace(slot, row=slot.row + first + len(notes)) for slot in table_of(rows[:cut], columns).slots]
    blocks[len(blocks) - replaced :] = rows[cut:]
    return True


def _blocks(rows: list[Row]) -> list[Block]:
    columns = columns_of(rows)
    cut = _summary_start(rows, columns) if len(columns) > MOST_COLUMNS_WITHOUT_SUMMARY else len(rows)
    if cut < len(rows) and (above := _table(rows[:cut], columns_of(rows[:cut]))):
        return [above, *rows[cut:]]
    table = _table(rows, columns)
    return [table] if table else [*rows]


def _table(rows: list[Row], columns: Columns) -> PrintedTable | None:
    table = _with_headings_over_columns(table_of(rows, columns))
    return table if _is_table(table) else None


def columns_of(rows: list[Row]) -> Columns:
    """Return the left and right edge of each column.

    The fullest rows say where the columns are; the others widen them, or add to them.
    """
    columns: Columns = []
    for row in sorted(rows, key=len, reverse=True):
        for run in row if len(row) > 1 else ():
            covered = _covered(run, columns)
            if not covered:
                columns = sorted([*columns, (run.box.left, run.box.right)])
            elif len(covered) == 1:
                left, right = columns[covered[0]]
                columns[covered[0]] = min(left, run.box.left), max(right, run.box.right)
    return columns


def table_of(rows: list[Row], columns: Columns) -> PrintedTable:
    """Lay rows out in these columns, joining the lines of cells that wrap."""
    slots: list[Slot] = []
    for number, cells in enumerate(joined_lines(rows, [_cells(row, columns) for row in rows])):
        for cell in cells:
            cell.row = number
        slots += cells
    return PrintedTable(slots, ruled=False, columns=columns)


def _with_headings_over_columns(table: PrintedTable) -> PrintedTable:
    """Merge the column of a heading that is aligned otherwise than the cells below it with their column."""
    rows: list[set[int]] = [set() for _ in table.columns]
    for slot in table.slots:
        for column in range(slot.column, slot.column + (1 if slot.row else slot.columns)):
            rows[column].add(slot.row)
    columns, places, free = table.columns[:1], [0], True
    for (left, right), pair in zip(table.columns[1:], pairwise(rows), strict=True):
        if free and {0} in pair and not pair[0] & pair[1]:
            columns[-1], free = (columns[-1][0], right), False
        else:
            columns, free = [*columns, (left, right)], True
        places.append(len(columns) - 1)
    for slot in table.slots:
        slot.column, slot.columns = (
            places[slot.column],
            places[slot.column + slot.columns - 1] - places[slot.column] + 1,
        )
    return PrintedTable(table.slots, ruled=False, columns=columns)


def _summary_start(rows: list[Row], columns: Columns) -> int:
    """Return the row at which a summary below the table begins, or the number of rows if there is none.

    A summary is labels with one value each, in columns that are not the table's own.
    """
    lines = [_cells(row, columns) for row in rows]
    start = end = len(lines)
    while end and 2 * len(lines[end - 1]) <= len(columns) + 1 and sum(is_figure(c.text) for c in lines[end - 1]) < 2:
        end -= 1
    worded = {cell.column for line in lines[1:end] for cell in line if not any(map(str.isdigit, cell.text))}
    for at in range(len(lines) - 1, max(end, 2) - 1, -1):
        label, value = lines[at][0], lines[at][-1]
        if label.column and label.column not in worded and not is_figure(label.text) and is_figure(value.text):
            start = at
    while end < start < len(lines) and len(lines[start - 1]) == 1 and lines[start - 1][0].text.endswith(":"):
        start -= 1
    return start


def _covered(run: WordRun, columns: Columns) -> list[int]:
    """Return the numbers of the columns that a run lies in. One that it only grazes does not count."""
    start, _, end, _ = run.box
    least = min(GRAZE * run.size, (end - start) / 2)
    start, end = start + least, end - least
    return [at for at, (left, right) in enumerate(columns) if right > start and left < end]


def _cells(row: Row, columns: Columns) -> list[Slot]:
    cells: list[Slot] = []
    for run in (part for whole in row for part in _cut(whole, columns)):
        covered = _covered(run, columns) or [_nearest(run.box.centre, columns)]
        if cells and covered[0] < cells[-1].column + cells[-1].columns:
            cells[-1].runs.append(run)
        else:
            cells.append(Slot(0, covered[0], [run], columns=len(covered)))
    return cells


def _nearest(centre: float, columns: Columns) -> int:
    return min(range(len(columns)), key=lambda at: max(columns[at][0] - centre, centre - columns[at][1]))


def _cut(run: WordRun, columns: Columns) -> list[WordRun]:
    """Cut a run into cells that nearly touch, if each word keeps to one column, and starts or ends with it."""
    if (
        len(run.words) == 1
        or len(_covered(run, columns)) < 2
        or any(len(_covered(WordRun([word]), columns)) > 1 for word in run.words)
    ):
        return [run]
    groups = groupby(run.words, key=lambda word: _nearest(word.box.centre, columns))
    parts = [(columns[at], WordRun(list(words))) for at, words in groups]
    flush = all(
        is_figure(part.text) or min(abs(part.box.left - left), abs(part.box.right - right)) < FLUSH_SLACK * run.size
        for (left, right), part in parts
    )
    return [part for _, part in parts] if flush else [run]


def _stretches(rows: list[Row]) -> Iterator[list[Row]]:
    """Yield all rows, with those that may form one table kept together."""
    at = 0
    while at < len(rows):
        end, columns = at + 1, columns_of(rows[at : at + 1])
        for ahead in range(at + 1, len(rows) if len(rows[at]) > 1 else 0):
            row = rows[ahead]
            if gap_between(rows[ahead - 1], row) > WIDEST_ROW_GAP or ahead - end > MOST_LONE_LINES:
                break
            parts = [part for run in row for part in _cut(run, columns)]
            clashes = sum(len(_covered(part, columns)) > 1 for part in parts)
            if 2 * clashes > len(parts) or (ahead - at > 2 and _narrower(parts, columns)):
                break
            hangs = parts[0].box.left > columns[0][1] or (parts[0].text[0].islower() and end == ahead > at + 1)
            if len(parts) > 1 or (hangs and gap_between(rows[ahead - 1], row) < WIDEST_HANGING_GAP):
                settled = end == ahead and len(row) <= len(columns) and all(_fits(run, columns) for run in row)
                end = ahead + 1
                columns = columns_of(rows[at:end]) if end - at < SETTLING_ROWS and not settled else columns
        yield rows[at:end]
        at = end


def _fits(run: WordRun, columns: Columns) -> bool:
    start, _, end, _ = run.box
    return any(left - EDGE_SLACK <= start and end <= right + EDGE_SLACK for left, right in columns)


def _narrower(row: Row, columns: Columns) -> bool:
    """Whether a row has several runs in one column more than once, and so begins a table of another shape."""
    homes = [at for run in row for at in _covered(run, columns)[:1]]
    return len(homes) - len(set(homes)) > 1


def _is_table(table: PrintedTable) -> bool:
    """Whether this is a real table, and not a list with bullets or line numbers, or labels with their values."""
    by_row = [list(cells) for _, cells in groupby(table.slots, key=lambda slot: slot.row)]
    full = [cells for cells in by_row if len(cells) > 1]
    if sum(slot.text.endswith(":") or slot.text.startswith(":") for slot in table.slots) > MOST_LABELS_PER_ROW * len(
        by_row
    ):
        return False
    figures = sum(any(is_figure(cell.text) for cell in cells[1:]) for cells in full)
    if len(table.columns) <= 2:
        return figures >= max(FEWEST_FIGURE_ROWS, FIGURE_ROW_SHARE * len(by_row))
    filled = len(table.slots) / (len(by_row) * len(table.columns))
    if len(full) == 2:
        head, body = (sum(any(map(str.isdigit, cell.text)) for cell in cells) for cells in full)
        return (figures == 1 or (not head and body > 2)) and filled > LEAST_FILL_OF_TWO_ROWS
    dense = any(sum(is_figure(cell.text) for cell in cells) > MANY_FIGURES for cells in full)
    figures = max(figures, sum(sum(cell.text[0].isdigit() for cell in cells[1:]) > 1 for cells in full))
    return (
        len(full) > 2
        and filled > LEAST_FILL
        and (2 * figures >= len(full) - 1 or dense or filled > LEAST_FILL_WITHOUT_FIGURES)
    )
