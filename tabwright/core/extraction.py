"""What the pipeline makes of one document: rows of cells with their evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel

from tabwright.core.schema import Table
from tabwright.core.span import Span

Support = Literal["quoted", "derived", "visual", "unsupported"]
Signals = dict[str, float]
Status = Literal["done", "partial", "failed"]


@dataclass(frozen=True)
class Claim:
    """What a model said about one field, before any check."""

    quote: str
    """The words that it says are in the document."""
    value: str | None = None
    """Its own reading of them, where it was asked for one."""
    sureness: float = field(default=1, compare=False)
    """The probability of its tokens; 1 for a model that reports none."""
    stated: float = field(default=1, compare=False)
    """The probability that the text gives the field at all, and at this place."""


@dataclass
class Candidate:
    """A proposed row, and the passages that were read for it."""

    table: Table
    passages: list[Span]
    claims: dict[str, Claim] = field(default_factory=dict)
    children: list["Candidate"] = field(default_factory=list)
    blanks: dict[str, float] = field(default_factory=dict)
    """For each field that the model left empty, its probability for that."""


class Fault(StrEnum):
    UNSUPPORTED = "unsupported"
    WRONG_TYPE = "wrong_type"
    BREAKS_RULE = "breaks_rule"
    WRONG_COLUMN = "wrong_column"
    WRONG_ROW = "wrong_row"
    WRONG_VALUE = "wrong_value"
    CONFLICT = "conflict"
    MISSING_VALUE = "missing_value"
    MISSING_KEY = "missing_key"
    MISSING_ROWS = "missing_rows"


@dataclass(frozen=True)
class Cell:
    column: str
    value: Any
    span: Span | None = None
    support: Support = "quoted"
    method: str = "exact"
    producer: Literal["model", "rule", "tagger", "person"] = "model"
    fault: Fault | None = None
    reason: str | None = None
    tool: str | None = None
    """The tool that settled it, if the model did not simply read it."""
    sureness: float = field(default=1, compare=False)
    """Its maker's own estimate that it is right."""
    stated: float = field(default=1, compare=False)
    """Its maker's estimate that the text gives the field at this place, wherever the value may end."""
    signals: Signals = field(default_factory=dict, compare=False)
    """What speaks for and against it. They are complete once it is `rated`."""
    rated: bool = False
    critique: str | None = None

    def withheld(self, fault: Fault, reason: str) -> "Cell":
        return replace(self, support="unsupported", fault=fault, reason=reason)


@dataclass(eq=False)
class Row:
    table: Table
    passages: list[Span] = field(default_factory=list)
    cells: dict[str, Cell] = field(default_factory=dict)
    """Only values that passed every check."""
    withheld: list[Cell] = field(default_factory=list)
    children: list["Row"] = field(default_factory=list)
    blanks: dict[str, float] = field(default_factory=dict)
    """For each field that the model left empty, its probability for that."""

    @property
    def empty(self) -> bool:
        """An empty row is not stored. It lives on only to carry what was withheld from it."""
        return not self.cells and all(child.empty for child in self.children)

    @property
    def spans(self) -> dict[str, Span]:
        return {name: cell.span for name, cell in self.cells.items() if cell.span}

    def add(self, cell: Cell) -> None:
        if not cell.fault:
            self.cells[cell.column] = cell
        elif cell not in self.withheld:
            self.withheld.append(cell)

    def withhold(self, column: str, fault: Fault, reason: str) -> None:
        self.add(self.cells.pop(column).withheld(fault, reason))

    def rows_of(self, table: Table) -> list["Row"]:
        return [child for child in self.children if child.table.name == table.name]

    def walk(self) -> Iterator["Row"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Finding:
    fault: Fault
    row: Row
    """The row at fault; for missing rows, their parent."""
    target: str
    """The column at fault; for missing rows, their table."""
    cause: str
    revision: str
    passages: tuple[Span, ...]
    """Where to look again."""
    suggestion: Claim | None = None


class Pattern(BaseModel, frozen=True, extra="forbid"):
    """A kind of fault in a field, and how it was put right."""

    fault: Fault
    field: str
    revision: str = ""
    text: str = ""
    words: str | None = None
    """What a right answer quotes from `text`."""


@dataclass
class Extraction:
    root: Row | None = None
    problems: list[str] = field(default_factory=list)
    """Why all or part of the document could not be read."""
    findings: list[Finding] = field(default_factory=list)
    fixes: list[Pattern] = field(default_factory=list)
    interrupted: bool = False
    """Whether its problems may pass, as a server's do."""
    kind: str | None = None
    """Of several schemas, the name of the one that it was read by."""

    @property
    def status(self) -> Status:
        if self.root is None or (self.problems and self.root.empty):
            return "failed"
        return "partial" if self.problems else "done"

    @property
    def error(self) -> str | None:
        distinct = list(dict.fromkeys(self.problems))
        more = f"; and {len(distinct) - 3} more" if len(distinct) > 3 else ""
        return "; ".join(distinct[:3]) + more or None
