"""The tables that a question is asked of. Whatever file they came from, each is read from a Parquet file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tabwright.core.duck import literal, quoted

ColumnKind = Literal["number", "category", "boolean", "date", "text", "url", "list"]


@dataclass(frozen=True)
class Doubt:
    """Another way to read some of a column's values."""

    kind: Literal["decimal_comma", "day_first", "digits", "words"]
    expression: str
    cause: str


@dataclass(frozen=True)
class Profile:
    name: str
    kind: ColumnKind
    expression: str
    """The SQL that reads the typed value from the file."""
    distinct: int = 0
    missing: int = 0
    low: float | str | None = None
    high: float | str | None = None
    whole: bool = False
    """Every number is an integer, or every date is without a time."""
    values: tuple[str, ...] = ()
    """The most common first; of a list, its items."""
    description: str = ""
    note: str | None = None
    """What a user should know about how it was read."""
    doubts: tuple[Doubt, ...] = ()
    derived: str | None = None
    """Of a column that the file does not have: the one of which it is a typed view, or "" for the order of rows."""

    @property
    def is_text(self) -> bool:
        return self.kind in ("category", "text", "url")


@dataclass(frozen=True)
class Link:
    """Each row belongs to at most one row of the parent."""

    parent: str
    own_columns: tuple[str, ...]
    parent_columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class DataTable:
    name: str
    source: str
    file: Path
    rows: int
    columns: tuple[Profile, ...]
    links: tuple[Link, ...] = ()
    evidence: Path | None = None
    """For an extracted table, its rows of `_cells` with the source of each document."""
    notes: tuple[str, ...] = ()
    stored_name: str = ""
    """Its name in its file, which another file's table may have too."""
    keeps_alive: object = None
    """The owner of the folder with its files, which is removed when no table refers to it any more."""

    def column(self, name: str) -> Profile | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    @property
    def select(self) -> str:
        return self.select_for("")

    def select_for(self, code: str) -> str:
        """With those of the derived columns that the code names."""
        needed = (
            column
            for column in self.columns
            if column.derived is None or column.name.lower().replace('"', '""') in code.lower()
        )
        columns = ", ".join(f"{column.expression} AS {quoted(column.name)}" for column in needed)
        return f"SELECT {columns} FROM {parquet(self.file)}"


Catalog = dict[str, DataTable]


def parquet(file: Path) -> str:
    return f"read_parquet({literal(file)}, hive_partitioning = false)"
