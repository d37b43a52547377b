"""One SELECT over tables that arrive as JSON. Run as a script, in a process of its own, with an empty environment."""

import json
import sys
from contextlib import suppress
from typing import Any

import duckdb

MEMORY_BYTES, CPU_SECONDS = 1_500_000_000, 20
MOST_ROWS, LONGEST_VALUE = 50, 300
CONFINED = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
    "memory_limit": "300MB",
    "python_enable_replacements": False,
    "threads": 1,
}


def rows_of(query: str, tables: dict[str, dict[str, list[str | None]]]) -> list[list[str | None]]:
    """The header, then the rows."""
    connection = duckdb.connect(config={"temp_directory": ""})
    for name, value in CONFINED.items():
        connection.execute(f"SET {name} = {value!r}")
    for name, columns in tables.items():
        selected = ", ".join(f'unnest(?::VARCHAR[]) AS "{column}"' for column in columns)
        connection.execute(f'CREATE TABLE "{name}" AS SELECT {selected}', list(columns.values()))
    connection.execute("SET lock_configuration = true")
    if [statement.type for statement in connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        raise ValueError("only one SELECT is allowed")
    result = connection.execute(query)
    rows = [
        [None if value is None else str(value)[:LONGEST_VALUE] for value in row] for row in result.fetchmany(MOST_ROWS)
    ]
    return [[column[0] for column in result.description or ()], *rows]


def main() -> None:
    with suppress(ImportError, ValueError, OSError):  # Not every system has these limits.
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    reply: dict[str, Any]
    try:
        reply = {"rows": rows_of(**json.load(sys.stdin))}
    except (duckdb.Error, ValueError, MemoryError) as error:
        reply = {"error": str(error)[:LONGEST_VALUE] or "it takes too much memory"}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
