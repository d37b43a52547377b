"""How often each column has a value in a run's documents, and in those of the runs before it."""

import json
from collections import Counter

from tabwright.core.duck import Connection, quoted
from tabwright.core.schema import Schema

EARLIER_RUNS = 10
FillRates = dict[str, dict[str, dict[str, float | None]]]
"""By table and column: the share of rows with a value in this `run`, and in `earlier` ones."""


def count(connection: Connection, schema: Schema, run: int) -> None:
    """Kept with the run, as later runs replace its documents. One without rows counts as one empty row."""
    counts = {}
    for table in (table for table in schema.tables if table.columns):
        filled = ", ".join(f"count(own.{quoted(column.stored_name)})" for column in table.columns)
        query = f"""SELECT count(*), {filled} FROM _documents d
                    LEFT JOIN {quoted(table.stored_name)} own ON own._document = d.id
                    WHERE d.run = ? AND d.status != 'failed'"""
        [(rows, *values)] = connection.execute(query, [run]).fetchall()
        if rows:
            counts[table.name] = {column.name: [own, rows] for column, own in zip(table.columns, values, strict=True)}
    connection.execute("UPDATE _runs SET filled = ? WHERE id = ?", [json.dumps(counts) if counts else None, run])


def rates(connection: Connection, run: int) -> FillRates:
    query = "SELECT id, filled FROM _runs WHERE filled IS NOT NULL AND id <= ? ORDER BY id DESC LIMIT ?"
    runs = {number: json.loads(own) for number, own in connection.execute(query, [run, EARLIER_RUNS + 1]).fetchall()}
    latest, filled, rows = runs.pop(run, {}), Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for counts in runs.values():
        for table, columns in counts.items():
            for column, (values, total) in columns.items():
                filled[table, column] += values
                rows[table, column] += total
    return {
        table: {
            name: {
                "run": own / total,
                "earlier": filled[table, name] / rows[table, name] if rows[table, name] else None,
            }
            for name, (own, total) in columns.items()
        }
        for table, columns in latest.items()
    }
