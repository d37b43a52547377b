"""Turn a labelled text into demonstrations. Labels give values and prompts ask for quotes, so code finds the words."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import dspy

from tabwright.checks import cues
from tabwright.checks.ground import ground
from tabwright.checks.source import Source
from tabwright.core.extraction import Cell, Claim, Draft, Row
from tabwright.core.records import rows_at, value_at
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.modules import shapes

SHORT_TEXT = 400


class Lesson:
    def __init__(self, root: Table, text: str, record: Any) -> None:
        self.source = Source(text)
        self._root, self.record = root, record
        self._everywhere = [Span(0, len(text))]

    @cached_property
    def _drafted(self) -> tuple[Draft, dict[int, dict[str, Any]]]:
        readings: dict[int, dict[str, Any]] = {}
        return self._draft(self._root, self.record, readings), readings

    @cached_property
    def root(self) -> Row:
        """The label with its evidence. A judged value has no span where no rule finds its words."""
        draft, readings = self._drafted
        root = ground(self.source, draft)
        for row, part in _paired(root, draft):
            for name, value in readings[id(part)].items():
                row.add(Cell(name, value, self._support(row, row.table.column(name), value)))
        return root

    def record_demo(self) -> dspy.Example | None:
        if not self._is_located(self.root) and len(self.source.text) > SHORT_TEXT:
            return None
        fields = shapes.describe(self._root, narrow=False)
        return dspy.Example(field_list=fields, text=self.source.text, record=self._reply(self.root, narrow=False))

    def rows_demo(self, table: Table) -> dspy.Example | None:
        rows = [self.root] if table.single else self.root.rows_of(table)
        if not all(self._is_located(row) and not row.withheld for row in rows):
            return None
        replies = [self._reply(row, narrow=True, table=table) for row in rows]
        return dspy.Example(field_list=shapes.describe(table, narrow=True), text=self.source.text, rows=replies)

    def choice_demo(self, column: Column) -> dspy.Example | None:
        cell = self._first(column)
        if cell is None or (cell.span is None and len(self.source.text) > SHORT_TEXT):
            return None
        passage = cues.clause(self.source, cell.span).of(self.source.text) if cell.span else self.source.text
        question = shapes.choice_question(column, list(column.choices), passage)
        return dspy.Example(**question, option=shapes.option_text(cell.value))

    def quote_demo(self, column: Column, narrow: bool) -> dspy.Example | None:
        cell = self._first(column)
        if cell is None or cell.span is None:
            return None
        field, text = shapes.field_of(column, narrow), self.source.sentence(cell.span).of(self.source.text)
        return dspy.Example(field=field, text=text, words=self._answer(column, cell, narrow))

    def spellings(self, table: Table, column: Column) -> Iterator[tuple[str, str]]:
        """Each text value of the column as the document writes it, and as the label does."""
        for row, draft in _paired(self.root, self._drafted[0]):
            if row.table.name == table.name and column.name in row.cells and column.name in draft.claims:
                yield row.cells[column.name].value, draft.claims[column.name].quote

    def _first(self, column: Column) -> Cell | None:
        cells = (row.cells.get(column.name) for row in self.root.walk() if column in row.table.columns)
        return next(filter(None, cells), None)

    def _draft(self, table: Table, record: Any, readings: dict[int, dict[str, Any]]) -> Draft:
        values = {column: value for column in table.columns if (value := value_at(record, column.path)) is not None}
        claims = {column.name: Claim(str(value)) for column, value in values.items() if not column.judged}
        rows = [self._draft(child, row, readings) for child in table.children for row in rows_at(record, child)]
        draft = Draft(table, self._everywhere, claims, rows)
        readings[id(draft)] = {column.name: value for column, value in values.items() if column.judged}
        return draft

    def _support(self, row: Row, column: Column, value: Any) -> Span | None:
        scope = self._everywhere
        if len(self.source.text) > SHORT_TEXT and not row.table.single:
            scope = [self.source.sentence(span) for span in row.spans.values()]
        spelled = [span for option, span in cues.option_mentions(self.source, scope, column) if option == value]
        if spelled:
            return max(spelled, key=lambda span: cues.affinity(self.source, span, column))
        named = cues.name_mentions(self.source, scope, column)
        return cues.clause(self.source, named[0], list(row.spans.values())) if named else None

    def _is_located(self, row: Row) -> bool:
        return all(cell.span for part in row.walk() for cell in part.cells.values())

    def _reply(self, row: Row, narrow: bool, table: Table | None = None) -> Any:
        table = table or row.table
        cells = {column.name: self._answer(column, row.cells.get(column.name), narrow) for column in table.columns}
        if table.plain_list:
            return cells[table.columns[0].name]
        return cells | {t.name: [self._reply(child, narrow) for child in row.rows_of(t)] for t in table.children}

    def _answer(self, column: Column, cell: Cell | None, narrow: bool) -> Any:
        if cell is None:
            return None
        quote = cell.span.of(self.source.text) if cell.span else self.source.text
        return (
            {"quote": quote, "value": shapes.option_text(cell.value)} if shapes.needs_reading(column, narrow) else quote
        )


def _paired(row: Row, draft: Draft) -> Iterator[tuple[Row, Draft]]:
    yield row, draft
    for child, part in zip(row.children, draft.children, strict=True):
        yield from _paired(child, part)
