"""The way of one document through the model: extract, validate, critique, and revise with tools."""

from collections.abc import Sequence
from dataclasses import replace

import dspy

from tabwright.checks.currencies import codes_in
from tabwright.checks.doubts import unread_lines
from tabwright.checks.record import Record
from tabwright.checks.source import Source
from tabwright.core.extraction import Candidate
from tabwright.core.profile import Strategy
from tabwright.core.schema import Column, Schema, Table
from tabwright.memory.recall import Recall
from tabwright.modules.critique import Critique
from tabwright.modules.extract import Extract
from tabwright.modules.labelled import LabelledText
from tabwright.modules.predictors import current_profile
from tabwright.modules.revise import Revise
from tabwright.modules.validate import Validate
from tabwright.tools.resources import Resources

Synonyms = dict[str, dict[str, list[str]]]
"""By table and column, as a program adds them to the schema's."""


class Pipeline(dspy.Module):
    def __init__(self, strategy: Strategy = "auto", rounds: int = 2, checked: bool = True) -> None:
        super().__init__()
        self.strategy, self.rounds, self.checked = strategy, rounds, checked
        self.synonyms: Synonyms = {}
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
        recalled = recall.examples(schema, source.text) if recall else []
        examples = [LabelledText(record.root.table, *example) for example in recalled]
        with dspy.context(profile=current_profile().preset(self.strategy)):
            if not candidates:
                candidates = self.extract(record, resources, examples, recall.top_k if recall else 0).candidates
            self.validate(record, candidates)
            if record.is_read:
                self._refine(record, recall, resources)
            if record.is_read and resources.steps:
                self.revise(record, resources, examples)
        for table in record.root.table.children:
            if lines := unread_lines(source, record.root, table):
                where = f"the first at character {lines[0].start}"
                record.problems.append(f"{len(lines)} lines look like rows of {table.name} but gave none, {where}")
        return dspy.Prediction(extraction=record.finished())

    def _refine(self, record: Record, recall: Recall | None, resources: Resources) -> None:
        for _ in range(self.rounds):
            rows = sum(not row.empty for row in record.root.children)
            self.validate(record, self.extract.missed_rows(record))
            findings = self.critique(record, recall, resources.embedder).findings
            is_revised = self.validate(record, findings=findings).changed
            if not is_revised and sum(not row.empty for row in record.root.children) == rows:
                return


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
