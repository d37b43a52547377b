"""The agent's tools, bound to one document. Each keeps what it showed, so that an answer can be traced to it."""

import functools
import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import validate_call

from tabwright.checks.source import Source
from tabwright.core.errors import DocumentError
from tabwright.core.layout import Box, Layout, box_on_first_page
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.sandbox.running import Tables, select
from tabwright.tools.bench import Bench
from tabwright.tools.listings import cell_texts
from tabwright.tools.own import Tool
from tabwright.tools.printed import Printed
from tabwright.tools.rebuild import best_listings
from tabwright.tools.search import Search
from tabwright.tools.sql import sql_tables

LONGEST_OBSERVATION = 4000
TRANSCRIBE = "Transcribe the text."


@dataclass(frozen=True)
class Observation:
    tool: str
    text: str
    spans: list[Span] = field(default_factory=list)
    """The places in the document that it comes from."""
    quotes: bool = True
    """False if its words are not the document's own."""


class Toolbox:
    def __init__(self, source: Source, root: Table, bench: Bench, examples: Callable[[Column], list[str]]) -> None:
        self._source, self._root, self._bench, self._examples = source, root, bench, examples
        self._search = Search(source, bench.embedder)
        self._columns = {column.name: column for table in reversed(list(root.walk())) for column in table.columns}
        self._layout = bench.layout or Layout()
        self.observations: list[Observation] = []

    def tools(self) -> dict[str, Tool]:
        """The cheapest first."""
        tools: list[Tool] = [*map(self._traced, self._bench.own_tools), self.search, self.knowledge, self.examples]
        tools += [self.sql] * bool(self._tables) + [self.rebuild] * bool(self._bench.layout and self._bench.tables)
        tools += [self.vision] * bool(self._bench.see and any(page.width for page in self._layout.pages))
        return {tool.__name__: tool for tool in tools}

    def table_list(self) -> str:
        return "; ".join(f"{name}({', '.join(columns)})" for name, columns in self._tables.items())

    def search(self, query: str) -> str:
        """The lines of the document that are most about the query, by keyword and by meaning."""
        return self.searched(query).text or "Nothing was found."

    def sql(self, query: str) -> str:
        """Run one DuckDB SELECT over the document's tables. Every column is text."""
        rows = "\n".join(" | ".join(value or "" for value in row) for row in select(query, self._tables))
        return self._observed("sql", rows, [grid.span for grid in self._layout.grids]).text

    def rebuild(self, headings: list[str]) -> str:
        """Rebuild a table from where its words stand on the page, given at least two of its printed headings."""
        kinds: Sequence[Any] = ["text", *["number"] * len(headings)]
        columns = tuple(Column(name, name, (name,), kind) for name, kind in zip(headings, kinds, strict=False))
        listings = best_listings(self._printed, Table("", "", (), columns))
        records = [record for listing in listings for record in listing.records]
        rows = [listing.headings for listing in listings[:1]]
        rows += [cell_texts(record, self._source.text) for record in records]
        text = "\n".join(map(" | ".join, rows)) or "No table has these headings."
        return self._observed("rebuild", text, [span for record in records for span in record if span]).text

    def vision(self, near: str, question: str) -> str:
        """Have a vision model look at the page around the printed words `near`, and answer the question."""
        places = self._source.find(near, [Span(0, len(self._source.text))]) or self._search.find(near, 1)
        if not places:
            raise DocumentError("the document does not have these words")
        return self.looked(places[0], question, reach=3).text

    def knowledge(self, field: str) -> str:
        """What the schema says of a field: its type, pattern, unit, limits, options, other names, and rules."""
        column = self._column(field)
        rules = [rule for table in self._root.walk() for rule in table.rules if column.name in rule]
        facts = {"type": column.kind, "description": column.description, "pattern": column.pattern, "unit": column.unit}
        more = {"limits": column.limits, "options": column.options, "synonyms": column.synonyms, "rules": rules}
        return json.dumps({name: fact for name, fact in (facts | more).items() if fact}, ensure_ascii=False)

    def examples(self, field: str) -> str:
        """How similar, labelled documents state a field. Their values are not this document's."""
        return "\n".join(self._examples(self._column(field))) or "There are no labelled examples."

    def searched(self, query: str) -> Observation:
        spans = self._search.find(query)
        return self._observed("search", self._source.show(spans), spans)

    def looked(self, span: Span, question: str = TRANSCRIBE, reach: float = 0) -> Observation:
        """`reach` widens the view by so many lines, and then it is the whole line that was seen."""
        lines = self._layout.lines_in(span)
        page = self._layout.pages[lines[0].page] if lines else None
        if not page or not page.width or not self._bench.see:
            raise DocumentError("these words are on no page that can be looked at")
        box, height = box_on_first_page(lines, span), lines[0].box.height
        down, right = (0.3 + reach) * height, (0.5 + 8 * reach) * height
        view = Box(box.left - (0.5 + reach) * height, box.top - down, box.right + right, box.bottom + down)
        return self._observed("vision", self._bench.see(page, page.shown(view), question), [span], quotes=False)

    def called(self, tool: Tool, arguments: dict[str, Any]) -> Observation:
        """Its result rests on the arguments that the document has."""
        try:
            result = validate_call(tool)(**arguments)
        except Exception as error:
            raise DocumentError(f"the tool {tool.__name__} failed: {type(error).__name__}: {error}") from error
        everywhere = [Span(0, len(self._source.text))]
        spans = [span for value in arguments.values() for span in self._source.find(str(value), everywhere)[:1]]
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
        return self._observed(tool.__name__, "" if result is None else text, spans, quotes=False)

    @functools.cached_property
    def _printed(self) -> Printed:
        return Printed(self._source, self._layout)

    @functools.cached_property
    def _tables(self) -> Tables:
        return sql_tables(self._source.text, self._layout) if self._bench.tables else {}

    def _traced(self, tool: Tool) -> Tool:
        @functools.wraps(tool)
        def traced(*arguments: Any, **named: Any) -> str:
            return self.called(tool, inspect.signature(tool).bind(*arguments, **named).arguments).text

        return traced

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            raise DocumentError(f"the fields are {', '.join(self._columns)}")
        return self._columns[name]

    def _observed(self, tool: str, text: str, spans: list[Span], quotes: bool = True) -> Observation:
        observation = Observation(tool, text[:LONGEST_OBSERVATION], spans, quotes)
        self.observations.append(observation)
        return observation
