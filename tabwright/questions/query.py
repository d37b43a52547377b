"""A query as data. It names only real columns, and can be written as SQL or as pandas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from tabwright.core.catalog import Catalog, Link, Profile

Part = Literal["", "year", "month", "weekday", "day", "date", "hour", "length", "words", "size", "item", "flag"]
Constant = bool | int | float | str | date
_NUMERIC_PARTS = ("year", "day", "hour", "length", "words", "size")


@dataclass(frozen=True)
class Term:
    """A column, or a part of it. `flag` is whether it equals `yes`."""

    table: str
    column: str
    profile: Profile = field(compare=False, repr=False)
    part: Part = ""
    yes: str | int | None = None

    @property
    def kind(self) -> str:
        if self.part in ("", "date"):
            return "category" if self.profile.is_text else self.profile.kind
        return "number" if self.part in _NUMERIC_PARTS else "boolean" if self.part == "flag" else "category"


@dataclass(frozen=True)
class Measure:
    """With no function it is each row's own value, and `count` with no term counts rows."""

    function: str = ""
    term: Term | None = None
    other: Term | None = None

    @property
    def kind(self) -> str:
        return self.term.kind if self.term and self.function in ("", "min", "max") else "number"


ROWS = Measure("count")


@dataclass(frozen=True)
class Condition:
    term: Term
    operator: str
    """A comparison, or `in`, `between`, `contains`, `starts`, `ends`, `has` or `missing`."""
    value: "Constant | tuple[Constant, ...] | Term | Query | None" = None
    negated: bool = False
    otherwise: "Condition | None" = None
    """Holds if either does."""


@dataclass(frozen=True)
class Query:
    table: str
    select: Measure
    where: tuple[Condition, ...] = ()
    group: Term | None = None
    having: tuple[Measure, str, float] | None = None
    order: Measure | None = None
    descending: bool = False
    limit: int | None = None
    offset: int = 0
    distinct: bool = False
    labelled: bool = False
    """Each group is given beside its value."""
    then: str = ""
    """A function of all the values that the rest gives."""

    @property
    def kind(self) -> str:
        return "number" if self.then else self.select.kind

    @property
    def terms(self) -> list[Term]:
        """Those that it selects, groups or sorts by."""
        found = [self.group, *(term for measure in self.measures for term in (measure.term, measure.other))]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def measures(self) -> list[Measure]:
        return [measure for measure in (self.select, self.order, self.having and self.having[0]) if measure]

    @property
    def is_lookup(self) -> bool:
        return not (self.select.function or self.limit or self.having)


@dataclass(frozen=True)
class Combined:
    left: "Query | Combined"
    operator: str
    """A comparison, or `-` (the size of the difference), `/` or `%`."""
    right: "Query | Combined | Constant"

    @property
    def kind(self) -> str:
        return "number" if self.operator in "-/%" else "boolean"


Program = Query | Combined


def queries_in(program: object) -> Iterator[Query]:
    if isinstance(program, Combined):
        yield from (*queries_in(program.left), *queries_in(program.right))
    elif isinstance(program, Query):
        yield program
        for condition in program.where:
            yield from queries_in(condition.value)


def changed(program: Program, change: Callable[[Query], Query]) -> Program:
    if isinstance(program, Query):
        return change(program)
    right = changed(program.right, change) if isinstance(program.right, Program) else program.right
    return Combined(changed(program.left, change), program.operator, right)


def terms_of(condition: Condition) -> list[Term]:
    own = [condition.term, *([condition.value] if isinstance(condition.value, Term) else [])]
    return own + (terms_of(condition.otherwise) if condition.otherwise else [])


def ancestors(table: str, catalog: Catalog) -> dict[str, list[tuple[str, Link]]]:
    """The table itself and each that its rows belong to, with the links that lead there from child to parent."""
    paths: dict[str, list[tuple[str, Link]]] = {table: []}
    waiting = [table]
    for child in waiting:
        for link in catalog[child].links:
            if link.parent not in paths:
                paths[link.parent] = [*paths[child], (child, link)]
                waiting.append(link.parent)
    return paths


def children(table: str, catalog: Catalog) -> dict[str, Link]:
    above = ancestors(table, catalog)
    return {n: link for n, other in catalog.items() for link in other.links if link.parent == table and n not in above}


def joins_of(query: Query, catalog: Catalog) -> list[tuple[str, Link]]:
    paths = ancestors(query.table, catalog)
    terms = [*query.terms, *(term for condition in query.where for term in terms_of(condition))]
    return list(dict.fromkeys(step for term in terms for step in paths.get(term.table, ())))
