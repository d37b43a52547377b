"""Which stored values a changed schema leaves standing."""

from dataclasses import replace

from tabwright.core.extraction import Row
from tabwright.core.schema import Table
from tabwright.learned.samples import ROWS, Field, name_of


def changed_fields(old: Table, new: Table) -> set[Field] | None:
    """Those that are new or defined anew; None if everything is. Rows without a key are read again whole."""
    old, new = old.extracted, new.extracted
    if _frame(old) != _frame(new):
        return None
    fields = {("", column.name) for column in new.columns if column not in old.columns}
    for table in new.children:
        earlier = next((child for child in old.children if child.name == table.name), None)
        columns = {column.name for column in table.columns if not earlier or column not in earlier.columns}
        if not earlier or _frame(earlier) != _frame(table) or earlier.children != table.children:
            fields.add((table.name, ROWS))
        elif columns:
            fields |= {
                (table.name, name) for name in (columns if table.key and columns.isdisjoint(table.key) else [ROWS])
            }
    return fields


def unchanged_kinds(old: Table, new: Table) -> set[str]:
    """Of several schemas, the names of those that are as they were."""

    def of(root: Table, kind: str) -> list[Table]:
        return [table.extracted for table in root.children if table.path[:1] == (kind,)]

    return {kind for table in new.children for kind in table.path[:1] if of(old, kind) == of(new, kind)}


def forget(root: Row, fields: set[Field]) -> None:
    """Takes the stored cells of these fields out of their rows, so that a new reading fills them."""
    for row in [root, *root.children]:
        names = {column for table, column in fields if table == name_of(row.table)}
        row.cells = {name: cell for name, cell in row.cells.items() if name not in names}
        row.withheld = [cell for cell in row.withheld if cell.column not in names]


def _frame(table: Table) -> Table:
    return replace(table, columns=(), children=())
