"""The validate module: code grounds, types and merges what was proposed; the model settles what code cannot."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dspy

from tabwright.checks.constraints import constrained
from tabwright.checks.judged import option_named
from tabwright.checks.record import Record
from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Candidate, Cell, Fault, Finding, Row
from tabwright.core.schema import Column
from tabwright.core.threads import in_parallel
from tabwright.modules import shapes
from tabwright.modules.predictors import predictor, sureness, with_second_try


class ChooseOption(dspy.Signature):
    """Answer with the option that the passage states or clearly implies for the field.
    Answer "none" when no option fits, or the passage is about something else."""

    field: str = dspy.InputField()
    options: str = dspy.InputField()
    passage: str = dspy.InputField()
    option: Any = dspy.OutputField()


class Validate(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.choose = predictor(ChooseOption)

    def forward(
        self, record: Record, candidates: Sequence[Candidate] = (), findings: Sequence[Finding] = ()
    ) -> dspy.Prediction:
        """`changed` is whether a finding changed a cell."""
        settle = partial(self._settled, record)
        if candidates:
            record.accept(candidates, settle)
        return dspy.Prediction(changed=record.revise(findings, settle))

    def prefers(self, column: Column, value: str, rival: str | None, passage: str) -> bool:
        """Whether the model takes the value for the column. Where the order sways it, its surer choice counts."""
        orders = [[value, rival], [rival, value]] if rival else [[value]]
        try:
            replies = in_parallel(partial(self._chosen, column, passage), orders)
        except DocumentError:
            return False
        return sum(sureness(reply) * (1 if reply.option == value else -1) for reply in replies) > 0

    def _settled(self, record: Record, row: Row, cell: Cell) -> Cell:
        """For words that were quoted with no option, and spell none."""
        assert cell.span
        column, words = row.table.column(cell.column), " ".join(cell.span.of(record.source.text).split())
        try:
            reply = self._chosen(column, words, list(map(shapes.option_text, column.choices)))
        except DocumentError as error:
            record.problems.append(f"{column.name}: {error}")
            return replace(cell, value=words).withheld(Fault.WRONG_TYPE, str(error))
        if (option := option_named(column, shapes.option_text(reply.option))) is None:
            reason = "these words do not give one of the column's options"
            return replace(cell, value=words).withheld(Fault.WRONG_VALUE, reason)
        return constrained(column, replace(cell, value=option, sureness=cell.sureness * sureness(reply)))

    def _chosen(self, column: Column, passage: str, options: list[str]) -> dspy.Prediction:
        field, offered = shapes.field_of(replace(column, options=(), kind="text")), [*options, "none"]
        return with_second_try(
            lambda: self.choose(
                field=field, options=" | ".join(offered), passage=passage, config=shapes.choice(offered)
            )
        )
