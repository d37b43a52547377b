"""Clear the fields of a record that are to be read again."""

from tabwright.core.extraction import Row
from tabwright.core.fields import Field, name_of


def forget(root: Row, fields: set[Field]) -> None:
    """Take the stored cells of these fields out of their rows, so that a new reading fills them."""
    for row in [root, *root.children]:
        names = {column for table, column in fields if table == name_of(row.table)}
        row.cells = {name: cell for name, cell in row.cells.items() if name not in names}
        row.withheld = [cell for cell in row.withheld if cell.column not in names]
