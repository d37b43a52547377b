"""Open a DuckDB file. Connections are short, since a writer locks out everyone else."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import duckdb

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.saved import check_format

IN_MEMORY = ":memory:"
BUSY_SECONDS = 60
RETRY_SECONDS = 0.2
SCRATCH_MEMORY = "400MB"
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": "v1.0.0",  # So that any DuckDB from 1.0 on opens the file.
}

Connection = duckdb.DuckDBPyConnection


def quoted(name: str) -> str:
    """Write a name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str | Path) -> str:
    """Write a text or a path as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def scratch() -> Iterator[Connection]:
    """Open a database in memory, for our own queries over files of any size."""
    with (
        TemporaryDirectory(prefix="tabwright-") as spill,
        duckdb.connect(config=_CONFIG | {"memory_limit": SCRATCH_MEMORY, "temp_directory": spill}) as connection,
    ):
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield connection


@contextmanager
def connected(path: Path, read_only: bool, patience: float = BUSY_SECONDS) -> Iterator[Connection]:
    """Open a database file, and wait up to `patience` seconds while another process has it locked."""
    if path.is_file() and not is_duckdb(path):
        # DuckDB would open a CSV or SQLite file too, and keep our tables in memory only.
        raise UsageError(f"{path} is not a DuckDB database.")
    try:
        with _when_free(path, read_only, patience) as connection:
            yield connection
    except duckdb.Error as error:
        raise TabwrightError(f"The database {path} cannot be used: {str(error).splitlines()[0]}") from error


@contextmanager
def transaction(
    path: Path, kind: str, version: int, tables: str, upgrades: Mapping[int, str] | None = None
) -> Iterator[Connection]:
    """Open a transaction on a file that holds nothing but `tables`, which are created on first use.

    `upgrades` has the SQL that takes each older format to the next.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
    with connected(path, read_only=False) as connection:
        connection.begin()
        if not table_names(connection):
            connection.execute(tables)
            connection.execute("CREATE TABLE _format AS SELECT ? AS kind, ? AS version", [kind, version])
        found = connection.execute("FROM _format").fetchall() if "_format" in table_names(connection) else []
        if not found or found[0][0] != kind:
            raise UsageError(f"{path} is not a Tabwright {kind} file.")
        stored = found[0][1]
        while upgrades and stored in upgrades:
            connection.execute(upgrades[stored])
            stored += 1
            connection.execute("UPDATE _format SET version = ?", [stored])
        check_format(path, stored, version)
        yield connection
        connection.commit()


def table_names(connection: Connection) -> set[str]:
    """Return the names of a database's tables and views, in lower case."""
    names = connection.execute("SELECT table_name FROM information_schema.tables").fetchall()
    return {name.lower() for (name,) in names}


def as_dicts(connection: Connection, query: str, parameters: Any = None) -> list[dict[str, Any]]:
    """Run a query, and return each row as a dict by the names of the columns."""
    rows = connection.execute(query, parameters).fetchall()
    return [dict(zip((column[0] for column in connection.description), row, strict=True)) for row in rows]


def count_of(connection: Connection, rows: str, parameters: Any = None) -> int:
    """Count the rows of a FROM clause."""
    return int(connection.execute(f"SELECT count(*) FROM {rows}", parameters).fetchall()[0][0])


def is_in_memory(path: Path) -> bool:
    return str(path).startswith(IN_MEMORY)


def in_memory() -> tuple[Path, Connection]:
    """Create a database that is on no disk, and return its path and the connection with which it lasts."""
    path = Path(f"{IN_MEMORY}{uuid4().hex}")
    return path, _when_free(path, False, 0)


def is_duckdb(path: Path) -> bool:
    """Whether a file begins as a DuckDB database does."""
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def _when_free(path: Path, read_only: bool, patience: float) -> Connection:
    deadline = time.monotonic() + patience
    while True:
        try:
            if is_in_memory(path):
                return duckdb.connect(str(path), config=_CONFIG | {"temp_directory": ""})
            return duckdb.connect(path.absolute(), read_only=read_only, config=_CONFIG)
        except duckdb.ConnectionException:
            raise TabwrightError(f"This program has its own connection to {path} open; close it first.") from None
        except duckdb.IOException as error:
            if "lock" not in str(error).lower() or time.monotonic() > deadline:
                raise
            time.sleep(RETRY_SECONDS)
