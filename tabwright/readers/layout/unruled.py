"""Tables that only the alignment of their text shows."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from tabwright.readers.layout.parts import Block, Row, Run, Slot, Table, is_figure

Columns = list[tuple[float, float]]
WIDEST_ROW_GAP = 2.2
MOST_LONE_LINES = 2


def with_tables(rows: list[Row]) -> list[Block]:
    blocks: list[Block] = []
    for stretch in _stretches(rows):
        table = table_of(stretch, columns_of(stretch)) if len(stretch) > 1 else None
        blocks += [table] if table and _is_table(table) else stretch
    return blocks


def columns_of(rows: list[Row]) -> Columns:
    """The fullest rows say where the columns are; the others widen them, or add to them."""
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


def table_of(rows: list[Row], columns: Columns) -> Table:
    slots: list[Slot] = []
    last: dict[int, Slot] = {}
    number, in_head = -1, True
    for above, row in pairwise([[], *rows]):
        cells = _cells(row, columns)
        has_figures = any(is_figure(cell.text) for cell in cells if cell.column)
        under = all(cell.column in last and last[cell.column].columns == cell.columns for cell in cells)
        close = bool(above) and _gap(above, row) < 0.6
        if in_head and len(last) == 1 < len(cells):
            under = False
        wraps = not has_figures and (cells[0].column > 0 or (len(cells) == 1 and _runs_on(cells[0])))
        if under and close and wraps and not any(is_figure(last[cell.column].text) for cell in cells):
            for cell in cells:
                last[cell.column].runs += cell.runs
            continue
        number, in_head = number + 1, in_head and not has_figures
        last = {cell.column: cell for cell in cells}
        for cell in cells:
            cell.row = number
        slots += cells
    return Table(slots, ruled=False, columns=columns)


def _runs_on(cell: Slot) -> bool:
    return cell.text[0].islower() or cell.text[0] == "("


def _covered(run: Run, columns: Columns) -> list[int]:
    return [at for at, (left, right) in enumerate(columns) if min(right, run.box.right) > max(left, run.box.left)]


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


def _cut(run: Run, columns: Columns) -> list[Run]:
    """Cells that nearly touch come apart where each word keeps to one column, and starts or ends with it."""
    if len(_covered(run, columns)) < 2 or any(len(_covered(Run([word]), columns)) > 1 for word in run.words):
        return [run]
    groups = groupby(run.words, key=lambda word: _nearest(word.box.centre, columns))
    parts = [(columns[at], Run(list(words))) for at, words in groups]
    flush = all(
        is_figure(part.text) or min(abs(part.box.left - left), abs(part.box.right - right)) < 0.2 * run.size
        for (left, right), part in parts
    )
    return [part for _, part in parts] if flush else [run]


def _gap(above: Row, row: Row) -> float:
    return (min(run.box.top for run in row) - max(run.box.bottom for run in above)) / max(row[0].size, 0.1)


def _stretches(rows: list[Row]) -> Iterator[list[Row]]:
    """All rows, with those that may form one table kept together."""
    at = 0
    while at < len(rows):
        end, columns = at + 1, columns_of(rows[at : at + 1])
        for ahead in range(at + 1, len(rows) if len(rows[at]) > 1 else 0):
            row = rows[ahead]
            if _gap(rows[ahead - 1], row) > WIDEST_ROW_GAP or ahead - end > MOST_LONE_LINES:
                break
            parts = [part for run in row for part in _cut(run, columns)]
            clashes = sum(len(_covered(part, columns)) > 1 for part in parts)
            if 2 * clashes > len(parts) or (ahead - at > 2 and _narrower(parts, columns)):
                break
            if len(parts) > 1 or (parts[0].box.left > columns[0][1] and _gap(rows[ahead - 1], row) < 0.6):
                end = ahead + 1
                columns = columns_of(rows[at:end]) if end - at < 30 else columns
        yield rows[at:end]
        at = end


def _narrower(row: Row, columns: Columns) -> bool:
    """Several runs in one column, more than once, begin a table of another shape."""
    homes = [at for run in row for at in _covered(run, columns)[:1]]
    return len(homes) - len(set(homes)) > 1


def _is_table(table: Table) -> bool:
    """Not a list with bullets or line numbers, and not labels with their values."""
    by_row = [list(cells) for _, cells in groupby(table.slots, key=lambda slot: slot.row)]
    full = [cells for cells in by_row if len(cells) > 1]
    if sum(slot.text.endswith(":") or slot.text.startswith(":") for slot in table.slots) > 0.4 * len(by_row):
        return False
    figures = sum(any(is_figure(cell.text) for cell in cells[1:]) for cells in full)
    if len(table.columns) == 2:
        return figures >= max(3, 0.7 * len(by_row))
    filled = len(table.slots) / (len(by_row) * len(table.columns))
    if len(full) == 2:
        return figures == 1 and filled > 0.85
    dense = any(sum(is_figure(cell.text) for cell in cells) > 3 for cells in full)
    return len(full) > 2 and filled > 0.4 and (2 * figures >= len(full) - 1 or dense or filled > 0.85)
