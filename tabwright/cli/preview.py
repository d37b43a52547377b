"""The first rows of each table."""

from decimal import Decimal
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from tabwright.cli.output import counted, inert, results
from tabwright.store import database, reader
from tabwright.store.export import plain_decimal

ROWS = 5
COLUMN_WIDTH = 11


def print_preview(db: Path) -> None:
    with database.reading(db) as connection:
        schema = database.stored_schema(connection)
        counts = reader.row_counts(connection, schema)
        for table in schema.tables if schema else ():
            assert schema
            rows = reader.table_batches(connection, schema, table, ROWS).read_all()
            columns = [(column.name, rows.column(at).to_pylist()) for at, column in enumerate(table.columns)]
            room = max(results.width // COLUMN_WIDTH, 2)
            if len(columns) > room:
                columns = [column for column in columns if any(value is not None for value in column[1])][:room]
            hidden = len(table.columns) - len(columns)
            more = f" ({counted(hidden, 'column')} not shown)" if hidden else ""
            results.print(inert(f"{table.name}: {counted(counts[table.name], 'row')}{more}", "bold"))
            view = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
            for name, _ in columns:
                view.add_column(inert(name), overflow="fold")
            for values in zip(*(values for _, values in columns), strict=True):
                view.add_row(*map(_shown, values))
            results.print(view if view.row_count else "", end="\n")
            results.print()


def _shown(value: Any) -> Text:
    if value is None:
        return inert("NULL", "dim")
    text = plain_decimal(value) if isinstance(value, Decimal) else str(value)
    return inert(text if len(text) <= 60 else f"{text[:59]}…")
