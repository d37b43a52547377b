"""A schema as the pipeline sees it: a tree of tables with typed columns."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Kind = Literal["text", "integer", "number", "money", "boolean", "date", "datetime"]
NUMERIC: tuple[Kind, ...] = ("integer", "number", "money")
MONEY_DIGITS, MONEY_DECIMALS = 24, 6
Node = dict[str, Any]
"""A part of a JSON Schema."""


@dataclass(frozen=True)
class Column:
    name: str
    """The user's name. A field of a nested object is `object.field`."""
    stored_name: str
    """The same, unless the database could not tell it from another."""
    path: tuple[str, ...]
    """Where the value sits in its row's record. Empty in a list of plain values."""
    kind: Kind = "text"
    description: str = ""
    options: tuple[Any, ...] = ()
    summary: bool = False
    """Its value is the model's own, such as a summary, a rating or a translation."""
    pattern: str | None = None
    unit: str | None = None
    limits: tuple[tuple[str, float], ...] = ()
    synonyms: tuple[str, ...] = ()
    position: int = field(default=0, compare=False, repr=False)
    """Its place among its table's `members`."""
    undecided: bool = field(default=False, compare=False, repr=False)
    """Only its description can tell whether its value is judged, as a `summary` is, or quoted."""
    renamed_from: str | None = field(default=None, compare=False, repr=False)
    canonical_of: str | None = None
    """It is not extracted, but gives one name for each thing that this other column quotes."""
    names: tuple[str, ...] | str = field(default=(), compare=False, repr=False)
    """For such a column, the user's own names or their file."""

    @property
    def choices(self) -> tuple[Any, ...]:
        return self.options or ((True, False) if self.kind == "boolean" else ())

    @property
    def judged(self) -> bool:
        """The value is a reading of a passage, not a copy of it."""
        return self.summary or bool(self.choices)

    @property
    def may_rest_on_silence(self) -> bool:
        """Whether it is a yes or no whose description covers every text, even one that says nothing of it."""
        return self.kind == "boolean" and bool(re.search(r"(?i)\b(else|otherwise)\b", self.description))


@dataclass(frozen=True)
class Table:
    name: str
    stored_name: str
    path: tuple[str, ...]
    """Where the list of rows sits in the parent's record."""
    columns: tuple[Column, ...]
    children: tuple["Table", ...] = ()
    key: tuple[str, ...] = ()
    description: str = ""
    single: bool = False
    """True for the document's own fields: exactly one row per document."""
    rules: tuple[str, ...] = ()
    position: int = field(default=0, compare=False, repr=False)
    """Its place among its parent's `members`."""
    renamed_from: str | None = field(default=None, compare=False, repr=False)

    @property
    def members(self) -> list["Column | Table"]:
        """Its columns and child tables, in the order of the user's schema."""
        members: list[Column | Table] = [*self.columns, *self.children]
        return sorted(members, key=lambda member: member.position)

    @property
    def plain_list(self) -> bool:
        return len(self.columns) == 1 and not self.columns[0].path

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def walk(self) -> Iterator["Table"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def with_columns(self, changed: Callable[["Table", Column], Column | None]) -> "Table":
        """With each column of it, and of the tables below, changed or left out."""
        columns = tuple(filter(None, (changed(self, column) for column in self.columns)))
        return replace(self, columns=columns, children=tuple(child.with_columns(changed) for child in self.children))

    @property
    def extracted(self) -> "Table":
        """Without the columns that are made from others."""
        return self.with_columns(lambda _, column: None if column.canonical_of else column)


@dataclass(frozen=True)
class Schema:
    root: Table
    source: dict[str, Any]
    """The JSON Schema that this was read from."""
    model: Any = field(default=None, compare=False)
    """The Pydantic class that gave it."""
    kinds: dict[str, "Schema"] = field(default_factory=dict, compare=False)
    """If it stands for several schemas, each by its name. A stored schema does not have them."""

    @property
    def tables(self) -> list[Table]:
        """The tables that are stored. A root without fields only holds the others together."""
        return [table for table in self.root.walk() if table.columns or not table.single]

    def parent(self, table: Table) -> Table | None:
        return next((other for other in self.tables if table in other.children), None)
