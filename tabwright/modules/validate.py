"""The validate module: where code has found that some words can mean several values, the model chooses one."""

from collections import defaultdict
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import dspy

from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Cell, Fault, Finding, Proposal, Row
from tabwright.core.records import plain
from tabwright.core.threads import in_parallel
from tabwright.grounding.judged import option_named
from tabwright.grounding.record import Record
from tabwright.modules import shapes
from tabwright.modules.predictors import predictor, sureness, with_second_try

Undecided = tuple[Row, Cell]


class ChooseOption(dspy.Signature):
    """Answer with the option that the passage states or clearly implies for the field.
    Answer "none" when no option fits, or the passage is about something else."""

    field: str = dspy.InputField()
    options: str = dspy.InputField()
    passage: str = dspy.InputField()
    option: str = dspy.OutputField()


class Validate(dspy.Module):
    """Predicts a `proposal` with each of a record's undecided cells: as the model chose, or else as it was."""

    def __init__(self) -> None:
        super().__init__()
        self.choose = predictor(ChooseOption)

    def forward(self, record: Record) -> dspy.Prediction:
        alike = defaultdict(list)
        for row, cell in record.undecided:
            alike[row.table.name, cell.column, _question(record, cell)].append((row, cell))
        proposal = Proposal()
        for findings, problems in in_parallel(partial(self._settled, record), alike.values()):
            proposal.findings += findings
            proposal.problems += problems
        return dspy.Prediction(proposal=proposal)

    def _settled(self, record: Record, alike: list[Undecided]) -> tuple[list[Finding], list[str]]:
        """Ask about the first of some cells that pose one question, and give them all the answer."""
        row, first = alike[0]
        assert first.span
        column = row.table.column(first.column)
        meanings = replace(column, kind="text", options=tuple(map(plain, first.meanings)))
        # An option follows from the quoted words, and a year from what stands around them.
        passage = (first.span if column.choices else record.source.sentence(first.span)).of(record.source.text)
        offered = [*map(shapes.option_text, meanings.options), "none"]
        ask = partial(
            self.choose,
            field=shapes.field_of(replace(column, options=(), kind="text", mode="copied")),
            options=" | ".join(offered),
            passage=" ".join(passage.split()),
            config=shapes.choice(offered),
        )
        try:
            reply = with_second_try(ask)
        except DocumentError as error:
            return [_answered(*pair) for pair in alike], [f"{column.name}: {error}"]
        option = option_named(meanings, shapes.option_text(reply.option))
        place = None if option is None else meanings.options.index(option)
        return [_answered(*pair, place, sureness(reply)) for pair in alike], []


def _question(record: Record, cell: Cell) -> Any:
    """Return what is in doubt. A column's dates that are in doubt between the same years are asked about once."""
    if not cell.fault and all(isinstance(meaning, date) for meaning in cell.meanings):
        return tuple(meaning.year for meaning in cell.meanings)
    return cell.span and cell.span.of(record.source.text), cell.meanings


def _answered(row: Row, cell: Cell, place: int | None = None, chance: float = 1) -> Finding:
    """Return the finding that puts the cell back, with the meaning at `place` if one was chosen."""
    if place is not None:
        support = "derived" if cell.fault else cell.support
        chosen = replace(cell, value=cell.meanings[place], support=support, sureness=cell.sureness * chance)
        cell = replace(chosen, fault=None, reason=None)
    return Finding(Fault.WRONG_VALUE, row, cell.column, "", "", (), replace(cell, meanings=()))
