"""The fields of a schema, as the units that an extractor answers."""

from collections.abc import Iterator
from dataclasses import replace

from tabwright.core.schema import Table

Field = tuple[str, str]
"""The names of a table and a column. The document's own fields have no table name."""
ROWS = ""
"""In place of a column's name: a table's rows as such."""


def name_of(table: Table) -> str:
    """Return the name by which fields know the table."""
    return "" if table.single else table.name


def fields_of(root: Table) -> Iterator[Field]:
    """Yield every column, and the rows of every table."""
    for table in root.walk():
        yield from ((name_of(table), column.name) for column in table.columns)
        if not table.single:
            yield table.name, ROWS


def flat_tables(root: Table) -> list[Table]:
    """Return the tables that have none below them. Rows within rows are left to the model."""
    return [table for table in root.children if not table.children]


def narrowed(root: Table, fields: set[Field]) -> Table:
    """Return the part of the schema that has these fields. A row's other columns go only if it has a key."""

    def part(table: Table) -> Table:
        if not table.single and ((table.name, ROWS) in fields or not table.key):
            return table
        kept = (c for c in table.columns if (name_of(table), c.name) in fields or c.name in table.key)
        return replace(table, columns=tuple(kept), rules=())

    named = {table for table, _ in fields}
    return replace(part(root), children=tuple(part(table) for table in root.children if table.name in named))
