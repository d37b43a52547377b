"""Name a row by its values, so that a person knows which one is meant."""

from collections.abc import Mapping

from tabwright.core.schema import Table

NAMING_VALUES = 3


def row_name(table: Table, values: Mapping[str, str | None]) -> str:
    """Return a row's first few values, its key's before the others. `values` has them by their stored names."""
    columns = sorted(table.columns, key=lambda column: column.name not in table.key)
    return ", ".join([value for column in columns if (value := values.get(column.stored_name))][:NAMING_VALUES])
