"""The way of one document through the model: extract, validate, critique, and revise with tools."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import dspy

from tabwright.checks.currencies import codes_in
from tabwright.checks.doubts import unread_lines
from tabwright.checks.record import Record
from tabwright.checks.source import Source
from tabwright.core.extraction import Candidate, Fault, Row
from tabwright.core.profile import Strategy
from tabwright.core.schema import Column, Schema, Table
from tabwright.memory.recall import Examples, Recall
from tabwright.modules.critique import Critique
from tabwright.modules.extract import Demos, Extract
from tabwright.modules.predictors import current_profile
from tabwright.modules.revise import Revise
from tabwright.modules.teaching import demonstrations
from tabwright.modules.validate import Validate
from tabwright.tools.resources import Resources

Synonyms = dict[str, dict[str, list[str]]]
"""By table and column, as a program adds them to the schema's."""
Thresholds = dict[str, dict[str, float]]
"""By table and column, the probability below which a value counts as not stated."""


class Pipeline(dspy.Module):
    def __init__(
        self, strategy: Strategy = "auto", rounds: int = 2, checked: bool = True, instructions: str = ""
    ) -> None:
        super().__init__()
        self.strategy, self.rounds, self.checked = strategy, rounds, checked
        self.instructions = instructions
        self.synonyms: Synonyms = {}
        self.thresholds: Thresholds = {}
        self.extract = Extract()
        self.validate = Validate()
        self.critique = Critique()
        self.revise = Revise()

    def forward(
        self,
        text: str | Source,
        schema: Schema,
        recall: Recall | None = None,
        resources: Resources | None = None,
        candidates: Sequence[Candidate] = (),
    ) -> dspy.Prediction:
        """`candidates`, if given, stand in for the first reading."""
        source, resources = Source(text) if isinstance(text, str) else text, resources or Resources()
        record = Record.empty(source, _as_asked(schema.root, source.text, self.synonyms), self.checked)
        record.model, examples = schema.model, recall.examples(schema, source.text) if recall else []
        with dspy.context(profile=current_profile().preset(self.strategy)):
            notes = " ".join(f"{schema.root.description} {self.instructions}".split())
            taught = _recalled(record.root.table, examples, recall.top_k if recall else 0), notes
            self.validate(record, candidates or self.extract(record, resources, *taught).candidates)
            if record.is_read:
                self._refine(record, recall, resources, taught)
                withhold_unlikely(record.root, self.thresholds)
            if record.is_read and resources.steps:
                self.revise(record, resources, examples)
        for table in record.root.table.children:
            if lines := unread_lines(source, record.root, table):
                where = f"the first at character {lines[0].start}"
                record.problems.append(f"{len(lines)} lines look like rows of {table.name} but gave none, {where}")
        return dspy.Prediction(extraction=record.finished())

    def _refine(self, record: Record, recall: Recall | None, resources: Resources, taught: tuple[Demos, str]) -> None:
        for _ in range(self.rounds):
            rows = sum(not row.empty for row in record.root.children)
            self.validate(record, self.extract.missed_rows(record, *taught))
            findings = self.critique(record, recall, resources.embedder).findings
            is_revised = self.validate(record, findings=findings).changed
            if not is_revised and sum(not row.empty for row in record.root.children) == rows:
                return


def withhold_unlikely(root: Row, thresholds: Thresholds) -> None:
    for row in root.walk():
        for name, least in thresholds.get(row.table.name, {}).items():
            if name in row.cells and row.cells[name].stated < least:
                row.withhold(name, Fault.WRONG_VALUE, "the model was less sure of it than the program asks")


def _recalled(table: Table, examples: Sequence[tuple[str, Any]], most: int) -> Demos:
    """All of a few. Of many, the nearest, with the most similar last."""
    room = current_profile().example_room
    if isinstance(examples, Examples):
        return demonstrations(table, examples, room)
    shown = (demo for example in examples for demo in demonstrations(table, [example], room // max(most, 1)))
    return list(islice(shown, most))[::-1]


def _as_asked(table: Table, text: str, synonyms: Synonyms) -> Table:
    """With the program's synonyms. A currency's code cannot be copied from its sign, so it is offered as an option."""

    def asked(column: Column) -> Column:
        is_code = column.kind == "text" and not column.judged and "ISO 4217" in column.description
        more = synonyms.get(table.name, {}).get(column.name, ())
        return replace(
            column, synonyms=(*column.synonyms, *more), options=codes_in(text) if is_code else column.options
        )

    children = tuple(_as_asked(child, text, synonyms) for child in table.children)
    return replace(table, columns=tuple(map(asked, table.columns)), children=children)
