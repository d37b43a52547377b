"""How often each column has a value in a run's documents, and in those of the runs before it."""

import json
from collections import Counter

from tabwright.core.duck import Connection, quoted
from tabwright.core.schema import Schema, Table

EARLIER_RUNS = 10
FEWEST_ROWS = 3
_CURES = {
    "unsupported": 'the text does not have its values; if they are not to be copied, set its "x-mode"',
    "wrong_type": "its words are not of its type; make it a string, or set --locale",
    "breaks_rule": "its values break the schema's limits; see whether those are too tight",
}
FillRates = dict[str, dict[str, dict[str, float | None]]]
"""The share of rows with a value in this `run` and in `earlier` ones, by table and column."""


def count(connection: Connection, schema: Schema, run: int) -> None:
    """Count the values of each column in a run's documents, and store the counts with the run.

    Later runs replace its documents, so they cannot be counted later. A document without rows counts as one empty row.
    """
    counts = {}
    for table in (table for table in schema.tables if table.columns):
        filled = ", ".join(f"count(own.{quoted(column.stored_name)})" for column in table.columns)
        query = f"""SELECT count(*), {filled} FROM _documents d
                    LEFT JOIN {quoted(table.stored_name)} own ON own._document = d.id
                    WHERE d.run = ? AND d.status != 'failed' AND (d.kind IS NULL OR d.kind = ?)"""
        [(rows, *values)] = connection.execute(query, [run, _kind_of(schema, table)]).fetchall()
        if rows:
            counts[table.name] = {
                column.name: [with_value, rows] for column, with_value in zip(table.columns, values, strict=True)
            }
    connection.execute("UPDATE _runs SET filled = ? WHERE id = ?", [json.dumps(counts) if counts else None, run])


def rates(connection: Connection, run: int) -> FillRates:
    """Return how often each column was filled in this run, and in the runs before it."""
    query = "SELECT id, filled FROM _runs WHERE filled IS NOT NULL AND id <= ? ORDER BY id DESC LIMIT ?"
    runs = {
        number: json.loads(counted) for number, counted in connection.execute(query, [run, EARLIER_RUNS + 1]).fetchall()
    }
    latest, filled, rows = runs.pop(run, {}), Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for counts in runs.values():
        for table, columns in counts.items():
            for column, (values, total) in columns.items():
                filled[table, column] += values
                rows[table, column] += total
    return {
        table: {
            name: {
                "run": with_value / total,
                "earlier": filled[table, name] / rows[table, name] if rows[table, name] else None,
            }
            for name, (with_value, total) in columns.items()
        }
        for table, columns in latest.items()
    }


def warnings(connection: Connection, schema: Schema, run: int) -> list[str]:
    """Return a warning, with the likely cure, for the columns that are refused or empty in most of the run's rows."""
    [(filled,)] = connection.execute("SELECT filled FROM _runs WHERE id = ?", [run]).fetchall()
    query = """SELECT table_name, column_name, count(DISTINCT (document, row_index)), mode(fault), mode(reason)
               FROM _cells JOIN _documents ON id = document
               WHERE run = ? AND support = 'unsupported' AND value IS NOT NULL GROUP BY ALL"""
    refused = {(table, column): rest for table, column, *rest in connection.execute(query, [run]).fetchall()}
    counts, lines, empty = json.loads(filled or "{}"), [], []
    for table, column in ((holder, column) for holder in schema.tables for column in holder.columns):
        values, rows = counts.get(table.name, {}).get(column.name, (0, 0))
        if rows >= FEWEST_ROWS and 2 * values < rows and not column.canonical_of:
            name = column.name if table.single else table.name if table.plain_list else f"{table.name}.{column.name}"
            count, fault, reason = refused.get((table.stored_name, column.stored_name), (0, "", ""))
            if 2 * count > rows:
                lines.append(f"{name} was refused in most rows ({reason}): {_CURES.get(fault, 'see _cells')}.")
            else:
                empty.append(name)
    cure = "If the documents do give them, describe them in the documents' words, or add x-synonyms"
    return lines + [f"Empty in most rows: {', '.join(empty)}. {cure}."] * bool(empty)


def _kind_of(schema: Schema, table: Table) -> str:
    """Return the name of the schema that has the table, where there are several."""
    return next((top.path[0] for top in schema.root.children if top.path and table in top.walk()), "")
